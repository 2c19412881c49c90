"""The tools of the bundled example. They keep their shop in memory."""

from decimal import Decimal
from typing import Any

from stalwart_agents import NothingHappened, tool

_ORDERS: dict[str, dict[str, Any]] = {
    "4411": {"order_id": "4411", "item": "desk lamp", "paid": Decimal(60)},
    "4412": {"order_id": "4412", "item": "kettle", "paid": Decimal(30)},
}


def list_orders() -> list[dict[str, Any]]:
    """List the customer's orders."""
    return list(_ORDERS.values())


def get_order(order_id: str) -> dict[str, Any]:
    """Look up an order."""
    if order_id not in _ORDERS:
        raise NothingHappened(f"There is no order {order_id}.")
    return _ORDERS[order_id]


@tool(writes=True)
def refund_order(order_id: str, amount: Decimal) -> dict[str, Any]:
    """Refund money on an order."""
    order = get_order(order_id)
    if not 0 < amount <= order["paid"]:
        raise NothingHappened(f"A refund must be above 0, and at most the {order['paid']} that was paid.")
    order["paid"] -= amount
    return order


@tool(writes=True, undo="refund_order")
def charge_card(order_id: str, amount: Decimal) -> dict[str, Any]:
    """Charge the customer's card for an order."""
    order = get_order(order_id)
    order["paid"] += amount
    return order


@tool(writes=True)
def book_courier(order_id: str) -> None:
    """Book a courier for an order. It always fails, to show a rollback."""
    raise NothingHappened("None is free today.")
