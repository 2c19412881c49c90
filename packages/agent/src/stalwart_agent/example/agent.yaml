# A shop's desk that needs no model and no key: `stalwart chat --example`.
agents:
  desk:
    tools: [list_orders, get_order, refund_order, charge_card, book_courier]
    on_unread: answer
tools:
  - python: tools.py
rulebook:
  rules:
    - { action: refund_order, allow: true, when: { amount_at_most: 20 } }
    - { action: refund_order, never: true, when: { amount_over: 500 }, reason: A refund is at most $500. }
replies:
  composer: template
  phrasings:
    refund_order:
      done: "I refunded ${amount:.2f} on order {order_id}."
    charge_card:
      done: "I charged ${amount:.2f} for order {order_id}."
      undone: "The ${amount:.2f} for order {order_id} is back on your card."
    book_courier:
      failed: "I could not book a courier. {why}"
answers:
  index: sources.json
