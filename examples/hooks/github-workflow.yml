name: Proof
on: pull_request
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      # Install what your tests need, as your other workflows do.
      - run: python3 -m venv .venv && .venv/bin/pip install --editable . pytest
      - uses: OWNER/doggedly@main
        with:
          require-proof: false
