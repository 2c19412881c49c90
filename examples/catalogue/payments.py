from decimal import Decimal

from stalwart_agents import tool


@tool(writes=True, undo="refund_card")
def charge_card(order_id: str, amount: Decimal) -> dict[str, str]:
    """Charge the card that an order was placed with."""
    return {"order_id": order_id, "charged": str(amount)}


@tool(writes=True)
def refund_card(order_id: str, amount: Decimal) -> dict[str, str]:
    """Give money back to the card that an order was placed with."""
    return {"order_id": order_id, "refunded": str(amount)}
