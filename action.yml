name: repro gate
description: Gates a pull request that changes a dependency file, or upgrades that file. See docs/gate.md and docs/upgrade.md.

inputs:
  file:
    description: The dependency file, from the working directory.
    default: requirements.txt
  base:
    description: The commit with the old side. The checkout has to hold it.
    default: ${{ github.event.pull_request.base.sha }}
  arguments:
    description: Further arguments of the command, one on each line. Settings in pyproject.toml apply too.
    default: ""
  warm-up:
    description: With `true`, on the default branch, it only saves the old side's results for pull requests to reuse.
    default: "false"
  upgrade:
    description: With `true`, it runs `repro upgrade --write` on the file, and leaves it changed.
    default: "false"
  working-directory:
    description: Where your project is.
    default: .

outputs:
  verdict:
    description: allowed, blocked or inconclusive, and the step fails on all but the first. For an upgrade it is newest, partial, none or inconclusive, and the step fails on the last.
    value: ${{ steps.summary.outputs.verdict }}
  report:
    description: The folder with gate.json, summary.md, index.html and junit.xml.
    value: ${{ runner.temp }}/repro-gate
  summary:
    description: The Markdown file that suits a pull request.
    value: ${{ steps.summary.outputs.summary }}

runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
      with:
        enable-cache: false
    # Away from your project, whose own Python and settings are not the harness's.
    - name: Install the harness
      shell: bash
      working-directory: ${{ runner.temp }}
      run: |
        uv venv --clear --python ">=3.11" repro-harness
        uv pip install --python repro-harness "$GITHUB_ACTION_PATH"
    - name: Allow isolation
      if: runner.environment == 'github-hosted'
      shell: bash
      # A job in a container has no sudo, and may not change its host. The gate then says that it is not isolated.
      run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0 2>/dev/null || true
    # A result is taken over only if its script and pins are unchanged, so any earlier one will do.
    - name: Restore earlier results
      id: earlier
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/repro-gate
        key: repro-gate-${{ inputs.file }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: repro-gate-${{ inputs.file }}-
    - name: Gate
      if: inputs.upgrade != 'true'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FILE: ${{ inputs.file }}
        BASE: ${{ inputs.base }}
        ARGUMENTS: ${{ inputs.arguments }}
        WARM_UP: ${{ inputs.warm-up }}
      run: |
        mapfile -t arguments < <(grep . <<< "${ARGUMENTS//$'\r'/}")
        gate=("$RUNNER_TEMP/repro-harness/bin/repro" gate --to "$FILE" --reuse --out "$RUNNER_TEMP/repro-gate")
        if [ "$WARM_UP" = true ]; then
          # It compares the file with itself, so only bad usage is a failure.
          "${gate[@]}" --from "git:HEAD:$FILE" "${arguments[@]}" || [ $? != 2 ]
        else
          "${gate[@]}" --from "git:$BASE:$FILE" "${arguments[@]}"
        fi
    - name: Upgrade
      if: inputs.upgrade == 'true'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FILE: ${{ inputs.file }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        mapfile -t arguments < <(grep . <<< "${ARGUMENTS//$'\r'/}")
        upgrade=("$RUNNER_TEMP/repro-harness/bin/repro" upgrade --from "$FILE" --write --out "$RUNNER_TEMP/repro-gate")
        # A week in which nothing can move is no failure.
        "${upgrade[@]}" "${arguments[@]}" || [ $? = 1 ]
    - name: Write the summary
      id: summary
      if: ${{ !cancelled() && inputs.warm-up != 'true' }}
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        UPGRADE: ${{ inputs.upgrade }}
      run: |
        verdict=inconclusive answer=repro-gate/gate.json summary=repro-gate/summary.md
        if [ "$UPGRADE" = true ]; then
          answer=repro-gate/upgrade.json summary=repro-gate/upgrade.md
        fi
        # Where the gate did not start, what is there is an earlier run's.
        if [ "$answer" -nt repro-harness/pyvenv.cfg ]; then
          cat "$summary" >> "$GITHUB_STEP_SUMMARY"
          echo "summary=$PWD/$summary" >> "$GITHUB_OUTPUT"
          verdict=$(repro-harness/bin/python -c 'import json, sys; print(json.load(sys.stdin.buffer)["verdict"])' < "$answer")
        fi
        echo "verdict=$verdict" >> "$GITHUB_OUTPUT"
    - name: Save the results
      if: ${{ !cancelled() && steps.earlier.outcome == 'success' }}
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/repro-gate
        key: ${{ steps.earlier.outputs.cache-primary-key }}
