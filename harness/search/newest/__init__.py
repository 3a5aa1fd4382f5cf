"""The newest set of versions that works for a team. Pure."""
