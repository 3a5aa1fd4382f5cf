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
  runners:
    name: runners
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read # to find the last night's report
    outputs:
      matrix: ${{ steps.list.outputs.matrix }}
      last-run: ${{ steps.last.outputs.run }}
    steps:
      # The other jobs repeat these three steps by their YAML anchors.
      - &check-out
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - &set-up-uv
        uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      # Only this step has the secret. It is in no address, because uv records those, and its files are removed.
      - &install-harness
        name: Install the harness
        env:
          SECRET: ${{ secrets.REPRO_HARNESS_SECRET }}
          LOGIN: ${{ vars.REPRO_HARNESS_USER || 'x-access-token' }}
          INDEX: ${{ vars.REPRO_HARNESS_INDEX }}
          KNOWN_HOSTS: ${{ vars.REPRO_HARNESS_KNOWN_HOSTS }}
        run: |
          : "${HARNESS:?Set the repository variable REPRO_HARNESS.}"
          credentials=$(mktemp -d "$RUNNER_TEMP/credentials.XXXXXX")
          trap 'rm -rf "$credentials"' EXIT
          printf '%s\n' "$KNOWN_HOSTS" > "$credentials/known_hosts"

          address=${INDEX:-$HARNESS}
          if [[ $SECRET && $address =~ (ssh|https?)://([^/@]*@)?(([^/:]+)(:[0-9]+)?) ]]; then
            scheme=${BASH_REMATCH[1]}
            server=${BASH_REMATCH[3]}
            host=${BASH_REMATCH[4]}
            # A pasted secret may have gained carriage returns, or gained or lost its last newline.
            SECRET=$(tr -d '\r' <<< "$SECRET")
            if [ "$scheme" = ssh ]; then
              (umask 077 && printf '%s\n' "$SECRET" > "$credentials/key")
              export GIT_SSH_COMMAND="ssh -i '$credentials/key' -o IdentitiesOnly=yes -o BatchMode=yes"
              if [ "$KNOWN_HOSTS" ]; then
                GIT_SSH_COMMAND+=" -o 'UserKnownHostsFile=\"$credentials/known_hosts\"'"
              fi
            else
              quoted() { printf '"%s"' "$(printf %s "$1" | sed 's/["\]/\\&/g')"; }
              echo "machine $host login $(quoted "$LOGIN") password $(quoted "$SECRET")" > "$credentials/netrc"
              export NETRC="$credentials/netrc"
              # Git does not read that file. The empty helper turns off the machine's own, which may store it.
              printf 'username=%s\npassword=%s\n' "$LOGIN" "$SECRET" > "$credentials/git"
              export GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=credential.helper GIT_CONFIG_VALUE_0=""
              export GIT_CONFIG_KEY_1="credential.$scheme://$server.helper"
              export GIT_CONFIG_VALUE_1="!cat '$credentials/git' #"
            fi
          fi
          unset SECRET

          # Beside a second index, a stranger's package of the same name could be taken.
          if [ "$INDEX" ]; then
            export UV_DEFAULT_INDEX="$INDEX"
          fi
          # A self-hosted machine would otherwise keep last night's harness, or share one between jobs.
          export UV_TOOL_DIR="$RUNNER_TEMP/harness" UV_TOOL_BIN_DIR="$RUNNER_TEMP/harness-bin"
          if ! uv tool install --refresh-package repro-matrix "$HARNESS"; then
            echo "::error::The harness was not installed. A private one needs the secret REPRO_HARNESS_SECRET."
            exit 1
          fi
          echo "$UV_TOOL_BIN_DIR" >> "$GITHUB_PATH"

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

      - name: List the runners
        id: list
        env:
          CASES: ${{ inputs.cases }}
          GPU: ${{ vars.REPRO_GPU }}
        run: |
          read -r -a cases <<< "${CASES//[,$'\r\n']/ }"
          matrix=$(repro plan --list-runners -- "${cases[@]}")
          # A job for a self-hosted runner that is not there would wait for a day.
          case "${GPU,,}" in
            true | 1 | yes | on) ;;
            *) matrix=$(jq --compact-output '.include |= map(select(.gpus == 0))' <<< "$matrix") ;;
          esac
          if [ "$(jq '.include | length' <<< "$matrix")" = 0 ]; then
            echo "::error::Every cell needs a GPU. Set the repository variable REPRO_GPU to true."
            exit 1
          fi
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  # Each runner plans on one of its own machines, so the versions are for its platform, and its memory is known.
  plan:
    name: plan ${{ matrix.runner }}
    needs: runners
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.runners.outputs.matrix) }}
    runs-on: ${{ matrix.labels }}
    timeout-minutes: 60
    permissions:
      contents: read
      actions: read # to download the last night's report
    steps:
      - *check-out
      - *set-up-uv
      - *install-harness
      - &download-baseline
        if: needs.runners.outputs.last-run
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: nightly-report
          path: night/baseline
          run-id: ${{ needs.runners.outputs.last-run }}
          github-token: ${{ github.token }}

      - name: Resolve every cell, and divide the work
        env:
          CASES: ${{ inputs.cases }}
          RUNNER: ${{ matrix.runner }}
          SHARDS: ${{ vars.REPRO_SHARDS || 4 }}
        run: |
          read -r -a cases <<< "${CASES//[,$'\r\n']/ }"
          repro plan --runner "$RUNNER" --here --shards "$SHARDS" --baseline night/baseline --out night/own \
            -- "${cases[@]}"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: plan-${{ matrix.runner }}
          path: night/own
          if-no-files-found: error
          overwrite: true
          retention-days: 7

  # If one runner could not plan, the others still run, and the report names it.
  join:
    name: join
    needs: [runners, plan]
    if: ${{ !cancelled() && needs.runners.result == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.join.outputs.matrix }}
    steps:
      - *check-out
      - *set-up-uv
      - *install-harness
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: plan-*
          path: night/plans
      - name: Join the plans
        id: join
        env:
          RUNNERS: ${{ needs.runners.outputs.matrix }}
        run: |
          mapfile -t runners < <(jq --raw-output '.include[] | "--runner=\(.runner)"' <<< "$RUNNERS")
          matrix=$(repro plan --join night/plans "${runners[@]}" --format github --out night/joined)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: plan
          path: night/joined
          if-no-files-found: error
          overwrite: true
          retention-days: 7

  shard:
    name: ${{ matrix.runner }} ${{ matrix.shard }}
    needs: join
    # Without this, one runner's failed plan would skip the shards of all.
    if: ${{ !cancelled() && needs.join.result == 'success' }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.join.outputs.matrix) }}
    runs-on: ${{ matrix.labels }}
    timeout-minutes: 355
    permissions:
      contents: read
    steps:
      - *check-out
      - *set-up-uv
      - *install-harness
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: plan
          path: night

      # A self-hosted runner keeps its own settings, and its caches from night to night.
      - name: Allow isolation, and keep within the memory and the disk
        id: machine
        if: runner.environment == 'github-hosted'
        run: |
          sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
          {
            # From Ubuntu 26.04, what is written to /tmp takes memory.
            echo "TMPDIR=/var/tmp"
            echo "UV_CACHE_DIR=$RUNNER_TEMP/downloads"
            echo "REPRO_CACHE_DIR=$RUNNER_TEMP/repro"
            echo "REPRO_KEEP_FREE=6G"
          } >> "$GITHUB_ENV"
          # One label means two systems while GitHub moves it, and a wheel built on the newer fails on the older.
          echo "system=$(getconf GNU_LIBC_VERSION | tr -d ' ')" >> "$GITHUB_OUTPUT"
      # Downloads are not cached: together they would fill the 10 GB that a repository gets.
      - name: Restore built wheels
        id: wheels
        if: runner.environment == 'github-hosted' && matrix.builds
        uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: ${{ runner.temp }}/repro/repro-v1/wheels
          key: wheels-${{ steps.machine.outputs.system }}-${{ matrix.runner }}-${{ matrix.builds }}
          restore-keys: wheels-${{ steps.machine.outputs.system }}-${{ matrix.runner }}-

      # It ends before the job does, so that the cells that did finish are still uploaded.
      - name: Run the shard
        timeout-minutes: 330
        env:
          SHARD: ${{ matrix.shard }}
          REPRO_REQUIRE_ISOLATION: "1"
          REPRO_NEW_INTERPRETERS: ${{ vars.REPRO_NEW_INTERPRETERS }}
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
    needs: [runners, join, shard]
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read # to download the last night's report
    steps:
      - *check-out
      - *set-up-uv
      - *install-harness
      - *download-baseline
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
