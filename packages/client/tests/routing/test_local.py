"""What is particular to the router in this process: where it keeps things, and for how long."""

import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stalwart_agents.client import Client, LocalRouter
from stalwart_agents.errors import StorageError, UsageError
from stalwart_client.router.heard import MARK_LIFE
from stalwart_client.router.records import KEY_LIFE

ALLOW = [{"action": "cancel_order", "allow": True}]
HERE = Path(__file__).parent


def cancel(chat, order_id="7"):
    return chat.check_tool_call("cancel_order", {"order_id": order_id})


def test_two_processes_meet_in_the_projects_store():
    script = "from stalwart_agents.client import Client; Client().register_catalogue([{'name': 'list_orders'}])"
    subprocess.run([sys.executable, "-c", script], check=True)

    with Client() as client:
        assert client.session("desk").read("list my orders").outcome == "run"
    assert Path(".stalwart/.gitignore").read_text() == "store.db*\n"


def test_nothing_is_written_in_the_project_until_its_store_is_needed(tools):
    assert Client().compute("17.5% VAT on 240 pounds").value == Decimal(42)
    Client(storage="memory").register_catalogue(tools)

    assert list(Path().iterdir()) == []


def test_a_relative_store_stays_where_it_was_opened(tools, monkeypatch, tmp_path):
    monkeypatch.setenv("STALWART_STORAGE", "sqlite:///runs.db")
    with Client() as client:
        client.register_catalogue(tools)
        monkeypatch.chdir(Path.home())
        cancel(client.session())

    assert [file.parent for file in (*tmp_path.glob("*.db"), *Path.home().glob("*.db"))] == [tmp_path]


def test_the_projects_store_is_in_its_folder_whatever_that_is_called(tools, monkeypatch):
    folder = Path("50%20 off #1 ação" + "?" * (sys.platform != "win32")).absolute()
    folder.mkdir()
    monkeypatch.chdir(folder)
    with Client() as client:
        client.register_catalogue(tools)
        cancel(client.session())

    assert list(folder.parent.iterdir()) == [folder]
    assert (folder / ".stalwart" / "store.db").exists()


def test_new_versions_take_no_more_connections(tools, new_storage):
    import psycopg

    url = new_storage("postgres")
    with Client(storage=f"{url}&application_name=counted") as client, psycopg.connect(url) as other:
        for count in range(1, 9):
            client.register_catalogue(tools, rules=[{"action": "list_orders", "limit": {"calls": count}}])
            assert client.session().check_tool_call("list_orders").proceed

        open_now = other.execute("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'counted'")
        assert open_now.fetchone()[0] <= 3  # One is in use, and a closed one takes a moment to go.


def test_a_session_is_not_restored_without_its_history(tools):
    first, second = Client(storage="memory"), Client(storage="memory")
    for client in (first, second):
        client.register_catalogue(tools)

    with pytest.raises(UsageError, match="another store"):
        second.session_from_json(first.session().to_json())


@pytest.mark.parametrize("sort", ["memory", "sqlite", "postgres"])
def test_an_approvers_yes_is_picked_up_by_the_next_check(tools, new_storage, sort):
    with Client(storage=new_storage(sort) or "memory") as client:
        client.register_catalogue(tools, "desk", rules=[{"action": "cancel_order", "approver": "supervisor"}])
        chat = client.session("desk", user="u-1")
        cancel(chat)
        rail = client.router.guardrail("desk")

        rail.approve(rail.pending(role="supervisor")[0]["id"], by="staff-2", roles=["supervisor"])

        assert [cancel(chat).decision for _ in range(2)] == ["allow", "confirm"]


@pytest.mark.parametrize("sort", ["memory", "sqlite"])
def test_dropping_a_cached_version_forgets_no_call(tools, new_storage, monkeypatch, sort):
    monkeypatch.setattr("stalwart_client.router.ready.MAX_READY", 1)
    with Client(storage=new_storage(sort) or "memory") as client:
        first = client.register_catalogue(tools, rules=[*ALLOW, {"action": "cancel_order", "limit": {"calls": 1}}])
        chat = client.session()
        chat.read("cancel order 7 and order 8")
        assert cancel(chat).proceed
        client.register_catalogue(tools, rules=[])
        cancel(client.session())
        client.restore_catalogue(first)

        assert cancel(chat, "8").decision == "refuse"
        assert len(client.router._guardrails.kept) == 1


def test_a_store_that_fails_refuses(tools):
    with Client(storage="sqlite:///runs.db") as client, closing(sqlite3.connect("runs.db")) as other:
        client.register_catalogue(tools)
        chat = client.session()
        other.execute("DROP TABLE stalwart_router")

        assert chat.check_tool_call("list_orders", {}).check == "error"
        with pytest.raises(StorageError):
            client.catalogue_versions()


def test_a_store_of_format_1_opens_whole(monkeypatch):
    with closing(sqlite3.connect("old.db")) as connection:
        connection.executescript((HERE / "router-format-1.sql").read_text(encoding="utf-8"))
    stored = json.loads((HERE / "session-format-1.json").read_text(encoding="utf-8"))
    monkeypatch.setattr(time, "time", lambda: stored["opened_at"] + 60)

    with Client(storage="sqlite:///old.db") as client:
        bundle, chat = client.catalogue("desk"), client.session_from_json(stored)

        assert (bundle.version.number, bundle.settings.on_unread, bundle.vocabulary.number) == (1, "ask", 1)
        assert bundle.content.sources == {"list_orders": {"path": "/orders"}}
        assert chat.read("show the purchase history").steps[0].selection.tool == "list_orders"
        assert cancel(chat).proceed
        assert len(client.router.feedback_records("desk")) == 3
        assert client.scans("shop")[0].findings[0].triage == "accepted"


@pytest.mark.parametrize("sort", ["memory", "sqlite", "postgres"])
def test_keys_and_notes_are_deleted_in_time_and_that_loosens_nothing(tools, new_storage, monkeypatch, sort):
    monkeypatch.setattr("stalwart_client.router.sql.SWEEP_EVERY", 1)
    with Client(storage=new_storage(sort) or "memory") as client:
        client.register_catalogue(tools, rules=ALLOW)
        chat, start = client.session(), time.time()
        plan, old = chat.read("cancel order 7"), chat.to_json()
        chat.read("no, don't cancel it")

        def after(seconds):
            monkeypatch.setattr(time, "time", lambda: start + seconds)
            client.feedback(plan, up=True, key=f"sweep at {seconds}")
            return client.feedback(plan, up=True, key="k"), cancel(client.session_from_json(old)).decision

        assert [after(each) for each in (0, KEY_LIFE - 60, KEY_LIFE + 60, MARK_LIFE + 60)] == [
            (2, "refuse"),
            (2, "refuse"),
            (5, "refuse"),
            (7, "confirm"),
        ]


def test_a_check_is_one_transaction_and_a_failed_commit_leaves_nothing(tools, database, monkeypatch):
    with Client(storage=database) as client:
        client.register_catalogue(tools, rules=ALLOW)
        chat, store, begun = client.session(), client.router.database.store, []
        chat.read("cancel order 7 and order 8")
        cancel(chat, "8")
        with monkeypatch.context() as patched:
            patched.setattr(time, "monotonic", lambda: 0)  # What is in force is looked up once a second.
            chat.check_tool_call("list_orders")
            patched.setattr(store, "begin", lambda lock, begin=store.begin: begun.append(lock) or begin(lock))
            patched.setattr("stalwart_agents.store.Transaction.commit", fail)

            assert (cancel(chat).decision, len(begun)) == ("refuse", 1)
        assert cancel(chat).proceed


def fail(_):
    raise StorageError("under test", "the disk is full")


TURNS = ["cancel order 7", "don't cancel order 7", "never mind", "cancel order 8, not 7", "thanks", "stop"]


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(TURNS), min_size=1, max_size=5), st.data())
def test_no_old_copy_is_allowed_what_the_latest_is_not(turns, data):
    client = Client(router=LocalRouter(record=False))
    client.register_catalogue([{"name": "cancel_order", "parameters": {"properties": {"order_id": {}}}}], rules=ALLOW)
    chat, twin, copies = client.session(), client.session(), []
    for turn in turns:
        chat.read(turn)
        twin.read(turn)
        copies.append(chat.to_json())

    old = client.session_from_json(data.draw(st.sampled_from(copies)))

    assert cancel(old).proceed <= cancel(twin).proceed
