"""Where scripts execute."""
