"""The `script` probe: the values that a team's programs compute. guest/watch/ records them."""
