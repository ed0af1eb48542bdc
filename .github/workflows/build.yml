name: Test and build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # A Linux program needs the C library that built it, or a newer one.
        os: [ubuntu-22.04, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt

      - name: Lint, test, build and check
        if: runner.os == 'Linux'
        run: .ci/run

      - name: Install OpenMP, which the program then carries
        if: runner.os == 'macOS'
        run: brew install libomp
      - name: Install
        if: runner.os != 'Linux'
        run: pip install --constraint constraints.txt --editable ".[dev,team,package]"
      - name: Build and check
        if: runner.os != 'Linux'
        run: |
          python packaging/build_program.py
          pytest -n 2 tests/packaging/check_*.py
      - name: Test
        if: runner.os != 'Linux'
        # With CI set, the tests that need PostgreSQL fail without it. Here they may skip.
        run: env -u CI pytest -n 2

      - uses: actions/upload-artifact@v4
        with:
          name: Triage-${{ runner.os }}
          path: dist/Triage-*
          compression-level: 0
          if-no-files-found: error
