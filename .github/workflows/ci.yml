name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    # The tests need the corpus of real models, which is not part of this repository, and Debian
    # 12's Verilator and Yosys. CI_RUNNER names a runner that has the corpus at LEEBOARD_CORPUS.
    runs-on: ${{ vars.CI_RUNNER || 'self-hosted' }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.10
            3.11
      - run: bash .ci/run
        env:
          LEEBOARD_CORPUS: ${{ vars.LEEBOARD_CORPUS || '../shared' }}
