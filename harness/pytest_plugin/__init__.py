"""What `pytest --repro` adds. pytest_repro.py loads it."""
