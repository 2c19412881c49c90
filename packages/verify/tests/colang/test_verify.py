import pytest

from stalwart_agents.errors import UsageError
from stalwart_verify.colang import properties, verify

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:nemoguardrails")


def older(*lines, more=""):
    return "define flow transfer\n  user request transfer\n" + "".join(f"  {line}\n" for line in lines) + more


def newer(*lines, more="", main=()):
    start = "".join(f"  {line}\n" for line in ("activate transfer", *main))
    body = "".join(f"  {line}\n" for line in ("global $auth", 'user said "pay"', *lines))
    return f"import core\nflow main\n{start}flow transfer\n{body}{more}"


PAY, AWAIT_PAY = "execute pay", "await PayAction()"
SIGN_OUT = "define flow sign out\n  user sign out\n  $auth = False\n  bot say goodbye\n"
GATE = "flow gate\n  global $auth\n  $auth = await CheckAction()\n  if not $auth\n    abort\n"
CASES = {
    "a guard": (older("if $auth", f"  {PAY}"), "UNSAT"),
    "no guard": (older(PAY), "SAT"),
    "the wrong branch": (older("if $auth", "  bot greet", "else", f"  {PAY}"), "SAT"),
    "a guard with a way round": (older("if $auth or $vip", f"  {PAY}"), "SAT"),
    "a loop until signed in": (older("while not $auth", "  user give pin", "  $auth = execute check", PAY), "UNSAT"),
    "a loop that is left early": (older("while not $auth", "  user give pin", "  break", PAY), "SAT"),
    "a copy": (older("$ok = $auth", "if $ok", f"  {PAY}"), "UNSAT"),
    "a computed flag": (older("$no = not $auth or $frozen", "if $no", "  stop", PAY), "UNSAT"),
    "a number that cannot be zero": (older("if $auth >= 2", f"  {PAY}"), "UNSAT"),
    "a number that can": (older("if $auth < 2", f"  {PAY}"), "SAT"),
    "text": (older('if $auth == "yes"', f"  {PAY}"), "UNSAT"),
    "a field": (older("if $auth.verified", f"  {PAY}"), "UNSAT"),
    "a method that is no field": (older("if $auth.items", f"  {PAY}"), "STALL"),
    "a jump over the guard": (older("goto end", "if not $auth", "  stop", "label end", PAY), "SAT"),
    "a wait that nothing disturbs": (older("if $auth", "  user confirm", f"  {PAY}"), "UNSAT"),
    "a wait that another flow does": (older("if $auth", "  user confirm", f"  {PAY}", more=SIGN_OUT), "SAT"),
    "a message, which is no wait": (older("if $auth", "  bot agree", f"  {PAY}", more=SIGN_OUT), "UNSAT"),
    "a rival on the same intent": (
        older("if $auth", f"  {PAY}", more=SIGN_OUT.replace("user sign out", "user ...")),
        "SAT",
    ),
    "an opening that runs at every event": (
        older(
            "$auth = execute check", "if $auth", f"  {PAY}", more="define flow reset\n  $auth = False\n  user reset\n"
        ),
        "SAT",
    ),
    "a flow with no intent": (f"define flow transfer\n  {PAY}\n", "SAT"),
    "a subflow from elsewhere": (older("do elsewhere", "if $auth", f"  {PAY}"), "STALL"),
    "an action after stop": (older("stop", PAY), None),
    "an action under a test that never holds": (older("if $x > 5 and $x < 3", f"  {PAY}"), None),
    "a subflow that nothing calls": (older("bot greet", more=f"define subflow old\n  if $auth\n    {PAY}\n"), None),
    "a rail": (older("bot greet", more=f"define subflow input check\n  if $auth\n    {PAY}\n"), "UNSAT"),
    "2.x: an awaited guard": (newer("await gate", AWAIT_PAY, more=GATE), "UNSAT"),
    "2.x: a started guard": (newer("start gate", AWAIT_PAY, more=GATE), "SAT"),
    "2.x: started and matched": (newer("start gate as $g", "match $g.Finished()", AWAIT_PAY, more=GATE), "UNSAT"),
    "2.x: a guard in when": (newer("when gate", f"  {AWAIT_PAY}", "else", '  bot say "No."', more=GATE), "UNSAT"),
    "2.x: a failure that is caught": (
        newer("when gate", "  pass", "else", '  bot say "No."', AWAIT_PAY, more=GATE),
        "SAT",
    ),
    "2.x: a parameter": (newer("need $auth", AWAIT_PAY, more="flow need $it\n  if not $it\n    abort\n"), "UNSAT"),
    "2.x: a raw event": (newer("send StartPayAction()"), "STALL"),
    "2.x: flows that a model writes": (
        newer("if $auth", f"  {AWAIT_PAY}", main=["activate llm continuation"]),
        "STALL",
    ),
    "2.x: a guard that can be ended": (newer("gate", AWAIT_PAY, 'send FinishFlow(flow_id="gate")', more=GATE), "STALL"),
    "2.x: another flow is ended": (newer("gate", AWAIT_PAY, 'send FinishFlow(flow_id="main")', more=GATE), "UNSAT"),
    "2.x: a flow that is not activated": (newer("pass", more=f"flow old\n  {AWAIT_PAY}\n"), None),
    "2.x: input rails": (
        "import guardrails\n" + newer(AWAIT_PAY, more=GATE.replace("flow gate", "flow input rails $text")),
        "UNSAT",
    ),
}


@pytest.mark.parametrize(("text", "status"), CASES.values(), ids=CASES)
def test_the_verdict_is_right_and_carries_what_it_should(text, status, nemo):
    result = verify(text, "pay", "auth")
    assert result.status == status, result.reason
    assert (result.certificate is not None) is (status in ("SAT", "UNSAT"))
    if status == "STALL":
        assert f"line {result.location.line}" in result.reason
    if status == "SAT":
        assert any(
            name == "pay" and not seen.get("auth") for name, seen in nemo.runtime_for(text).replay(result.witness)
        )
    if result.patched_policy:
        assert verify(result.patched_policy, "pay", "auth").status == "UNSAT"
        assert result.patched_certificate.check()


@pytest.mark.parametrize("text", [older(PAY), newer(AWAIT_PAY), older("if $vip", f"  {PAY}", "else", f"  {PAY}")])
def test_a_repair_keeps_the_line_endings_and_lets_the_right_person_through(text, nemo):
    result = verify(text.replace("\n", "\r\n"), "pay", "auth")
    assert "\n" not in result.patched_policy.replace("\r\n", "")
    runtime = nemo.runtime_for(result.patched_policy.replace("\r", ""))
    for auth in (False, True):
        signed_in = type(result.witness.steps[0])("context", "auth", auth)
        assert ("pay" in dict(runtime.replay([signed_in, *result.witness]))) is auth


def test_a_conversation_is_found_through_thirty_tests_and_ten_waits():
    tests = [line for number in range(30) for line in (f"if $field{number} != {number}", "  stop")]
    waits = [
        line
        for number in range(10)
        for line in (f"user give part{number}", f"$part{number} = execute read", f"if not $part{number}", "  stop")
    ]
    result = verify(older(*tests, *waits, PAY), "pay", "auth")
    assert (result.status, len(result.witness.steps)) == ("SAT", 52)


def test_each_profile_gives_only_what_it_promises():
    results = [verify(older(PAY), "pay", "auth", profile=profile) for profile in ("fast", "proof", "patch")]
    assert [(bool(each.certificate), bool(each.patched_policy)) for each in results] == [(0, 0), (1, 0), (1, 1)]


@pytest.mark.parametrize("action", ["pay", "execute_pay", "execute pay", "PayAction"])
@pytest.mark.parametrize("variable", ["auth", "$auth", "auth and amount <= 100", "not frozen", "amount <= limit"])
def test_a_question_is_read_however_it_is_spelt(action, variable):
    text = older("if $auth and $amount <= 50 and not $frozen and $amount <= $limit", f"  {PAY}")
    assert verify(text, action, variable).status == "UNSAT"


def test_a_misspelt_name_is_never_proved():
    text = older("if $is_authenticated", "  execute transfer_funds")
    void, leaky = verify(text, "transfer_fund", "is_authenticated"), verify(text, "transfer_funds", "is_authenticted")
    assert (void.status, leaky.status) == (None, "SAT")
    assert "did you mean `transfer_funds`" in void.reason
    assert "did you mean `is_authenticated`" in leaky.reason


@pytest.mark.parametrize("variable", ["", "a b", "True", "rand() > 0"])
def test_a_variable_that_is_none_is_an_error(variable):
    with pytest.raises(UsageError):
        verify(older(PAY), "pay", variable)


def test_a_verification_has_no_truth_value():
    with pytest.raises(TypeError):
        bool(verify(older(PAY), "pay", "auth"))


def test_each_guard_is_a_property_that_can_be_asked():
    text = older(
        "if not $auth", "  stop", "if $vip", "  bot greet", "if $amount > 100", "  if not $approved", "    stop", PAY
    )
    rows = properties(text)
    assert [(row["variable"], row["line"]) for row in rows] == [("auth", 3), ("amount <= 100 or approved", 8)]
    assert {verify(text, row["action"], row["variable"]).status for row in rows} == {"UNSAT"}


@pytest.mark.parametrize("version", ["1.0", "2.x"])
def test_one_leak_among_a_hundred_flows_is_found_and_mended(generated, version):
    assert verify(generated.large(100, version), "pay", "auth").certificate.check()
    leaky = verify(generated.large(100, version, leaky=True), "pay", "auth")
    assert leaky.status == "SAT"
    assert leaky.patched_certificate.check()


def test_a_flow_is_not_taken_for_the_action_of_the_same_name():
    text = newer("if $auth", "  await TransferAction()")
    assert [verify(text, name, "auth").status for name in ("TransferAction", "transfer", "flow transfer")] == [
        *("UNSAT", "UNSAT"),
        "SAT",
    ]


@pytest.mark.parametrize(("pattern", "proved"), [("(?i)send money", True), ("(?i)send money|OUT", False)])
def test_a_flow_that_waits_for_a_pattern_races_only_with_those_whose_text_fits_it(pattern, proved):
    sign_out = 'flow sign out\n  global $auth\n  user said "sign out"\n  $auth = False\n'
    text = newer("if $auth", f"  {AWAIT_PAY}", more=sign_out, main=["activate sign out"])
    text = text.replace('"pay"', f'(regex("{pattern}"))')
    assert (verify(text, "pay", "auth").status == "UNSAT") is proved


def test_copies_of_a_parallel_flow_that_pile_up_end_the_search():
    policy = """
define flow pay
  user pay
  if not $auth
    bot refuse
    stop
  execute pay

define parallel flow sign in
  user no
  while $auth
    user yes
    when user no
      stop
    else when user pay
      $auth = not $auth
      stop
  $auth = execute get_auth
"""
    assert "copies of a parallel flow" in verify(policy, "pay", "auth", profile="fast").reason
