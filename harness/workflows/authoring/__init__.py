"""`repro new` and `repro init`: writing new cases and new projects."""
