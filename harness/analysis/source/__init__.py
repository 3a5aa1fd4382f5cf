"""The team's own code: where it is, and what it says."""
