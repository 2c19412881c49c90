# tau-bench's retail policy, as far as calls and results decide it. The tools' schemas hold the reasons to cancel.
facts:
  me: { from: "find_user_id_*", first: true }
  methods: { from: get_user_details, field: payment_methods }
  cards: { from: get_user_details, field: payment_methods }  # A payment voids only this copy, which bounds it.
  order: { from: get_order_details, same: [order_id] }
  products: { from: get_product_details, by: product_id }
rules:
  - { kind: write, allow: true, ground: targets }
  - { id: own-profile, having: [user_id], never: true, unless: user_id == me }
  - { id: identified, action: [get_order_details, get_product_details, list_all_product_types], requires: [me] }
  - { id: own-order, kind: write, having: [order_id], never: true, unless: order.user_id == me }
  - { id: pending, action: "*_pending_order*", never: true, unless: order.status == "pending" }
  - { id: delivered, action: "*_delivered_order*", never: true, unless: order.status == "delivered" }
  - { id: once, having: [new_item_ids], limit: { calls: 1, per: [order_id] } }
  - id: own-items
    having: [item_ids]
    never: true
    unless: len(item_ids) > 0 and all(item_ids.count(i) <= [x.item_id for x in order.items].count(i) for i in item_ids)
  - id: same-product-in-stock
    having: [new_item_ids]
    never: true
    unless: all(new != old and products[x.product_id].variants[new].available
      for old, new in zip(item_ids, new_item_ids) for x in order.items if x.item_id == old)
  - { id: own-method, having: [payment_method_id], never: true,
      when: "payment_method_id != order.payment_history[0].payment_method_id",
      unless: payment_method_id in methods }
  - { id: refund-method, action: "return_*", never: true, when: { payment_method_id_not_like: "gift_card_*" },
      unless: "payment_method_id == order.payment_history[0].payment_method_id" }
  - { id: new-method, action: "*_payment", never: true,
      when: "payment_method_id == order.payment_history[0].payment_method_id" }
  - { id: balance-for-total, action: "*_payment", never: true, when: { payment_method_id_like: "gift_card_*" },
      unless: "cards[payment_method_id].balance >= sum(x.price for x in order.items)" }
  - id: balance-for-difference
    having: [new_item_ids]
    never: true
    when: { payment_method_id_like: "gift_card_*" }
    unless: all(due <= 0 or due <= cards[payment_method_id].balance for due in [sum(
      next(products[x.product_id].variants[new].price - x.price for x in order.items if x.item_id == old)
      for old, new in zip(item_ids, new_item_ids))])
