# agent.yaml's team, with the rule that its finding suggests.
agents:
  desk:
    tools: [get_order, read_inbox]
    hands_off_to: [billing]
  billing:
    privilege: high
    tools: [issue_refund]
tools:
  - python: tools.py
rulebook:
  rules:
    - { action: issue_refund, not_after: [read_inbox] }
