"""Runs the slice of a team's code that defines Keras models, and leaves out all that needs anything else.

rewriting.py puts hooks into the team's syntax trees. With those, a call that would read, write, download or
train gives an unknown value, and so does whatever is computed from one. A statement that fails is noted, and
the program goes on. main.py does that for each entry, in a process that it forks.
"""
