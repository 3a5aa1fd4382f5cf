"""`repro upgrade`: the newest versions that work for a team, and the proof."""
