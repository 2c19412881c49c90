# pre-commit installs the hook with `pip install .` here, and the root project takes the engine by path.
- id: stalwart-rules
  name: Lint and test Stalwart rule sheets
  entry: stalwart rules check
  language: python
  files: (^|/)(rules\.yaml|tools\.json|tool_kinds\.yaml)$
  # One process, so that a sheet is checked once however many of its files changed.
  require_serial: true
