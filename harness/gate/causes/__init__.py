"""From the findings that block, to their causes: which package is to blame, and what to do."""
