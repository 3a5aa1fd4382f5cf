"""`repro diagnose`: from a pasted log to the cases whose signatures it holds."""
