name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  OMP_NUM_THREADS: "1"
  WANDB_MODE: offline

jobs:
  pinned:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11"]
        include: [{os: ubuntu-latest, python: "3.14"}]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - name: Keep the stored fixtures byte for byte
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: constraints.txt
      - run: python -m pip install --constraint constraints.txt --editable ".[dev,dashboard,grading]"
      - if: runner.os == 'Linux'
        run: ruff check && ruff format --check && mypy mvrl && lint-imports --no-cache && mkdocs build
      - name: The quickstart, with as many threads as a user has
        shell: bash
        run: env -u OMP_NUM_THREADS python -m mvrl.run -m sweeps=quickstart
      - run: python -m pytest --numprocesses auto --dist worksteal
      - if: runner.os == 'Linux'
        run: python scripts/try_benchmarks.py

  floors:
    name: the oldest dependencies that pyproject.toml allows
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install uv
      - run: >-
          uv pip install --system --resolution lowest-direct --only-binary :all:
          --no-binary antlr4-python3-runtime --no-binary mvrl .
      - run: python -m mvrl.run -m sweeps=quickstart && python -m mvrl.report results=results
