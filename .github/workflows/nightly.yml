# Runs the whole matrix, and reports what changed since the last night.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      cases:
        description: Case names or globs, with spaces between them. Empty runs all.
        type: string
        default: ""

permissions: {}

# One at a time, so that each run has the one before it as its baseline.
concurrency:
  group: nightly-${{ github.ref }}

defaults:
  run:
    shell: bash

env:
  # What `uv tool install` installs as the harness.
  HARNESS: .

jobs:
  plan:
    name: plan
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
      actions: read # to download the last night's report
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Install the harness
        run: uv tool install "${HARNESS:?Set the repository variable REPRO_HARNESS.}" && uv tool dir --bin >> "$GITHUB_PATH"

      # A pull request from a fork can upload an artifact of the same name, on a branch of the same name.
      - name: Find the last report of this branch
        id: last
        continue-on-error: true
        env:
          TOKEN: ${{ github.token }}
        run: |
          curl --fail --silent --show-error --retry 5 --header @- \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/artifacts?name=nightly-report&per_page=100" \
            <<< "Authorization: Bearer $TOKEN" |
            jq --raw-output '
              [.artifacts[] | select(.expired | not) | .workflow_run
                | select(.head_repository_id == .repository_id and .head_branch == env.GITHUB_REF_NAME)
                | .id | select(. < (env.GITHUB_RUN_ID | tonumber))]
              | "run=\(max // "")"' >> "$GITHUB_OUTPUT"
      - if: steps.last.outputs.run
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: nightly-report
          path: night/baseline
          run-id: ${{ steps.last.outputs.run }}
          github-token: ${{ github.token }}

      - name: Resolve every cell, and divide the work
        id: plan
        env:
          CASES: ${{ inputs.cases }}
          GPU: ${{ vars.REPRO_GPU }}
          SHARDS: ${{ vars.REPRO_SHARDS || 4 }}
        run: |
          read -r -a cases <<< "${CASES//[,$'\r\n']/ }"
          # A job for a self-hosted runner that is not there would wait for a day.
          case "${GPU,,}" in
            true | 1 | yes | on) runners=() ;;
            *) runners=(--runner cpu) ;;
          esac
          matrix=$(repro plan --format github --shards "$SHARDS" "${runners[@]}" \
            --baseline night/baseline --out night -- "${cases[@]}")
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: plan
          path: |
            night/plan.json
            night/baseline/results.json
          if-no-files-found: error
          overwrite: true
          retention-days: 7

  shard:
    name: ${{ matrix.runner }} ${{ matrix.shard }}
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.labels }}
    timeout-minutes: 355
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Install the harness
        run: uv tool install "${HARNESS:?Set the repository variable REPRO_HARNESS.}" && uv tool dir --bin >> "$GITHUB_PATH"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: plan
          path: night

      # A self-hosted runner keeps its own settings, and its caches from night to night.
      - name: Allow isolation, and keep within the disk
        if: runner.environment == 'github-hosted'
        run: |
          sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
          {
            echo "UV_CACHE_DIR=$RUNNER_TEMP/downloads"
            echo "REPRO_CACHE_DIR=$RUNNER_TEMP/repro"
            echo "REPRO_KEEP_FREE=6G"
          } >> "$GITHUB_ENV"
      # Downloads are not cached: together they would fill the 10 GB that a repository gets.
      - name: Restore built wheels
        id: wheels
        if: runner.environment == 'github-hosted' && matrix.builds
        uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: ${{ runner.temp }}/repro/repro-v1/wheels
          key: wheels-${{ matrix.runner }}-${{ matrix.builds }}
          restore-keys: wheels-${{ matrix.runner }}-

      # It ends before the job does, so that the cells that did finish are still uploaded.
      - name: Run the shard
        timeout-minutes: 330
        env:
          SHARD: ${{ matrix.shard }}
          REPRO_REQUIRE_ISOLATION: "1"
        run: exec repro run --plan night/plan.json --shard "$SHARD" --out night/shard
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: shard-${{ matrix.number }}
          path: night/shard
          overwrite: true
          retention-days: 7

      # Saved also when a cell failed, which the plain cache action would not do.
      - name: Save built wheels
        if: ${{ !cancelled() && steps.wheels.outcome == 'success' && steps.wheels.outputs.cache-hit != 'true' }}
        uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: ${{ runner.temp }}/repro/repro-v1/wheels
          key: ${{ steps.wheels.outputs.cache-primary-key }}

  report:
    name: report
    needs: [plan, shard]
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Install the harness
        run: uv tool install "${HARNESS:?Set the repository variable REPRO_HARNESS.}" && uv tool dir --bin >> "$GITHUB_PATH"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: plan
          path: night
      # The report names whichever shard does not arrive.
      - continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: shard-*
          path: night/shards

      - name: Merge, and compare with the last night
        run: repro report night/shards --plan night/plan.json --baseline night/baseline --out night/report
      - name: Write the summary
        if: always()
        run: |
          if [ -f night/report/summary.md ]; then
            cat night/report/summary.md
          else
            printf '# Inconclusive\n\nThere is no report: planning or merging failed. The failed step says why.\n'
          fi >> "$GITHUB_STEP_SUMMARY"
      # A run of some cases only is no baseline for the next night.
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ inputs.cases && 'filtered-report' || 'nightly-report' }}
          path: night/report
          if-no-files-found: error
          overwrite: true
          retention-days: 45
