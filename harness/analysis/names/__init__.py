"""Works out what the names in a team's code refer to, as far as reading the code can tell.

Start at reading.py. It walks each module and function with a `StatementReader`, which is built up in layers:
lookups.py, calls.py, expressions.py, flow.py and statements.py. The walk gives each expression a value from
values.py or definitions.py, and records each `Use` of a library with the `Guard` that it runs under.
"""
