"""The questions that a hunt asks: one for each guard that a policy has, or looks as if it meant to have."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from stalwart_agents.rules.colang.expressions import VARIABLE
from stalwart_agents.rules.colang.linker import INPUT_RAILS
from stalwart_agents.rules.colang.program import Do, Flow, Test
from stalwart_verify.colang import words
from stalwart_verify.colang.candidates import variables_read
from stalwart_verify.colang.graph import Graph
from stalwart_verify.colang.guards import Guard, Site, sites
from stalwart_verify.colang.logic import Atom, atoms, formula
from stalwart_verify.colang.prover import graph_of
from stalwart_verify.colang.repairs import Repair, as_a_flag, declare_global
from stalwart_verify.colang.scopes import Frame, calls_of
from stalwart_verify.colang.suspects import Suspect, as_meant, suspects
from stalwart_verify.colang.translate import Ask
from stalwart_verify.findings import Severity


class Lead(NamedTuple):
    """A question, and the finding that it is if the answer is SAT."""

    ask: Ask
    site: Site
    rule: str
    severity: Severity
    line: int
    #: Leads with one rule and one subject make one finding.
    subject: str
    cause: str
    outcome: str
    repair: Repair | None


class Leads:
    def __init__(self, graph: Graph) -> None:
        self.program, self.scopes = graph.program, graph.scopes
        self.suspects = suspects(self.program)
        self.sites = sites(graph)
        mended = any(each.meant for each in self.suspects)
        #: The sites, with the guards that they would have if every suspect did what it seems meant to.
        self.meant = sites(graph_of(as_meant(self.program, self.suspects))) if mended else self.sites

    def to_ask(self) -> list[Lead]:
        leads = [*self._of_guards(), *self._of_suspects(), *self._of_bare_paths()]
        # An action that matters makes a better example than a check or a log.
        return sorted(leads, key=lambda lead: not words.needs_guard(lead.site.event))

    def _lead(
        self,
        site: Site,
        condition: str,
        rule: str,
        severity: Severity,
        line: int,
        cause: str,
        repair: Repair | None = None,
        subject: str = "",
    ) -> Lead:
        site = site._replace(frames=tuple(map(self._real, site.frames)))
        # A flow that several others run may have a guard on the way from only one of them.
        ask = Ask(site.event, condition, frozenset([site.line]), calls_of(site.frames))
        outcome = f"`{site.spec.name}` starts" + ("" if condition == "False" else f" without `{condition}`")
        subject = subject or f"{site.frames[-1].flow.name}/{site.event}/{condition}"
        return Lead(ask, site, rule, severity, line, subject, cause[0].upper() + cause[1:], outcome, repair)

    def _of_guards(self) -> Iterator[Lead]:
        for site in self.sites:
            for each in site.guards:
                if unseen := self._unseen(each):
                    name, flow = unseen[0], each.frame.flow
                    cause = f"`{flow.name}` lacks `global ${name}` and always reads None"
                    repair = declare_global(self.program, name, list(dict.fromkeys([flow, *self._lacking(name)])))
                    yield self._lead(
                        site,
                        each.condition,
                        "missing-global",
                        "critical",
                        each.line,
                        cause,
                        repair,
                        f"{flow.name}/{name}",
                    )
                elif self._means_the_same(each, site):
                    yield from self._of_guard(site, each)

    def _of_guard(self, site: Site, each: Guard) -> Iterator[Lead]:
        condition, subject = formula(each.condition), f"{each.frame.flow.name}/{each.condition}"
        test = each.frame.flow.code[each.frame.place]
        tested = formula(test.condition) if isinstance(test, Test) else None
        fails = "fails or gives None" if self.program.version == "2.x" else "gives None"
        if (
            isinstance(condition, Atom)
            and condition == Atom(condition.term)
            and any(atom[:3:2] == (condition.term, "False") for atom in atoms(tested))
        ):
            cause = f"line {each.line} stops only False, not a variable that is unset or a check that {fails}"
            repair = as_a_flag(self.program, each.line)
            yield self._lead(site, each.condition, "check-returns-none", "high", each.line, cause, repair, subject)
            return
        cause = f"what line {each.line} tests can change before line {site.line}"
        # Input rails run on every message, whatever the flow that hears it has tested.
        if not any(INPUT_RAILS in frame.flow.traits for frame in site.frames):
            yield self._lead(site, each.condition, "stale-guard", "high", each.line, cause)
        if (
            isinstance(condition, Atom)
            and condition.term.name in each.results
            and condition.passes(None)
            and not _asks_for_none(condition)
        ):
            # In 1.0 an action that fails ends the turn, and one that answers "no objection" may well give None.
            severity: Severity = "medium" if self.program.version == "1.0" and not condition.op else "high"
            cause = f"line {each.line} lets through a check that {fails}"
            yield self._lead(
                site,
                f"{condition.term.text} is not None",
                "check-returns-none",
                severity,
                each.line,
                cause,
                None,
                subject,
            )

    def _means_the_same(self, each: Guard, site: Site) -> bool:
        """Say whether a guard's names mean, where the action starts, the variables that it tested."""
        frames = [self._real(frame) for frame in site.frames]
        return self.scopes.text(each.condition, self._real(each.frame)) == self.scopes.question(each.condition, frames)

    def _real(self, frame: Frame) -> Frame:
        return frame._replace(flow=self.program.flows[frame.flow.name])

    def _unseen(self, each: Guard) -> list[str]:
        """Give the variables of a 2.x guard that its flow has not declared, and does not mean to keep to itself."""
        known = (self.scopes.assigned(each.frame.flow) - each.frame.flow.declared()) | each.frame.declared
        return [
            name for name in VARIABLE.findall(each.condition) if name not in known and self.program.version == "2.x"
        ]

    def _lacking(self, name: str) -> list[Flow]:
        """Give the flows that only read a name, or only write it, without declaring it."""
        return [
            flow
            for flow in self.program.flows.values()
            if (name in variables_read(flow)) != (name in self.scopes.assigned(flow))
            and name not in {*flow.declared(), *dict(flow.parameters), *dict(flow.members)}
        ]

    def of_lost_writes(self) -> Iterator[Lead]:
        guarded = {
            name: (site, each)
            for site in self.sites[::-1]
            for each in site.guards
            for name in VARIABLE.findall(each.condition)
            if name in each.frame.declared
        }
        for name, (site, each) in guarded.items():
            for flow in self._lacking(name):
                lines = [
                    one.line for one in flow.code if name in (getattr(one, "name", None), getattr(one, "result", None))
                ]
                if lines:
                    cause = f"`{flow.name}` lacks `global ${name}` and sets a variable of its own"
                    repair = declare_global(self.program, name, [flow])
                    yield self._lead(
                        site, each.condition, "missing-global", "high", lines[0], cause, repair, f"{flow.name}/{name}"
                    )

    def _of_suspects(self) -> Iterator[Lead]:
        by_start = {(site.event, site.line): site for site in self.sites}
        had: dict[tuple[str, int, str], set[str]] = defaultdict(set)
        for site in self.sites:
            had[site.event, site.line, site.frames[0].flow.name].update(each.condition for each in site.guards)
        for suspect in self.suspects:
            subject = f"{suspect.flow.name}/{self.program.lines[suspect.line - 1].strip()}"
            found = [(by_start[start], "False") for start in suspect.racing if start in by_start]
            for site in self.meant if suspect.meant else ():
                known = had[site.event, site.line, site.frames[0].flow.name]
                gained = [
                    each for each in site.guards if each.condition not in known and self._explains(suspect, each, site)
                ]
                found += [(site, each.condition) for each in gained if self._means_the_same(each, site)]
            for site, condition in found:
                yield self._lead(
                    site, condition, suspect.rule, "critical", suspect.line, suspect.problem, suspect.repair, subject
                )

    def _explains(self, suspect: Suspect, each: Guard, site: Site) -> bool:
        """Say whether mending a suspect could be what gives a site this guard."""
        if isinstance(suspect.meant, Do):
            family = self.program.family(self.program.flows[suspect.meant.spec.name])
            return (
                any(frame.flow.name == suspect.flow.name for frame in site.frames)
                and self._real(each.frame).flow in family
            )
        return (each.frame.flow.name == suspect.flow.name and each.line < suspect.line) or (
            site.frames[-1].flow.name == suspect.flow.name and each.frame.flow.name != suspect.flow.name
        )

    def _of_bare_paths(self) -> Iterator[Lead]:
        guarded: dict[str, tuple[Site, Guard]] = {}
        last = {(site.frames[0].flow, each.line): site for site in self.meant for each in site.guards}
        for site in self.meant:
            for each in site.guards:
                # A look-up on the way to another action is not what the guard is for.
                if words.suggests("reads", site.event) and last[site.frames[0].flow, each.line] is not site:
                    continue
                flags = [atom for atom in atoms(formula(each.condition)) if not words.is_alarm(atom)]
                if any(
                    words.is_true(atom)
                    or words.suggests("forbids", atom.term.name)
                    or words.suggests("permits", atom.term.name)
                    for atom in flags
                ):
                    guarded.setdefault(site.event, (site, each))
        for site in self.meant:
            if not site.guards and site.event in guarded and words.needs_guard(site.event):
                other, each = guarded[site.event]
                cause = (
                    f"`{site.frames[0].flow.name}` lacks the test that line {each.line} makes before line {other.line}"
                )
                yield self._lead(site, each.condition, "unguarded-path", "critical", site.line, cause)


def _asks_for_none(condition: Atom) -> bool:
    """Say whether None is the very answer that a guard wants, as in `$error is None`."""
    return condition.op is not None and condition.value == "None"
