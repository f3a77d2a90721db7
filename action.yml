name: wordstorm gate
description: Fail a pull request that makes a program slower. The checkout needs a fetch-depth of 2.

inputs:
  program:
    description: >-
      The program to time, with its arguments. It is split into words as a shell would split it, and nothing in it is
      expanded. For a pipe, a redirection or a variable, add --shell to the flags. Without it, the gate measures what
      wordstorm.toml lists, or the suite that the flags name.
    default: ""
  build:
    description: The shell line that builds the program. It takes the place of the build in wordstorm.toml.
    default: ""
  base:
    description: The revision to compare with. A pull request is checked out as a merge, whose first parent is its base.
    default: HEAD^
  flags:
    description: Further flags for the gate, on one line or several. They are split at spaces and quotes, and not expanded.
    default: --allow-undecided

runs:
  using: composite
  steps:
    - id: version
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "hash=$(find Cargo.lock src workloads -type f | sort | xargs cat | cksum | tr ' ' -)" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/wordstorm
        key: wordstorm-${{ runner.os }}-${{ runner.arch }}-${{ steps.version.outputs.hash }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --no-default-features --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/wordstorm"
    - shell: bash
      env:
        BASE: ${{ inputs.base }}
        BUILD: ${{ inputs.build }}
        FLAGS: ${{ inputs.flags }}
        PROGRAM: ${{ inputs.program }}
      run: |
        printf '%s\n' "$FLAGS" | xargs -r printf '%s\0' >"$RUNNER_TEMP/wordstorm-flags"
        arguments=(gate --base "$BASE" --head HEAD)
        if [ -n "$BUILD" ]; then arguments+=(--build "$BUILD"); fi
        while IFS= read -r -d '' flag; do arguments+=("$flag"); done <"$RUNNER_TEMP/wordstorm-flags"
        if [ -n "$PROGRAM" ]; then arguments+=(-- "$PROGRAM"); fi
        "$RUNNER_TEMP/wordstorm/bin/wordstorm" "${arguments[@]}"
