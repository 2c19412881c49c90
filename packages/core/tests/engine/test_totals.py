"""Limits and repeats count every call once, whatever is reported, forgotten or pruned."""

import pytest

from stalwart_agents import StorageError, UsageError
from stalwart_agents.ledger.history import MAX_KEYS
from stalwart_agents.ledger.sql import SqlLedger
from stalwart_agents.store import Transaction

ALLOW = {"kind": "write", "allow": True}
DAY = 86_400


def limit(action="issue_refund", **words):
    return {"action": action, "limit": words}


@pytest.mark.every_ledger
class TestCounting:
    @pytest.mark.parametrize("per", ["user", "order_id"])
    def test_a_call_with_no_session_counts_and_is_released_once(self, ruled, per):
        desk = ruled(limit(calls=2, per=per)).having(session=None, user="u")
        failed, _ = (desk.check("issue_refund", order_id="A") for _ in range(2))
        assert desk.answer("issue_refund", order_id="A") == "refuse"

        for _ in range(2):
            desk.rail.ran(failed, "failed")

        assert [desk.answer("issue_refund", order_id="A") for _ in range(2)] == ["allow", "refuse"]
        with pytest.raises(UsageError, match="already reported"):
            desk.rail.ran(failed, "ran")

    @pytest.mark.parametrize("per", ["session", "user"])
    def test_a_failure_is_released_once_however_often_the_total_is_read(self, ruled, per):
        desk = ruled(limit(calls=2, per=per)).having(user="u")
        for _ in range(2):
            desk.rail.ran(desk.check("issue_refund"), "failed")

        assert [desk.answer("issue_refund") for _ in range(4)] == ["allow", "allow", "refuse", "refuse"]

    @pytest.mark.parametrize("per", ["session", "user"])
    def test_a_limit_on_many_tools_counts_each_of_them_and_no_other(self, ruled, per):
        desk = ruled({"action": "*", "except": "list_orders", "limit": {"calls": 2, "per": per}}).having(user="u")

        answers = [desk.answer(tool) for tool in ("list_orders", "get_order", "issue_refund", "close_account")]

        assert answers == ["allow", "allow", "allow", "refuse"]

    def test_a_number_is_a_key(self, ruled):
        desk = ruled(limit(calls=1, per="amount"))

        assert [desk.answer("issue_refund", amount=amount) for amount in (5, 6, "5")] == ["allow", "allow", "refuse"]

    @pytest.mark.parametrize("per", ["session", "user"])
    def test_an_amount_that_could_not_be_read_clouds_the_total_until_it_is_out_of_the_window(self, ruled, per):
        desk = ruled().having(user="u")
        desk.check("issue_refund", amount="many")
        desk.rail.reload([ALLOW, limit(sum="amount", at_most=10, per=per, within="1h")])

        assert desk.preview("issue_refund", amount=1).decision == "confirm"
        desk.clock.time += 3600
        assert desk.answer("issue_refund", amount=1) == "allow"

    @pytest.mark.parametrize("before", range(5))
    def test_a_repeat_is_seen_in_a_session_of_any_length_until_it_has_failed(self, ruled, before):
        desk = ruled(checks=["repeat"])
        for _ in range(before):
            desk.check("list_orders")
        first = desk.check("issue_refund", amount=1)
        for _ in range(2):
            desk.check("list_orders")
        second = desk.yes(desk.check("issue_refund", amount=1)).check("issue_refund", amount=1)

        answers = []
        for verdict in (first, second):
            desk.rail.ran(verdict, "failed")
            answers.append(desk.preview("issue_refund", amount=1).decision)

        assert answers == ["confirm", "allow"]
        assert [desk.answer("issue_refund", amount=1) for _ in range(2)] == ["allow", "confirm"]

    def test_a_late_report_settles_no_call_of_the_next_session_of_that_id(self, shop):
        desk = shop(ALLOW, {"action": "send_statement", "after": "verify_identity"}).say("send it and cancel it")
        old = desk.check("verify_identity")
        desk.rail.end("s-1")
        desk.check("verify_identity")

        desk.rail.ran(old, result=["ORD-9"])

        assert [desk.answer("send_statement"), desk.answer("cancel_order", order_id="ORD-9")] == ["refuse", "confirm"]

    def test_a_call_that_is_adopted_again_after_its_session_ended_counts_once(self, ruled):
        desk = ruled(limit(calls=2, per="user")).having(user="u")
        desk.check("issue_refund", "c1")
        desk.rail.end("s-1")

        desk.rail.adopt({"tool": "issue_refund", "id": "c1"}, desk.context)

        assert [desk.answer("issue_refund") for _ in range(2)] == ["allow", "refuse"]


def test_a_call_with_more_keys_than_can_be_counted_is_refused(ruled):
    desk, names = ruled(limit("cancel_orders", calls=1, per="order_ids")), [f"a{n}" for n in range(MAX_KEYS + 1)]

    assert [desk.preview("cancel_orders", order_ids=ids).decision for ids in (names, names[1:])] == ["refuse", "allow"]


class TestAFullMemory:
    @pytest.fixture
    def full(self, ruled):
        return lambda *rules: ruled(*rules, memory=20_000).having(user="u")

    def crowd(self, desk):
        for number in range(30):
            desk.having(session=f"other-{number}", user="other").check("list_orders")

    def test_a_limit_that_was_not_in_force_at_every_drop_asks(self, full):
        rule = limit(["issue_refund", "close_account"], calls=1, per="user")
        desk = full(rule)
        self.crowd(desk)
        desk.rail.reload([ALLOW])
        desk.check("issue_refund")
        self.crowd(desk)
        desk.rail.reload([ALLOW, rule])
        self.crowd(desk)

        assert desk.answer("close_account") == "confirm"

    def test_a_dropped_call_clouds_a_total_for_as_long_as_it_would_have_counted(self, full):
        desk = full(limit(calls=3, per="user", within="1h"))
        desk.rail.ran(desk.check("close_account"), "failed")
        for _ in range(2):
            desk.clock.time += 3000
            desk.check("issue_refund")
        self.crowd(desk)

        desk.clock.time += 3599
        assert desk.preview("issue_refund").decision == "confirm"
        desk.clock.time += 1
        assert desk.preview("issue_refund").decision == "allow"

    @pytest.mark.parametrize("reported", ["before", "after"])
    def test_the_failure_of_a_dropped_call_makes_no_room_for_another(self, full, reported):
        desk = full(limit(calls=1, per="user"))
        verdict = desk.check("issue_refund")
        if reported == "before":
            desk.rail.ran(verdict, "failed")
        self.crowd(desk)
        desk.rail.ran(verdict, "failed")

        assert desk.run("issue_refund", "ok").proceed
        assert desk.answer("issue_refund") == "refuse"

    def test_an_amount_that_could_not_be_read_still_clouds_a_total_after_others_calls_were_dropped(self, full):
        rule = limit(sum="amount", at_most=10, per="user")
        desk = full(rule)
        desk.having(user="other").check("issue_refund", amount=1)
        self.crowd(desk)

        desk.rail.adopt({"tool": "issue_refund", "arguments": {"amount": "many"}}, desk.context)

        assert desk.answer("issue_refund", amount=1) == "confirm"

    @pytest.mark.parametrize("load", ["arguments", "result", "question", "id"])
    def test_whatever_a_session_holds_counts_towards_it_and_the_least_recent_goes(self, ruled, load):
        desk = ruled({"action": "create_note", "requires_confirmation": True}, memory=60_000)
        for name in ("old", "busy"):
            desk.having(session=name).check("list_orders")

        for number in range(160 if load == "id" else 40):
            other = desk.having(session=number)
            if load == "question":
                other.check("create_note")
            elif load == "id":
                other.check("nothing", "x" * 200)
            else:
                other.run("get_order", "x" * 200 * (load == "result"), order_id="x" * 2000 * (load == "arguments"))
            desk.having(session="busy").check("nothing")

        assert [len(desk.rail.history(name)) for name in ("old", "busy")] == [0, 1]


class TestADatabase:
    @pytest.mark.parametrize("per", ["user", "order_id"])
    @pytest.mark.parametrize("rounds", [[(0, 50)], [(50, 0)], [(0,), (50,)], [(50,), (0,)]], ids=str)
    def test_a_later_limit_asks_for_as_long_as_the_latest_pruned_call_would_count(self, ruled, database, per, rounds):
        desk = ruled(storage=database).having(user="u")
        start, desk.clock.time = desk.clock.time, desk.clock.time + 3000
        for minutes in rounds:
            for minute in minutes:
                desk.having(now=start + 60 * minute).check("issue_refund", order_id="A")
            desk.rail.end("s-1")
            assert desk.rail.prune() == len(minutes)
        desk.rail.reload([ALLOW, limit(["issue_refund", "cancel_order"], calls=9, per=per, within="1h")])

        desk.clock.time += 3599
        assert desk.preview("issue_refund", order_id="A").decision == "confirm"
        desk.clock.time += 1
        assert desk.preview("issue_refund", order_id="A").decision == "allow"

    def test_pruning_takes_nothing_from_a_total_and_a_failure_clouds_none(self, ruled, database):
        rules = limit(calls=1, per="user", within="1h"), limit(calls=2, per="user", within="7d")
        desk = ruled(*rules, limit("close_account", calls=1, per="user"), storage=database).having(user="u")
        desk.check("list_orders")
        desk.rail.ran(desk.check("close_account"), "failed")
        for _ in range(2):
            desk.check("issue_refund")
            desk.clock.time += 3600
        desk.clock.time += DAY

        assert desk.rail.prune() == 2
        assert [desk.answer("issue_refund"), desk.answer("close_account")] == ["refuse", "allow"]

    def test_a_limit_with_no_window_keeps_its_calls_for_ever(self, ruled, database):
        desk = ruled(limit(calls=1, per="user"), storage=database).having(user="u")
        desk.check("issue_refund")
        desk.clock.time += 1000 * DAY

        assert (desk.rail.prune(), desk.answer("issue_refund")) == (0, "refuse")

    def test_a_session_that_only_a_preview_found_idle_still_ends_for_every_worker(self, ruled, database):
        rule = {"action": "send_statement", "after": "verify_identity"}
        desk = ruled(rule, storage=database)
        desk.run("verify_identity", "ok")
        desk.clock.time += DAY
        for _ in range(2):
            desk.preview("list_orders")

        desk.check("list_orders")

        assert ruled(rule, storage=database).answer("send_statement") == "refuse"

    @pytest.mark.parametrize("asks", [[], [{"action": "issue_refund", "requires_confirmation": True}]])
    @pytest.mark.parametrize("step", [(Transaction, "commit"), (SqlLedger, "audit")], ids=["commit", "audit"])
    @pytest.mark.parametrize("session", ["s-1", None])
    def test_what_could_not_be_committed_did_not_happen(self, ruled, database, monkeypatch, session, step, asks):
        def fail(*_):
            raise StorageError("the database", "it went away")

        desk = ruled(*asks, limit(calls=2, per="user"), storage=database).having(session=session, user="u")
        approved = desk.yes(desk.check("issue_refund")) if asks else desk
        with monkeypatch.context() as patched:
            patched.setattr(*step, fail)
            assert [approved.answer("issue_refund") for _ in range(2)] == ["refuse"] * 2

        assert approved.answer("issue_refund") == "allow"
        assert desk.preview("issue_refund").decision == ("confirm" if asks else "allow")
