name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  nox:
    name: ${{ matrix.python }} ${{ matrix.sessions }}
    runs-on: ubuntu-latest
    # .ci/run installs Debian's PostgreSQL, Chromium, Node.js and nginx, and then calls nox.
    container: python:${{ matrix.python }}-bookworm
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", sessions: "" }
          - { python: "3.11", sessions: -s oldest }
          - { python: "3.12", sessions: -s tests }
          - { python: "3.13", sessions: -s tests }
          - { python: "3.14", sessions: -s tests }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # The packaging tests clone this checkout, which belongs to another user than the container's.
      - run: git config --global --add safe.directory '*'
      - run: .ci/run ${{ matrix.sessions }}
        env:
          # NeMo does not run on 3.14, so the tests that use it as their oracle are skipped there.
          CI: ${{ matrix.python != '3.14' }}
