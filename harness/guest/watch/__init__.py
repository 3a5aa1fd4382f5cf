"""Runs a team's script or notebook, and records its values as plain data.

It is copied into the job under another name, so its modules import one another relatively.
"""
