"""Runs, projects and agents."""

import re

import pytest

from stalwart_agents import Agent, tool
from stalwart_agents.client import Client
from stalwart_client.router.messages import Scan, Settings
from stalwart_server.console import runs


@pytest.fixture
def client(storage):
    with Client(storage=storage, record=False) as client:
        yield client


def test_a_run_is_rolled_back_once_and_only_as_it_was_seen(replica, database):
    stock = []

    @tool(writes=True, undo="release_stock")
    def reserve_stock(order_id: str) -> None:
        """Reserve the stock for an order."""
        stock.append(order_id)

    @tool(writes=True)
    def release_stock(order_id: str) -> None:
        """Release the stock of an order."""
        stock.remove(order_id)

    rules = {"rules": [{"action": "reserve_stock", "allow": True}]}
    desk = Agent("desk", [reserve_stock, release_stock], rulebook=rules, storage=database, record=False)
    operator, query = replica(database, agent=desk), "?id=desk/u-8"

    def look():
        return dict(re.findall(r'name="(seen|run)" value="([^"]*)"', operator.get(f"session{query}").text))

    desk.chat("reserve the stock for order 7", user="u-8")
    stale = look()
    desk.chat("reserve the stock for order 8", user="u-8")
    assert operator.submit(f"session/rollback{query}", **stale).status_code == 409
    # As if that turn had taken the lock just after the calls were counted.
    assert operator.submit(f"session/rollback{query}", **stale | {"seen": look()["seen"]}).status_code == 409
    assert stock == ["7", "8"]

    for _ in range(2):
        assert "<h1>Rolled back" in operator.submit(f"session/rollback{query}", **look()).text
        assert stock == ["7"]
    page = operator.read(f"session{query}")
    assert 'Undone reserve_stock with order_id "8"' in page
    assert 'Ran reserve_stock with order_id "7"' in page
    assert "reserve_stock Undone release_stock" in operator.read("runs")
    desk.close()


def test_another_programs_runs_are_shown_whole_but_not_undone(replica, guardrail, database, monkeypatch):
    monkeypatch.setattr(runs, "CALLS_PER_PAGE", 2)
    operator, rail, context = replica(database), guardrail(database), {"session": "a/b?c", "turns": ["Show them."]}
    for order, outcome in enumerate(["ran", "failed", "unknown", None]):
        verdict = rail.check_call({"tool": "get_order", "arguments": {"order_id": str(order)}}, context)
        if outcome:
            rail.ran(verdict, outcome)
    rail.adopt({"tool": "list_orders", "arguments": {}}, context)

    outcomes = operator.follow("session?id=a/b%3Fc", r'class="pill \w*">([^<]*)')

    assert sorted(outcomes) == ["Adopted", "Failed", "In doubt", "Not reported", "Ran"]
    assert operator.follow("runs", r"<li><code>(\w+)").count("get_order") == 4
    assert "Roll it back" not in operator.read("session?id=a/b%3Fc")
    assert operator.submit("session/rollback?id=a/b%3Fc", seen="1").status_code == 400


def test_a_scan_is_compared_with_the_last_and_its_triage_carries_over(replica, demo, client, storage):
    operator, name = replica(storage), "project=shop+%26+co%2F1"
    finding = client.record_scan(client.hunt(demo.POLICY % ""), "shop & co/1").findings[1]
    path = f"triage?{name}&number=1&finding={finding.id}"

    assert operator.submit(path, state="ignored").status_code == 400
    assert operator.submit(path, state="accepted", note="Known.").status_code == 200
    client.router.record_scan(Scan(project="shop & co/1", file="other.co", findings=[]))
    later = client.record_scan(client.hunt(demo.POLICY % "    stop\n"), "shop & co/1")

    assert [(each.triage, each.note) for each in later.findings] == [("accepted", "Known.")]
    assert "Since scan 1: 0 new, 1 fixed" in operator.read(f"scan?{name}&number=3")
    assert 'value="accepted" selected' in operator.get(f"scan?{name}&number=3").text
    assert "shop & co/1 Critical 1 0" in operator.read("projects")
    assert "Blocked" not in operator.read("projects")
    assert re.findall(r"Scan \d|latest", operator.read("project?name=shop+%26+co%2F1")) == [
        *("Scan 3", "latest", "Scan 2", "latest", "Scan 1")
    ]


def test_restoring_a_version_shows_what_changes_and_changes_the_next_check(replica, demo, client, storage):
    operator = replica(storage)
    client.register_catalogue(demo.TOOLS[:4], "desk", rules=[{"action": "issue_refund", "never": True}])
    client.register_catalogue(demo.TOOLS[1:], "desk", rules=demo.RULES)
    chat, call = client.session("desk"), ("issue_refund", {"order_id": "1", "amount": 150})
    assert chat.check_tool_call(*call).decision == "confirm"

    page = operator.read("catalogue?agent=desk&number=1")
    operator.submit("catalogue/restore?agent=desk&number=1")

    assert "Addsget_order Removesreserve_stock release_stock send_email" in page
    assert "- - { id: stock," in page
    assert chat.check_tool_call(*call).decision == "refuse"
    assert "Restore version" not in operator.read("catalogue?agent=desk&number=1")


def test_a_vocabulary_is_reverted_and_put_back(replica, demo, client, storage):
    operator = replica(storage)
    client.register_catalogue(demo.TOOLS, "desk")
    for user, turn in enumerate(["my purchase history", "purchase history please", "I want the purchase history"]):
        client.feedback(client.session("desk").read(turn), "desk", up=False, meant="list_orders", user=f"u-{user}")
    assert client.learn("desk").published

    for number in (0, 1):
        page = operator.words(operator.submit(f"vocabulary/revert?agent=desk&number={number}"))
        assert f"list_orders {client.vocabulary_versions('desk')[0].phrases['list_orders'][0]}" in page
        assert client.catalogue("desk").vocabulary.number == number


def test_settings_are_saved_whole_or_not_at_all(replica, demo, client, storage):
    operator, given = replica(storage), {"on_unread": "ask", "k": "5", "floor": "0", "composer": "compose"}
    client.register_catalogue(demo.TOOLS, "desk")

    page = operator.submit("settings?agent=desk", **given).text
    assert 'value="ask" selected' in page
    assert 'value="0.0"' in page
    for name, bad in (("k", "0"), ("k", "101"), ("k", "x"), ("floor", "nan"), ("floor", "2"), ("composer", "x")):
        answer = operator.submit("settings?agent=desk", **given | {"on_unread": "model", name: bad})
        assert (answer.status_code, name in operator.words(answer)) == (400, True)
    assert client.catalogue("desk").settings == Settings(on_unread="ask", k=5, floor=0, composer="compose")

    operator.submit("settings?agent=desk", **dict.fromkeys(given, ""))
    assert client.catalogue("desk").settings == Settings()
