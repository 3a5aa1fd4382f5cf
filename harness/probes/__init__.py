"""What a gate compares between two sides: a file or a folder for each kind."""
