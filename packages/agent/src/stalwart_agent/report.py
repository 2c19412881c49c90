"""What `verify` found, and the report that `stalwart verify` prints of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

from stalwart_agents.cli.output import counted, visible
from stalwart_agents.errors import Location
from stalwart_verify.findings import Hunt
from stalwart_verify.graphs import GraphResult
from stalwart_verify.sarif import sarif_of


@dataclass(frozen=True, kw_only=True)
class VerifyResult:
    """The lints, the findings, the scan's summary, and whether the gate held."""

    file: str
    #: What is worth mending, but fails no gate.
    lints: list[str]
    #: As plain JSON. Each has a `rule`, `severity`, `message`, `file` and `line`; a graph's also a `tool` and `path`.
    findings: list[dict[str, Any]]
    #: What was `checked` and left `undecided`, the `assumptions`, and the rules that had nothing to read (`idle`).
    scan: dict[str, Any]
    gate_failed: bool
    #: The graph verifier's own result, with its certificate; and those of the code and the dependencies.
    graph: GraphResult | None = field(default=None, repr=False)
    others: tuple[Hunt, ...] = field(default=(), repr=False)

    @property
    def exit_code(self) -> int:
        """0 if the gate held; 2 if it failed only because something could not be checked; else 1."""
        return 0 if not self.gate_failed else 2 if self.scan.get("undecided") and not self.findings else 1

    @property
    def sarif(self) -> dict[str, Any]:
        return sarif_of([*([] if self.graph is None else [self.graph]), *self.others])

    def to_dict(self) -> dict[str, Any]:
        named = ("file", "gate_failed", "exit_code", "lints", "findings", "scan")
        return {name: getattr(self, name) for name in named}

    def __bool__(self) -> NoReturn:
        raise TypeError("a result has no truth value: read `result.gate_failed`")


def render(result: VerifyResult) -> str:
    """Give the report: the lints, each finding in a block, the rules with nothing to read, and the gate."""
    return "".join(f"{visible(line)}\n" for line in _lines(result))


def _lines(result: VerifyResult) -> Iterator[str]:
    scan = result.scan
    yield f"stalwart verify {result.file}"
    yield f"Lints at registration: {len(result.lints) or 'none'}"
    yield from (f"  {lint}" for lint in result.lints)
    if checked := scan.get("checked"):
        yield "Checked: " + ", ".join(counted(number, noun) for noun, number in checked.items())
    for finding in result.findings:
        yield from ("", *_block(finding, result.file))
    yield from ("", f"{counted(len(result.findings), 'finding')}.") if result.findings else ["No findings."]
    for heading, key in (("Not checked", "undecided"), ("Nothing to read", "idle"), ("Assumed", "assumptions")):
        if scan.get(key):
            yield from (f"{heading}:", *(f"  {line}" for line in scan[key]))
    yield f"Gate: {'failed' if result.gate_failed else 'passed'}"


def _block(finding: Mapping[str, Any], file: str) -> Iterator[str]:
    at = Location(finding.get("file", file), finding.get("line"))
    yield f"{at}: {finding.get('severity', 'finding')} {finding['rule']}: {finding.get('message', '')}"
    if finding.get("route"):
        yield f"  Path: {finding['route']}"
    if replay := finding.get("replay"):
        yield f"  Replay: {'reproduced' if replay['reproduced'] else 'not reproduced'}. {replay['reason']}"
    if finding.get("advice"):
        yield f"  Fix: {finding['advice']}"
