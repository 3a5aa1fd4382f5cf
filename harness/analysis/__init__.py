"""What a team's source says without being run: its imports, its uses of libraries, and their guards."""
