"""The plugin behind `pytest --repro`, which pytest_repro.py loads."""
