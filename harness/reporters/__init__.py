"""Reports for people and CI servers, made from stored results alone."""
