# yaml-language-server: $schema=./matrix.schema.json

# `gate` gives the catalog's cases to `repro gate`, and where one is named. `true` also runs them nightly.
catalog: gate

# Every case also runs on `reported`, the versions in its own header.
stacks:
  example:
    python: 3.11
    as_of: 2023-02-01
    packages:
      packaging: [21.3, 22.0]
  # production:
  #   python: 3.11
  #   as_of: 2024-09-03
  #   packages: {tensorflow: 2.15.1, ray: 2.30.0}
  # latest:
  #   python: 3.12
  #   packages: {tensorflow: latest, keras: latest, ray: latest}

runners:
  cpu: {labels: [ubuntu-latest]}
  # gpu: {gpus: 1, labels: [self-hosted, gpu]}
