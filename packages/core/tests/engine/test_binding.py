"""What a sheet means once it is bound to tools, and the sheets that must not load, as they would protect nothing."""

import json
from itertools import product
from types import SimpleNamespace

import pytest

from stalwart_agents import Catalogue, RuleSheetError
from stalwart_agents.rules.conditions import Undecidable
from stalwart_agents.rules.outline import outline
from stalwart_agents.rules.policy import Policy
from stalwart_agents.rules.saved import FORMAT, SAVED, file_of, load_sheet, parse_rules, save_sheet


def tool(name, *arguments):
    return {"name": name, "inputSchema": {"type": "object", "properties": {each: {} for each in arguments}}}


CATALOGUE = Catalogue(
    {
        "shop": [tool("get", "id"), tool("pay", "a", "b", "sign_in", "id"), tool("tip", "a"), tool("shop__drop")],
        "web": [tool("search", "q"), tool("drop_all"), {"name": "loose", "inputSchema": {}}],
    },
    {
        "get": "read",
        "search": {"kind": "read", "searches_web": True},
        **dict.fromkeys(("pay", "shop__drop", "drop_all", "loose"), "write"),
        "tip": {"kind": "write", "units": {"a": "cents"}},
    },
)
FACTS = "facts: {order: {from: get, same: [id]}}\n"


def bind(text):
    return Policy(parse_rules(text, "rules.yaml"), CATALOGUE)


def bound(rule):
    return bind(f"{FACTS}rules: [{{{rule}}}]").rules[0]


@pytest.mark.parametrize(("when", "unless"), list(product([True, False, None], repeat=2)))
def test_a_rule_covers_a_call_if_when_holds_and_unless_does_not(when, unless):
    holds = bound("action: pay, never: true, when: a, unless: b").holds
    try:
        covered = holds({"a": when, "b": unless}, SimpleNamespace())
    except Undecidable:
        covered = None

    assert covered is (False if when is False or unless else None if None in (when, unless) else True)


@pytest.mark.parametrize(
    "effect",
    [
        *["never: true", "requires_confirmation: true", "approver: boss", "expires: 1s", "requires: ok", "after: get"],
        *["not_after: get", "limit: {calls: 0}", "budget: {tokens: 1}", "allow: true", "marks: seen"],
    ],
)
def test_every_effect_but_allowing_and_marking_restricts(effect):
    assert bound(f"action: pay, {effect}").rule.restricts is not effect.startswith(("allow", "marks"))


@pytest.mark.parametrize(
    ("selector", "tools"),
    [
        ("kind: read", "get search"),
        ("kind: sends_out", "search"),
        ("kind: write, server: shop", "pay shop__drop tip"),
        ("action: 'drop*', server: web", "drop_all"),
        ("having: [a, id]", "pay"),
    ],
)
def test_a_selector_picks_exactly_its_tools(selector, tools):
    assert sorted(bound(f"{selector}, never: true").tools) == tools.split()


@pytest.mark.parametrize(
    ("condition", "paths"),
    [
        ("when: a == 1, unless: b != 1", "ab"),
        ("unless: b == 1", ""),
        ("when: a != 1", ""),
        ("when: {sign_in: 1}", ["sign_in"]),
    ],
)
def test_unless_confines_only_what_it_rules_out(condition, paths):
    assert bound(f"action: pay, allow: true, {condition}").confined == {(name,) for name in paths}


def test_each_word_is_read_as_written():
    policy = bind(
        """
        version: 1
        facts: {order: {from: get, same: {a: id}, first: false}}
        rules:
          - {action: pay, allow: true, expires: 90s, limit: {calls: 1, scaled: false}, requires: [host.ok]}
          - {action: pay, after: [[get], {action: get, when: result.n > order.n}], not_after: {mark: private}}
          - {kind: write, server: shop, expires: 2m}
          - {kind: write, server: shop, expires: 2m}
          - {action: loose, when: x > 1, limit: {sum: y, at_most: 1}}
          - {action: [pay, get], limit: {sum: b, at_most: 1}}
        tests: [{name: mine, call: {tool: get}, expect: allow, rule: r, context: {user: u}}, {call: get, expect: allow}]
        """
    )
    first, second, *_ = rules = policy.book.rules
    order, (named, unnamed) = policy.book.facts["order"], policy.book.tests
    scope = SimpleNamespace(fact={"result": {"n": 1}, "order": {"n": 2}}.get)

    assert (order.same, order.first) == ((("a", "id"),), False)
    assert (first.expires, first.limit.scaled, second.not_after.tools) == (90, False, None)
    assert policy.rules[1].after[1].test({"order": {"n": 0}}, scope) is False
    assert [rule.name for rule in rules[:4:3]] == ["pay:requires", "kind=write server=shop:expires#2"]
    assert (named.name, named.rule, named.context, unnamed.name) == ("mine", "r", {"user": "u"}, "test 2")


@pytest.mark.parametrize(
    "rule",
    [
        *["action: get, kind: write", "server: web, kind: read, except: search", "server: shop, kind: sends_out"],
        *["having: a, kind: read", "having: [q, a]", "kind: read, except: [get, search]", "action: 'drop*'"],
        *["action: 'drop*', server: [shop, web]", "action: pay, id: 'a:b'", "action: tip, when: order.paid"],
        *["action: tip, requires: order", "action: drop_all, when: a", "action: pay, after: []"],
        *["action: pay, after: {when: result.ok}", "action: pay, after: {action: get, any_of: get}"],
        *["action: pay, after: {action: get, when: nope}", "action: pay, after: {action: get, when: {a: result.a}}"],
        *["action: pay, after: {action: get, when: {a: order.a}}", "action: pay, after: get, same: {}"],
        *["action: pay, not_after: []", "action: pay, budget: {}", "action: pay, limit: {calls: 1.5}"],
        *["action: pay, limit: {calls: -1}", "action: [pay, tip], limit: {sum: a, at_most: 1, scaled: false}"],
        "action: pay, marks: privat, not_after: {mark: private}",
    ],
)
def test_a_rule_that_would_protect_less_than_it_says_does_not_load(rule):
    with pytest.raises(RuleSheetError, match=r"^rules\.yaml:2:"):
        bound(f"{rule}, never: true")


@pytest.mark.parametrize(
    "sheet",
    [
        *["facts: {now: {from: get}}", "facts: {a-b: {from: get}}", "facts: {a: get}", "facts: {a: {first: true}}"],
        *["facts: {a: {from: get, by: id, same: id}}", "facts: {a: {from: get, by: [id, id]}}"],
        *["facts: {a: {from: get, by: nope}}", "facts: {a: {from: get, same: nope}}", "tests: [{call: get}]"],
        "tests: [{call: get, expect: allow, history: [{result: 1}]}]",
        "tests: [{call: get, expect: allow, history: [{call: get, outcome: fine}]}]",
        "[{id: a, action: get, never: true}, {id: a, action: pay, never: true}]",
    ],
)
def test_a_fact_a_test_or_an_id_that_is_unclear_does_not_load(sheet):
    with pytest.raises(RuleSheetError, match=r"^rules\.yaml:1:"):
        bind(sheet)


@pytest.mark.parametrize(
    "rule", ["kind: sends_out, having: a", "action: get, when: b", "action: get, limit: {calls: 1, per: b}"]
)
def test_names_are_checked_however_a_schema_declares_them(rule):
    schema = {"allOf": [{"properties": {"a": {}}}], "additionalProperties": "limit" in rule}
    catalogue = Catalogue([{"name": "get", "inputSchema": schema}], {"get": "read"})
    with pytest.raises(RuleSheetError):
        Policy(parse_rules(f"[{{{rule}, never: true}}]", "rules.yaml"), catalogue)


def test_only_a_rule_in_force_with_no_condition_forbids_a_tool():
    policy = bind(
        "[{action: get, never: true, shadow: true}, {action: pay, never: true, when: a},"
        " {kind: read, action: search, never: true}, {action: tip, kind: [write], never: true}]"
    )
    assert bind("[{kind: read, never: true}]").forbids("get")
    assert not Policy(None, CATALOGUE).rules

    assert [name for name in CATALOGUE.tools if policy.forbids(name)] == ["tip"]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("action: pay, allow: true", "allow"),
        ("action: pay, never: true, when: a", "conditional never needs_guard"),
        ("action: [get, search], kind: read, requires_confirmation: true", "conditional asks"),
        ("action: pay, after: get", "after"),
        ("action: pay, after: get, same: id", "after needs_guard"),
        ("action: pay, after: [get, {action: get, when: result}]", "after needs_guard"),
        ("action: pay, not_after: {mark: seen}", "conditional not_after"),
        ("action: pay, not_after: {mark: tried}", ""),
        ("action: pay, not_after: {mark: private}", "needs_guard"),
        *(
            (f"action: pay, {word}", "needs_guard")
            for word in ("requires: a", "approver: a", "limit: {calls: 1}", "budget: {a: 1}")
        ),
    ],
)
def test_a_graph_is_told_what_each_rule_in_force_needs(rule, said):
    marks = "{action: get, marks: tried, shadow: true}, {action: get, marks: seen, when: id == 1}"
    _, described = outline(bind(f"[{marks}, {{{rule}}}]"))

    assert described.keys() - {"id", "name", "tools", "file", "line"} == set(said.split())


def test_saved_rules_are_read_only_in_their_own_format(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_sheet("gone.yaml", "[]")
    saved = save_sheet("gone.yaml", "[{action: get, never: true}]").absolute()
    assert file_of("compiled") == tmp_path / SAVED
    monkeypatch.chdir(tmp_path.parent)
    assert Policy(load_sheet(saved), CATALOGUE).forbids("get")

    saved.write_text(json.dumps({"format": FORMAT + "0", "source": "gone.yaml", "text": "[]"}))

    with pytest.raises(RuleSheetError, match="upgrade"):
        load_sheet(saved)
