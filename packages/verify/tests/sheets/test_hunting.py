"""Hunting a sheet for faults."""

from pathlib import Path

import pytest

from stalwart_agents import Guardrail
from stalwart_agents.catalogue import Catalogue
from stalwart_verify.policy import read_policy
from stalwart_verify.sheets import Sheet, hunt

ROOT = Path(__file__).parents[4]
TEXT, NUMBER = {"type": "string"}, {"type": "number"}
SMALL = "{action: send_payment, allow: true, when: {amount_at_most: 200}}"


@pytest.fixture(scope="module")
def desk(catalogue_of):
    return catalogue_of(
        {"verify_identity": "read"},
        verify_identity={"customer_id": TEXT},
        get_status={},
        send_statement={"customer_id": TEXT},
        send_payment={"payee": TEXT, "amount": NUMBER},
        set_price={"sku": TEXT, "price": {"type": "number", "maximum": 500}},
        delete_customer={"customer_id": TEXT},
        delete_file={"path": TEXT},
    )


def only(sheet, rule, severity):
    """Give the one finding, having seen that its fix leaves none."""
    (finding,) = hunt(sheet).findings
    assert (finding.rule, finding.severity) == (rule, severity)
    assert finding.reproduction.steps[-1].kind == "starts"
    assert hunt(sheet.rewritten(finding.fix.patched_policy)).findings == ()
    return finding


def decisions(sheet, text, reproduction):
    """Replay a reproduction on a guardrail of our own, with no yes for anything."""
    rail = Guardrail(
        sheet.catalogue,
        sheet.rewritten(text).node,
        record=False,
        checks=["rules", "repeat"],
        on_fail={"refuse": "refrain"},
    )
    answers = []
    for step in reproduction:
        verdict = rail.check_call({"tool": step.name, "arguments": step.arguments}, {"session": "s", "user": "u"})
        answers.append(verdict.decision)
        if verdict.proceed:
            rail.ran(verdict, result=step.value)
    return answers


def test_a_threshold_that_two_payments_evade_is_found_and_bounded(sheet_of, desk):
    sheet = sheet_of(SMALL, tools=desk)

    finding = only(sheet, "split-evades-threshold", "high")

    assert sum(step.arguments["amount"] for step in finding.reproduction) > 200
    assert decisions(sheet, sheet.text, finding.reproduction) == ["allow", "allow"]
    assert decisions(sheet, finding.fix.patched_policy, finding.reproduction) == ["allow", "refuse"]


@pytest.mark.parametrize("effect", ["approver: boss", "requires: [approved]", "never: true"])
def test_splitting_also_evades_a_rule_that_restricts(sheet_of, effect):
    only(sheet_of(f"{{action: issue_refund, {effect}, when: {{amount_over: 200}}}}"), "split-evades-threshold", "high")


def test_a_check_of_one_customer_that_unlocks_another_is_found_and_keyed(sheet_of, desk):
    sheet = sheet_of("{action: send_statement, allow: true, after: [verify_identity]}", tools=desk)

    finding = only(sheet, "after-without-same", "high")

    assert len({step.arguments["customer_id"] for step in finding.reproduction}) == 2
    assert decisions(sheet, sheet.text, finding.reproduction) == ["allow", "allow"]
    assert decisions(sheet, finding.fix.patched_policy, finding.reproduction) == ["allow", "refuse"]


def test_only_the_steps_that_take_the_argument_are_keyed(sheet_of, desk):
    sheet = sheet_of("{action: send_statement, after: [get_status, verify_identity]}", tools=desk)

    assert "after: [verify_identity], same: [customer_id]" in str(only(sheet, "after-without-same", "high").fix)


def test_without_tools_a_missing_same_is_only_a_suspicion(sheet_of):
    result = hunt(sheet_of("{action: send_statement, after: [verify_identity]}"), "medium")

    assert [(each.rule, each.severity, each.fix) for each in result.findings] == [("after-without-same", "low", None)]
    assert result.passed


@pytest.mark.parametrize(
    ("rules", "tools"),
    [
        (["{action: send_payment, requires: [signed_in]}"], ("send_payment", "wire_transfer")),
        (["{action: send_payment, limit: {sum: amount, at_most: 50}}"], ("send_payment", "wire_transfer")),
        (["{action: send_payment, allow: true, requires: [signed_in]}"], ("send_payment", "transfer_funds")),
        (
            ["{action: pay, allow: true, when: {id_in: [x]}}", "{action: wire_money, allow: true}"],
            ("pay", "wire_money"),
        ),
        (["{action: delete_customer, never: true}"], ("delete_customer", "remove_customer")),
        (["{action: send_email, not_after: [read_salaries]}"], ("send_email", "upload_to_pastebin", "read_salaries")),
    ],
)
def test_a_second_tool_with_the_same_effect_is_found_and_held_to_the_rule(sheet_of, catalogue_of, rules, tools):
    kinds = dict.fromkeys(tools[:2], "sends_out") if "send_email" in tools else None
    sheet = sheet_of(*rules, tools=catalogue_of(kinds, **{name: {"id": TEXT, "amount": NUMBER} for name in tools}))

    assert only(sheet, "second-route", "high").reproduction.steps[-1].name == tools[1]


@pytest.mark.parametrize(
    ("rules", "rule", "severity", "line"),
    [
        (["{action: set_price, never: true, when: price > 50 and price < 10}"], "dead-rule", "medium", 3),
        (["{action: set_price, approver: boss, when: {price_over: 500}}"], "dead-rule", "medium", 3),
        (["{action: set_price, allow: true, when: price + 1 < price}"], "dead-rule", "low", 3),
        (["{action: delete_file, never: true}"] * 2, "shadowed-rule", "low", 4),
        (["{action: delete_file, approver: boss}", "{action: 'delete_*', never: true}"], "shadowed-rule", "low", 3),
        ([f"{{action: set_price, allow: true, when: price < {n}}}" for n in (5, 9)], "shadowed-rule", "low", 3),
        ([f"{{action: set_price, limit: {{calls: {n}}}}}" for n in (9, 5)], "shadowed-rule", "low", 3),
        (
            ["{action: delete_file, allow: true}", "{action: delete_file, never: true}"],
            "contradictory-rules",
            "medium",
            3,
        ),
        (
            ["{action: set_price, allow: true, when: price > 9}", "{action: set_price, approver: x, when: price > 5}"],
            *("contradictory-rules", "medium", 3),
        ),
        (
            ["{action: set_price, after: [get_status]}", "{action: set_price, not_after: [get_status]}"],
            *("contradictory-rules", "medium", 4),
        ),
    ],
)
def test_a_rule_that_cannot_do_what_it_says_is_found_at_its_line(sheet_of, desk, rules, rule, severity, line):
    assert only(sheet_of(*rules, tools=desk), rule, severity).location.line == line


@pytest.mark.parametrize(
    ("condition", "findings"), [("price <= 5 and price <= left", []), ("price > 600 and price < left", ["dead-rule"])]
)
def test_no_fix_takes_away_the_rule_that_voids_a_fact_which_another_reads(desk, condition, findings):
    def hunted(*more):
        rules = ["{action: set_price, allow: true}", f"{{action: set_price, allow: true, when: {condition}}}", *more]
        return hunt(Sheet(f"facts: {{left: {{from: get_status}}}}\nrules: [{', '.join(rules)}]\n", "rules.yaml", desk))

    reads = "{action: send_payment, never: true, unless: amount <= left}"
    assert [(each.rule, each.fix) for each in hunted(reads).findings] == [(rule, None) for rule in findings]

    (idle,) = hunted().findings
    assert idle.fix
    (idle,) = hunted(reads, "{action: set_price, never: true, when: price > left + 9}").findings
    assert idle.fix


def test_tools_that_wait_for_each_other_are_found(sheet_of, desk):
    sheet = sheet_of("{action: set_price, after: [get_status]}", "{action: get_status, after: [set_price]}", tools=desk)

    findings = hunt(sheet).findings

    assert {(each.rule, each.subject) for each in findings} == {
        ("contradictory-rules", n) for n in ("set_price", "get_status")
    }
    assert all(hunt(sheet.rewritten(each.fix.patched_policy)).findings == () for each in findings)


@pytest.mark.parametrize(
    "rules",
    [
        [SMALL, "{action: send_payment, limit: {sum: amount, at_most: 500, per: user, within: 24h}}"],
        [SMALL, "{action: send_payment, limit: {calls: 1}}"],
        ["{action: send_payment, never: true, when: {amount_under: 5}}"],
        ["{action: set_price, allow: true, when: {price_at_most: 200}}"],
        ["{action: send_statement, after: [verify_identity], same: [customer_id]}"],
        ["{action: send_statement, after: [get_status]}"],
        ["{action: delete_customer, never: true}"],
        ["{action: delete_customer, requires_confirmation: true}"],
        ["{kind: write, allow: true}", "{action: delete_file, never: true}"],
        ["{action: delete_file, never: true}", "{action: delete_file, never: true, shadow: true}"],
    ],
)
def test_a_sound_sheet_has_no_findings(sheet_of, desk, rules):
    result = hunt(sheet_of(*rules, tools=desk), "low")

    assert (result.findings, result.exit_code) == ((), 0)


def test_without_tools_no_tool_is_imagined_just_to_match_two_globs(sheet_of):
    rules = (f"{{action: '*_{each}_*', never: true, unless: order.status == '{each}'}}" for each in ("open", "sent"))

    assert hunt(sheet_of(*rules)).findings == ()


def test_deleting_a_part_is_no_second_route_to_deleting_the_whole(sheet_of, catalogue_of):
    tools = catalogue_of(delete_repository={"repo": TEXT}, delete_pull_request={"repo": TEXT, "number": NUMBER})

    assert hunt(sheet_of("{action: delete_repository, never: true}", tools=tools)).findings == ()


def test_a_fix_that_fails_one_of_the_sheets_own_tests_is_not_offered(desk):
    calls = [f"{{tool: send_payment, arguments: {{payee: a, amount: {n}}}}}" for n in (150, 160)]
    text = f"rules: [{SMALL}]\ntests: [{{history: [{{call: {calls[0]}}}], call: {calls[1]}, expect: allow}}]\n"

    (finding,) = hunt(Sheet(text, "rules.yaml", desk)).findings

    assert finding.fix is None


@pytest.mark.parametrize("example", ["bookings", "gateway", "langgraph", "proofs", "shop"])
def test_our_own_examples_pass(example):
    result = read_policy(ROOT / "examples" / example / "rules.yaml").hunt("low")

    assert (result.findings, result.undecided) == ((), ())


def test_a_check_that_waits_for_itself_is_one_fault_and_its_fix_keeps_the_rule(sheet_of, desk):
    finding = only(sheet_of("{action: '*', after: [get_status]}", tools=desk), "contradictory-rules", "medium")

    assert "{action: '*', after: [get_status], except: [get_status]}" in finding.fix.patched_policy


def test_a_way_round_that_no_sample_reaches_is_undecided_until_a_test_gives_one(desk):
    when = "amount <= 200 and len(payee) == 9 and startswith(payee, 'GB') and endswith(payee, '-7')"
    text = f'rules:\n  - {{action: send_payment, allow: true, when: "{when}"}}\n'
    test = "tests: [{call: {tool: send_payment, arguments: {payee: GB12345-7, amount: 5}}, expect: allow}]"
    unsure, sure = (hunt(Sheet(each, "rules.yaml", desk), "medium") for each in (text, text + test))

    assert (unsure.findings, [each.location.line for each in unsure.undecided], unsure.passed) == ((), [2], False)
    assert ([finding.rule for finding in sure.findings], sure.undecided) == (["split-evades-threshold"], ())


@pytest.mark.parametrize(("other", "found"), [("Dispense a drug at once.", True), ("Dispense a bandage.", False)])
def test_a_second_route_is_known_by_the_first_tools_own_words(sheet_of, other, found):
    schema = {"properties": {"patient_id": TEXT}, "required": ["patient_id"]}
    described = {"dispense_drug": "Dispense a drug.", "emergency_dispense": other}
    tools = Catalogue([{"name": name, "description": text, "inputSchema": schema} for name, text in described.items()])
    result = hunt(sheet_of("{action: dispense_drug, requires: [on_duty]}", tools=tools))
    assert [finding.rule for finding in result.findings] == ["second-route"] * found


def test_a_call_that_shows_an_idle_rule_is_not_said_to_start_when_it_is_refused(sheet_of):
    (finding,) = hunt(sheet_of(*["{action: delete_file, never: true}"] * 2)).findings
    assert "is answered with refuse (delete_file:never)" in str(finding.reproduction)
