name: Leeboard lint
description: Property-test the ONNX passes that a pull request touches, and annotate their faults.

inputs:
  passes:
    description: Passes or modules, one a line. By default, [tool.leeboard] passes in pyproject.toml.
    default: ""
  base:
    description: The commit to compare with. If empty, every pass is tested.
    default: ${{ github.event.pull_request.base.sha }}
  models:
    description: A folder of models to run the passes on as well.
    default: ""
  allow:
    description: Contract words, with commas between them.
    default: ""
  budget:
    description: CPU seconds to search for, shared among the passes.
    default: ""
  seed:
    description: Chooses the graphs.
    default: "0"
  shard:
    description: I/N, for a matrix of N jobs.
    default: 1/1
  fail-on:
    description: The least severity that fails the job.
    default: error
  working-directory:
    description: The folder that the passes are imported from.
    default: .

outputs:
  reproducers:
    description: The folder that holds a reproducer for each fault.
    value: ${{ runner.temp }}/leeboard-reproducers

runs:
  using: composite
  steps:
    - name: Install Leeboard
      shell: bash
      env:
        ACTION_PATH: ${{ github.action_path }}
      run: python -c "import leeboard" 2>/dev/null || python -m pip install "$ACTION_PATH"
    - name: Lint passes
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PASSES: ${{ inputs.passes }}
        BASE: ${{ inputs.base }}
        MODELS: ${{ inputs.models }}
        ALLOW: ${{ inputs.allow }}
        BUDGET: ${{ inputs.budget }}
        SEED: ${{ inputs.seed }}
        SHARD: ${{ inputs.shard }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: |
        passes=()
        while read -r line; do
          if [ -n "$line" ]; then passes+=("$line"); fi
        done <<< "$PASSES"
        python -m leeboard lint --format github --save-to "$RUNNER_TEMP/leeboard-reproducers" \
          --seed "$SEED" --shard "$SHARD" --fail-on "$FAIL_ON" \
          ${BASE:+--base "$BASE"} ${MODELS:+--models "$MODELS"} \
          ${ALLOW:+--allow "$ALLOW"} ${BUDGET:+--budget "$BUDGET"} -- "${passes[@]}"
