"""Answers whether a side still has the names that a team's code uses, and takes their arguments.

The harness copies this folder into the job under another name, so its modules import each other relatively.
"""
