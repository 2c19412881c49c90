"""What verifying a graph gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from stalwart_verify.certificate import Certificate
from stalwart_verify.findings import Finding, Hop, Hunt
from stalwart_verify.graphs.format import Graph
from stalwart_verify.graphs.paths import Paths

#: Each id, and what it means. docs/graphs.md says more.
RULES = {
    "QG001": "a tool is reachable without its check",
    "QG002": "a tool is reachable without its confirmation",
    "QG003": "a tool is reachable before one that must come first",
    "QG004": "a tool is reachable after one that forbids it",
    "QG005": "a tool is reachable where one of its rules is not enforced",
    "QG010": "a privileged tool is reachable after untrusted input",
    "QG018": "an undoable write has no way to its rollback",
}


@dataclass(frozen=True, kw_only=True)
class GraphFinding(Finding):
    """A way to a call that should not be possible. Its `path` is the shortest, and ends with that call."""

    tool: str
    node: str
    #: What to change, in a sentence.
    advice: str
    #: The tools that had to come first (QG003), that must not have (QG004), or that undo it (QG018).
    others: tuple[str, ...] = ()
    #: How many steps its path has.
    steps: int
    _paths: Paths = field(repr=False, compare=False)
    #: Its node's place in the graph, and the bits of its demand.
    _end: tuple[int, int] = field(repr=False, compare=False)

    @property
    def title(self) -> str:
        return RULES[self.rule]

    @property
    def cure(self) -> str:
        return self.advice

    @cached_property
    def path(self) -> tuple[Hop, ...]:
        at, bits = self._end
        return self._paths.to(at, self.tool, bits)

    def to_dict(self) -> dict[str, Any]:
        """Give it as plain JSON, which `replay_witness` also takes."""
        walk = self._paths.walk(self.path)
        return {
            "rule": self.rule,
            "severity": self.severity,
            "tool": self.tool,
            "node": self.node,
            "message": self.message,
            "advice": self.advice,
            "others": list(self.others),
            "file": self.location.file,
            "line": self.location.line,
            "path": _plain(self.path),
            **({} if walk == self.path else {"walk": _plain(walk)}),
        }

    def __str__(self) -> str:
        path = " -> ".join(map(str, self.path))
        return f"{self.location}: {self.severity} {self.rule}: {self.message}\n  path: {path}\n  {self.advice}"


@dataclass(frozen=True, kw_only=True)
class GraphResult(Hunt):
    """The findings in one graph, the worst first. `passed` says whether it may run."""

    findings: tuple[GraphFinding, ...]
    #: The graph, with the tools and the rules that it was held to.
    graph: Graph = field(repr=False)
    #: What the result takes for granted, in sentences.
    assumptions: tuple[str, ...]
    #: The length beyond which paths were left out; None for any depth.
    session_steps: int | None = None
    _prove: Callable[[], Certificate | None] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def certificate(self) -> Certificate | None:
        """The proof, where there is no finding at any depth and some tool can be called."""
        return self._prove() if self._prove else None


def _plain(path: tuple[Hop, ...]) -> list[dict[str, str]]:
    return [{key: value for key, value in hop._asdict().items() if value and key != "location"} for hop in path]
