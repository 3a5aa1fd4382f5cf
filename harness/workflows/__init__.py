"""The work behind each command, as plain calls to the lower layers."""
