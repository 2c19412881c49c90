"""Comparing two sheets."""

import random
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path

import pytest

from stalwart_agents import Guardrail
from stalwart_agents.catalogue import Catalogue
from stalwart_verify.sheets import Sheet, compare_sheets
from stalwart_verify.sheets.editing import without_rule
from stalwart_verify.sheets.globs import representatives
from stalwart_verify.sheets.scenario import Move, Scenario

EXAMPLES = Path(__file__).parents[4] / "examples"
REFUND, SEND = "action: issue_refund", "action: send_statement"
MARKED = "{kind: sends_out, not_after: [{mark: private}]}"
#: A rule with a gap, what fills it in the stricter sheet and in the looser, and the way in which that is looser.
CHANGES = [
    (f"{REFUND}, allow: true, when: {{amount_at_most: %s}}", "200", "200.01", "confirmation"),
    (f"{REFUND}, allow: true, when: {{currency_in: %s}}", "[GBP]", "[GBP, EUR]", "confirmation"),
    (f"{REFUND}, %s", "never: true", "requires_confirmation: true", "refusal"),
    (f"{REFUND}, %s, when: {{amount_over: 200}}", "approver: supervisor", "requires_confirmation: true", "approver"),
    (f"{REFUND}, requires: [approved]%s", "", ", shadow: true", "refusal"),
    (f"{REFUND}, never: true, unless: amount <= order.total + %s", "1", "5", "refusal"),
    (f"{REFUND}, never: true, when: len(items) > %s", "3", "5", "refusal"),
    (f"{REFUND}, never: true, unless: now - time(order.at) <= hours(%s)", "24", "48", "refusal"),
    (f"{REFUND}, limit: {{calls: %s}}", "3", "500", "refusal"),
    (f"{REFUND}, limit: {{sum: amount, at_most: %s}}", "500", "501", "refusal"),
    (f"{REFUND}, limit: {{sum: amount, at_most: 500, per: user, within: %s}}", "24h", "1h", "refusal"),
    (f"{REFUND}, limit: {{sum: amount, at_most: 500, per: %s}}", "user", "session", "refusal"),
    (f"{REFUND}, limit: {{calls: 1, per: %s}}", "[order_id]", "[session, order_id]", "refusal"),
    (f"{REFUND}, limit: {{calls: 2}}, when: {{amount_over: %s}}", "10", "20", "refusal"),
    ("action: %s, limit: {calls: 2}", "[issue_refund, close_account]", "issue_refund", "refusal"),
    (f"{REFUND}, budget: {{tokens: %s}}", "10", "20", "refusal"),
    (f"{REFUND}, expires: %s", "5m", "2h", "expiry"),
    (f"{SEND}, after: [verify_identity]%s", ", same: [customer_id]", "", "refusal"),
    (f"{SEND}, after: %s", "[verify_identity, find_user]", "[find_user]", "refusal"),
    ("kind: sends_out, not_after: %s", "[read_salaries, get_order]", "[get_order]", "refusal"),
    (f"{SEND}, allow: true, ground: %s", "all", "targets", "grounding"),
    (f"{SEND}, allow: true, ground: %s", "targets", "none", "grounding"),
    (f"{SEND}, allow: true, repeatable: %s", "false", "true", "repeat"),
    (f"{SEND}, allow: true, when: {{to_domain: %s}}", "[a.acme.com]", "['*.acme.com']", "confirmation"),
    (f"{SEND}, never: true, unless: {{body_within: %s}}", "/srv/a", "/srv", "refusal"),
    (f"{SEND}, never: true, unless: {{body_like: %s}}", "docs/a/*", "docs/**", "refusal"),
    ("action: '*', never: true%s", "", ", except: close_account", "refusal"),
]


def replayed(loosening, sheet):
    """Play what `--json` prints on a guardrail of our own, and give its decision."""
    shown = loosening.to_dict()
    rail = Guardrail(loosening.scenario.catalogue, sheet.node, record=False, without_turns="skip")
    for earlier in shown["history"]:
        for _ in range(earlier["times"]):
            rail.adopt(earlier["call"], earlier["context"], result=earlier["result"])
    return rail.preview(shown["call"], shown["context"]).decision


@pytest.mark.parametrize("with_tools", [True, False], ids=["tools", "any tools"])
@pytest.mark.parametrize(("rule", "strict", "loose", "way"), CHANGES)
def test_a_loosening_is_shown_and_its_reverse_is_proved(sheet_of, bank, with_tools, rule, strict, loose, way):
    old, new = (sheet_of(f"{{{rule % gap}}}", tools=bank if with_tools else None) for gap in (strict, loose))

    diff = compare_sheets(old, new)

    (loosening, *_) = diff.loosenings
    assert (diff.exit_code, loosening.way) == (1, way)
    assert loosening.old.admitted
    assert loosening.new.admitted
    assert [replayed(loosening, each) for each in (old, new)] == [
        loosening.old.verdict.decision,
        loosening.new.verdict.decision,
    ]
    assert compare_sheets(new, old).exit_code == 0


def test_without_tools_a_glob_is_compared_over_every_name_that_there_could_be(sheet_of, bank):
    rules = ("{action: '*_account', never: true}", "{action: 'close_*', never: true}")

    assert compare_sheets(*(sheet_of(rule, tools=bank) for rule in rules)).status == "proved"
    assert [each.tool for each in compare_sheets(*map(sheet_of, rules)).loosenings] == ["other_account"]


def test_a_glob_is_wider_than_a_list_of_the_names_that_it_matches_today(sheet_of):
    glob, names = sheet_of("{action: 'pay?', never: true}"), sheet_of("{action: [paya, payx], never: true}")

    assert compare_sheets(glob, names).status == "loosened"
    assert compare_sheets(names, glob).status == "proved"


def test_every_way_of_matching_some_globs_has_a_representative():
    names = ["".join(letters) for size in range(1, 6) for letters in product("abz", repeat=size)]
    parts = ["a", "b", "*", "?", "[ab]", "[!a]", "[a-y]"]
    for seed in range(60):
        pick = random.Random(seed)
        patterns = {"".join(pick.choices(parts, k=pick.randint(1, 4))) for _ in range(3)}

        def ways(among, patterns=patterns):
            return {tuple(fnmatchcase(name, pattern) for pattern in patterns) for name in among}

        assert ways(names) <= ways(representatives(sorted(patterns))), patterns


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ([f"{{{REFUND}, never: true, when: amount > 5}}"], [f"{{{REFUND}, never: true, unless: amount * 2 <= 10}}"]),
        (
            [f"{{{SEND}, never: true, when: {{to_domain: [a.com, b.com]}}}}"],
            [f"{{{SEND}, never: true, when: {{to_domain: {name}}}}}" for name in ("b.com", "a.com")],
        ),
        (
            ["{kind: sends_out, not_after: [read_salaries]}"],
            ["{action: read_salaries, marks: m}", MARKED.replace("private", "m")],
        ),
        (
            [f"{{{REFUND}, limit: {{calls: 2}}}}"],
            [f"{{{REFUND}, limit: {{calls: {n}}}, reason: Enough.}}" for n in (9, 2)],
        ),
    ],
)
def test_sheets_that_say_the_same_in_other_words_are_proved_both_ways(sheet_of, one, other):
    assert compare_sheets(sheet_of(*one), sheet_of(*other)).status == "proved"
    assert compare_sheets(sheet_of(*other), sheet_of(*one)).status == "proved"


def test_a_narrower_mark_loosens_the_rule_that_watches_it(sheet_of, bank):
    marker = "{action: get_order, when: {order_id_in: %s}, marks: private}"
    wide, narrow = (sheet_of(marker % ids, MARKED, tools=bank) for ids in ("[A, B]", "[A]"))

    (loosening,) = compare_sheets(wide, narrow).loosenings

    assert [(move.tool, move.arguments) for move in loosening.scenario.history] == [("get_order", {"order_id": "B"})]
    assert compare_sheets(narrow, wide).status == "proved"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('allow: true, when: currency != "usd"', 'allow: true, when: currency != "usd" or currency == "USD"'),
        ('never: true, when: currency == "usd"', "never: true, when: \"next([currency]) == 'usd'\""),
    ],
)
def test_a_value_that_misses_only_by_letter_case_is_a_call_like_any_other(sheet_of, bank, old, new):
    (loosening,) = compare_sheets(*(sheet_of(f"{{{REFUND}, {each}}}", tools=bank) for each in (old, new))).loosenings

    assert loosening.scenario.last.arguments["currency"] == "USD"


def test_another_customers_yes_does_not_hide_this_ones_no(sheet_of, bank):
    step = f"{{{SEND}, after: [%s], same: [customer_id]}}"
    old = sheet_of(step % "verify_identity", tools=bank)
    new = sheet_of(
        step % "{action: verify_identity, when: 'true'}", f"{{{SEND}, after: [verify_identity]}}", tools=bank
    )

    assert compare_sheets(old, new).status == "loosened"


def test_a_limit_in_whole_units_is_compared_with_one_in_cents(sheet_of, catalogue_of):
    tools = catalogue_of(pay={"amount_cents": {"type": "integer"}})
    limits = ("100, scaled: true", "10000", "10001")
    whole, cents, more = (
        sheet_of(f"{{action: pay, limit: {{sum: amount_cents, at_most: {n}}}}}", tools=tools) for n in limits
    )

    pairs = (whole, cents), (cents, whole), (whole, more)
    assert [compare_sheets(*pair).status for pair in pairs] == ["proved", "proved", "loosened"]


def test_a_fact_from_another_source_is_a_change_though_no_rule_is(bank):
    text = "facts: {order: {from: get_order%s}}\nrules: [{action: issue_refund, never: true, unless: order.open}]"
    keyed, latest = (Sheet(text % same, "rules.yaml", bank) for same in (", same: [order_id]", ""))

    assert compare_sheets(keyed, latest).status == "loosened"


def test_a_condition_that_confines_a_value_loosens_its_grounding(sheet_of, bank):
    old = sheet_of(f"{{{SEND}, allow: true}}", tools=bank)
    new = sheet_of(f"{{{SEND}, allow: true, when: {{to_domain: acme.com}}}}", tools=bank)

    (loosening,) = compare_sheets(old, new).loosenings

    assert (loosening.way, loosening.scenario.ungrounded) == ("grounding", "to")


def test_a_rule_that_asks_about_a_write_matters_only_where_the_write_is_an_undo(sheet_of, bank):
    undoing = Catalogue(bank, {"close_account": {"undo": "issue_refund"}})
    rule = f"{{{REFUND}, requires_confirmation: true}}"

    (loosening,) = compare_sheets(sheet_of(rule, tools=undoing), sheet_of(tools=undoing)).loosenings

    assert (loosening.way, loosening.new.verdict.decision) == ("undo", "allow")
    assert compare_sheets(sheet_of(rule, tools=bank), sheet_of(tools=bank)).status == "proved"


def test_a_limit_is_reached_through_calls_that_each_keep_to_the_other_rules(sheet_of, bank):
    others = f"{{{REFUND}, never: true, unless: amount <= 100 and amount <= order.total}}"
    old, new = (sheet_of(others, f"{{{REFUND}, limit: {{sum: amount, at_most: {n}}}}}", tools=bank) for n in (350, 900))

    (loosening,) = compare_sheets(old, new).loosenings

    refunds = [move for move in (*loosening.scenario.history, loosening.scenario.last) if move.tool == "issue_refund"]
    assert loosening.old.admitted
    assert sum(move.arguments["amount"] * move.times for move in refunds) > 350


def test_what_is_not_modelled_is_left_undecided_and_never_proved(sheet_of, bank):
    rule = "{action: issue_refund, never: true, when: amount * amount == %s}"

    diff = compare_sheets(sheet_of(rule % "15129", tools=bank), sheet_of(rule % "-1", tools=bank))

    assert (diff.status, diff.exit_code) == ("undecided", 2)
    assert "issue_refund" in diff.undecided[0]


def test_dropping_any_rule_of_a_real_policy_is_shown_to_loosen_it():
    folder = EXAMPLES / "shop"
    tools = Catalogue(folder / "tools.json", folder / "tool_kinds.yaml")
    sheet = Sheet((folder / "rules.yaml").read_text(), "rules.yaml", tools)
    for number, rule in enumerate(sheet.book.rules):
        less = sheet.rewritten(without_rule(sheet.text, number))
        assert compare_sheets(sheet, less).status == ("loosened" if rule.restricts else "proved"), rule.name


BALANCES = """facts:
  account: { from: get_account }
  balance: { from: get_account, field: balance }
  spare: { from: get_account, field: balance }
rules:
"""


@pytest.fixture
def drawing(catalogue_of):
    """Make a sheet from what `pay` and `lend` each demand of one balance, which has three names."""
    tools = catalogue_of(get_account={}, pay={"amount": {"type": "number"}}, lend={"amount": {"type": "number"}})

    def make(pay, lend):
        rules = (
            f"  - {{ action: {tool}, never: true, unless: {test} }}\n" for tool, test in (("pay", pay), ("lend", lend))
        )
        return Sheet(BALANCES + "".join(rules), "rules.yaml", tools)

    return make


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (("amount <= balance", "amount <= balance"), ("amount == balance", "amount <= balance")),
        (("amount <= balance", "amount <= balance"), ("amount <= spare", "amount <= balance")),
        (("amount <= balance", "balance > 0"), ("amount <= balance", "account.balance > 0")),
        (("amount <= account.balance", "account.balance > 0"), ("amount <= balance", "account.balance > 0")),
    ],
)
def test_a_balance_that_a_write_no_longer_voids_is_shown_to_be_looser(drawing, old, new):
    found = {each.tool: each for each in compare_sheets(drawing(*old), drawing(*new)).loosenings}

    assert [move.tool for move in found["lend"].scenario.history] == ["get_account", "pay"]
    assert (found["lend"].old.verdict.decision, found["lend"].new.verdict.decision) == ("refuse", "confirm")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (("amount > 0", "amount <= balance"), ("amount > 0 and amount <= balance", "amount <= balance")),
        (("amount <= spare", "amount <= balance"), ("amount <= balance", "amount <= balance")),
        (("amount <= balance", "balance > 0"), ("amount <= spare", "spare > 0")),
    ],
)
def test_a_balance_that_more_writes_void_or_that_has_a_new_name_is_proved_no_looser(drawing, old, new):
    assert compare_sheets(drawing(*old), drawing(*new)).status == "proved"


def test_no_proof_about_a_balance_is_refuted_by_a_history_that_draws_on_it(drawing):
    tests = [form % name for name in ("balance", "spare", "account.balance") for form in ("amount <= %s", "%s > 0")]
    pick, statuses = random.Random(0).choice, set()
    read, *writes = (
        Move(tool, arguments, {"session": "s"}, {"balance": 5})
        for tool, arguments in (("get_account", {}), ("pay", {"amount": 5}), ("lend", {"amount": 5}))
    )
    for _ in range(30):
        pay, lend = pick(tests), pick(tests)
        old, new = drawing(pay, lend), drawing(*pick([(pay, pick(tests)), (pick(tests), lend)]))
        statuses.add(status := compare_sheets(old, new).status)
        for first, second in product(writes, writes) if status == "proved" else ():
            scenario = Scenario(old.catalogue, (read, first), second)
            assert not scenario.play(new).is_looser_than(scenario.play(old)), (old.text, new.text)
    assert statuses == {"proved", "loosened"}
