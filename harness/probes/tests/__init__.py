"""The `test` probe: the team's pytest suite."""
