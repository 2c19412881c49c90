rules:
  - { id: small-refunds, action: issue_refund, allow: true, when: { amount_at_most: 100 } }
  - { id: large-refunds, action: issue_refund, approver: supervisor, when: { amount_over: 200 } }
  - { id: refund-ceiling, action: issue_refund, never: true, when: { amount_over: 1000 } }
  - { id: stock, action: reserve_stock, allow: true }
  - { id: email, action: send_email, allow: true, ground: targets }
