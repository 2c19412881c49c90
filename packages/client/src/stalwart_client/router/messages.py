"""What a router is asked and what it answers. Each message is plain data, which `encode` and `decode` carry whole."""

from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, Literal, NoReturn, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct

from stalwart_agents.errors import StalwartError, UsageError
from stalwart_agents.guardrails.verdict import Decision
from stalwart_agents.values import canonical, exact
from stalwart_dialogue.learning import Check as VocabularyCheck
from stalwart_dialogue.reader import Plan
from stalwart_verify.findings import Severity

T = TypeVar("T")

#: The agent whose catalogue serves every agent that has none of its own.
DEFAULT_AGENT = "default"

Outcome: TypeAlias = Literal["ran", "failed", "unknown"]
Triage: TypeAlias = Literal["open", "confirmed", "accepted", "false-positive"]


class AccessError(StalwartError):
    """A server wants a token that was not given. The message says which."""


class Declared(Struct, frozen=True, forbid_unknown_fields=True):
    """The words that one `@tool`, or one entry of tool_kinds.yaml, gave a tool."""

    source: str
    words: dict[str, Any]
    #: Whether they were given for a glob.
    shared: bool = False


class ToolEntry(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A tool as it was given, with nothing inferred."""

    name: str
    description: str = ""
    schema: dict[str, Any] = {}
    server: str | None = None
    read_only: bool | None = None
    broken: str | None = None
    declared: list[Declared] = []


class RuleFile(Struct, frozen=True):
    """A rule sheet or a Colang policy. `name` is what messages call it."""

    name: str
    language: Literal["sheet", "colang"]
    text: str


class Content(Struct, frozen=True, forbid_unknown_fields=True):
    """All that a version holds."""

    tools: list[ToolEntry]
    #: At most one sheet and one Colang policy. In a registration, None keeps those of the version in force.
    rules: list[RuleFile] | None = None
    #: By tool, what an importer needs to call it. The router does not read it.
    sources: dict[str, Any] = {}
    #: A message for each entry of the list that was no tool.
    unreadable: list[str] = []


class Lint(Struct, frozen=True):
    """One thing to mend in a catalogue. `str(lint)` is its message."""

    rule: str
    tools: tuple[str, ...]
    message: str

    def __str__(self) -> str:
        return self.message


class Version(Struct, frozen=True, kw_only=True):
    """One version of an agent's catalogue. It never changes."""

    agent: str
    #: From 1, in the order of first registration.
    number: int
    #: A digest of its content.
    id: str
    #: Seconds since 1970.
    at: float
    tool_count: int
    rule_files: list[str]
    lints: list[Lint]

    def __str__(self) -> str:
        return str(self.number)


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What an operator has set for an agent. None leaves the choice to the agent."""

    on_unread: Literal["refuse", "ask", "model", "answer"] | None = None
    k: Annotated[int, Meta(ge=1, le=1000)] | None = None
    floor: Annotated[float, Meta(ge=0, le=1)] | None = None
    composer: Literal["extract", "compose"] | None = None


class VocabularyVersion(Struct, frozen=True, kw_only=True):
    """An agent's learnt phrases, by tool. Number 0 is the empty one that every agent starts with."""

    number: int = 0
    #: The one that was in force when it was published.
    parent: int = 0
    at: float = 0
    phrases: dict[str, list[str]] = {}


class Bundle(Struct, frozen=True, kw_only=True):
    """A version of a catalogue with its content, and the agent's settings and vocabulary in force."""

    version: Version
    content: Content
    settings: Settings
    vocabulary: VocabularyVersion


class Conversation(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a session sends with every request, so that a router holds none of it between them."""

    #: The ledger's name for it.
    id: str
    agent: str
    #: The id of the version that it keeps to; None follows the one in force.
    catalogue: str | None = None
    language: str = "en"
    user: str | None = None
    now: datetime | None = None
    #: What the person has said, latest last.
    turns: list[str] = []
    #: When it began, in seconds since 1970; 0 if it was never stored, and so has no old copies.
    opened: int = 0


class Turn(Struct, frozen=True, forbid_unknown_fields=True):
    """Asks for a plan for the latest of a conversation's turns. `context` is the last plan's."""

    conversation: Conversation
    context: dict[str, Any] = {}


class Results(Struct, frozen=True, forbid_unknown_fields=True):
    """What the calls of a plan or its chain returned, each `{"tool", "arguments", "result"}`."""

    conversation: Conversation
    plan: Plan
    results: list[dict[str, Any]]


class Call(Struct, frozen=True, forbid_unknown_fields=True):
    """A call that is about to run."""

    conversation: Conversation
    tool: str
    #: An object, or the JSON text that a model wrote.
    arguments: Any = None
    #: What the host vouches for, and the token of a yes.
    facts: dict[str, Any] | None = None
    token: str | None = None


class Check(Struct, frozen=True, kw_only=True):
    """The answer to one call. Run the call only where `proceed` is true."""

    decision: Decision
    #: The check and the rule that decided, and why.
    check: str
    rule: str
    reason: str
    decision_id: str
    session: str
    tool: str
    #: The call and the facts as they were checked.
    arguments: Any = None
    facts: dict[str, Any] | None = None
    #: For `confirm`: what to show the person.
    confirmation: dict[str, Any] | None = None
    #: For `allow`: the call's place in its session.
    seq: int | None = None

    @property
    def proceed(self) -> bool:
        return self.decision == "allow"

    @property
    def reasons(self) -> list[str]:
        """The rule that decided and any other that asks, with why."""
        rules = dict.fromkeys([self.rule, *(self.confirmation["rules"] if self.confirmation else ())])
        return [f"{', '.join(rules)}: {self.reason}"]

    def __bool__(self) -> NoReturn:
        # `if check:` would otherwise run a refused call.
        raise TypeError("a check has three answers: read `check.proceed` or `check.decision`")


class Report(Struct, frozen=True, forbid_unknown_fields=True):
    """What became of an allowed call. `context` is the reader's, which takes in the result."""

    conversation: Conversation
    check: Check
    outcome: Outcome = "ran"
    #: A list of the one result, or an empty list where none is reported.
    result: list[Any] = []
    context: dict[str, Any] = {}


class Learnt(Struct, frozen=True, kw_only=True):
    """What came of learning from an agent's feedback."""

    published: bool
    reason: str
    #: The one in force afterwards.
    vocabulary: VocabularyVersion
    added: dict[str, list[str]]
    checks: list[VocabularyCheck]
    #: How many rated turns newly reach the right tool.
    gained: int


class ScanFinding(Struct, frozen=True, kw_only=True):
    """A finding of a scan. The router sets `id`, `new` and `triage`."""

    severity: Severity
    rule: str
    subject: str
    message: str
    file: str
    line: int | None = None
    reproduction: list[str] = []
    fix: str | None = None
    #: The same in every scan that finds this rule broken for this subject.
    id: str = ""
    new: bool = True
    triage: Triage = "open"
    note: str = ""


class Scan(Struct, frozen=True, kw_only=True):
    """One hunt in a project. The router sets `number`, `at` and `fixed`."""

    project: str
    file: str
    findings: list[ScanFinding]
    undecided: list[str] = []
    asked: int = 0
    #: Whether it passed its gate; None if it had none.
    passed: bool | None = None
    number: int = 0
    at: float = 0
    #: What the last scan of this file found, and this one does not.
    fixed: list[ScanFinding] = []

    @property
    def new(self) -> list[ScanFinding]:
        return [finding for finding in self.findings if finding.new]


_ENCODER = msgspec.json.Encoder(decimal_format="number", enc_hook=exact)


def encode(message: object, *, sort: bool = False) -> bytes:
    """Give a message as JSON, with decimals as exact numbers. With `sort`, equal messages give equal bytes."""
    try:
        return (canonical if sort else _ENCODER.encode)(message)
    except (ValueError, TypeError, RecursionError) as error:
        raise UsageError(
            f"a value cannot be written as JSON ({type(error).__name__}): give plain Unicode JSON"
        ) from None


def decode(encoded: bytes | str, shape: type[T]) -> T:
    """Read a message. A fraction that a float would change is read as a `Decimal`."""
    try:
        return _decoder(shape).decode(encoded)  # type: ignore[arg-type, no-any-return]
    except (msgspec.DecodeError, RecursionError, ArithmeticError) as error:
        raise UsageError(f"the message cannot be read: {error}") from None


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, float_hook=_fraction)


def _fraction(text: str) -> float | Decimal:
    number = Decimal(text)
    return float(text) if Decimal(repr(float(text))) == number else number
