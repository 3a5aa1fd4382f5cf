"""The benchmarks. `make bench` times the harness, tox with tox-uv, and bare scripts on the same work."""
