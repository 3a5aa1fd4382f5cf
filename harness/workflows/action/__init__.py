"""The steps of the GitHub action, which action.yml only starts."""
