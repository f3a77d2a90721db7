name: Performance

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      WORDSTORM_URL: ${{ vars.WORDSTORM_URL }}
      WORDSTORM_REV: ${{ vars.WORDSTORM_REV }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/wordstorm
          key: wordstorm-${{ runner.os }}-${{ runner.arch }}-${{ vars.WORDSTORM_REV }}
      - name: Install
        run: command -v wordstorm || cargo install --locked --no-default-features --git "$WORDSTORM_URL" --rev "$WORDSTORM_REV" wordstorm
      - name: Gate
        run: wordstorm gate --base HEAD^ --head HEAD --build make --allow-undecided -- ./parse tests.txt
