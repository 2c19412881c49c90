import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pytest

from stalwart_agents import ApprovalError, Guardrail, NothingHappened, UsageError, tool
from stalwart_agents.rollback import arollback, rollback

pytestmark = pytest.mark.every_ledger
ALLOW = {"action": "*", "allow": True}


class World:
    """Tools that note what they did, and one conversation that calls them."""

    def __init__(self, storage, rules):
        self.done, self.faults = [], {}
        self.context = {"session": "s-1", "turns": ["do it all"], "user": "u-1"}

        def did(name, *values):
            if name in self.faults:
                raise self.faults[name]
            self.done.append((name, *values))
            return "done"

        @tool(writes=True, undo="refund_card")
        def charge_card(order_id: str, amount: Decimal): ...

        @tool(writes=True)
        def refund_card(charge_id: str, amount: Decimal):
            return did("refund_card", charge_id, amount)

        @tool(writes=True, undo="release_room", undo_with={"booking": "result.booking.code"})
        def book_room(day: date): ...

        @tool(writes=True)
        def release_room(booking: str, day: date):
            return did("release_room", booking, day)

        @tool(writes=True)
        def send_letter(): ...

        @tool(writes=True, undo="set_plan")
        def set_plan(plan: str): ...

        tools = [charge_card, refund_card, book_room, release_room, send_letter, set_plan]
        allowed = {"action": ["charge_card", "book_room", "set_plan"], "allow": True}
        self.rail = Guardrail(tools, [allowed, *rules], storage=storage, checks=["rules", "repeat"], record=False)

    def check(self, name, **arguments):
        return self.rail.check_call({"tool": name, "arguments": arguments}, self.context)

    def charge(self, amount="19.99"):
        self.rail.ran(self.check("charge_card", order_id="O-1", amount=Decimal(amount)), result={"id": "ch_1"})

    def book(self):
        self.rail.ran(self.check("book_room", day="2030-01-31"), result={"booking": {"code": "B-7"}})

    def undo(self):
        return rollback(self.rail, self.context)


REFUND, RELEASE = ("refund_card", "ch_1", Decimal("19.99")), ("release_room", "B-7", date(2030, 1, 31))


@pytest.fixture
def world(ledger, new_storage):
    worlds = []
    yield lambda *rules: worlds.append(World(new_storage(ledger), rules)) or worlds[-1]
    for each in worlds:
        each.rail.close()


def states(report):
    return [(step.tool, step.state) for step in report.steps]


def test_writes_are_undone_last_first_and_once(world):
    run = world()
    run.charge()
    run.book()

    first, second = run.undo(), run.undo()

    assert run.done == [RELEASE, REFUND]
    assert states(first) == states(second) == [("book_room", "undone"), ("charge_card", "undone")]
    assert first.complete
    assert json.loads(json.dumps(first.to_dict()))["steps"][1]["undo"] == "refund_card"


def test_only_the_failed_run_is_undone(world):
    run = world()
    run.charge()
    run.context["turns"] = [*run.context["turns"], "and a room"]
    assert run.undo().steps == ()

    run.book()
    rollback(run.rail, "s-1")

    assert run.done == [RELEASE]


def test_a_turn_that_answers_a_confirmation_is_part_of_the_run(world):
    run = world()
    run.charge()
    token = run.rail.approve(run.check("send_letter").confirmation)
    run.context |= {"turns": [*run.context["turns"], "yes"], "confirmation": token}
    run.rail.ran(run.check("send_letter"))
    run.book()

    report = run.undo()

    assert states(report) == [("book_room", "undone"), ("send_letter", "irreversible"), ("charge_card", "undone")]
    assert not report.complete
    assert "Cannot be undone: send_letter" in str(report)


def test_the_host_can_name_its_runs(world):
    run = world()
    for name, write in (("r-1", run.charge), ("r-2", run.book)):
        run.context["run"] = name
        write()

    rollback(run.rail, {"session": "s-1", "run": "r-1"})

    assert run.done == [REFUND]


def test_a_waiting_confirmation_is_cancelled(world):
    run = world()
    waiting = run.check("send_letter").confirmation

    assert run.undo().cancelled == (waiting,)

    assert run.rail.pending() == []
    with pytest.raises(ApprovalError, match="cancelled"):
        run.rail.approve(waiting)


def test_a_write_in_doubt_is_left_until_a_person_settles_it(world):
    run = world()
    run.rail.ran(run.check("book_room", day="2030-01-31"), "failed")
    run.rail.raised(run.check("charge_card", order_id="O-1", amount=19.99), TimeoutError())

    report = run.undo()

    assert (states(report), run.done) == ([("charge_card", "in_doubt")], [])
    assert "may or may not have worked" in run.check("charge_card", order_id="O-1", amount=19.99).reason
    run.rail.ran(report.in_doubt[0].write, result="ch_1")
    assert run.undo().complete
    assert run.done == [REFUND]


@pytest.mark.parametrize(
    ("fault", "state", "tried_again"),
    [
        (RuntimeError("no"), "failed", False),
        (TimeoutError(), "in_doubt", False),
        (NothingHappened("busy"), "failed", True),
    ],
)
def test_an_undo_that_goes_wrong_is_repeated_only_if_nothing_happened(world, fault, state, tried_again):
    run = world()
    run.charge()
    run.book()
    run.faults["release_room"] = fault

    assert states(run.undo()) == [("book_room", state), ("charge_card", "undone")]

    run.faults.clear()
    report = run.undo()
    assert run.done == [REFUND, RELEASE][: 1 + tried_again]
    if not tried_again:
        run.rail.ran(report.steps[0].undo, "failed")
        assert run.undo().complete


def test_a_refusing_rule_stops_an_undo_and_is_named(world):
    run = world({"action": "refund_card", "never": True, "when": {"amount_over": 10}})
    run.charge()

    (step,) = run.undo().failed

    assert ("refund_card:never" in step.detail, run.done) == (True, [])


def test_an_undo_waits_where_a_rule_asks_and_so_do_those_behind_it(world):
    run = world({"action": "release_room", "requires_confirmation": True})
    run.charge()
    run.book()

    report = run.undo()

    assert (states(report), run.done) == ([("book_room", "waiting"), ("charge_card", "waiting")], [])
    run.rail.approve(report.steps[0].confirmation)
    assert run.undo().complete
    assert run.done == [RELEASE, REFUND]


def test_a_write_that_was_undone_already_lets_no_earlier_one_past_an_undo_that_waits(world):
    run = world()
    run.charge("1")
    run.charge("2")
    run.book()
    run.faults["release_room"] = NothingHappened("closed")
    allowed = {"action": "charge_card", "allow": True}
    run.rail.reload([allowed, {"action": "refund_card", "never": True, "when": {"amount": 1}}])
    run.undo()

    run.rail.reload([allowed, {"action": "release_room", "requires_confirmation": True}])

    assert [state for _, state in states(run.undo())] == ["waiting", "undone", "waiting"]


def test_an_undo_is_never_guessed(world):
    run = world()
    run.rail.ran(run.check("charge_card", order_id="O-1", amount=5), result="charged")
    run.rail.ran(run.check("set_plan", plan="gold"))

    report = run.undo()

    assert [("undo_with" in step.detail, step.state) for step in report.steps] == [(True, "failed")] * 2


def test_a_call_that_was_undone_unlocks_nothing(world):
    run = world({"action": "book_room", "after": "charge_card"})
    run.charge()
    run.undo()

    assert run.rail.preview({"tool": "book_room", "arguments": {"day": "2030-01-31"}}, run.context).decision == "refuse"


def test_rollbacks_at_once_undo_once(world):
    run = world()
    run.charge()

    with ThreadPoolExecutor(6) as pool:
        reports = list(pool.map(lambda _: run.undo(), range(6)))

    assert run.done == [REFUND]
    assert {state for report in reports for _, state in states(report)} <= {"undone", "in_doubt"}


def test_an_async_undo_needs_arollback(world):
    run = world()
    run.charge()

    async def execute(name, arguments):
        run.done.append((name, arguments))

    assert "arollback" in rollback(run.rail, run.context, execute).failed[0].detail
    assert asyncio.run(arollback(run.rail, run.context, execute)).complete
    assert run.done == [("refund_card", {"charge_id": "ch_1", "amount": Decimal("19.99")})]


def test_tools_that_are_not_functions_need_an_executor(tools):
    rail = Guardrail(tools, [{"action": "*", "allow": True}], {"close_account": {"undo": "create_note"}}, checks=[])
    rail.check_call({"tool": "close_account"}, {"session": "s", "results": {}})

    with pytest.raises(UsageError, match="execute="):
        rollback(rail, {"session": "s", "results": {"close_account": "closed"}})
    assert rollback(rail, "s", lambda name, arguments: "ok").complete


def test_a_record_names_its_run_where_the_host_did():
    rail = Guardrail([{"name": "get_order"}], record=False)
    for number in range(300):
        rail.check_call({"tool": "get_order"}, {"session": "unnamed", "turns": [f"turn {number}"]})
    rail.check_call({"tool": "get_order"}, {"session": "named", "turns": ["hello"], "run": "m-1"})

    assert {call.run for call in rail.history("unnamed")} == {None}
    assert [call.run for call in rail.history("named")] == ["m-1"]


@pytest.mark.parametrize(
    ("result", "undone"),
    [({"name": "a.txt", "id": "F-1"}, [("a.txt", None)]), ({"name": "a (1).txt", "id": "F-1"}, [])],
)
def test_an_undo_is_not_guessed_where_the_write_made_something_else(result, undone, new_storage, ledger):
    done = []

    @tool(writes=True, undo="delete_file")
    def create_file(name: str): ...

    @tool(writes=True)
    def delete_file(name: str, folder_id: str | None = None):
        done.append((name, folder_id))

    rail = Guardrail([create_file, delete_file], [ALLOW], storage=new_storage(ledger), checks=[], record=False)
    rail.ran(rail.check_call({"tool": "create_file", "arguments": {"name": "a.txt"}}, {"session": "s"}), result=result)

    assert (rollback(rail, "s").complete, done) == (bool(undone), undone)
    rail.close()


@pytest.mark.parametrize(("result", "undone"), [({"id": "E-1"}, ["E-1"]), ("all done", [])])
def test_an_undo_whose_id_is_optional_never_runs_without_one(result, undone, new_storage, ledger):
    done = []

    @tool(writes=True, undo="clear_events")
    def add_event(): ...

    @tool(writes=True)
    def clear_events(event_id: str | None = None):
        done.append(event_id)

    rail = Guardrail([add_event, clear_events], [ALLOW], storage=new_storage(ledger), checks=[], record=False)
    rail.ran(rail.check_call({"tool": "add_event"}, {"session": "s"}), result=result)

    assert (rollback(rail, "s").complete, done) == (bool(undone), undone)
    rail.close()
