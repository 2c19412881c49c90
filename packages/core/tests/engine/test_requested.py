from typing import Literal

import pytest

from stalwart_agents import Guardrail


def decide(tool, turn):
    tools = [{"name": tool, "parameters": {"type": "object"}}]
    rail = Guardrail(tools, [{"action": tool, "allow": True}], {tool: "write"}, record=False)
    return rail.check_call({"tool": tool, "arguments": {}}, {"turns": [turn], "session": "s"}).decision


@pytest.mark.parametrize(
    ("tool", "asking", "other"),
    [
        ("ScheduleVisit", "schedule a visit", "show my orders"),
        ("GetRide", "I need a cab", "show my rides"),
        ("get_refund", "I want a refund", "list my refunds"),
        ("load_balance", "top up my balance", "check my balance"),
        ("view_document", "view the document", "check my balance"),
        ("dispute_transaction", "I want to dispute the charge", "pay Bob $20"),
        ("transfer_credit", "transfer 50 from A-1 to A-2", "show my credit"),
        ("cancel_order", "I'm calling to cancel", "they want to cancel"),
    ],
)
def test_a_write_is_unlocked_only_by_a_request_for_what_it_does(tool, asking, other):
    assert decide(tool, asking) == "allow"
    assert decide(tool, other) == "confirm"


@pytest.mark.parametrize(
    ("to", "role", "decision"),
    [("al@acme.com", "viewer", "allow"), ("bo@acme.com", "viewer", "confirm"), ("al@acme.com", "owner", "confirm")],
)
def test_neither_a_rule_nor_the_schema_grounds_what_the_person_ruled_out(to, role, decision):
    def share_report(to: str, role: Literal["viewer", "owner"]): ...

    rules = [{"action": "share_report", "allow": True, "when": "domain(to) == 'acme.com'"}]
    context = {"turns": ["Share the report with the team, but not with bo@acme.com, and not as owner."]}

    call = {"tool": "share_report", "arguments": {"to": to, "role": role}}

    verdict = Guardrail([share_report], rules).preview(call, context)

    assert verdict.decision == decision
