"""From a log that somebody pasted to the cases whose signatures it holds."""
