"""The `import` probe: whether each third-party import of the team's code still works."""
