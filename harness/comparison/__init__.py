"""The sides of an upgrade as places to run things, and the findings that come of comparing them."""
