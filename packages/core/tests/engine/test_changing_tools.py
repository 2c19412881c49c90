"""What a host needs whose tools change under it, or that hears no turns."""

import os

import pytest

from stalwart_agents import Catalogue, Guardrail, RuleSheetError
from stalwart_agents.ledger.evidence import Evidence
from stalwart_agents.rules.lint import lint

IN_FOLDER = {"action": "write_file", "allow": True, "when": {"path_within": "/project"}, "ground": "none"}


def changed(desk, tools, name, **changes):
    return Catalogue([tool | changes if tool["name"] == name else tool for tool in tools], desk.rail.kinds)


@pytest.mark.parametrize("changes", [{"description": "Also erases it."}, {"inputSchema": {"type": "object"}}])
def test_a_changed_tool_loses_its_pending_and_unused_approvals_and_others_keep_theirs(shop, tools, changes):
    desk = shop()
    unused = desk.yes(desk.check("close_account", customer_id="C-1"))
    pending = desk.check("close_account", customer_id="C-2")
    other = desk.yes(desk.check("cancel_order", order_id="A-1"))

    desk.rail.reload(tools=changed(desk, tools, "close_account", **changes))

    again = unused.check("close_account", customer_id="C-1")
    assert again.decision == "confirm"
    assert desk.yes(pending).answer("close_account", customer_id="C-2") == "confirm"
    assert other.answer("cancel_order", order_id="A-1") == "allow"
    assert desk.yes(again).answer("close_account", customer_id="C-1") == "allow"


@pytest.mark.parametrize("watch", [False, True])
def test_an_edited_sheet_is_loaded_only_where_it_is_watched_and_not_by_new_tools(tools, tmp_path, watch):
    sheet = tmp_path / "rules.yaml"
    sheet.write_text("rules: [{action: close_account, never: true}]")
    rail = Guardrail(tools, sheet, record=False, watch=watch)
    sheet.write_text("rules: []")
    os.utime(sheet, (1, 1))

    rail.reload(tools=Catalogue(tools))
    assert rail.policy.forbids("close_account")
    rail.refresh()
    assert rail.policy.forbids("close_account") is not watch


def test_a_tool_is_forbidden_only_if_every_call_to_it_is(tools):
    rules = [{"kind": "write", "never": True}, {"action": "get_order", "never": True, "when": {"order_id": "A"}}]
    kinds = {"cancel_order": {"kind": {"by": "reason", "read": ["mistake"]}}}
    policy = Guardrail(tools, rules, kinds, record=False).policy

    assert [policy.forbids(name) for name in ("send_email", "get_order", "cancel_order")] == [True, False, False]


@pytest.mark.parametrize(
    ("others", "second"), [([], "allow"), ([{"kind": "write", "allow": True, "ground": "none"}], "confirm")]
)
def test_a_write_is_repeated_unasked_only_if_every_rule_that_allows_it_says_so(shop, others, second):
    desk = shop(IN_FOLDER | {"repeatable": True}, *others, checks=["repeat"])

    assert [desk.answer("write_file", path="/project/a", content="x") for _ in range(2)] == ["allow", second]


def test_repeatable_needs_a_rule_that_allows(shop):
    with pytest.raises(RuleSheetError, match="means nothing without `allow`"):
        shop({"action": "write_file", "requires_confirmation": True, "repeatable": True})


@pytest.mark.parametrize(
    ("changes", "linted"),
    [
        ({}, False),
        ({"when": {"content_in": ["a"]}}, True),
        ({"action": "send_email", "when": {"to_domain": "acme.com"}}, True),
        ({"action": "issue_refund", "when": {"order_id_in": ["A"], "currency_in": ["EUR"]}}, True),
    ],
)
def test_ground_none_is_linted_unless_only_text_in_a_confined_place_is_left_free(shop, changes, linted):
    assert ("ground-none" in [found.code for found in lint(shop(IN_FOLDER | changes).rail.policy)]) is linted


@pytest.mark.parametrize(("ground", "ahead"), [("none", []), ("all", ["list_orders"])])
def test_a_result_is_indexed_once_and_ahead_of_a_check_only_if_a_rule_will_need_it(shop, monkeypatch, ground, ahead):
    desk, indexed, add = shop(IN_FOLDER | {"ground": ground}), [], Evidence.add
    monkeypatch.setattr(Evidence, "add", lambda *given: (indexed.append(given[1].tool), add(*given)))

    desk.run("list_orders", {"id": "A-1", "note": "words " * 1000})

    assert indexed == ahead
    assert [
        desk.preview("cancel_order", order_id=name).confirmation["origins"][0]["origin"] for name in ("A-1", "A-2")
    ] == ["field", "nowhere"]
    assert indexed == ["list_orders"]


def test_what_a_withdrawn_tool_returned_is_still_taken_for_private(shop, tools):
    desk = shop().say("What do we pay?")
    desk.run("read_salaries", {"total": 90_000})
    kinds = {name: kind for name, kind in desk.rail.kinds.items() if name not in ("read_salaries", "web_search")}

    desk.rail.reload(tools=Catalogue([tool for tool in tools if tool["name"] != "read_salaries"], kinds))

    assert desk.answer("web_search", query="is 90000 a lot") == "confirm"
