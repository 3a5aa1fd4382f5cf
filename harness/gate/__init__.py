"""The gate: evaluating a new side against the old one, the causes of what breaks, and the verdict."""
