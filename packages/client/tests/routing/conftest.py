"""The suite that every router passes. To run it on another, add its name to `ROUTERS` and a branch to `connect`."""

from typing import get_type_hints

import pytest

from stalwart_agents import tool
from stalwart_agents.client import Client, LocalRouter, Router
from stalwart_client.router.messages import decode, encode

ROUTERS = ["memory", "sqlite", "postgres", "serialised"]


class Serialised:
    """Passes each argument and answer through JSON, by the protocol's own annotations, as a router over HTTP must."""

    def __init__(self, router):
        self.router = router

    def __getattr__(self, name):
        *shapes, returned = get_type_hints(getattr(Router, name)).values()

        def send(*arguments):
            received = (decode(encode(each), shape) for each, shape in zip(arguments, shapes, strict=False))
            return decode(encode(getattr(self.router, name)(*received)), returned)

        return send


@pytest.fixture(params=ROUTERS)
def connect(request, new_storage, tmp_path):
    """Give a maker of clients on one store. On a database each has a router of its own, as replicas do."""
    storage, clients = new_storage(request.param), []

    def local():
        return LocalRouter(storage, compiled=tmp_path / ".stalwart" / "rules.json", record=False)

    shared = None if storage else local()

    def make(**options):
        router = Serialised(shared) if request.param == "serialised" else shared or local()
        clients.append(Client(router=router, **options))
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
