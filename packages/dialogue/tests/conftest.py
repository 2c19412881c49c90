import json
from datetime import date, datetime
from decimal import Decimal
from typing import Literal

import pytest

from stalwart_agents.catalogue import tool
from stalwart_dialogue.reader import Plan, Reader


def get_order(order_id: str):
    """Look up an order."""


def list_orders():
    """List the customer's orders."""


def cancel_order(order_id: str):
    """Cancel an order that has not shipped."""


@tool(writes=True, undo="charge_card")
def issue_refund(order_id: str, amount: Decimal):
    """Refund money on an order."""


def charge_card(order_id: str, amount_cents: int):
    """Charge the customer's card."""


def send_email(to: str, body: str):
    """Send an e-mail."""


def transfer_money(
    from_account: Literal["checking", "savings"], to_account: Literal["checking", "savings"], amount: float
):
    """Transfer money between the customer's accounts."""


def get_weather(city: str, day: date | None = None):
    """Get the weather forecast."""


def search_flights(origin: str, destination: str, departure_date: date, passengers: int = 1, nonstop: bool = False):
    """Search for flights."""


def ListStock(depot: str):
    """List the stock in a depot."""


@pytest.fixture(scope="session")
def tools():
    orders = [get_order, list_orders, cancel_order, issue_refund, charge_card]
    return [*orders, send_email, transfer_money, get_weather, search_flights, ListStock]


@pytest.fixture(scope="session")
def readers(tools):
    return {language: Reader(tools, language=language) for language in ("en", "pt-BR")}


class Chat:
    """A conversation whose plans all pass through JSON text, as they do behind a server."""

    now = datetime.fromisoformat("2027-03-01T09:00")

    def __init__(self, reader):
        self.reader, self.plan = reader, None

    def _keep(self, plan):
        self.plan = Plan.from_json(json.loads(json.dumps(plan.to_json())))
        assert self.plan == plan
        return self

    def say(self, *turns):
        for turn in turns:
            self._keep(self.reader.read(turn, None if self.plan is None else self.plan.context, now=self.now))
        return self

    def report(self, tool, result, **arguments):
        return self._keep(self.reader.answered(self.plan, [{"tool": tool, "arguments": arguments, "result": result}]))

    @property
    def calls(self):
        return [(step.selection.tool, step.selection.arguments) for step in self.plan.steps if step.selection.tool]

    @property
    def runs(self):
        """The calls that a host would now make."""
        return self.calls if self.plan.outcome == "run" else []


@pytest.fixture
def chat(readers):
    return Chat(readers["en"])


@pytest.fixture
def conversa(readers):
    return Chat(readers["pt-BR"])


@pytest.fixture
def chat_with():
    return lambda tools, **options: Chat(Reader(tools, **options))
