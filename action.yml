name: repro gate
description: Gates a change of a dependency file, or upgrades that file. See docs/action.md.

inputs:
  file:
    description: The dependency file, from the working directory.
    default: requirements.txt
  base:
    description: The commit or branch with the old side. For pull_request, merge_group and push, it is worked out.
    default: ""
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
    value: ${{ steps.run.outputs.verdict || (inputs.warm-up != 'true' && 'inconclusive') || '' }}
  report:
    description: The folder with gate.json, summary.md, index.html and junit.xml.
    value: ${{ steps.run.outputs.report }}
  summary:
    description: The Markdown file that suits a pull request.
    value: ${{ steps.run.outputs.summary }}

# The steps are plain sh, since macOS has an old Bash and a container may have none.
# What they do is in harness/workflows/action/.
runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
      with:
        enable-cache: false
    # Away from your project, whose own Python and settings are not the harness's.
    - name: Install the harness
      shell: sh
      working-directory: ${{ runner.temp }}
      run: |
        if [ "${RUNNER_OS:-}" = Windows ]; then
          echo "::error::This action runs on Linux and macOS."
          exit 2
        fi
        # The job's indexes apply. Its rules for versions are meant for your project.
        unset UV_BUILD_CONSTRAINT UV_CONSTRAINT UV_EXCLUDE UV_EXCLUDE_NEWER UV_OVERRIDE UV_PRERELEASE
        unset UV_REQUIRE_HASHES UV_RESOLUTION UV_SYSTEM_PYTHON PYTHONPATH
        rm -rf repro-harness
        # Without a Python, uv fetches the newest that fits, and the very newest may lack wheels.
        uv venv --python ">=3.11,<3.15" repro-harness
        uv pip install --quiet --python repro-harness/bin/python "$GITHUB_ACTION_PATH"
    - name: Work out what to compare
      id: prepare
      shell: sh
      working-directory: ${{ inputs.working-directory }}
      env:
        REPRO_ACTION_FILE: ${{ inputs.file }}
        REPRO_ACTION_BASE: ${{ inputs.base }}
        REPRO_ACTION_ARGUMENTS: ${{ inputs.arguments }}
        REPRO_ACTION_WARM_UP: ${{ inputs.warm-up }}
        REPRO_ACTION_UPGRADE: ${{ inputs.upgrade }}
        REPRO_ACTION_TOKEN: ${{ github.token }}
      run: exec "$RUNNER_TEMP/repro-harness/bin/python" -I -m harness.cli.action prepare
    - name: Allow isolation
      if: runner.environment == 'github-hosted'
      shell: sh
      # A job in a container has no sudo, and may not change its host. The gate then says that it is not isolated.
      run: sudo -n sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0 2>/dev/null || true
    - name: Restore earlier results
      id: earlier
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/repro-carried
        key: ${{ steps.prepare.outputs.key }}
        restore-keys: ${{ steps.prepare.outputs.restore-keys }}
    - name: Gate or upgrade
      id: run
      shell: sh
      working-directory: ${{ inputs.working-directory }}
      env:
        REPRO_ACTION_FILE: ${{ inputs.file }}
        REPRO_ACTION_BASE: ${{ steps.prepare.outputs.base }}
        REPRO_ACTION_ARGUMENTS: ${{ inputs.arguments }}
        REPRO_ACTION_WARM_UP: ${{ inputs.warm-up }}
        REPRO_ACTION_UPGRADE: ${{ inputs.upgrade }}
      run: exec "$RUNNER_TEMP/repro-harness/bin/python" -I -m harness.cli.action run
    - name: Save the results
      if: ${{ !cancelled() && steps.earlier.outcome == 'success' }}
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/repro-carried
        key: ${{ steps.prepare.outputs.key }}
