"""The `model` probe: whether the team's saved models load, and whether they answer alike."""
