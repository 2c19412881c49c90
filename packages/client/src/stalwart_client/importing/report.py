"""What `stalwart catalogue` prints, as text for a person or as JSON."""

from collections.abc import Iterable
from datetime import UTC, datetime
from textwrap import wrap
from typing import Any

import msgspec

from stalwart_agents.catalogue import KINDS, Catalogue
from stalwart_agents.cli.output import counted, say
from stalwart_client.importing.source import Source
from stalwart_client.router.messages import Version
from stalwart_verify.findings import Hunt

WIDTH = 100


def version_json(version: Version) -> dict[str, Any]:
    made = datetime.fromtimestamp(version.at, UTC).isoformat(timespec="seconds")
    counts = {"tool_count": version.tool_count, "lint_count": len(version.lints)}
    return {"agent": version.agent, "version": version.number, "id": version.id, "at": made, **counts}


def catalogue_json(version: Version, catalogue: Catalogue, source: Source | None = None) -> dict[str, Any]:
    tools = [
        {"name": name, "kind": tool.kind, "why": tool.kind_reason, "undo": tool.undo, "description": tool.description}
        | {"inputSchema": tool.schema}
        for name, tool in catalogue.tools.items()
    ]
    whole = version_json(version) | {"tools": tools, "lints": msgspec.to_builtins(version.lints)}
    if source:
        skipped = [{"name": name, "reason": why, "file": at.file, "line": at.line} for name, why, at in source.skipped]
        whole |= {"skipped": skipped, "notes": source.notes}
    return whole


def version_line(version: Version) -> str:
    return f"version {version.number} of `{version.agent}` ({counted(version.tool_count, 'tool')})"


def say_catalogue(version: Version, catalogue: Catalogue, source: Source | None = None) -> None:
    for kind in KINDS:
        _say_names(kind.replace("_", " "), [name for name, tool in catalogue.tools.items() if tool.kind == kind])
    if source:
        _say_lines("skipped", skipped_lines(source))
        _say_lines("notes", source.notes)
    _say_lines("lints", [lint.message for lint in version.lints if lint.rule != "no-undo"])
    undone = [name for lint in version.lints if lint.rule == "no-undo" for name in lint.tools]
    _say_names("writes with no undo, which a failed run leaves done", undone)


def skipped_lines(source: Source) -> list[str]:
    return [f"{at}: {name}: {reason}" for name, reason, at in source.skipped]


def _say_names(heading: str, names: list[str]) -> None:
    _say_lines(heading, wrap(", ".join(names), WIDTH, break_long_words=False, break_on_hyphens=False), len(names))


def _say_lines(heading: str, lines: list[str], count: int | None = None) -> None:
    if lines:
        say()
        say(f"{heading} ({count or len(lines):,})")
    for line in lines:
        say(f"  {line}")


def findings_json(hunt: Hunt) -> list[dict[str, Any]]:
    found = [(each.severity, each.rule, each.message, each.location) for each in hunt.findings]
    unchecked: Iterable[Any] = (("undecided", "not-checked", each.message, each.location) for each in hunt.undecided)
    return [
        {"severity": severity, "rule": rule, "message": message, "file": at.file, "line": at.line}
        for severity, rule, message, at in (*found, *unchecked)
    ]


def say_findings(hunt: Hunt) -> None:
    for finding in hunt.findings:
        say(f"{finding.location}: {finding.severity} {finding.rule}: {finding.message}")
    for undecided in hunt.undecided:
        say(f"{undecided.location}: {undecided.message}")
    say("The code checks failed, so nothing was run or registered.")
