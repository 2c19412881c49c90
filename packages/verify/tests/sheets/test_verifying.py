"""Asking whether an action can start while a variable is falsy."""

import json
import random
import subprocess
import sys
from fractions import Fraction

import pytest

from stalwart_verify import checker
from stalwart_verify.sheets import Sheet, properties, verify, verifying
from stalwart_verify.sheets.arithmetic import contradiction
from stalwart_verify.sheets.logic import Linear, Sign, compare
from stalwart_verify.sheets.solver import solve
from stalwart_verify.sheets.summary import AnyHistory

SHEET = """\
# Money first.
facts:
  order: { from: get_order, same: [order_id] }
rules:
  - action: issue_refund  # Large ones need a supervisor.
    requires: [supervisor_approved]
    when: { amount_over: 200 }
  - { action: issue_refund, never: true, unless: amount <= order.total }
  - { action: issue_refund, never: true, when: order.total > 5000 }
  - { action: issue_refund, limit: { sum: amount, at_most: 9000, per: user, within: 24h } }
  - { action: issue_refund, approver: auditor, when: { currency_not_in: [GBP] } }
  - { action: send_statement, after: [verify_identity], same: [customer_id] }
  - { action: verify_identity, after: [find_user] }
  - { action: get_order, requires: [signed_in] }
  - { kind: sends_out, not_after: [read_salaries] }
  - { action: close_account, never: true }
  - { action: read_salaries, requires_confirmation: true }
# The end.
"""


@pytest.fixture(scope="module", params=["tools", "any tools"])
def sheet(request, bank):
    return Sheet(SHEET, "rules.yaml", bank if request.param == "tools" else None)


@pytest.mark.parametrize(
    ("action", "variable"),
    [
        ("get_order", "signed_in"),
        ("send_statement", "verify_identity"),
        ("send_statement", "find_user"),
        ("issue_refund", "get_order"),
        ("issue_refund", "amount <= 300 or facts.supervisor_approved"),
        ("issue_refund", "amount <= 5000"),
        ("issue_refund", "{limit: {sum: amount, at_most: 9500, per: user, within: 1h}}"),
        ("issue_refund", "issue_refund:approver"),
        ("read_salaries", "confirmed"),
        ("close_account", "false"),
    ],
)
def test_what_the_rules_imply_is_proved_with_a_certificate(sheet, action, variable):
    result = verify(sheet, action, variable)

    assert (result.status, result.patched_policy) == ("UNSAT", None)
    assert result.certificate.check().outcome == "verified"


@pytest.mark.parametrize(
    ("action", "variable"),
    [
        ("issue_refund", "supervisor_approved"),
        ("issue_refund", "signed_in"),
        ("issue_refund", "verify_identity"),
        ("issue_refund", "amount <= 4999"),
        ("issue_refund", "{approver: auditor}"),
        ("issue_refund", "{limit: {sum: amount, at_most: 9000, per: user, within: 7d}}"),
        ("find_user", "confirmed"),
    ],
)
def test_a_way_through_comes_with_a_repair_that_is_proved_and_keeps_the_comments(sheet, action, variable):
    result = verify(sheet, action, variable)

    assert result.status == "SAT"
    assert (result.witness.steps[-1].kind, result.witness.steps[-1].name) == ("starts", action)
    assert [each.check().outcome for each in (result.certificate, result.patched_certificate)] == ["verified"] * 2
    added = result.corrective_action.removeprefix("Add this rule: ")
    assert result.patched_policy == SHEET.replace("# The end.", f"  - {added}\n# The end.")
    assert verify(sheet.rewritten(result.patched_policy), action, variable).status == "UNSAT"


def test_every_suggested_property_holds_and_fails_once_the_rules_are_gone(sheet):
    rows = properties(sheet)
    idle = sheet.rewritten(SHEET.partition("rules:")[0] + "rules: [{action: '*', allow: true}]\n")

    assert [row["line"] for row in rows] == [rule.at.line for rule in sheet.book.rules]
    assert {verify(sheet, row["action"], row["variable"], "fast").status for row in rows} == {"UNSAT"}
    assert {verify(idle, row["action"], row["variable"], "fast").status for row in rows} == {"SAT"}


@pytest.mark.parametrize(
    ("action", "variable", "said"),
    [
        ("isue_refund", "signed_in", "did you mean `issue_refund`?"),
        ("close_account", "signed_in", "can ever start"),
        ("issue_refund", "amount <=", "cannot be read"),
        ("issue_refund", "{allow: true}", "has no word `allow`"),
    ],
)
def test_a_question_that_says_nothing_is_void(sheet_of, bank, action, variable, said):
    rules = "{action: issue_refund, requires: [signed_in]}", "{action: close_account, never: true}"
    for tools in (bank, None):
        result = verify(sheet_of(*rules, tools=tools), action, variable)

        assert (result.status, result.certificate) == (None, None)
        assert said in result.reason


def test_a_shadow_rule_proves_nothing(sheet_of):
    assert verify(sheet_of("{action: pay, requires: [ok], shadow: true}"), "pay", "ok").status == "SAT"


def test_a_fact_that_is_truthy_need_not_be_true(sheet_of):
    assert verify(sheet_of("{action: pay, never: true, unless: facts.level > 2}"), "pay", "level").status == "UNSAT"
    assert verify(sheet_of("{action: pay, never: true, unless: facts.level < 2}"), "pay", "level").status == "SAT"


def test_what_is_not_modelled_stalls_and_names_a_line(sheet_of, bank):
    sheet = sheet_of("{action: issue_refund, never: true, unless: amount * amount <= 100}", tools=bank)

    result = verify(sheet, "issue_refund", "amount <= 10")

    assert (result.status, result.certificate) == ("STALL", None)
    assert "rules.yaml:3" in result.reason


def test_a_solver_that_lies_cannot_bring_about_a_proof(sheet, monkeypatch):
    monkeypatch.setattr(AnyHistory, "is_impossible", lambda self, *claims: len(claims) > 1)

    assert verifying.verify(sheet, "issue_refund", "amount <= 4999").status == "STALL"


def test_the_standalone_checker_verifies_a_certificate_and_fails_it_without_the_rule(sheet, tmp_path):
    certificate = verify(sheet, "send_statement", "find_user").certificate
    run = [sys.executable, "-I", checker.__file__, certificate.save(tmp_path / "certificate.json")]
    document = json.loads(json.dumps(certificate.document))
    for edge in document["model"]["edges"]:
        edge.pop("guard", None) if edge.get("event") else None

    assert subprocess.run(run, check=False, capture_output=True).returncode == 0
    assert checker.check(document | {"digest": checker.digest(document)}).outcome == "failed"


def test_each_profile_gives_what_it_says(sheet):
    fast, proof = (verify(sheet, "issue_refund", "signed_in", profile) for profile in ("fast", "proof"))

    assert (fast.status, fast.certificate, fast.patched_policy) == ("SAT", None, None)
    assert (proof.status, proof.certificate.document["claim"], proof.patched_policy) == ("SAT", "SAT", None)


def test_our_own_arithmetic_finds_a_contradiction_only_where_z3_does():
    found = 0
    for seed in range(150):
        pick = random.Random(seed)
        sums = [
            Linear(factors={n: Fraction(pick.choice([-2, -1, 1])) for n in pick.sample("xyz", 2)}) for _ in range(5)
        ]
        signs = [compare(each, pick.choice(["<", "<=", "==", "!=", ">"]), pick.randint(-1, 1)) for each in sums]
        clash = contradiction([sign for sign in signs if isinstance(sign, Sign)])

        assert (solve(clash or signs) == "impossible") == bool(clash)
        found += bool(clash)
    assert found > 10


def test_a_kind_that_an_argument_chooses_is_proved_of_just_those_calls(sheet_of, catalogue_of):
    tools = catalogue_of(
        {"parcels": {"kind": {"by": "action", "read": ["track"]}}}, parcels={"action": {"type": "string"}}
    )
    sheet = sheet_of("{kind: write, requires: [signed_in]}", tools=tools)

    assert verify(sheet, "parcels", "signed_in").witness.steps[-1].arguments == {"action": "track"}
    assert verify(sheet, "parcels", 'action == "track" or facts.signed_in').status == "UNSAT"
