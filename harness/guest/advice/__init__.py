"""Looks for what can replace a name or a keyword, and tries it. It runs none of the team's code.

`survey.py` describes what a side has, and `candidates.py` tries replacements on the new side. Both find names
with `names.py`, and call them with `calling.py`. gate/advice/ judges what they answer.
"""
