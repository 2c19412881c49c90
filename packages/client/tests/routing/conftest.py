"""The suite that every router passes. The server's tests run it over HTTP, with a `connect` of their own."""

import pytest

from stalwart_agents import tool
from stalwart_agents.client import Client, LocalRouter

ROUTERS = ["memory", "sqlite", "postgres"]


@pytest.fixture(params=ROUTERS)
def connect(request, new_storage, tmp_path):
    """Give a maker of clients on one store. On a database each has a router of its own, as replicas do."""
    storage, clients = new_storage(request.param), []

    def local():
        return LocalRouter(storage, compiled=tmp_path / ".stalwart" / "rules.json", record=False)

    shared = None if storage else local()

    def make(**options):
        clients.append(Client(router=shared or local(), **options))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture
def client(connect):
    return connect()


def get_order(order_id: str):
    """Look up an order."""


def list_orders():
    """List the customer's orders."""


@tool(writes=True)
def cancel_order(order_id: str):
    """Cancel an order."""


@tool(writes=True, undo="cancel_order")
def issue_refund(order_id: str, amount: float):
    """Refund money on an order."""


@pytest.fixture
def tools():
    return [get_order, list_orders, cancel_order, issue_refund]


@pytest.fixture
def desk(client, tools):
    """Give a maker of sessions under some rules, in which some turns have been said."""

    def start(rules, *turns, **options):
        client.register_catalogue(tools, "desk", rules=rules)
        chat = client.session("desk", **options)
        for turn in turns:
            chat.read(turn)
        return chat

    return start
