"""The `api` probe: whether the names that a team's code uses still exist, and take its arguments."""
