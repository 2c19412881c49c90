"""Answers one question about a policy, and repairs the policy if the answer is SAT."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from stalwart_agents.errors import did_you_mean
from stalwart_agents.rules.colang import ColangError, parse
from stalwart_agents.rules.colang.expressions import VARIABLE
from stalwart_agents.rules.colang.linker import library
from stalwart_agents.rules.colang.program import Flow, Program
from stalwart_verify.colang.candidates import variables_read
from stalwart_verify.colang.graph import Graph, Start
from stalwart_verify.colang.prover import ASSUMPTIONS, Answer, Prover, graph_of
from stalwart_verify.colang.questions import actions, condition_named, event_named
from stalwart_verify.colang.repairs import Repair, guard, patched, together
from stalwart_verify.colang.suspects import suspects
from stalwart_verify.colang.translate import Ask
from stalwart_verify.colang.words import suggests
from stalwart_verify.model import Invariant
from stalwart_verify.results import Profile, Verification


def verify(source: str, action: str, variable: str, file: str, profile: Profile) -> Verification:
    program = parse(source, file)
    known, condition = actions(program), condition_named(variable)
    event = event_named(action, known)
    void = Verification(
        action=action, variable=variable, status=None, reason="", assumptions=ASSUMPTIONS[program.version]
    )
    if event not in known:
        hint = did_you_mean(event, known, "name one that it runs")
        return replace(void, reason=f"The policy has no action `{action}`: {hint}")
    graph, ask = graph_of(program), Ask(event, condition)
    prover = Prover(graph, [ask])
    roots = {start.frames[0].flow for start in prover.translation.starts.values()}
    answer = Answer(None) if roots and all(_is_left_over(flow, program) for flow in roots) else prover.answer(ask)
    lacking = f"`{condition}` is falsy" if VARIABLE.fullmatch(condition) else f"`{condition}` does not hold"
    if answer.status is None:
        reason = (
            f"No conversation reaches `{action}`, so there is nothing to prove: is its flow run, and its test ever met?"
        )
        return replace(void, reason=reason, location=program.at(known[event]))
    if answer.status == "STALL":
        line = answer.line or known[event]
        reason = f"Undecided at line {line}: {answer.why}."
        result = replace(void, status="STALL", reason=reason, location=program.at(line))
        return _repaired(result, source, graph, ask, ()) if profile == "patch" and not graph.doubts else result
    assert answer.evidence is not None
    certificate = None if profile == "fast" else prover.certificate(ask, answer.evidence, source)
    if answer.found is None:
        return replace(
            void, status="UNSAT", reason=f"`{action}` cannot start while {lacking}.", certificate=certificate
        )
    result = replace(
        void,
        status="SAT",
        reason=f"`{action}` starts at line {answer.line} while {lacking}.{_unmentioned(graph, condition)}",
        location=program.at(answer.line),
        witness=answer.found.reproduction,
        certificate=certificate,
    )
    return _repaired(result, source, graph, ask, answer.found.trail) if profile == "patch" else result


def _repaired(result: Verification, source: str, graph: Graph, ask: Ask, trail: Collection[int]) -> Verification:
    """Add the first repair with which the answer is proved UNSAT."""
    for repair in _repairs(graph, ask, trail):
        text = patched(source, graph.program, repair)
        try:
            again = Prover(graph_of(parse(text, graph.program.file)), [ask])
        except ColangError:
            continue
        if proof := again.proof(ask):
            certificate = again.certificate(ask, proof, text)
            return replace(
                result, corrective_action=repair.description, patched_policy=text, patched_certificate=certificate
            )
    return result


def _is_left_over(flow: Flow, program: Program) -> bool:
    """Say whether a subflow that nothing calls, in a policy of dialogues, shows no sign of being a rail either."""
    if "subflow" not in flow.traits or len(program.rails()) + len(program.called()) == len(program.flows):
        return False
    return not suggests("rails", flow.name) and variables_read(flow).isdisjoint(library()["runtime_variables"])


def _unmentioned(graph: Graph, condition: str) -> str:
    names = {
        name for flow in graph.program.flows.values() for name in variables_read(flow) | graph.scopes.assigned(flow)
    }
    unknown = [name for name in VARIABLE.findall(condition) if name not in names]
    return (
        f" The policy never mentions `${unknown[0]}`: {did_you_mean(unknown[0], names, 'test it.')}" if unknown else ""
    )


def _repairs(graph: Graph, ask: Ask, trail: Collection[int]) -> Iterator[Repair]:
    """Give the changes that might make the answer UNSAT: a slip on the way, then a guard at each start."""
    slips = [each.repair for each in suspects(graph.program) if each.line in trail]
    yield from slips[-3:]
    starts = [
        (arc.line, arc.operation)
        for arc in graph.arcs
        if isinstance(arc.operation, Start) and arc.operation.event == ask.event
    ]
    asks = {line: ask._replace(lines=frozenset([line or 0])) for line, _ in starts}
    prover = Prover(graph, list(asks.values()))
    unsafe = {line for line, each in asks.items() if not isinstance(prover.decide(each), Invariant)}
    guards = sorted(
        {guard(graph.scopes, ask.condition, start.frames) for line, start in starts if line in unsafe},
        key=lambda each: each.edits,
    )
    yield together(guards)
