import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from stalwart_agents import Agent, tool
from stalwart_agents.ledger.audit import read_audit

PAUSE = """
import runpy, sys
from stalwart_agents import Agent
desk = Agent("desk", [runpy.run_path(sys.argv[1])["issue_refund"]], storage=sys.argv[2], record=False)
print(desk.chat("refund $480 on order 4411", user="u-17").waiting[0].id, end="")
desk.close()
"""


def refund(amount, order="4411"):
    return {"tool": "issue_refund", "arguments": {"order_id": order, "amount": amount}}


def chat(session="chat-1", **more):
    return {"turns": ["Refund 480 on order 4411."], "session": session, "user": "u-17", **more}


def test_a_yes_is_recorded_with_the_name_and_needs_the_role(replica, guardrail, database):
    operator, rail = replica(database), guardrail(database)
    asked = rail.check_call(refund(480), chat()).confirmation
    path = f"approvals/{asked['id']}/approve"
    assert "amount 480 is what the user said" in operator.read("")

    assert operator.submit(path).status_code == operator.submit(f"{path}?role=clerk").status_code == 409
    assert rail.status(asked).state == "open"
    assert "It runs when its caller checks it again" in operator.words(operator.submit(f"{path}?role=supervisor"))

    assert rail.status(asked).by == ("staff-2",)
    assert rail.check_call(refund(480), chat(confirmation=rail.status(asked).token)).proceed
    assert "that yes is spent" in operator.words(operator.submit(f"{path}?role=supervisor"))
    assert "It runs when" not in operator.read("")


def test_an_operator_cannot_be_the_approver_of_their_own_call(replica, guardrail, storage):
    operator, rail = replica(storage), guardrail(storage)
    asked = rail.check_call(refund(480), chat(user="Staff-2")).confirmation

    assert "their own session" in operator.submit(f"approvals/{asked['id']}/approve?role=supervisor").text
    assert rail.status(asked).state == "open"


def test_two_roles_take_two_answers_and_a_no_ends_it(replica, guardrail, storage):
    rules = [{"id": role, "action": "issue_refund", "approver": role} for role in ("finance", "legal")]
    operator, rail = replica(storage), guardrail(storage, rules=rules)
    path = f"approvals/{rail.check_call(refund(480), chat()).confirmation['id']}"

    page = operator.words(operator.submit(f"{path}/approve?role=legal"))
    assert "It still needs: finance" in page
    assert ("Approve as finance" in page, "Approve as legal" in page) == (True, False)

    assert "Nothing is waiting" in operator.words(operator.submit(f"{path}/decline"))
    assert rail.check_call(refund(480), chat()).rule == "declined"
    assert [event["by"] for event in read_audit(storage) if event.get("answer") == "declined"] == [["staff-2"]]


def test_approving_on_two_replicas_at_once_resumes_a_call_paused_in_another_process_once(replica, demo, new_storage):
    database, paid = new_storage("postgres"), []

    @tool(writes=True)
    def issue_refund(order_id: str, amount: Decimal) -> None:
        """Refund money on an order."""
        paid.append((order_id, amount))

    desks = [Agent("desk", [issue_refund], storage=database, record=False) for _ in range(2)]
    waiting = subprocess.check_output([sys.executable, "-c", PAUSE, demo.__file__, database], text=True)
    operators = [replica(database, agent=desk) for desk in desks]

    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda each: each.submit(f"approvals/{waiting}/approve"), operators))

    assert paid == [("4411", 480)]
    assert any("The agent says: Done" in answer.text for answer in answers)
    for desk in desks:
        assert desk.conversation("u-17").waiting() == []
        desk.close()


def test_a_plan_shows_every_call_that_its_yes_covers(replica, guardrail, storage):
    plan = [refund(150), refund(Decimal("170.1000000000000000001"), "9001")]
    guardrail(storage).check_call(plan[0], chat(plan=plan))

    page = replica(storage).read("")

    assert "A plan of 2 calls" in page
    assert '2. issue_refund order_id "9001"' in page
    assert "amount 170.1000000000000000001" in page


def test_a_call_can_be_approved_only_where_all_of_it_shows(replica, guardrail, storage):
    operator, order = replica(storage), "x" * 5000 + "the end"
    asked = guardrail(storage).check_call(refund(150, order), chat()).confirmation

    assert "/approve" not in operator.get("").text
    whole = operator.get(f"approvals/{asked['id']}").text
    assert order in whole
    assert "/approve" in whole


def test_pages_hold_each_waiting_call_once_and_no_expired_one(replica, guardrail, database):
    operator, rail = replica(database), guardrail(database)
    stale = guardrail(database, clock=lambda: time.time() - 7200).check_call(refund(150), chat()).confirmation
    ids = [rail.check_call(refund(150), chat(f"s{number}")).confirmation["id"] for number in range(27)]

    assert sorted(operator.follow("", r'<h2 id="q(\w+)"')) == sorted(ids)
    assert "Page 2 of 2" in operator.read("?page=9")
    assert "it has expired" in operator.submit(f"approvals/{stale['id']}/approve").text
