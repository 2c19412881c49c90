"""A solved flow as a certificate: the graph is the model, each demand a goal, and the fixpoint the invariant."""

from collections.abc import Sequence

import msgspec

from stalwart_verify.certificate import Certificate
from stalwart_verify.graphs.demands import REACHED, UNSEEN, UNTRUSTED
from stalwart_verify.graphs.flow import Flow
from stalwart_verify.model import Cube, Edge, Goal, Invariant, Model

_TRUE, _FALSE = frozenset(["true"]), frozenset(["false"])
_CHECKED = "the call was checked"


def certificate_of(flow: Flow, assumptions: Sequence[str]) -> Certificate | None:
    """Give the proof that no call breaks a demand; None if no tool can be called, since nothing is then asked."""
    calls = [(at, tool, demands) for at in flow.order for tool, demands in flow.calls.get(at, {}).items()]
    if not calls:
        return None
    used = 0
    for _, _, demands in calls:
        for demand in demands:
            used |= demand.bits | (UNTRUSTED if demand.bits & UNSEEN else 0)
    names = {bit: name for bit, name in flow.demands.names.items() if bit & used}

    def cube(bits: int, value: frozenset[str]) -> dict[str, frozenset[str]]:
        return {name: value for bit, name in names.items() if bit & bits} if bits & used else {}

    def unset(state: int) -> list[Cube]:
        return [{name: _TRUE} for name in cube(~state, _TRUE)]

    location = {at: number for number, at in enumerate(flow.order)}
    excluded = {location[at]: unset(flow.states[at]) for at in flow.order}
    edges = [
        Edge(location[at], location[to], cube(trigger, _TRUE), cube(~keep, _FALSE) | cube(gen, _TRUE), line=part.line)
        for at in flow.order
        for to, keep, gen, trigger, part in flow.arcs[at]
        if trigger & (used | REACHED)
    ]
    goals = []
    # A call is two steps to one side of its node: the pause and the check that it has there, and then the event.
    for aside, (at, tool, demands) in enumerate(calls, len(location) + 1):
        node, asked = flow.graph.nodes[at], flow.asked.get(at, 0)
        event = f"{tool} at {node.id}"
        checked = {} if node.guard is None and demands else {_CHECKED: _TRUE}  # A hand-off needs no check.
        edges.append(Edge(location[at], aside, assign=cube(asked, _FALSE) | checked, line=node.line))
        edges.append(Edge(aside, len(location), event=event))
        bad = [{name: _TRUE} for demand in demands for name in cube(demand.bits, _TRUE)]
        excluded[aside] = [{_CHECKED: _FALSE}, *bad]
        goals += [Goal(event, falsy=_CHECKED), *(Goal(event, when) for when in bad)]

    model = Model(
        variables=dict.fromkeys([_CHECKED, *names.values()], ("false", "true")),
        initial={_CHECKED: _FALSE} | cube(~flow.initial, _FALSE) | cube(flow.initial, _TRUE),
        edges=edges,
    )
    return Certificate(
        model=model,
        question=goals,
        evidence=Invariant(excluded),
        file=flow.graph.locate(flow.graph).file,
        source=msgspec.json.encode(flow.graph).decode(),
        assumptions=assumptions,
    )
