name: ci

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: test
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: read
    # The runner has Docker and Chrome, so no test may be skipped for want of them.
    env:
      REPRO_REQUIRE_ISOLATION: "1"
      REPRO_REQUIRE_ENGINE: "1"
      REPRO_REQUIRE_TOOLS: "1"
      # From Ubuntu 26.04, /tmp is in memory, and too small for the tests' environments.
      TMPDIR: /var/tmp
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      # The tests install old releases on the Python that runs them, and the runner's own is too new for some.
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - name: Allow isolation
        run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test
      - run: make test-slow
      - run: make workflows
      - run: .venv/bin/repro render --check
