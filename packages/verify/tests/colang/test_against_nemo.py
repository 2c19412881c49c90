"""NeMo's own runtime is the judge. benchmarks/verify/nemo_agreement.py asks it the same on any number of policies."""

import random
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from stalwart_agents import Guardrail
from stalwart_agents.errors import RuleSheetError
from stalwart_agents.rules.colang import parse
from stalwart_agents.rules.colang.program import action_name
from stalwart_verify.colang import hunt, properties, verify
from stalwart_verify.colang.explore import Found, explore
from stalwart_verify.colang.machine import Target
from stalwart_verify.colang.scopes import Scopes
from stalwart_verify.colang.translate import Ask
from stalwart_verify.reproduction import Step

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:(nemoguardrails|pydantic|lark)")
BUGS = sorted((Path(__file__).parent / "bugs").glob("*.co"))
SNIPPETS = sorted(Path(__file__).parents[3].glob("nemo/src/stalwart_nemo/data/*.co"))


def test_generated_policies_get_the_verdict_that_nemo_bears_out(nemo, generated):
    verdicts = Counter()
    for seed in range(50):
        text = generated.policy(seed)
        result = verify(text, "pay", "auth", profile="proof")
        verdicts[result.status] += 1
        assert nemo.bears_out(text, result, generated, conversations=2), (seed, result.status)
        assert bool(result.certificate and result.certificate.check()) is (result.status in ("SAT", "UNSAT"))
    assert verdicts["STALL"] <= 5
    assert min(verdicts["SAT"], verdicts["UNSAT"]) >= 12


def test_the_judge_catches_a_false_unsat(nemo, generated):
    text = "define flow task\n  user a\n  if not $auth\n    bot say x\n  execute pay\n"
    wrong = verify(text + "define flow other\n  user b\n  if $auth\n    execute log\n", "log", "auth")
    assert wrong.status == "UNSAT"
    assert not nemo.bears_out(text, wrong, generated, conversations=4)


def test_with_guardrails_imported_two_flows_that_say_different_things_can_both_go_on(nemo):
    text = (
        "import core\nimport guardrails\nflow main\n  activate a\n  activate b\n"
        'flow a\n  global $auth\n  user said "a"\n  if $auth\n    bot say "x"\n    bot say "z"\n    await PayAction()\n'
        'flow b\n  global $auth\n  user said "a"\n  bot say "y"\n  $auth = False\n'
    )
    started = nemo.runtime_for(text).replay([Step("context", "auth", True), Step("user", "a")])
    assert dict(started)["pay"]["auth"] is False
    assert verify(text, "pay", "auth").status != "UNSAT"


def test_a_search_of_conversations_refutes_no_unsat(generated):
    proved = [
        text
        for seed in range(100, 160)
        if verify(text := generated.policy(seed), "pay", "auth", profile="fast").status == "UNSAT"
    ]
    assert len(proved) > 20
    for text in proved:
        assert not isinstance(explore(Scopes(parse(text)), Target(Ask("pay", "$auth")), turns=200), Found), text


@pytest.mark.parametrize("file", BUGS, ids=lambda file: file.stem)
def test_each_bug_happens_on_llm_rails_and_its_fix_stops_it(nemo, file):
    (finding,) = hunt(file.read_text()).findings
    assert "transfer_funds" in nemo.through_llm_rails(file.read_text(), finding.reproduction)
    failing = [step for step in finding.reproduction if step.kind != "returns" or step.value is not True]
    refused = [
        *failing,
        *(type(step)("returns", step.name, False) for step in finding.reproduction if step not in failing),
    ]
    assert "transfer_funds" not in dict(nemo.runtime_for(finding.fix.patched_policy).replay(refused))


def test_every_file_in_the_wheel_parses_as_nemo_reads_it(nemo):
    files, verdicts = list(nemo.PACKAGE.rglob("*.co")), Counter()
    assert len(files) > 70
    for file in files:
        text = file.read_text(encoding="utf-8")
        program = parse(text, str(file))
        if program.version == "1.0":
            theirs = nemo.parse_colang_file(file.name, text)["flows"]
            lengths = [sum(each["_type"] != "meta" for each in flow["elements"]) for flow in theirs]
            assert lengths == [len(flow.code) for flow in program.flows.values()], file
        else:
            assert {flow.name for flow in nemo.parse_colang_file(file.name, text, version="2.x")["flows"]} <= {
                *program.flows
            }
        verdicts.update(verify(text, row["action"], row["variable"]).status for row in properties(text))
    assert verdicts["UNSAT"] >= 7


def test_our_own_snippets_are_proved_and_have_no_findings():
    assert len(SNIPPETS) >= 2
    for file in SNIPPETS:
        text = file.read_text()
        for variable in ('check.decision == "allow"', "check"):
            assert verify(text, "issue_refund", variable).status == "UNSAT"
        assert hunt(text, gate="low").passed


@pytest.mark.parametrize("version", ["1.0", "2.x"])
def test_a_rulebook_never_allows_what_nemo_blocks(nemo, generated, version, tmp_path):
    outcomes = Counter()
    tools = [{"name": "pay", "inputSchema": {"type": "object", "properties": {}}}]
    for seed in range(20):
        text = generated.single_flow(seed, version)
        (tmp_path / "policy.co").write_text(text)
        chance, runtime = random.Random(seed), nemo.runtime_for(text)
        with suppress(RuleSheetError):
            rail = Guardrail(tools, tmp_path / "policy.co", record=False)
            for _ in range(5):
                facts = {name: chance.choice([*values, "3"]) for name, values in generated.VALUES.items()}
                runtime.begin(lambda name, facts=facts: facts.get(action_name(name).removeprefix("get_")))
                runtime.set(facts)
                runtime.hear("a")
                refused = (
                    rail.preview({"tool": "pay", "arguments": {}}, {"turns": ["pay"], "facts": facts}).decision
                    == "refuse"
                )
                outcomes[refused, "pay" in dict(runtime.started)] += 1
                assert refused or "pay" in dict(runtime.started), (text, facts)
    assert outcomes[False, True] > 10
    assert outcomes[False, True] > 3 * outcomes[True, True]
