# A team with a way through its checks: what a stranger wrote to the inbox can lead to a refund.
# `stalwart verify examples/agent/agent.yaml` finds it, and mended.yaml closes it.
agents:
  desk:
    tools: [get_order, read_inbox]
    hands_off_to: [billing]
  billing:
    privilege: high
    tools: [issue_refund]
tools:
  - python: tools.py
