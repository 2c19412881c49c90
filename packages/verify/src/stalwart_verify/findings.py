"""What a hunt for bugs finds, and the gate that can stop a release."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, NoReturn, TypeAlias

from stalwart_agents.errors import Location
from stalwart_verify.reproduction import Reproduction

Severity: TypeAlias = Literal["critical", "high", "medium", "low"]
#: From the worst.
SEVERITIES: tuple[Severity, ...] = ("critical", "high", "medium", "low")


@dataclass(frozen=True, kw_only=True)
class Fix:
    """A change after which scanning again no longer gives the finding, and the legitimate path is still open."""

    description: str
    #: The whole source's text with the change made.
    patched_policy: str = field(repr=False)

    def __str__(self) -> str:
        return self.description


class Hop(NamedTuple):
    """One node on a path through a graph."""

    node: str
    #: The node's kind.
    kind: str
    #: How it is reached: `start`, `store`, or the kind of an edge.
    via: str
    location: Location
    #: The tool that is called there, if one matters.
    call: str | None = None
    #: The store through which it is reached.
    store: str | None = None

    def __str__(self) -> str:
        how = {"turn": "(next turn) ", "error": "(on error) ", "store": f"(store {self.store}) "}.get(self.via, "")
        return f"{how}{self.node} [{self.call}]" if self.call else f"{how}{self.node}"


@dataclass(frozen=True, kw_only=True)
class Finding:
    severity: Severity
    #: The documented name of this kind of fault, such as `refusal-without-stop`.
    rule: str
    #: What is wrong here, in a sentence.
    message: str
    location: Location
    reproduction: Reproduction | None
    #: None where no change that we tried passed a second scan.
    fix: Fix | None
    #: What it is about, such as `transfer_funds/is_authenticated`. With `rule`, it identifies a finding as lines move.
    subject: str = ""

    @property
    def title(self) -> str:
        """What its `rule` means."""
        return self.rule.replace("-", " ")

    @property
    def cure(self) -> str:
        """What to change, if we know."""
        return str(self.fix or "")

    @property
    def path(self) -> tuple[Hop, ...]:
        """In a graph, the nodes that lead to it."""
        return ()


@dataclass(frozen=True, kw_only=True)
class Undecided:
    """A question that the hunt could answer neither way."""

    message: str
    location: Location


@dataclass(frozen=True, kw_only=True)
class Hunt:
    """The findings in one source, the worst first."""

    file: str
    findings: tuple[Finding, ...]
    undecided: tuple[Undecided, ...] = ()
    #: How many questions were asked. A hunt that asked none has shown nothing.
    asked: int = 0
    #: The mildest severity that fails the gate; None where no gate was asked for.
    gate: Severity | None = None

    @property
    def blocking(self) -> tuple[Finding, ...]:
        """The findings that fail the gate."""
        failing = SEVERITIES[: SEVERITIES.index(self.gate) + 1] if self.gate else ()
        return tuple(finding for finding in self.findings if finding.severity in failing)

    @property
    def passed(self) -> bool:
        """Whether a release may go ahead. What could not be decided fails a gate, as a finding does."""
        return self.gate is None or not (self.blocking or self.undecided)

    @property
    def exit_code(self) -> int:
        return 0 if self.passed else 1

    @property
    def sarif(self) -> dict[str, object]:
        """The findings as a SARIF 2.1.0 log."""
        from stalwart_verify.sarif import sarif_of  # It imports this module.

        return sarif_of([self])

    def __bool__(self) -> NoReturn:
        raise TypeError("a hunt has no truth value: read `result.passed` or `result.findings`")
