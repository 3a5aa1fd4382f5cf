"""Writing new cases and new projects."""
