"""Running jobs: the one place that does, with scheduling, reuse and interruption."""
