"""Decides whether a team's code can meet a known bug, by the `uses` in the bug's header."""
