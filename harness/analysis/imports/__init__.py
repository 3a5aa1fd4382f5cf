"""The imports of a team's programs, in the order in which they run."""
