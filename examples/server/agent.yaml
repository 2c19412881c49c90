agents:
  desk:
    tools: [get_order, charge_card]
tools:
  - python: tools.py
rulebook:
  rules:
    - { action: charge_card, approver: supervisor, when: { amount_over: 100 } }
