"""Finds the team's scripts and notebooks, and parses them."""
