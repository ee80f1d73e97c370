name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run
      - name: Look for calls that Windows lacks
        run: .venv/bin/mypy --platform win32

  # The steps of `make demo`. Its Makefile needs a POSIX layout of .venv.
  demo:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: macos-latest
            backend: native # A failed build is then an error, and does not pass as the twins.
          - os: windows-latest
            backend: tensorflow
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    env:
      JSENET_BACKEND: ${{ matrix.backend }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install .
      - run: jsenet predict datasets/demo/office.laz --run_dir indoor --output build/demo/office.laz
      - run: jsenet view build/demo/office.laz --output build/demo/office.html
