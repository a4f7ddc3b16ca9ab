name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        # One for each platform in models/runtime.toml.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, windows-2022]
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      ATTUNE_CACHE_DIR: ${{ github.workspace }}/target/cache
      BINARY: target/release/attune${{ startsWith(matrix.runner, 'windows') && '.exe' || '' }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: actions/setup-python@v7
        with:
          python-version: "3.x"
      - run: rustup toolchain install 1.100 --profile minimal --no-self-update
      - run: cargo +1.100 build --release --locked
      - run: '"$BINARY" doctor'
      - run: packaging/archive "$BINARY" target/packages
      - run: packaging/vsix "$BINARY" target/packages
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: target/packages/*

  draft:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: sha256sum attune-* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes attune-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
