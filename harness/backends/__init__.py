"""Where scripts execute."""

BACKENDS = ("local", "docker", "current")
