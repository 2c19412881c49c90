"""Hunts a policy for ways round its own guards. A finding is a conversation that we ran; a fix is scanned again."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from stalwart_agents.rules.colang import ColangError, parse
from stalwart_agents.rules.colang.program import Program
from stalwart_verify.colang.explore import Found, explore
from stalwart_verify.colang.graph import Graph
from stalwart_verify.colang.leads import Lead, Leads
from stalwart_verify.colang.machine import Target
from stalwart_verify.colang.prover import Prover, graph_of
from stalwart_verify.colang.repairs import Repair, guard, moved, patched, together
from stalwart_verify.colang.translate import Ask
from stalwart_verify.findings import SEVERITIES, Finding, Fix, Hunt, Severity, Undecided
from stalwart_verify.model import Trace
from stalwart_verify.reproduction import Reproduction


class _Fault(NamedTuple):
    leads: list[Lead]
    reproduction: Reproduction | None


def hunt(source: str, file: str, gate: Severity | None) -> Hunt:
    scan = _Scan(source, parse(source, file))
    findings = []
    for fault in scan.faults.values():
        lead = fault.leads[0]
        findings.append(
            Finding(
                severity=lead.severity,
                rule=lead.rule,
                message=f"{lead.cause}, so {lead.outcome}.",
                location=scan.program.at(lead.line),
                reproduction=fault.reproduction,
                fix=next(filter(None, (scan.fix(fault, repair) for repair in scan.repairs(fault))), None),
                subject=lead.subject,
            )
        )
    findings.sort(key=lambda finding: (SEVERITIES.index(finding.severity), finding.location.line or 0))
    return Hunt(
        file=file, findings=tuple(findings), undecided=(*scan.doubts, *scan.undecided), asked=scan.asked, gate=gate
    )


class _Scan:
    """The faults of a program; with `only`, just those about these actions."""

    def __init__(self, source: str, program: Program, only: set[str] | None = None) -> None:
        self.source, self.program = source, program
        self.graph = graph = graph_of(program)
        self.scopes = graph.scopes
        self.faults: dict[tuple[str, str], _Fault] = {}
        self.undecided: dict[Undecided, Lead] = {}
        #: What leaves every answer open, and may hold guards that we cannot see.
        self.doubts = [
            Undecided(message=f"Nothing can be proved: {why}.", location=program.at(line)) for line, why in graph.doubts
        ]
        found = Leads(graph)
        leads = [lead for lead in found.to_ask() if only is None or lead.site.event in only]
        asks = list(dict.fromkeys(lead.ask for lead in leads))
        self.asked = len(asks)
        prover = Prover(graph, asks)
        answers = {ask: prover.answer(ask) for ask in asks}
        for lead in leads:
            answer = answers[lead.ask]
            if answer.found:
                self._confirm(lead, answer.found)
            elif answer.status == "STALL" and answer.evidence is None and not answer.exhausted:
                message = f"We cannot tell whether {lead.outcome}: {answer.why}."
                self.undecided[Undecided(message=message, location=program.at(answer.line or lead.line))] = lead
            elif answer.status is None and lead.rule == "missing-global":
                self._shut_out(lead, f"`{lead.site.spec.name}` can never start")
        for lead in found.of_lost_writes():
            run = explore(self.scopes, Target(lead.ask, as_if_global=True), [frame.flow for frame in lead.site.frames])
            if isinstance(run, Found) and lead.line in run.trail:
                self._add(lead, run.reproduction)
            else:
                self._shut_out(lead, f"the guard of `{lead.site.spec.name}` never sees it")

    def _add(self, lead: Lead, reproduction: Reproduction | None) -> None:
        self.faults.setdefault((lead.rule, lead.subject), _Fault([], reproduction)).leads.append(lead)

    def _confirm(self, lead: Lead, found: Found) -> None:
        steps = found.reproduction.steps
        if lead.rule == "stale-guard" and lead.line not in found.trail:
            lead = lead._replace(rule="guard-skipped", severity="critical", cause=f"NeMo skips line {lead.line}")
        elif lead.rule == "check-returns-none" and self.program.version == "2.x":
            steps = tuple(
                replace(each, kind="raises") if each.kind == "returns" and each.value is None else each
                for each in steps
            )
        elif lead.repair and lead.line not in found.trail:
            return  # It got past by another way, which has a lead of its own.
        self._add(lead, Reproduction(steps))

    def _shut_out(self, lead: Lead, outcome: str) -> None:
        """Report a fault that stops an action. Its conversation is one after which the action should have started."""
        assert lead.repair is not None
        mended = parse(patched(self.source, self.program, lead.repair), self.program.file)
        run = self._legitimate(lead, lead.repair, graph_of(mended))
        steps = tuple(replace(step, line=None) for step in run.reproduction.steps[:-1]) if run else ()
        self._add(lead._replace(severity="medium", outcome=outcome), Reproduction(steps) if steps else None)

    def repairs(self, fault: _Fault) -> Iterator[Repair]:
        """Give the changes that might mend a fault, the smallest first."""
        aimed = [lead.repair for lead in fault.leads[:1] if lead.repair]
        guards = [
            guard(self.scopes, lead.ask.condition, lead.site.frames)
            for lead in fault.leads
            if lead.ask.condition != "False"
        ]
        for choice in (aimed, aimed and guards and aimed + guards, guards[:1], guards[1:] and guards):
            if choice:
                yield together(choice)

    def fix(self, fault: _Fault, repair: Repair) -> Fix | None:
        """Give a repair as a fix if a second scan finds neither this fault nor a new one, and the action still runs."""
        text, lead = patched(self.source, self.program, repair), fault.leads[0]
        try:
            again = _Scan(text, parse(text, self.program.file), {each.site.event for each in fault.leads})
        except ColangError:
            return None
        unsure = {(each.rule, each.subject) for each in again.undecided.values()}
        unsure -= {(each.rule, each.subject) for each in self.undecided.values()}
        # Mending a guard can lay bare that its check may give None. That is another fault, with a fix of its own.
        worse = [key for key in again.faults if key not in self.faults and key[0] != "check-returns-none"]
        remains = (lead.rule, lead.subject) in again.faults
        if remains or worse or unsure or not self._legitimate(lead, repair, again.graph):
            return None
        return Fix(description=repair.description, patched_policy=text)

    def _legitimate(self, lead: Lead, repair: Repair, graph: Graph) -> Found | None:
        """Find a conversation in which a repaired program starts the action, at the same place, with its guard met."""
        condition = "True" if lead.ask.condition == "False" or lead.rule == "missing-global" else lead.ask.condition
        ask = Ask(lead.ask.event, condition, moved(lead.site.line, repair))
        prover = Prover(graph, [ask])
        trace = prover.reach(ask)
        run = prover.conversation(Target(ask, holding=True), trace) if isinstance(trace, Trace) else None
        return run if isinstance(run, Found) else None
