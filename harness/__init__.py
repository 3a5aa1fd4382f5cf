"""Runs documented bugs across a version matrix. Private: the `repro` command is the interface."""
