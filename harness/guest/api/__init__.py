"""Answers whether a side still has the names that a team's code uses, and takes their arguments.

`main.py` goes through the questions. `attributes.py` answers for a name, and `calls.py` for a call. Each
answer comes with the referents of `objects.py`, from which later questions go on. `trials.py` really makes
the calls that the harness still doubts after both sides' answers.

The harness copies this folder into the job under another name, so its modules import each other relatively.
"""
