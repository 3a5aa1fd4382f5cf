"""Whether a team's code can meet a known bug, by the bug's `uses`."""
