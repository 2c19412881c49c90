import os
import textwrap
from decimal import Decimal

import pytest
from hypothesis import settings

from stalwart_agents import Agent, NothingHappened, tool

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"
settings.register_profile("agent", derandomize=True, deadline=None, database=None)
settings.load_profile("agent")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keep every test's decisions, secret and project store in a folder of its own, with no provider's key."""
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in list(os.environ):
        if name.startswith(("STALWART_", "QLS_", "ANTHROPIC_", "OPENAI_")):
            monkeypatch.delenv(name)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return name

    return write


class Shop:
    """Tools that note each write in `done`. `open_account` raises `trouble`, if there is any."""

    def __init__(self):
        self.done, self.trouble, self.agents = [], None, []

        def get_order(order_id: str):
            """Look up an order."""
            if order_id == "404":
                raise NothingHappened("There is no such order.")
            return {"order_id": order_id, "status": "shipped"}

        def list_orders():
            """List the customer's orders."""
            return [{"order_id": "A-1", "item": "desk lamp"}, {"order_id": "A-2", "item": "kettle"}]

        @tool(writes=True, undo="release_stock")
        def reserve_stock(order_id: str):
            """Reserve the stock for an order."""
            self.done.append(("reserve", order_id))

        @tool(writes=True)
        def release_stock(order_id: str):
            """Release the stock of an order."""
            self.done.append(("release", order_id))

        @tool(writes=True)
        def issue_refund(order_id: str, amount: Decimal):
            """Refund money on an order."""
            self.done.append(("refund", order_id, amount))
            return {"refund_id": "R-77"}

        @tool(writes=True)
        def open_account(order_id: str):
            """Open the account for an order."""
            if isinstance(self.trouble, Exception):
                raise self.trouble
            self.done += [] if self.trouble else [("open", order_id)]
            return self.trouble

        self.tools = [get_order, list_orders, reserve_stock, release_stock, issue_refund, open_account]
        vars(self).update({function.__name__: function for function in self.tools})

    def agent(self, *rules, name="desk", tools=None, **options):
        rulebook = {"rules": list(rules)} if rules else None
        options = {"rulebook": rulebook, "record": False} | options
        self.agents.append(Agent(name, tools=self.tools if tools is None else tools, **options))
        return self.agents[-1]


@pytest.fixture
def shop():
    shop = Shop()
    yield shop
    for agent in shop.agents:
        agent.close()


class Script:
    """A model that gives its lines in order, and keeps what it was shown. A tuple is a call."""

    def __init__(self, *lines):
        self.lines, self.seen, self.offered = list(lines), [], []

    def __call__(self, messages, tools):
        self.seen.append(messages)
        self.offered.append([each["function"]["name"] for each in tools])
        line = self.lines.pop(0)
        if isinstance(line, Exception):
            raise line
        calls = [line] if isinstance(line, tuple) else line
        return [{"name": name, "args": args} for name, args in calls] if isinstance(calls, list) else line


@pytest.fixture
def script():
    return Script
