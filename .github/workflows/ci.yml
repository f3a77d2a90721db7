name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    env:
      CHROMIUM: google-chrome
    steps:
      - uses: actions/checkout@v6
      - uses: Swatinem/rust-cache@v2
      - uses: mamba-org/setup-micromamba@v3
      - run: .ci/run

  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: Swatinem/rust-cache@v2
      - name: Time
        run: cargo run --release -- gate --base "$BASE" --head HEAD --build-cache target/gate --allow-undecided
      - name: Instructions
        run: |
          sudo apt-get update -qq && sudo apt-get install -y -qq valgrind
          git checkout --quiet "$BASE" && scripts/instructions save
          git checkout --quiet "$GITHUB_SHA" && scripts/instructions check
