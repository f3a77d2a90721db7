name: Performance

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      WHEEL: ${{ vars.WORDSTORM_WHEEL }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2
      - name: Install
        run: pipx install "$WHEEL"
      - name: Gate
        run: wordstorm gate --base HEAD^ --head HEAD --build make --allow-undecided -- ./parse tests.txt
