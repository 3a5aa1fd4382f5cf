"""Has one name, whatever the switch says."""

legacy = 1
