"""What the names in a team's code refer to, as far as reading it can tell. Pure."""
