name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
      # On Linux it builds in a container with an old C library, so that the binary runs on older systems.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: 2_28
          rust-toolchain: stable
          args: --release --out wheels
      - name: Check that the wheel counts and gates, and pack its binary
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install wheels/*.whl
          wordstorm=$RUNNER_TEMP/venv/bin/wordstorm
          test "v$("$wordstorm" --version | cut -d ' ' -f 2)" = "$GITHUB_REF_NAME"
          "$wordstorm" run --length 10s --repetitions 1
          "$wordstorm" gate --base "$wordstorm" --min-effect 99% --max-time 10s --allow-undecided
          scripts/pack "$wordstorm" "$TARGET" dist
          cp wheels/*.whl dist
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v6
      - name: Pack the crate, with the address at which `cargo binstall` finds the archives
        run: |
          sed -i "/^readme = /a repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" Cargo.toml
          rustup run --install stable cargo package --locked --allow-dirty --no-verify
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
          path: dist
      - run: |
          cp target/package/*.crate dist
          scripts/action/source-sum >dist/SOURCE_SUM
          cd dist
          sha256sum wordstorm-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes ./*
