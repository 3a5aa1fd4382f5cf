"""The `docker` backend."""
