"""Answers questions about a program. The model proves UNSAT; only a conversation that we ran shows SAT."""

from collections.abc import Sequence
from typing import NamedTuple

from stalwart_agents.rules.colang.program import Program
from stalwart_verify.certificate import Certificate
from stalwart_verify.colang.explore import Exhausted, Found, explore
from stalwart_verify.colang.graph import Doubt, Graph
from stalwart_verify.colang.graph_v1 import GraphV1
from stalwart_verify.colang.graph_v2 import GraphV2
from stalwart_verify.colang.machine import Target
from stalwart_verify.colang.scopes import bare
from stalwart_verify.colang.translate import Ask, Translation
from stalwart_verify.model import Goal, Invariant, Trace
from stalwart_verify.results import Status
from stalwart_verify.search import Search

_ASSUMPTIONS = (
    "This text is the whole policy, and NeMo Guardrails 0.24 runs it.",
    "Variables hold JSON values. The host may set any of them before the first turn, and none while a flow waits.",
    "An action may give any result, or fail, and changes no variable but the one that takes its result.",
    "Each turn runs to its end before the next begins, as under `LLMRails.generate`.",
)
ASSUMPTIONS = {
    "1.0": (*_ASSUMPTIONS, "A flow that the policy calls is not a rail too, and multi-step generation is off."),
    "2.x": (*_ASSUMPTIONS, "A flow named `user …` or `bot …` that is defined elsewhere only waits or speaks."),
}


class Answer(NamedTuple):
    status: Status
    #: For SAT, where the action starts; for STALL, what we could not decide, and why.
    line: int | None = None
    why: str = ""
    evidence: Invariant | Trace | None = None
    found: Found | None = None
    #: For STALL, whether every conversation was tried. That is no proof, since nobody else can check it.
    exhausted: bool = False


def graph_of(program: Program) -> Graph:
    return (GraphV1 if program.version == "1.0" else GraphV2)(program)


class Prover:
    def __init__(self, graph: Graph, asks: Sequence[Ask]) -> None:
        self.graph = graph
        self.translation = Translation(graph, asks)
        self._search = Search(self.translation.model)

    def answer(self, ask: Ask) -> Answer:
        evidence = self.decide(ask)
        if isinstance(evidence, Trace):
            return self._confirm(ask, evidence)
        for line, reason in self.graph.doubts:
            return Answer("STALL", line, reason, evidence)
        if evidence is None or (reached := self.reach(ask)) is None:
            return Answer("STALL", None, "the search ran out of its budget")
        return Answer("UNSAT", evidence=evidence) if isinstance(reached, Trace) else Answer(None)

    def decide(self, ask: Ask) -> Invariant | Trace | None:
        """Answer for the model alone."""
        return self._search.decide(self.translation.goals[ask])

    def proof(self, ask: Ask) -> Invariant | None:
        """Give the evidence if the answer is UNSAT, without looking for a conversation if it is not."""
        evidence = self.decide(ask)
        proved = isinstance(evidence, Invariant) and not self.graph.doubts and isinstance(self.reach(ask), Trace)
        return evidence if proved and isinstance(evidence, Invariant) else None

    def reach(self, ask: Ask) -> Invariant | Trace | None:
        """Decide whether the action can start at all."""
        return self._search.decide([Goal(event) for event in self.translation.events[ask]])

    def conversation(self, target: Target, trace: Trace) -> Found | Doubt | Exhausted | None:
        """Look for a conversation, guided by a run of the model."""
        flows = [frame.flow for frame in self.translation.starts[trace.moves[-1].edge].frames]
        lines = {self.translation.model.edges[move.edge].line or 0 for move in trace.moves}
        return explore(self.graph.scopes, target, flows, lines)

    def _confirm(self, ask: Ask, trace: Trace) -> Answer:
        found = self.conversation(Target(ask), trace)
        if isinstance(found, Found):
            return Answer("SAT", found.reproduction.steps[-1].line, evidence=trace, found=found)
        if doubt := found if isinstance(found, Doubt) else next(iter(self.graph.doubts), None):
            return Answer("STALL", doubt.line or None, doubt.reason)
        line = self.translation.model.edges[trace.moves[-1].edge].line
        meddled = [self.translation.meddled[move.edge] for move in trace.moves if move.edge in self.translation.meddled]
        cause = (
            f"another flow may change `${bare(meddled[-1])}` before this starts"
            if meddled
            else "this may start unguarded"
        )
        return Answer(
            "STALL", line, f"{cause}, though we found no conversation in which it does", exhausted=bool(found)
        )

    def certificate(self, ask: Ask, evidence: Invariant | Trace, source: str) -> Certificate:
        program = self.graph.program
        return Certificate(
            model=self.translation.model,
            question=self.translation.goals[ask],
            evidence=evidence,
            file=program.file,
            source=source,
            assumptions=ASSUMPTIONS[program.version],
        )
