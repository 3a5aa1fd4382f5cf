# Every case also runs on `reported`, the stack in its own header. See docs/matrix.md.
stacks:
  ray0.8:
    python: 3.7
    as_of: 2020-08-15
    packages:
      tensorflow: [1.14.0, 1.15.0, 2.0.0, 2.1.0]
      ray: 0.8.7
  tf2.8:
    python: 3.9
    as_of: 2023-09-01
    packages: {tensorflow: 2.8.4, ray: 2.6.3}
  tf2.9:
    python: 3.9
    as_of: 2023-10-15
    packages: {tensorflow: 2.9.3, ray: 2.7.1}
  # Each Horovod stack compiles Horovod once.
  horovod0.27:
    python: 3.10
    as_of: 2023-03-01
    packages:
      tensorflow: [2.10.1, 2.11.0]
      horovod: 0.27.0
  horovod0.28:
    python: 3.10
    as_of: 2023-07-01
    packages: {tensorflow: 2.11.0, horovod: 0.28.1}
  keras2:
    python: 3.10
    as_of: 2024-07-01
    packages: {tensorflow: 2.15.1, ray: 2.30.0}
  # Both ends of each of the faults that early Keras 3 has under MultiWorkerMirroredStrategy.
  early:
    python: 3.11
    as_of: 2024-09-03
    packages:
      tensorflow: 2.16.1
      keras: [3.0.0, 3.2.1, 3.3.0, 3.4.1, 3.5.0]
  tf2.17:
    python: 3.10
    as_of: 2024-10-10
    packages: {tensorflow: 2.17.0, keras: 3.6.0, ray: 2.37.0}
  tf2.19:
    python: 3.12
    as_of: 2025-06-01
    packages:
      tensorflow: 2.19.*
      keras: {range: ">=3.9,<3.11", each: minor}
      ray: 2.46.0
  latest:
    python: 3.12
    packages: {tensorflow: latest, keras: latest, ray: latest}
  jinja:
    python: 3.9
    as_of: 2022-04-01
    packages:
      jinja2: [2.11.3, 3.0.0]
      markupsafe: [2.0.1, 2.1.0]
    exclude:
      - {jinja2: ">=3", markupsafe: "<2.1"}

runners:
  cpu: {labels: [ubuntu-latest]}
  gpu: {gpus: 1, labels: [self-hosted, gpu]}
