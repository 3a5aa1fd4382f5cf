"""Compares the values that `guest/watch/` recorded on two sides, and finds where the sides part."""
