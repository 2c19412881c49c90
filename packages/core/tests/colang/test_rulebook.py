import subprocess
import sys
from textwrap import dedent

import pytest

from stalwart_agents import Guardrail
from stalwart_agents.cli import main
from stalwart_agents.errors import RuleSheetError
from stalwart_agents.rules import colang
from stalwart_agents.rules.colang import conditions, paths
from stalwart_agents.rules.saved import save_sheet


def tool(name, **types):
    properties = {argument: {"type": kind} for argument, kind in types.items()}
    return {"name": name, "inputSchema": {"type": "object", "properties": properties}}


TOOLS = [tool("transfer_funds", amount="number", confirmed="boolean"), tool("close_account")]
ALLOW = {"rules": [{"action": "transfer_funds", "allow": True, "ground": "none"}]}
GUARDED = """\
define flow transfer
  user request transfer
  if not $is_authenticated
    bot refuse
    stop
  if $amount > 100 and not $approved
    stop
  execute transfer_funds
"""


@pytest.fixture
def rail(tmp_path):
    def make(text, *beside):
        (tmp_path / "policy.co").write_text(dedent(text), encoding="utf-8")
        rules = [tmp_path / "policy.co", *beside] if beside else tmp_path / "policy.co"
        return Guardrail(TOOLS, rules, record=False)

    return make


def check(rail, facts, **arguments):
    call = {"tool": "transfer_funds", "arguments": {"amount": 50, **arguments}}
    return rail.preview(call, {"turns": ["transfer 50 or 500"], "session": "s", "facts": facts})


def flow(*lines):
    return "define flow transfer\n  user request transfer\n" + "".join(f"  {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("facts", "amount", "decision"),
    [
        ({}, 50, "refuse"),
        ({"is_authenticated": False}, 50, "refuse"),
        ({"is_authenticated": ""}, 50, "refuse"),
        ({"is_authenticated": True}, 50, "allow"),
        ({"is_authenticated": "u-17"}, 50, "allow"),
        ({"is_authenticated": True}, 500, "refuse"),
        ({"is_authenticated": True, "approved": True}, 500, "allow"),
        ({"is_authenticated": True, "amount": 500}, 50, "refuse"),
        ({"is_authenticated": True, "amount": 50}, 500, "refuse"),
    ],
)
def test_a_call_is_refused_where_the_flow_would_not_reach_it(rail, facts, amount, decision):
    assert check(rail(GUARDED, ALLOW), facts, amount=amount).decision == decision


def test_a_policy_alone_allows_no_write(rail):
    assert check(rail(GUARDED), {"is_authenticated": True}).decision == "confirm"


def test_a_refusal_names_the_rule_the_line_and_the_variables(rail):
    verdict = check(rail(GUARDED), {})
    assert verdict.rule == "transfer_funds:colang"
    assert "`is_authenticated`" in verdict.reason
    assert "policy.co, line 8" in verdict.reason


def test_the_model_cannot_pass_a_flag_as_an_argument(rail):
    guarded = rail(flow("if $confirmed", "  execute transfer_funds(confirmed=$confirmed)"), ALLOW)
    assert check(guarded, {}, confirmed=True).decision == "refuse"
    assert check(guarded, {"confirmed": True}).decision == "allow"


def test_a_variable_that_is_passed_stands_for_that_argument(rail):
    guarded = rail(flow("if $sum <= 100", "  execute transfer_funds(amount=$sum)"), ALLOW)
    assert [check(guarded, {}, amount=amount).decision for amount in (50, 500)] == ["allow", "refuse"]


def test_a_wait_for_the_person_becomes_a_confirmation(rail):
    guarded = rail(flow("if $amount > 100", "  bot ask", "  user confirm", "execute transfer_funds"), ALLOW)
    assert [check(guarded, {}, amount=amount).decision for amount in (50, 500)] == ["allow", "confirm"]


@pytest.mark.parametrize(
    ("risk", "decision"),
    [
        ({"score": 1, "band": {"name": "low"}}, "allow"),
        ({"score": 9, "band": {"name": "low"}}, "refuse"),
        ({"score": "1", "band": {"name": "low"}}, "refuse"),
        ({"score": 1, "band": {"name": "low"}, "blocked": True}, "refuse"),
        ({"score": 1}, "refuse"),
        (None, "refuse"),
    ],
)
def test_an_actions_result_is_the_hosts_fact_and_what_would_raise_refuses(rail, risk, decision):
    lines = ["$risk = execute assess", "if $risk.blocked or $risk.score > 5", "  stop", 'if $risk.band.name != "high"']
    assert check(rail(flow(*lines, "  execute transfer_funds"), ALLOW), {"risk": risk}).decision == decision


def test_a_rail_that_stops_every_turn_stops_the_call(rail):
    guarded = rail("define subflow input check\n  if $banned\n    stop\n" + flow("execute transfer_funds"), ALLOW)
    assert [check(guarded, {"banned": each}).decision for each in (False, True)] == ["allow", "refuse"]


def test_a_flow_ends_at_an_event_that_it_creates_as_it_does_in_nemo(rail):
    guarded = rail(flow("if not $ok", "  create event RailException", "execute transfer_funds"), ALLOW)
    assert [check(guarded, {"ok": ok}).decision for ok in (True, False)] == ["allow", "refuse"]


def test_a_flow_that_gives_no_result_fails_its_caller_as_it_does_in_nemo(rail):
    text = "flow frozen\n  global $ok\n  if $ok\n    return False\n"
    text += "flow main\n  $frozen = await frozen\n  if not $frozen\n    await TransferFundsAction()\n"
    assert [check(rail(text, ALLOW), {"ok": ok}).decision for ok in (True, False)] == ["allow", "refuse"]


@pytest.mark.parametrize(
    ("facts", "amount", "decision"),
    [({}, 500, "refuse"), ({}, 50, "confirm"), ({"risky": True}, 50, "refuse"), ({"risky": False}, 500, "confirm")],
)
def test_what_a_subflow_set_still_counts_after_a_wait_unless_the_host_knows_better(rail, facts, amount, decision):
    text = "define subflow assess\n  if $amount > 100\n    $risky = True\n"
    text += flow("do assess", "user confirm", "if $risky", "  stop", "execute transfer_funds")
    assert check(rail(text, ALLOW), facts, amount=amount).decision == decision


def test_a_counted_loop_is_followed_to_its_end(rail):
    lines = ["$n = 0", "while $n < 3", "  $n = $n + 1", "if $ok", "  execute transfer_funds"]
    assert [check(rail(flow(*lines), ALLOW), {"ok": ok}).decision for ok in (True, False)] == ["allow", "refuse"]


def test_colang_2_follows_calls_results_and_scope(rail):
    text = """\
        import core
        flow main
          activate transfer
        flow at most $value $limit=100
          return $value <= $limit
        flow transfer
          global $amount
          global $signed_in
          user said "pay"
          $small = await at most $amount
          if $signed_in and $small or $never_declared
            await TransferFundsAction(amount=$amount)
    """
    guarded = rail(text, ALLOW)
    assert check(guarded, {"signed_in": True}).decision == "allow"
    assert check(guarded, {"signed_in": True}, amount=500).decision == "refuse"
    assert check(guarded, {"never_declared": True}).decision == "refuse"


@pytest.mark.parametrize(
    ("lines", "line", "words"),
    [
        (["if $config.open", "  execute transfer_funds"], 3, "known only to NeMo"),
        (["if $name.title() == 'A'", "  execute transfer_funds"], 3, "cannot work out"),
        (["do elsewhere", "execute transfer_funds"], 3, "not in this policy"),
        (["do transfer", "execute transfer_funds"], 3, "runs itself"),
        (["$ok = execute a", "if $ok", "  $ok = execute b", "  if $ok", "    execute transfer_funds"], 6, "two names"),
        (["if $x in [1, 2]", "  execute transfer_funds"], 3, "cannot work out a list"),
        (["$n = 0", "while $n < 99", "  $n = $n + 1", "execute transfer_funds"], 4, "loop"),
        (["user agree or user confirm", "execute transfer_funds"], 3, "never gets past"),
        (["execute transfer_fund"], 3, "did you mean `transfer_funds`"),
        (["if $amount == 'all'", "  execute transfer_funds"], 4, "never be decided"),
        (["execute greet"], 3, "would protect nothing"),
    ],
)
def test_what_cannot_be_enforced_is_an_error_with_its_line(rail, lines, line, words):
    with pytest.raises(RuleSheetError, match=words) as caught:
        rail(flow(*lines))
    assert caught.value.line == line


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (colang, "MAX_CHARACTERS"),
        (paths, "MAX_STEPS"),
        (paths, "MAX_SIZE"),
        (paths, "MAX_CALLS"),
        (conditions, "MAX_PARTS"),
    ],
)
def test_a_policy_past_a_limit_is_an_error(rail, monkeypatch, module, limit):
    text = (
        flow("do a", "execute transfer_funds") + "define subflow a\n  do b\ndefine subflow b\n  if $x > 1\n    stop\n"
    )
    rail(text)
    monkeypatch.setattr(module, limit, 0)
    with pytest.raises(RuleSheetError, match=r"too many|than"):
        rail(text)


def test_a_list_takes_one_policy_and_one_sheet(rail):
    with pytest.raises(RuleSheetError, match="one sheet"):
        rail(GUARDED, ALLOW, ALLOW)


@pytest.mark.parametrize("files", [["a.yaml", "b.yaml"], ["a.co", "b.co"], ["a.co", "compiled"]])
def test_no_file_of_a_list_is_left_out_of_force(tmp_path, monkeypatch, files):
    monkeypatch.chdir(tmp_path)
    for name in ("a.co", "b.co"):
        (tmp_path / name).write_text(GUARDED)
    save_sheet("b.co", GUARDED)
    with pytest.raises(RuleSheetError, match="one sheet"):
        Guardrail(TOOLS, files, record=False)


def test_a_compiled_policy_is_saved_and_loaded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.co").write_text(GUARDED)
    assert main(["rules", "compile", "policy.co", "--save"]) == 0
    assert check(Guardrail(TOOLS, "compiled", record=False), {}).decision == "refuse"


def test_a_program_with_only_a_sheet_imports_no_colang():
    program = f"from stalwart_agents import Guardrail; import sys; Guardrail({TOOLS}, {ALLOW}, record=False)"
    subprocess.run([sys.executable, "-c", f"{program}; assert 'colang' not in str(sys.modules.keys())"], check=True)


SIGN_IN = "    bot ask pin\n    $signed_in = execute check_pin\n"


@pytest.mark.parametrize(
    "guard",
    [
        f"  if not $signed_in\n{SIGN_IN}    if not $signed_in\n      stop\n",
        f"  if not $signed_in\n{SIGN_IN}  if not $signed_in\n    stop\n",
        f"  while not $signed_in\n{SIGN_IN}",
        f"  $signed_in = False\n  $tries = 0\n  while not $signed_in and $tries < 3\n{SIGN_IN}    $tries += 1\n"
        "  if not $signed_in\n    stop\n",
    ],
)
def test_a_flow_that_signs_the_person_in_if_need_be_asks_for_the_latest_value(rail, guard):
    made = rail(f"define flow transfer\n  user request transfer\n{guard}  execute transfer_funds\n", ALLOW)

    assert [check(made, {"signed_in": each}).decision for each in (True, False, None)] == ["allow", "refuse", "refuse"]
