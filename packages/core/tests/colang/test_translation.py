"""translations.txt gives policies with the rules that they become, and readings.txt with the code they are read as."""

import re
from pathlib import Path

import pytest

from stalwart_agents import Catalogue
from stalwart_agents.rules.colang import ColangError, parse
from stalwart_agents.rules.colang.program import Case, Spec
from stalwart_agents.rules.colang.rulebook import read_colang
from stalwart_agents.rules.conditions import unparse

CATALOGUE = Catalogue([{"name": "pay", "inputSchema": {"type": "object", "properties": {"amount": {}}}}])


def cases(file):
    """Give each case's policy, in which `;` ends a line, and the lines after its `=>`."""
    text = Path(__file__).with_name(file).read_text(encoding="utf-8")
    found = re.findall(r"^(?!=> )(.+)\n((?:=> .*\n)+)", text, re.MULTILINE)
    return [pytest.param(line.replace(";", "\n") + "\n", re.findall("=> (.*)", then), id=line) for line, then in found]


def translated(policy):
    for rule in read_colang("policy.co", policy, CATALOGUE):
        condition = re.sub(r"get\(facts\.([\w.]+), null\)", r"$\1", unparse(rule.unless)) if rule.unless else ""
        condition = re.sub(r"truthy\((\$[\w.]+)\)", r"\1", condition).replace(
            'get(arguments["amount"], null)', "amount"
        )
        yield ("refuse" if rule.never else "confirm") + (condition and f" unless {condition}")


def written(part):
    if isinstance(part, Spec):
        arguments = ", ".join(map("=".join, part.arguments))
        extras = [f"({arguments})" * bool(arguments), f" as {part.ref}" * bool(part.ref), " inexact" * (not part.exact)]
        return f"{part.mode} " * (part.mode != "await") + f"{part.kind} {part.name}" + "".join(extras)
    if isinstance(part, Case):
        return f"[{' & '.join(map(written, part.specs))} -> {part.to}]"
    return " ".join(map(written, part)) if type(part) is tuple else str(part)


def listed(policy):
    program = parse(policy)
    for name, flow in program.flows.items():
        names = [f"{name}={default}" for name, default in (*flow.parameters, *flow.members)]
        head = " ".join([name, *sorted(flow.traits), *names, *[str(flow.priority)] * (flow.priority != 1)])
        steps = [[type(step).__name__, *(written(part) for part in step[1:] if part is not None)] for step in flow.code]
        yield f"{head}: {' | '.join(map(' '.join, steps))}".replace("\n", ";")
    yield from (str(dict(part)) for part in (program.examples, program.messages, program.imports) if part)


def outcome(read, policy):
    try:
        return list(read(policy)) or ["no rule"]
    except ColangError as error:
        problem = error.problem.removeprefix("this cannot be enforced on a tool call: ").replace("\n", " ")
        return [f"error at line {error.line}: {problem[:40].strip()}"]


@pytest.mark.parametrize(("policy", "expected"), cases("translations.txt"))
def test_a_policy_becomes_the_rules_that_stop_what_it_would_not_run(policy, expected):
    assert outcome(translated, policy) == expected


@pytest.mark.parametrize(("policy", "expected"), cases("readings.txt"))
def test_each_statement_is_read_as_what_it_does(policy, expected):
    assert outcome(listed, policy) == expected
