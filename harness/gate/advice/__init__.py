"""What can replace a name or a keyword that breaks, tried on both sides before it is printed.

`advising.py` takes the steps: `subjects.py` finds what broke, `offers.py` reads the library's hints,
`asking.py` has the sides try them, `judging.py` says what came of each, and `wording.py` makes steps of that.
"""
