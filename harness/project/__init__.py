"""Case headers, matrix.yaml and package facts, and the cells that they make."""
