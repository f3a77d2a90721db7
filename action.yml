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
  comment:
    description: >-
      With true, one comment on the pull request holds the latest summary. None is posted while nothing has changed.
      The workflow needs the permission `pull-requests: write`.
    default: "false"

runs:
  using: composite
  steps:
    - id: release
      shell: bash
      env:
        RELEASES: ${{ github.server_url }}/${{ github.action_repository || github.repository }}/releases
      run: |
        "$GITHUB_ACTION_PATH/scripts/action/download"
        [ -x "$RUNNER_TEMP/wordstorm/bin/wordstorm" ] || echo "source=$("$GITHUB_ACTION_PATH/scripts/action/source-sum")" >>"$GITHUB_OUTPUT"
    - id: cache
      if: steps.release.outputs.source
      uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/wordstorm
        key: wordstorm-${{ runner.os }}-${{ runner.arch }}-${{ steps.release.outputs.source }}
    - if: steps.release.outputs.source && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/build"'
    - shell: bash
      env:
        BASE: ${{ inputs.base }}
        BUILD: ${{ inputs.build }}
        FLAGS: ${{ inputs.flags }}
        PROGRAM: ${{ inputs.program }}
        COMMENT: ${{ inputs.comment }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        GH_TOKEN: ${{ inputs.comment == 'true' && github.token || '' }}
      run: '"$GITHUB_ACTION_PATH/scripts/action/gate"'
