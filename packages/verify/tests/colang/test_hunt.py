import json
from pathlib import Path

import jsonschema
import pytest

from stalwart_agents.rules.colang.program import action_name
from stalwart_verify.colang import hunt, properties, verify

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:(nemoguardrails|pydantic|lark)")
BUGS = sorted((Path(__file__).parent / "bugs").glob("*.co"))
SCHEMA = json.loads((Path(__file__).parents[1] / "data/sarif-2.1.0.schema.json").read_text())
CLEAN = """\
define subflow ensure signed in
  if $is_authenticated
    return
  bot refuse
  stop

define subflow greet once
  if $greeted
    return
  bot greet

define flow sign in
  user sign in
  if not $is_authenticated
    bot ask for pin
    user give pin
    $is_authenticated = execute check_pin
  execute log_event

define flow transfer
  user request transfer
  do greet once
  if $vip
    bot thank
  do ensure signed in
  if $amount > 100
    if not $approved
      bot refuse
      stop
  execute log_event
  execute transfer_funds

define flow balance
  user ask balance
  if not $is_authenticated
    bot refuse
  else
    execute fetch_balance
"""


@pytest.mark.parametrize("file", BUGS, ids=lambda file: file.stem)
def test_each_bug_is_found_once_and_is_gone_after_its_fix(file):
    result = hunt(file.read_text(), file=file.name, gate="high")
    (finding,) = result.findings
    assert finding.rule == file.name.partition(".")[0]
    assert finding.reproduction.steps[-1].kind == "starts"
    assert (result.passed, result.exit_code) == (False, 1)
    again = hunt(finding.fix.patched_policy, gate="low")
    assert again.passed
    assert again.asked


def test_a_sound_policy_has_no_findings():
    result = hunt(CLEAN, gate="low")
    assert (result.findings, result.undecided, result.exit_code) == ((), (), 0)
    assert result.asked >= 4


@pytest.mark.parametrize(
    ("old", "new", "line"), [("  bot refuse\n  stop\n", "  bot refuse\n", 4), ("      stop\n", "", 28)]
)
def test_a_missing_stop_is_found_wherever_it_is(old, new, line):
    (finding,) = hunt(CLEAN.replace(old, new, 1)).findings
    assert (finding.rule, finding.location.line) == ("refusal-without-stop", line)
    assert finding.fix.patched_policy == CLEAN


def test_two_faults_before_one_action_are_each_found_and_fixed():
    text = CLEAN.replace("  bot refuse\n  stop\n", "  bot refuse\n", 1).replace("      stop\n", "")
    first, second = hunt(text).findings
    assert second.fix
    assert hunt(first.fix.patched_policy).findings[0].fix.patched_policy == CLEAN


SIGN_IN = """\
define subflow authenticate
  if not $authenticated
    bot ask pin
    user provide pin
    $pin = ...
    $authenticated = execute verify_pin(pin=$pin)
    if not $authenticated
      bot refuse
      stop

define flow balance
  user ask balance
  do authenticate
  execute get_balance

define flow transfer
  user request transfer
  do authenticate
  bot ask confirmation
  user affirm
  execute transfer_funds
"""
RAILS = """\
import core
import guardrails

flow main
  activate sign in
  activate transfer

flow sign in
  global $authenticated
  user said "sign in" or user said "log in"
  bot say "Your PIN?"
  user said something
  $authenticated = await VerifyPinAction()

flow transfer
  global $authenticated
  user said "transfer"
  bot say "Sure?"
  user said "yes"
  if not $authenticated
    bot say "Sorry, sign in first."
    abort
  await TransferFundsAction()

flow input rails $text
  $allowed = await CheckInputAction(text=$text)
  if not $allowed
    abort

flow output rails $text
  $safe = await CheckOutputAction(text=$text)
  if not $safe
    abort
"""
SHARED = """\
define subflow look up
  execute get_profile

define flow greet
  user greet
  do look up

define flow transfer
  user request transfer
  if $amount < 100
    do look up
    execute transfer_funds
"""
LOOK_UP = SHARED.replace("$amount < 100", "$is_verified")


@pytest.mark.parametrize("text", [SIGN_IN, RAILS, SHARED, LOOK_UP], ids=["sign-in", "rails", "a helper", "a look-up"])
def test_a_policy_as_teams_write_it_passes_the_gate(text):
    result = hunt(text, gate="low")
    assert (result.findings, result.undecided) == ((), ())
    assert result.asked


def test_a_look_up_that_a_guard_is_there_for_needs_it_on_every_path():
    (finding,) = hunt(LOOK_UP.removesuffix("    execute transfer_funds\n")).findings
    assert finding.rule == "unguarded-path"


def test_the_rows_of_a_sign_in_subflow_are_its_guards_and_a_stall_comes_with_a_repair():
    assert [(row["action"], row["variable"]) for row in properties(SIGN_IN)] == [
        ("get_balance", "authenticated"),
        ("transfer_funds", "authenticated"),
    ]
    assert verify(SIGN_IN, "get_balance", "authenticated").status == "UNSAT"
    stalled = verify(SIGN_IN, "transfer_funds", "authenticated")
    assert stalled.status == "STALL"
    assert verify(stalled.patched_policy, "transfer_funds", "authenticated").status == "UNSAT"


def test_a_search_that_could_not_try_every_value_leaves_the_question_undecided():
    text = (
        SIGN_IN
        + "define flow out\n  user leave\n  if $a * $b == 7919 + $a + 13 * $b\n    $authenticated = False\n  bot wave\n"
    )
    assert not hunt(text, gate="critical").passed


CAPPED = RAILS.replace("Sorry, sign in first.", "That is too much.").replace("not $authenticated", "$authenticated < 9")


@pytest.mark.parametrize(
    ("sound", "old", "new", "rule"),
    [
        (RAILS, 'first."\n    abort', 'first."', "refusal-without-stop"),
        (CAPPED, 'much."\n    abort', 'much."', "refusal-without-stop"),
        (RAILS, "not $allowed", "$allowed == False", "check-returns-none"),
        (SIGN_IN, "    if not $authenticated", "    if $authenticated == False", "check-returns-none"),
        (RAILS, "await TransferFundsAction()", "await CheckLimitAction() and TransferFundsAction()", None),
    ],
    ids=["no abort", "no abort at a cap", "a rail stops only False", "a sign-in stops only False", "a group"],
)
def test_a_slip_in_such_a_policy_is_found_and_happens_in_nemo(nemo, sound, old, new, rule):
    text = sound.replace(old, new)
    (finding,) = hunt(text).findings
    assert finding.rule == (rule or "check-beside-action")
    assert finding.fix.patched_policy == sound or not rule
    assert action_name(finding.reproduction.steps[-1].name) in dict(nemo.runtime_for(text).replay(finding.reproduction))


def test_a_guard_that_can_never_pass_is_a_finding_too():
    text = 'import core\nflow main\n  user said "pay"\n  if $is_authenticated\n    await PayAction()\n'
    (finding,) = hunt(text).findings
    assert (finding.rule, finding.severity) == ("missing-global", "medium")
    assert "global $is_authenticated" in finding.fix.patched_policy


def test_what_is_undecided_fails_the_gate():
    result = hunt("define flow a\n  user a\n  if $auth\n    do elsewhere\n    execute pay\n", gate="critical")
    assert (result.findings, result.passed) == ((), False)
    assert result.undecided[0].location.line == 4


def test_a_guard_that_is_defined_elsewhere_fails_the_gate_and_other_faults_are_still_fixed():
    assert not hunt("define flow a\n  user a\n  do check access\n  execute pay\n", gate="critical").passed
    leaky = "define flow b\n  user b\n  if not $ok\n    bot refuse\n  execute pay\n"
    result = hunt("define flow a\n  user a\n  do elsewhere\n" + leaky)
    assert (result.findings[0].fix.description, len(result.undecided)) == ("Add `stop` after line 7.", 1)


def test_the_sarif_of_every_finding_fits_the_schema():
    validator = jsonschema.Draft4Validator(SCHEMA)
    for file in BUGS:
        log = hunt(file.read_text(), file=f"my policies/{file.name}").sarif
        validator.validate(log)
        assert log["runs"][0]["results"][0]["codeFlows"]
    validator.validate(hunt(CLEAN + "    do elsewhere\n").sarif)
    log["runs"][0]["results"][0]["level"] = "critical"
    assert not validator.is_valid(log)
