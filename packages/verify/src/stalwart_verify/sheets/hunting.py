"""Hunts a sheet for faults, and keeps for each the first fix that survives a second scan."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain

from stalwart_agents.errors import Location, RuleSheetError
from stalwart_agents.guardrails.sheet_tests import run_sheet_tests
from stalwart_verify.findings import SEVERITIES, Finding, Fix, Hunt, Severity, Undecided
from stalwart_verify.sheets.evasions import split_payments, unkeyed_steps
from stalwart_verify.sheets.faults import Change, Doubt, Fault
from stalwart_verify.sheets.idle import Idle
from stalwart_verify.sheets.routes import second_routes
from stalwart_verify.sheets.sheet import Sheet
from stalwart_verify.sheets.tools import Tools

_BROKEN = ("dead-rule", "contradictory-rules")


def hunt(sheet: Sheet, gate: Severity | None = None) -> Hunt:
    """Find rules that do nothing or contradict one another, and ways round the rest."""
    found = [_finding(sheet, each) if isinstance(each, Fault) else each for each in _faults(sheet, None)]
    findings = [each for each in found if isinstance(each, Finding)]
    findings.sort(key=lambda finding: (SEVERITIES.index(finding.severity), finding.location.line or 0))
    undecided = tuple(_undecided(sheet, each) for each in found if isinstance(each, Doubt))
    asked = sum(not rule.shadow for rule in sheet.book.rules)
    return Hunt(file=sheet.file, findings=tuple(findings), undecided=undecided, asked=asked, gate=gate)


def _undecided(sheet: Sheet, doubt: Doubt) -> Undecided:
    cure = "none of our samples meets its conditions, so add to `tests` a call that does"
    message = f"We cannot tell whether {doubt.whether}: {cure}."
    return Undecided(message=message, location=Location(sheet.file, doubt.rule.at.line))


def _faults(sheet: Sheet, among: Collection[str] | None) -> Iterator[Fault | Doubt]:
    tools = Tools(sheet.catalogue, [sheet.book], *among or ())
    names = dict.fromkeys(tools.plausible if among is None else among)
    evasions = (scan(sheet, tools, names) for scan in (split_payments, unkeyed_steps, second_routes))
    return chain(*evasions, Idle(sheet, tools).faults(names))


def _finding(sheet: Sheet, fault: Fault) -> Finding:
    scenario = fault.scenario()
    change = next((change for change in fault.changes(scenario) if _mends(change, sheet, fault)), None)
    answer = str(scenario.play(sheet)) if scenario and fault.kind in (*_BROKEN, "shadowed-rule") else None
    return Finding(
        severity=fault.severity,
        rule=fault.kind,
        message=fault.message,
        location=Location(sheet.file, fault.rule.at.line),
        reproduction=scenario.reproduction(fault.rule.at.line, answer) if scenario else None,
        fix=change and Fix(description=change.description, patched_policy=change.text),
        subject=fault.subject,
    )


def _mends(change: Change, sheet: Sheet, fault: Fault) -> bool:
    """Say whether a change takes the fault away, makes no rule idle, and leaves what should run running."""
    fixed = sheet.rewritten(change.text)
    try:
        after = _counted(fixed, fault.tools)
        works = change.works(fixed) and _passing(fixed) >= _passing(sheet)
    except RuleSheetError:  # It took out a rule or an anchor that another part needs.
        return False
    # Closing one way round may bring the next to light, but a fix must not break a rule.
    own, broken = (fault.kind, fault.subject), {each for each in after if each[0] in _BROKEN}
    if not (works and (after[own] or broken)):
        return works
    before = _counted(sheet, fault.tools)
    return after[own] < before[own] and broken <= before.keys()


def _counted(sheet: Sheet, among: Collection[str]) -> Counter[tuple[str, str]]:
    return Counter((each.kind, each.subject) for each in _faults(sheet, among) if isinstance(each, Fault))


def _passing(sheet: Sheet) -> set[int]:
    outcomes = run_sheet_tests(sheet.node, sheet.catalogue) if sheet.catalogue and sheet.book.tests else ()
    return {number for number, outcome in enumerate(outcomes) if not outcome.failure}
