"""The search for the newest set of versions that works for a team. It runs nothing itself."""
