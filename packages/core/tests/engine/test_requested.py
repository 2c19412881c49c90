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
