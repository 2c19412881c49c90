import json
import os
import re
import time
from importlib.resources import files
from pathlib import Path

import jsonschema_rs
import pytest

from stalwart_agents import Catalogue, RuleSheetError
from stalwart_agents.files import load
from stalwart_agents.guardrails import Guardrail
from stalwart_agents.guardrails.sheet_tests import run_sheet_tests
from stalwart_agents.rules import sheet
from stalwart_agents.rules.conditions.functions import ALIASES, FUNCTIONS
from stalwart_agents.rules.conditions.shorthand import TESTS
from stalwart_agents.rules.lint import lint
from stalwart_agents.rules.saved import StaleRulesWarning, save_sheet

SHEET = """\
facts:
  me: { from: "find_customer_*", first: true }
  order: { from: get_order, same: [order_id] }
rules:
  - action: issue_refund
    allow: true
    when: { amount_at_most: 200, currency_in: [GBP, NO] }
  - { action: issue_refund, requires: [signed_off], when: { amount_over: 5000 } }
  - { action: issue_refund, approver: supervisor, expires: 2h, when: { amount_over: 200 } }
  - action: issue_refund
    never: true
    unless: order.owner == me and amount <= order.total
    reason: A refund is for your own order, up to its total.
  - { action: issue_refund, limit: { sum: amount, at_most: 500, per: user, within: 24h } }
  - { action: send_statement, after: [verify_identity], same: [customer_id] }
  - { action: read_file, when: { path_in: [pay.csv] }, marks: private }
  - { kind: sends_out, not_after: [read_salaries, { mark: private }] }
  - { action: close_account, requires_confirmation: true }
tests:
  - { call: { tool: close_account, arguments: { customer_id: "A-7" } }, expect: confirm }
  - name: an order of one's own
    history:
      - { call: { tool: find_customer_by_email }, result: c-1 }
      - { call: { tool: get_order, arguments: { order_id: 010 } }, result: { owner: c-1, total: 50 } }
    user: u-1
    call: { tool: issue_refund, arguments: { order_id: 010, amount: 50, currency: NO } }
    expect: allow
"""
NEVER, NOTHING = "rules: [{action: list_orders, never: true}]\n", "rules: []\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text):
        (tmp_path / "rules.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return "rules.yaml"

    return write


@pytest.mark.parametrize(
    ("rule", "cure"),
    [
        ("{ action: issue_refnd, never: true }", "did you mean `issue_refund`"),
        ("{ action: 'ship_*', never: true }", "no tool is called"),
        ("{ action: issue_refund, nevr: true }", "did you mean `never`"),
        ("{ action: issue_refund }", "does nothing"),
        ("{ action: issue_refund, never: false }", "does nothing"),
        ("{ never: true }", "names no tool"),
        ("{ action: [], never: true }", "empty"),
        ("{ kind: [], never: true }", "empty"),
        ("{ action: issue_refund, allow: false }", "could mean two things"),
        ("{ action: issue_refund, allow: maybe }", "true or false"),
        ("{ action: issue_refund, allow: true, never: true }", "two rules"),
        ("{ action: issue_refund, allow: true, when: }", "empty"),
        ("{ action: issue_refund, never: true, never: false }", "given twice"),
        ("{ action: issue_refund, never: true, ground: none }", "without `allow`"),
        ("{ action: issue_refund, never: true, when: { amont_over: 5 } }", "amount"),
        ("{ action: issue_refund, never: true, unless: ordr.total > 5 }", "ordr"),
        ("{ action: issue_refund, after: [verify] }", "no tool is called `verify`"),
        ("{ action: issue_refund, after: [verify_identity], same: [order_id] }", "`verify_identity` has no argument"),
        ("{ action: issue_refund, not_after: [{ mark: secret }] }", "no rule marks"),
        ("{ action: issue_refund, limit: { sum: total, at_most: 5 } }", "no argument `total`"),
        ("{ action: issue_refund, limit: { calls: 1, per: usr } }", "no argument `usr`"),
        ("{ action: issue_refund, limit: { at_most: 5 } }", "either"),
        ("{ action: issue_refund, limit: { calls: 1, within: 24 } }", "with its unit"),
        ("{ action: issue_refund, limit: { calls: 1, within: 5ms } }", "with its unit"),
        ("{ action: issue_refund, limit: { sum: amount, at_most: '1,000' } }", "plain digits"),
        ("{ action: [issue_refund, charge_card], limit: { sum: amount, at_most: 5 } }", "scaled"),
        ("{ kind: writes, never: true }", "did you mean `write`"),
        ("{ server: github, never: true }", "no tool belongs"),
        ("{ having: [amout], never: true }", "did you mean `amount`"),
        ("{ tool: issue_refund, never: true }", "did you mean `action`"),
        ("{ action: issue_refund, deny: true }", "did you mean `never`"),
        ("{ action:issue_refund, never:true }", "space after the colon"),
        ("{ action: issue_refund, never: true, reason: Sorry, no }", "a comma ends a value"),
        ("{ action: issue_refund, marks: 'private, paid' }", "write [private, paid]"),
        ("{ action: issue_refund, after: [[get_order, verify_identity]] }", "all of these or any"),
        ("{ action: issue_refund, limit: { calls: 1, per: day } }", "`within: 1d`"),
        ("{ action: issue_refund, limit: 3 }", "it takes calls"),
        ("{ action: issue_refund, budget: 3 }", "{tokens: 50000}"),
        ("{ action: *, never: true }", "quotes"),
        ("{ action: !!python/name:os.system x, never: true }", "tag"),
    ],
)
def test_a_mistake_is_reported_at_its_line_with_its_cure(write, tools, rule, cure):
    with pytest.raises(RuleSheetError) as error:
        Guardrail(
            tools,
            write(f"rules:\n  - {{ action: list_orders, never: true }}\n  - {rule}\n"),
            {"charge_card": {"units": {"amount": "cents"}}},
        )

    assert (error.value.file, error.value.line) == ("rules.yaml", 3)
    assert cure in str(error.value)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("", "empty"),
        ("rule: []", "did you mean `rules`"),
        ("version: 2", "upgrade"),
        ("rules:\n\t- a", "tabs"),
        ("rules: []\n---\nrules: []", "second YAML document"),
        ("rules: []".encode("utf-16"), "UTF-8"),
        ("rules: [\x00]", "control character"),
        ("[" * 100_000, "nested"),
        (BOMB, "limit"),
        ("a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 1500)), "counting aliases"),
        ("rules:\n- action:get_order\n  never: true", "space after the colon"),
        ("rules:\n- action:\xa0get_order\n  never: true", "no-break space"),
        ("rules:\n- reason: Too high: ask", "in quotes"),
        ('rules:\n- when: "a" in b', "in quotes"),
        ('rules:\n- reason: "C:\\Users"', "single quotes"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_file_that_cannot_be_read_says_why(write, tools, text, cure):
    with pytest.raises(RuleSheetError, match=cure):
        Guardrail(tools, write(text))


def test_a_mistake_in_a_mapping_is_reported_at_its_path(tools):
    with pytest.raises(RuleSheetError, match=r"^rules\.rules\[0\]\.action: no tool"):
        Guardrail(tools, {"rules": [{"action": "nope", "never": True}]})


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + SHEET,
        SHEET.replace("\n", "\r\n"),
        "---\n" + SHEET.replace("\n  - ", "\n\n  - "),
        SHEET.replace("true", "Yes")
        .replace("action:", "Action:")
        .replace("sends_out", "Sends-Out")
        .replace("24h", "1 day"),
    ],
)
def test_a_sheet_as_people_save_it_reads_as_a_clean_one(write, tools, saved):
    assert Guardrail(tools, write(saved)).policy.version == Guardrail(tools, write(SHEET)).policy.version


def test_a_file_and_the_same_mapping_are_one_version(write, tools):
    content = load(write(SHEET), "rules", RuleSheetError).plain()

    assert Guardrail(tools, content).policy.version == Guardrail(tools, "rules.yaml").policy.version


def test_the_editors_schema_knows_exactly_our_words(write):
    schema = json.loads(files("stalwart_agents.rules").joinpath("rules.schema.json").read_text())
    words = {"rule": sheet.RULE_WORDS, "fact": sheet.FACT_WORDS, "limit": sheet.LIMIT_WORDS, "test": sheet.TEST_WORDS}

    assert {name: set(schema["definitions"][name]["properties"]) for name in words} == {
        name: set(words[name]) for name in words
    }
    assert set(schema["properties"]) == set(sheet.SHEET_WORDS)
    assert jsonschema_rs.is_valid(schema, load(write(SHEET), "rules", RuleSheetError).plain())
    assert not jsonschema_rs.is_valid(schema, {"rules": [{"action": "a", "nevr": True}]})


def test_every_word_of_a_sheet_can_be_looked_up_in_the_manual():
    def words(page):
        text = (Path(__file__).parents[4] / "docs" / page).read_text(encoding="utf-8")
        return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))

    keys = {*sheet.SHEET_WORDS, *sheet.RULE_WORDS, *sheet.FACT_WORDS, *sheet.LIMIT_WORDS, *sheet.TEST_WORDS}
    tests = {re.sub("^(not|count|length)_", "", test) for test in TESTS}

    assert keys - words("rules.md") == set()
    assert {*tests, *FUNCTIONS, *ALIASES} - words("conditions.md") == set()


def test_a_sheets_tests_pass_and_fail(write, tools):
    wrong = (
        "  - { call: { tool: close_account }, expect: allow }\n  - { call: { tool: close_acount }, expect: refuse }\n"
    )

    failures = [outcome.failure for outcome in run_sheet_tests(write(SHEET + wrong), Catalogue(tools))]

    assert failures[:2] == [None, None]
    assert failures[2].startswith("expected allow, got confirm")
    assert failures[3].startswith("no rule was tried")


@pytest.mark.parametrize(
    ("rules", "code", "named"),
    [
        ([{"action": "issue_refund", "allow": True, "ground": "none"}], "ground-none", "ground"),
        ([{"kind": "sends_out", "having": "amount", "never": True}], "having-skips", "send_statement, send_email"),
        ([{"action": "send_*", "never": True, "when": {"amount_over": 1}}], "misfit", "send_email"),
        ([{"action": "get_order", "allow": True, "when": {"order_id": "A"}}], "allows-a-read", "unless"),
        ([{"action": "close_account", "allow": True}, {"action": "close_*", "never": True}], "overruled", "never"),
        ([{"action": "get_order", "marks": "seen"}], "unused-mark", "seen"),
        ([{"action": "get_order", "never": True}] * 2, "duplicate", "rules[0]"),
        ([], "no-undo", "issue_refund"),
    ],
)
def test_lint_finds_what_is_legal_but_unlikely_to_be_meant(shop, rules, code, named):
    assert named in next(found.message for found in lint(shop(*rules).rail.policy) if found.code == code)


def test_a_sound_sheet_has_no_warnings(write, shop):
    rail = shop().rail
    rail.reload(write(SHEET))

    assert [found for found in lint(rail.policy) if found.severity == "warning"] == []


def test_compiled_rules_stay_as_saved_and_say_when_their_source_has_changed(write, tools):
    with pytest.raises(RuleSheetError, match="--save"):
        Guardrail(tools, "compiled")
    save_sheet(write(NEVER), NEVER)
    assert Guardrail(tools, "compiled").preview({"tool": "list_orders"}).decision == "refuse"

    write(NOTHING)

    with pytest.warns(StaleRulesWarning, match="rules.yaml has changed"):
        assert Guardrail(tools, "compiled").preview({"tool": "list_orders"}).decision == "refuse"


def test_a_bad_sheet_leaves_the_old_one_in_force(write, tools):
    rail = Guardrail(tools, write(NEVER))
    view = rail.using(checks=["rules"])
    write("rules: [{action: list_orders, nevr: true}]")

    with pytest.raises(RuleSheetError):
        rail.reload()

    assert rail.preview({"tool": "list_orders"}).decision == "refuse"
    write(NOTHING)
    rail.reload()
    assert view.preview({"tool": "list_orders"}).decision == "allow"


def test_a_watched_sheet_reloads_once_it_is_settled_and_good(write, tools, monkeypatch, caplog):
    ticks = iter(range(0, 1000, 2))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    rail = Guardrail(tools, write(NEVER), watch=True)

    def answer():
        return rail.preview({"tool": "list_orders"}).decision

    write("rules: [")
    assert [answer(), answer()] == ["refuse", "refuse"]
    assert "old ones remain" in caplog.text
    os.utime(write(NOTHING), (time.time() + 60,) * 2)
    assert [answer(), answer()] == ["refuse", "allow"]


def test_each_file_of_a_watched_list_is_watched(tools, tmp_path):
    policy, allowing = tmp_path / "policy.co", tmp_path / "sheet.yaml"
    policy.write_text("define flow orders\n  user asks\n  execute list_orders\n")
    allowing.write_text(NOTHING)
    rail = Guardrail(tools, [policy, allowing], watch=True)
    assert rail.preview({"tool": "list_orders"}).decision == "allow"

    allowing.write_text(NEVER)
    rail.refresh()
    rail.refresh()

    assert rail.preview({"tool": "list_orders"}).decision == "refuse"


@pytest.mark.parametrize(
    "rule",
    [
        lambda names: {"action": names, "never": True},
        lambda names: {"action": names, "marks": "private"},
        lambda names: {"action": "get_tax", "not_after": names},
    ],
)
def test_a_restricting_glob_cannot_lose_a_tool_to_its_servers_name(rule):
    names = {"git": ["git__drop_branch", "drop_tag"], "db": ["db__drop_branch", "get_tax"]}
    servers = {server: [{"name": name, "inputSchema": {}} for name in each] for server, each in names.items()}

    with pytest.raises(RuleSheetError, match=r"`drop_branch` of `git` is called `git__drop_branch`.*misses it"):
        Guardrail(servers, [rule(["drop_*"])])
    Guardrail(servers, [rule(["drop_*", "*__drop_*"])])
    Guardrail(servers, [{"action": "drop_*", "except": "*__*", "never": True}, {"action": "drop_*", "allow": True}])
