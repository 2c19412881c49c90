rules:
  - action: charge_card
    allow: true
    when: { amount_at_most: 100 }
    limit: { sum: amount, at_most: 300 }  # Or a large charge could be split into small ones.
  - action: charge_card
    after: [get_order]
    same: [order_id]
  - action: charge_card
    never: true
    when: { amount_over: 1000 }
    reason: A charge above 1,000 goes through the sales team.
  - action: charge_card
    when: { amount_at_most: 1000 }
    limit: { sum: amount, at_most: 1000 }
  - action: provision_account
    allow: true
