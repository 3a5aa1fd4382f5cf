"""Files to frozen values. The only place that parses what users write."""
