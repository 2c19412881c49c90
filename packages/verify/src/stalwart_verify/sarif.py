"""Findings as SARIF 2.1.0, which code hosts and editors show beside the line."""

from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote

from stalwart_agents import __version__
from stalwart_agents.errors import Location
from stalwart_verify.findings import SEVERITIES, Finding, Hunt

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
# GitHub ranks an alert by this score: over 9 is critical, from 7 high, from 4 medium.
_SCORES = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.0"}


def sarif_of(hunts: Iterable[Hunt]) -> dict[str, Any]:
    """Give one log for any number of hunts. What was left undecided is in it too, as notifications."""
    hunts = list(hunts)
    findings = [finding for hunt in hunts for finding in hunt.findings]
    mildest_first = sorted(findings, key=lambda finding: -SEVERITIES.index(finding.severity))
    worst = {finding.rule: finding for finding in mildest_first}
    rules = [
        {
            "id": rule,
            "shortDescription": {"text": finding.title},
            "defaultConfiguration": {"level": _LEVELS[finding.severity]},
            "properties": {"security-severity": _SCORES[finding.severity], "tags": ["security"]},
        }
        for rule, finding in sorted(worst.items())
    ]
    notifications = [
        {"level": "warning", "message": {"text": each.message}, "locations": [_location(each.location)]}
        for hunt in hunts
        for each in hunt.undecided
    ]
    run = {
        "tool": {"driver": {"name": "Stalwart", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": list(map(_result, findings)),
    }
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(finding: Finding) -> dict[str, Any]:
    identity = repr((finding.rule, _from_root(finding.location.file), finding.subject or finding.message))
    result: dict[str, Any] = {
        "ruleId": finding.rule,
        "level": _LEVELS[finding.severity],
        "message": {"text": f"{finding.message} Fix: {finding.cure}" if finding.cure else finding.message},
        "locations": [_location(finding.location)],
        "partialFingerprints": {"stalwart/v1": sha256(identity.encode()).hexdigest()[:32]},
        "properties": {"severity": finding.severity},
    }
    told = [(Location(finding.location.file, step.line), str(step)) for step in finding.reproduction or ()]
    if places := [(hop.location, str(hop)) for hop in finding.path] or told:
        steps = [{"location": {**_location(at), "message": {"text": text}}} for at, text in places]
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    return result


def _from_root(file: str) -> str:
    """A code host matches paths, and findings, from the repository's root, wherever that was checked out."""
    return Path(file).relative_to(Path.cwd()).as_posix() if Path(file).is_relative_to(Path.cwd()) else file


def _location(at: Location) -> dict[str, Any]:
    path = Path(_from_root(at.file))
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    region = {"region": {"startLine": at.line}} if at.line else {}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **region}}
