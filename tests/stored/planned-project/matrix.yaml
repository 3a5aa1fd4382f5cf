stacks:
  old: {python: 3.9, as_of: 2022-02-16, packages: {jinja2: 2.11.3}}
