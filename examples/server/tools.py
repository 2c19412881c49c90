from stalwart_agents import tool


def get_order(order_id: str) -> dict:
    """Look up an order."""
    return {"order_id": order_id, "status": "shipped"}


@tool(writes=True, undo="refund_card")
def charge_card(order_id: str, amount: int) -> dict:
    """Charge the customer's card for an order."""
    return {"charged": amount}


@tool(writes=True)
def refund_card(order_id: str, amount: int) -> dict:
    """Refund the customer's card for an order."""
    return {"refunded": amount}
