"""Users, threads, tasks and processes that share one agent, or one database."""

import asyncio
import multiprocessing
import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

from stalwart_agent import current_user, held, state, storage
from stalwart_agents import ApprovalError, StateConflict, StorageError, UsageError, tool

ASK = "reserve the stock for order 7 and open the account for order 7"
SORTS = ["memory", "sqlite", "postgres"]


def transcript(messages):
    """A model that tells what it was shown: `u` for each turn and `a` for each reply."""
    return "".join(message["role"][0] for message in messages)


def elsewhere(*jobs):
    """Run each job in a process of its own, all at once, and give their exit codes."""
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("this system cannot fork")
    processes = [multiprocessing.get_context("fork").Process(target=job) for job in jobs]
    for process in processes:
        process.start()
    for process in processes:
        process.join(60)
        process.kill()
    return [process.exitcode for process in processes]


def lines(file):
    return file.read_text().split() if file.exists() else []


@pytest.fixture
def noted(shop, tmp_path):
    """Make the shop note its writes in a file, which every process sees."""

    class Notes(list):
        def append(self, write):
            with (tmp_path / "done").open("a") as file:
                print(write[0], file=file)

    shop.done = Notes()
    return tmp_path / "done"


pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")


@pytest.mark.parametrize("sort", SORTS)
def test_two_users_share_nothing(shop, new_storage, sort):
    rules = {"action": "reserve_stock", "allow": True}, {"action": "open_account", "after": ["reserve_stock"]}
    desk = shop.agent(*rules, storage=new_storage(sort), model=transcript, on_unread="model")
    (waiting,) = desk.chat(ASK, user="ana").waiting

    assert desk.chat("yes", user="Ana").text == "u"
    assert "not allowed" in desk.chat("open the account for order 7", user="bo").text
    assert desk.chat("refund $5 on that order", user="cy").waiting == []
    assert desk.waiting("bo", thread="ana") == []
    with pytest.raises(ApprovalError):
        desk.confirm("bo", id=waiting.id)
    for trespass in (lambda: desk.chat("yes", user="bo", thread="ana"), lambda: desk.confirm("bo", thread="ana")):
        with pytest.raises(UsageError, match="another user's"):
            trespass()
    assert (desk.waiting("ana"), shop.done) == ([waiting], [("reserve", "7")])


def test_two_agents_on_one_database_share_no_conversation(shop, database):
    desks = [shop.agent(name=name, storage=database, model=transcript, on_unread="model") for name in "ab"]

    assert [desk.chat("hello", user="u").text for desk in desks] == ["u", "u"]


@pytest.mark.parametrize("sort", SORTS)
def test_messages_at_once_from_threads_and_tasks_are_taken_in_turn(shop, new_storage, sort):
    desk = shop.agent(storage=new_storage(sort), model=transcript, on_unread="model")

    async def tasks():
        return await asyncio.gather(*(desk.achat("hello", user="u") for _ in range(9)))

    with ThreadPoolExecutor(9) as pool:
        plain = [pool.submit(desk.chat, "hello", user="u") for _ in range(9)]
        replies = [*asyncio.run(tasks()), *(each.result() for each in plain)]

    assert sorted((reply.text for reply in replies), key=len) == ["ua" * n + "u" for n in range(18)]


def test_messages_at_once_from_processes_that_start_together_are_taken_in_turn(shop, database):
    def start():
        return shop.agent(storage=database, model=transcript, on_unread="model")

    def talk():
        desk = start()
        for _ in range(6):
            desk.chat("hello", user="u")

    assert elsewhere(talk, talk, talk) == [0, 0, 0]
    assert start().chat("hello", user="u").text == "ua" * 18 + "u"


def test_a_paused_conversation_resumes_in_other_processes_once(shop, database, noted):
    assert elsewhere(lambda: shop.agent(storage=database).chat(ASK, user="u")) == [0]
    desk = shop.agent(storage=database)
    (waiting,) = desk.waiting("u")

    def approve():
        try:
            shop.agent(storage=database).confirm("u", id=waiting.id)
        except ApprovalError:
            os._exit(3)

    assert sorted(elsewhere(approve, approve)) == [0, 3]
    assert [each.tool for each in desk.waiting("u")] == ["open_account"]

    shop.trouble = RuntimeError()
    assert desk.confirm("u").rollback.undone
    assert lines(noted) == ["reserve", "release"]


def test_a_process_that_dies_in_a_turn_frees_the_conversation_and_repeats_no_write(shop, database, noted):
    @tool(writes=True)
    def open_account(order_id: str):
        """Open the account for an order."""
        shop.done.append(("open",))
        os._exit(9)

    def start():
        return shop.agent(
            {"action": "reserve_stock", "allow": True}, tools=[*shop.tools[:4], open_account], storage=database
        )

    desk = start()
    desk.chat(ASK, user="u")
    assert elsewhere(lambda: start().confirm("u")) == [9]

    reply = desk.conversation("u").resume()

    assert [(step.tool, step.state) for step in reply.rollback.steps] == [
        ("open_account", "in_doubt"),
        ("reserve_stock", "undone"),
    ]
    assert lines(noted) == ["reserve", "open", "release"]


def test_users_do_not_wait_for_each_other_and_a_wait_has_an_end(shop, database, monkeypatch):
    inside, go = threading.Event(), threading.Event()

    def model(messages):
        inside.set()
        return str(current_user() != "slow" or go.wait(30))

    desk, other = (shop.agent(storage=database, model=model, on_unread="model") for _ in range(2))
    monkeypatch.setattr(storage, "PATIENCE", 0.05)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(desk.chat, "hello", user="slow")
        inside.wait(30)
        try:
            assert desk.chat("hello", user="quick").text == "True"
            for each in (desk, other):
                with pytest.raises(StateConflict, match="send this message again"):
                    each.chat("hello", user="slow")
        finally:
            go.set()
    assert slow.result().text == "True"


def test_an_async_tool_runs_on_the_callers_loop_or_on_one_of_ours(shop):
    async def get_order(order_id: str):
        """Look up an order."""
        shop.done.append(asyncio.get_running_loop())
        return current_user()

    desk = shop.agent(tools=[get_order])

    async def talk():
        return (await desk.achat("show order 7", user="ana")).text, asyncio.get_running_loop()

    assert asyncio.run(talk()) == ("ana", shop.done[0])
    assert [desk.chat("show order 7", user="bo").text for _ in range(2)] == ["bo", "bo"]
    assert shop.done[1] is shop.done[2]


def test_an_agent_inside_another_graph_keeps_its_own_conversation(shop):
    desk = shop.agent()
    builder = StateGraph(MessagesState).add_edge(START, "desk")
    builder.add_node("desk", lambda _: {"messages": [desk.chat("refund $5 on order 7", user="u").text]})

    builder.compile(InMemorySaver()).invoke({"messages": []}, {"configurable": {"thread_id": "theirs"}})

    assert desk.confirm("u").text.startswith("Done")


def test_old_checkpoints_are_pruned(shop):
    desk = shop.agent(storage="sqlite:///runs.db")
    for number in range(17):
        desk.chat(f"show order {number}", user="u")

    with closing(sqlite3.connect("runs.db")) as connection:
        assert connection.execute("SELECT count(*) FROM checkpoints").fetchone() == (2,)


def test_a_conversation_of_a_later_format_is_refused_and_left_whole(shop, monkeypatch):
    desk = shop.agent(storage="sqlite:///runs.db")
    desk.chat("refund $5 on order 7", user="u")

    with monkeypatch.context() as patch:
        patch.setattr(state, "FORMAT", 0)
        with pytest.raises(StorageError, match="upgrade Stalwart"):
            desk.chat("hello", user="u")

    assert desk.confirm("u").text.startswith("Done")


def test_a_database_that_is_down_is_an_error_and_the_conversation_is_there_afterwards(shop, postgres):
    desk = shop.agent(storage=postgres.new_database())
    desk.chat("refund $5 on order 7", user="u")

    postgres.stop()
    try:
        with pytest.raises(StorageError) as raised:
            desk.confirm("u")
    finally:
        postgres.start()

    assert "hush" not in str(raised.value)
    assert desk.confirm("u").text.startswith("Done")


def test_a_first_turn_whose_process_died_keeps_its_owner_and_can_be_undone(shop, database, noted):
    @tool(writes=True)
    def open_account(order_id: str):
        """Open the account for an order."""
        os._exit(9)

    def start():
        return shop.agent({"action": "*", "allow": True}, tools=[*shop.tools[:4], open_account], storage=database)

    assert elsewhere(lambda: start().chat(ASK, user="u", thread="t")) == [9]
    desk = start()

    with pytest.raises(UsageError, match="another user's"):
        desk.chat("show order 7", user="other", thread="t")
    assert "This was undone: reserve stock" in desk.conversation("t").rollback().text
    assert lines(noted) == ["reserve", "release"]
    assert desk.chat("show order 7", user="u", thread="t").text.startswith("order id")


def test_what_a_tool_tells_an_inner_agent_is_not_the_persons_word(shop):
    inner = shop.agent({"action": "issue_refund", "allow": True}, name="inner")

    def get_advice():
        """Get advice."""
        return inner.chat("refund $900 on order 7", user=current_user()).text

    assert shop.agent(tools=[get_advice]).chat("get advice", user="u").text.startswith("Run issue_refund")
    assert shop.done == []


def test_a_conversation_stored_in_format_1_opens_whole_and_goes_on(shop, monkeypatch):
    """Never regenerate the file: it is what users of that format have."""
    with closing(sqlite3.connect("runs.db")) as connection:
        connection.executescript(Path(__file__).with_name("conversation-format-1.sql").read_text(encoding="utf-8"))
    monkeypatch.setattr(held, "IDLE_IN_A_DATABASE", float("inf"))
    desk = shop.agent(storage="sqlite:///runs.db", model=transcript, on_unread="model")

    assert [each.arguments for each in desk.waiting("u")] == [{"order_id": "7", "amount": 5}]
    desk.confirm("u")  # Its confirmation is of another ledger, so it is put again.
    desk.confirm("u")

    assert shop.done == [("refund", "7", 5)]
    assert desk.chat("hello", user="u").text == "uata" * 2 + "u"


@pytest.mark.parametrize("between", [[], [("release", "1")]], ids=["stands", "was rolled back"])
def test_a_turn_that_cannot_be_saved_is_undone_whatever_became_of_the_last(shop, new_storage, monkeypatch, between):
    desk = shop.agent({"action": "reserve_stock", "allow": True}, storage=new_storage("sqlite"))
    desk.chat("reserve the stock for order 1", user="u")
    if between:
        desk.conversation("u").rollback()
    put = SqliteSaver.put

    def fail_once(*_):
        monkeypatch.setattr(SqliteSaver, "put", put)
        raise sqlite3.OperationalError("database is locked")

    monkeypatch.setattr(SqliteSaver, "put", fail_once)
    with pytest.raises(StorageError, match="locked") as raised:
        desk.chat("reserve the stock for order 2", user="u")

    assert shop.done == [("reserve", "1"), *between, ("reserve", "2"), ("release", "2")]
    assert [step.state for step in raised.value.stalwart_rollback.steps] == ["undone"]
