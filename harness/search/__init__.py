"""Searches over an oracle. They run nothing themselves."""
