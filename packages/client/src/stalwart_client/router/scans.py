"""Keeps each project's scans, compares each with the last, and remembers what was decided about a finding."""

import time
from collections import Counter
from collections.abc import Iterable
from hashlib import blake2s
from typing import NamedTuple, get_args

from msgspec import Struct
from msgspec.structs import replace

from stalwart_agents.errors import UsageError
from stalwart_agents.guardrails.options import one_of
from stalwart_client.router.messages import Scan, ScanFinding, Triage
from stalwart_client.router.records import Archive, Records, named
from stalwart_verify.findings import Hunt

_PROJECTS = ("projects", "")


class _Decided(NamedTuple):
    state: Triage
    note: str


class _Of(Struct):
    file: str


def scan_of(hunt: Hunt, project: str) -> Scan:
    """Give a hunt as plain data. A fix is kept by its description, without the patched source."""
    findings = [
        ScanFinding(
            severity=finding.severity,
            rule=finding.rule,
            subject=finding.subject,
            message=finding.message,
            file=finding.location.file,
            line=finding.location.line,
            reproduction=list(map(str, finding.reproduction or ())),
            fix=finding.fix.description if finding.fix else None,
        )
        for finding in hunt.findings
    ]
    undecided = [f"{each.location}: {each.message}" for each in hunt.undecided]
    passed = hunt.passed if hunt.gate else None
    return Scan(
        project=project, file=hunt.file, findings=findings, undecided=undecided, asked=hunt.asked, passed=passed
    )


class Scans:
    _archive: Archive

    def record_scan(self, scan: Scan, key: str | None = None) -> Scan:
        shelf = ("scans", named(scan.project, "project"))
        with self._archive.open(shelf) as records:
            return records.once(shelf, key, scan, Scan, lambda: _add(records, scan))

    def projects(self) -> list[str]:
        with self._archive.open() as records:
            return sorted(records.all(_PROJECTS, dict[str, int]))

    def scans(self, project: str) -> list[Scan]:
        return self.scans_numbered(project, range(1, max(self.latest_scans(project), default=0) + 1))

    def latest_scans(self, project: str) -> list[int]:
        """Give the number of the last scan of each of a project's files."""
        with self._archive.open() as records:
            return sorted((records.get(_PROJECTS, named(project, "project"), dict[str, int]) or {}).values())

    def scans_numbered(self, project: str, numbers: Iterable[int]) -> list[Scan]:
        """Give those of these scans that exist, without reading the rest."""
        with self._archive.open() as records:
            decided = records.all(("triage", named(project, "project")), _Decided)
            found = (records.get(("scans", project), number, Scan) for number in numbers)
            return [_triaged(scan, decided) for scan in found if scan]

    def scan_before(self, scan: Scan) -> int | None:
        """Give the number of the scan that this one was compared with."""
        shelf, earlier = ("scans", scan.project), range(scan.number - 1, 0, -1)
        with self._archive.open() as records:
            return next((number for number in earlier if records.get(shelf, number, _Of) == _Of(scan.file)), None)

    def triage(self, project: str, finding: str, state: Triage, note: str = "") -> None:
        one_of(state, get_args(Triage), "state")
        if not isinstance(note, str):
            raise UsageError("`note` must be text")
        with self._archive.open(("scans", named(project, "project"))) as records:
            if records.get(("triage", project), named(finding, "finding"), _Decided) is None:
                raise UsageError(f"the project `{project}` has no finding `{finding}`: give a finding's `id`")
            records.put(("triage", project), finding, (state, note))


def _add(records: Records, scan: Scan) -> Scan:
    shelf, triage = ("scans", scan.project), ("triage", scan.project)
    latest = records.get(_PROJECTS, scan.project, dict[str, int]) or {}
    last = records.get(shelf, latest.get(scan.file, 0), Scan)
    before = {finding.id: finding for finding in last.findings} if last else {}
    decided, seen, findings = records.all(triage, _Decided), Counter[tuple[str, str]](), []
    for finding in scan.findings:
        # Two findings of one rule and subject are told apart by their order, so that a second is new.
        seen[same := (finding.rule, finding.subject)] += 1
        name = blake2s(ascii((scan.file, same, seen[same])).encode(), digest_size=8).hexdigest()
        findings.append(replace(finding, id=name, new=before.pop(name, None) is None, triage="open", note=""))
        if name not in decided:
            records.put(triage, name, ("open", ""))
    scan = replace(scan, findings=findings, fixed=[*before.values()], number=records.next_number(shelf), at=time.time())
    records.put(shelf, scan.number, scan)
    records.put(_PROJECTS, scan.project, latest | {scan.file: scan.number})
    return _triaged(scan, decided)


def _triaged(scan: Scan, decided: dict[str, _Decided]) -> Scan:
    def marked(finding: ScanFinding) -> ScanFinding:
        state, note = decided.get(finding.id, ("open", ""))
        return replace(finding, triage=state, note=note)

    return replace(scan, findings=list(map(marked, scan.findings)), fixed=list(map(marked, scan.fixed)))
