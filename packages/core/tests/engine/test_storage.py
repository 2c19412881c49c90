import json
import os
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
import sqlalchemy as sa

from stalwart_agents import Guardrail, StorageError, UsageError
from stalwart_agents.ledger.audit import read_audit
from stalwart_agents.ledger.tables import MIGRATIONS, audit, journal, keys
from stalwart_agents.store import Store, migrate

WORKER = str(Path(__file__).with_name("worker.py"))
LIMITED = {"action": "issue_refund", "limit": {"sum": "amount", "at_most": 100, "per": "user", "within": "7d"}}


def query(database, statement):
    store = Store(database)
    try:
        with store.transaction("test") as transaction:
            return transaction.execute(statement)
    finally:
        store.close()


def test_an_approval_survives_a_restart_and_is_used_once(shop, database):
    shown = json.dumps(shop(storage=database).check("issue_refund", amount=5).confirmation)

    later = shop(storage=database)
    assert later.rail.pending() == [json.loads(shown)]
    approved = later.having(confirmation=later.rail.approve(json.loads(shown)))

    assert [approved.answer("issue_refund", amount=5) for _ in range(2)] == ["allow", "confirm"]


def test_the_same_conversation_has_the_same_ids_in_memory_and_in_a_database(shop, database):
    def ids(storage):
        desk = shop({"action": "*", "allow": True}, storage=storage).say("cancel my order")
        return [
            desk.run("list_orders", ["O-1"]).decision_id,
            *(desk.check("cancel_order", order_id="O-1").decision_id for _ in range(2)),
        ]

    assert ids(None) == ids(database)


def test_odd_text_stays_text(ruled, database):
    odd = "a\0'; DROP TABLE stalwart_journal; -- %s :x \U0001f600"
    desk = ruled({"action": "issue_refund", "limit": {"calls": 1, "per": ["user", "order_id"]}}, storage=database)
    desk = desk.having(session=odd, user=odd, results={odd: odd})
    desk.rail.ran(desk.check("issue_refund", call_id=odd, order_id=odd), result={odd: 10**30})

    assert desk.check("issue_refund", order_id=odd).check == "rules"
    assert [(call.arguments, call.result) for call in desk.rail.history(odd)] == [({"order_id": odd}, {odd: 10**30})]


def test_the_audit_trail_outlives_pruning_and_cannot_be_changed(ruled, database):
    desk = ruled({"action": "issue_refund", "approver": "lead"}, storage=database).having(user="u-1")
    approved = desk.yes(desk.check("issue_refund", order_id="QUIET"), by="lead-7", roles=["lead"])
    desk.rail.ran(approved.check("issue_refund", order_id="QUIET"), result="QUIET")
    desk.check("list_orders", call_id="c1")
    desk.having(results={"c1": "Error: down"}).check("nothing")

    desk.rail.end("s-1")
    assert desk.rail.prune() == 2

    trail = list(read_audit(database))
    ran, read = (event for event in trail if event.get("decision") == "allow")
    assert (ran["user"], ran["session"], ran["by"], ran["outcome"]) == ("u-1", "s-1", ["lead-7"], "ran")
    assert (ran["version"], ran["time"], read["outcome"]) == (
        desk.rail.policy.version,
        "2027-01-15T08:00:00+00:00",
        "unknown",
    )
    assert [event["event"] for event in trail[:4]] == ["decision", "answer", "decision", "outcome"]
    assert "QUIET" not in f"{trail}{query(database, sa.select(journal))}"
    assert query(database, sa.select(keys)) == list(read_audit(database, user="u-2")) == []
    for change in (sa.delete(audit), sa.update(audit).values(user="x")):
        with pytest.raises(StorageError, match="append-only"):
            query(database, change)


def test_pruning_keeps_what_a_limit_counts_and_a_later_limit_knows_what_it_cannot_see(ruled, database):
    desk = ruled(LIMITED, storage=database).having(user="u-1")
    desk.run("issue_refund", "ok", amount=80)
    desk.clock.time += 2 * 86_400

    assert desk.rail.prune() == 0
    assert desk.rail.history("s-1") == []
    assert desk.having(session="s-2").preview("issue_refund", amount=21).decision == "refuse"

    desk.clock.time += 6 * 86_400
    assert desk.rail.prune() == 1
    assert desk.having(session="s-2").preview("issue_refund", amount=100).proceed
    desk.rail.reload([{"action": "issue_refund", "allow": True, "limit": {"calls": 5, "per": "user"}}])
    assert [desk.having(session=user, user=user).answer("issue_refund") for user in ("u-1", "u-2")] == [
        "confirm",
        "allow",
    ]


def test_a_call_from_before_the_guardrail_is_adopted_once(ruled, database):
    desk = ruled({"action": "send_statement", "after": "verify_identity"}, LIMITED, storage=database).having(user="u")
    for _ in range(2):
        desk.rail.adopt({"tool": "verify_identity", "id": "c1"}, desk.context, result="ok")
        desk.rail.adopt({"tool": "issue_refund", "arguments": {"amount": 50}, "id": "c2"}, desk.context)

    assert [
        desk.answer("send_statement"),
        desk.answer("issue_refund", amount=51),
        desk.answer("issue_refund", amount=50),
    ] == ["allow", "refuse", "allow"]
    assert [call.result for call in desk.rail.history("s-1", call_id="c1")] == ["ok"]


def test_migrations_run_once_in_order_and_all_or_none(database):
    store, ran = Store(database), []

    def step(name):
        return lambda connection: ran.append(connection.exec_driver_sql(f"CREATE TABLE {name} (n INT)") and name)

    first = migrate(store, "part", [step("one")])
    with pytest.raises(StorageError, match="could not be made or upgraded"):
        migrate(store, "part", [step("one"), step("two"), step("one")])
    second = migrate(store, "part", [step("one"), step("two")])

    assert (ran, second["format:part"], second["secret"]) == (["one", "two", "two"], "2", first["secret"])
    store.close()


def test_a_store_from_a_later_release_is_not_opened(tools, database):
    store = Store(database)
    migrate(store, "ledger", [*MIGRATIONS, lambda connection: None])
    store.close()

    with pytest.raises(StorageError, match="upgrade Stalwart"):
        Guardrail(tools, storage=database)


def test_a_ledger_in_format_1_still_opens_whole(ruled, tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(Path(__file__).with_name("ledger-format-1.sql").read_text())
    url = f"sqlite:///{tmp_path}/old.db"

    desk = ruled(LIMITED, {"action": "close_account", "requires_confirmation": True}, storage=url).having(user="u-1")

    assert [(call.tool, call.outcome, call.result) for call in desk.rail.history("s-1")] == [
        ("issue_refund", "ran", {"id": "r-1"})
    ]
    assert [desk.preview("issue_refund", amount=amount).decision for amount in (11, 10)] == ["refuse", "allow"]
    assert desk.having(confirmation=desk.rail.approve(desk.rail.pending()[0])).check("close_account").proceed
    assert len(list(read_audit(url))) == 9


def test_a_ledger_in_format_2_still_opens_whole(ruled, tmp_path):
    """It holds a model's answer that names A-7, and a `list_orders` result that matched no call."""
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(Path(__file__).with_name("ledger-format-2.sql").read_text())
    rules = {"action": "issue_refund", "allow": True}, {"action": "close_account", "not_after": ["list_orders"]}

    desk = ruled(*rules, storage=f"sqlite:///{tmp_path}/old.db", checks=["rules", "grounding"])

    assert [call.result for call in desk.rail.history("s-1")] == [{"order_id": "A-7"}]
    assert desk.preview("issue_refund", order_id="A-7").rule == "grounding"
    assert desk.preview("close_account").decision == "refuse"


@pytest.mark.parametrize("url", ["runs.db", "mysql://u:hush@127.0.0.1/db", "sqlite://", "sqlite:///:memory:"])
def test_a_url_that_we_do_not_take_says_what_we_do(tools, url):
    with pytest.raises(UsageError, match=r"sqlite:///|leave `storage` out") as error:
        Guardrail(tools, storage=url)

    assert "hush" not in str(error.value)


@pytest.mark.parametrize("rest", ["hush@127.0.0.1/db", "hush/x@127.0.0.1/db", "hush?x@127.0.0.1/db"])
def test_a_password_with_a_bare_at_sign_is_neither_looked_up_nor_shown(tools, monkeypatch, rest):
    monkeypatch.delattr(sa, "create_engine")

    with pytest.raises(UsageError, match="%40") as error:
        Guardrail(tools, storage=f"postgres://u:se@{rest}")

    assert "hush" not in str(error.value)


def test_the_audit_trail_is_read_between_two_times_and_never_from_a_store_that_has_none(ruled, database, tmp_path):
    for url in (database, f"sqlite:///{tmp_path}/none.db"):
        with pytest.raises(StorageError, match="check the"):
            list(read_audit(url))
    desk, times = ruled(storage=database).having(session=None), []
    for _ in range(3):
        desk.clock.time += 1
        desk.check("list_orders")
        times.append(datetime.fromtimestamp(desk.clock.time, UTC))

    found = [(event["time"], event["session"]) for event in read_audit(database, since=times[1], until=times[2])]

    assert found == [(times[1].isoformat(), None)]
    assert not (tmp_path / "none.db").exists()


def test_a_sqlite_file_is_private_and_a_file_of_another_sort_is_left_alone(tools, tmp_path):
    Guardrail(tools, storage=f"sqlite:///{tmp_path}/new/runs.db").close()
    (tmp_path / "notes.db").write_text("some notes " * 100)

    with pytest.raises(StorageError, match="not a database"):
        Guardrail(tools, storage=f"sqlite:///{tmp_path}/notes.db")

    assert stat.S_IMODE((tmp_path / "new" / "runs.db").stat().st_mode) == 0o600
    assert (tmp_path / "notes.db").read_text() == "some notes " * 100


def test_with_the_database_down_calls_are_refused_and_checks_resume_when_it_returns(ruled, postgres):
    desk = ruled(LIMITED, storage=postgres.new_database().replace("postgres://", "postgresql://")).having(user="u")
    admitted = desk.check("issue_refund", amount=60)

    postgres.stop()
    try:
        refused = desk.check("list_orders")
        with pytest.raises(StorageError):
            desk.rail.ran(admitted)
    finally:
        postgres.start()

    assert (refused.decision, refused.check, "hush" in refused.reason) == ("refuse", "error", False)
    desk.rail.ran(admitted)
    postgres.stop()
    postgres.start()
    assert [desk.answer("issue_refund", amount=amount) for amount in (41, 40)] == ["refuse", "allow"]


def test_a_forked_worker_uses_connections_of_its_own(database):
    assert subprocess.check_output([sys.executable, WORKER, "fork", database], text=True).split() == ["21"]


def test_eight_processes_racing_for_one_yes_and_one_limit(database):
    command = [sys.executable, WORKER, "race", database]
    workers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(8)]
    tokens = {worker.stdout.readline() for worker in workers}
    for worker in workers:
        worker.stdin.write("go\n")
        worker.stdin.flush()

    won = [json.loads(worker.communicate()[0]) for worker in workers]

    assert len(tokens) == 1
    assert [sum(each[prize] for each in won) for prize in ("yes", "sum", "once")] == [1, 14, 10]


def test_a_worker_killed_at_any_point_loses_nothing_and_repeats_nothing(database, tmp_path):
    outcomes = json.loads(
        subprocess.check_output([sys.executable, WORKER, "crash", database, tmp_path], env=os.environ)
    )

    assert [each["exit"] for each in outcomes] == [-signal.SIGKILL] * 20
    for each in outcomes:
        effects, steps = each["effects"], dict(each["steps"])
        assert len(effects) == len(set(effects)), each
        for write in ("charge", "book"):
            if write in effects and f"undo {write}" not in effects:
                assert steps[write] == "in_doubt", each
            if steps.get(write) == "undone":
                assert f"undo {write}" in effects, each
            assert write in effects or f"undo {write}" not in effects, each
    # Three of the five points of each step lie between its intent and its outcome.
    assert sum("in_doubt" in dict(each["steps"]).values() for each in outcomes) == 12
