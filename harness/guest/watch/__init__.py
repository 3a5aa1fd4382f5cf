"""Runs a team's script or notebook, and records its values as plain data.

`main.py` runs the program. `loading.py` and `rewriting.py` add calls of `recorder.py` to the team's code, and
`process.py` listens to what each Python process prints, writes and starts. `summaries.py` turns a value into
leaves, which `events.py` writes for the harness. `suite.py` watches the code that a test suite calls, with
the same parts. `stepping.py` lets either go on past a failure.

It is copied into the job under another name, so its modules import one another relatively.
"""
