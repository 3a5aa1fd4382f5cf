"""What each command does, as calls to the other folders."""
