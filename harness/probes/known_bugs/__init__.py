"""The `case` probe: the known bugs on both sides, and the workarounds of those that come in."""
