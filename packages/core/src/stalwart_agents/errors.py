"""The errors of the engine. One `except StalwartError` catches them all.

StalwartError
├── InputError            something we were given cannot be read; it says where
│   ├── AgentFileError    agent.yaml
│   ├── CatalogueError    a tool list, or tool_kinds.yaml
│   ├── RuleSheetError    a rule sheet
│   └── TraceError        a file of recorded conversations
├── UsageError            the host program called us wrongly
├── ApprovalError         a confirmation cannot be answered
├── NothingHappened       raised by a tool that is sure it had no effect
├── ModelKeyMissing       the environment lacks the key of a model's provider
├── ModelUnavailable      a model cannot be used here
├── NotVerified           an agent has a way through its checks
├── HunterUnavailable     a check could not be run, so nothing was checked
├── RulebookNotHeld       an agent's rulebook could not be put in force
├── ToolUnavailable       an agent lists a tool that nothing runs
├── RunTooLong            a run passed its `max_steps`
├── StateConflict         two steps wanted one conversation at once
├── ThumbRefused          a thumb would record a false case
├── StorageError          a store could not be read or written
└── CallStopped           (in `guardrails`) CallRefused, ConfirmationNeeded
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple


class Location(NamedTuple):
    """A place in an input. Content given as a Python mapping has no lines, so `file` holds the path to the key."""

    file: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part is not None)


class StalwartError(Exception):
    """Something stopped us; the message says what to change."""


class InputError(StalwartError):
    """An input cannot be read: `file`, `line` and `column` say where, and `problem` says why and how to mend it."""

    def __init__(self, problem: str, at: Location | None = None) -> None:
        super().__init__(problem, at)
        self.problem = problem
        self.at = at
        self.file = at.file if at else None
        self.line = at.line if at else None
        self.column = at.column if at else None

    def __str__(self) -> str:
        return f"{self.at}: {self.problem}" if self.at else self.problem


class AgentFileError(InputError):
    """agent.yaml says something that we cannot read, at a `line` of the `file`."""

    def __init__(
        self, problem: str, at: Location | None = None, *, file: str | None = None, line: int | None = None
    ) -> None:
        super().__init__(problem, Location(file, line) if file else at and Location(at.file, at.line))


class CatalogueError(InputError):
    """A tool list or a file of tool kinds cannot be read."""


class RuleSheetError(InputError):
    """A rule sheet cannot be read, or names something that does not exist."""


class TraceError(InputError):
    """A file of recorded conversations cannot be read."""


class UsageError(StalwartError, ValueError):
    """The host program passed an option or a value that we do not take."""


class ApprovalError(StalwartError):
    """It cannot be answered: `why` is `unknown`, `expired`, `used`, `declined`, `cancelled` or `not_permitted`."""

    def __init__(self, message: str, why: str) -> None:
        super().__init__(message, why)
        self.why = why

    def __str__(self) -> str:
        return str(self.args[0])


class NothingHappened(StalwartError):
    """Raise this from a tool that is sure it had no effect: its limits are released, and it may be tried again."""


class ModelKeyMissing(StalwartError):
    """A model's provider needs a key that the environment lacks: `variable` names it. Nothing was sent."""

    def __init__(self, provider: str, variable: str) -> None:
        super().__init__(provider, variable)
        self.provider = provider
        self.variable = variable

    def __str__(self) -> str:
        return f"the model's provider {self.provider!r} needs a key: set {self.variable} in the environment"


class ModelUnavailable(StalwartError):
    """A model cannot be used here; the message says what to change."""


class StorageError(StalwartError):
    """A store could not be read or written: `store` names it."""

    def __init__(self, store: str, cause: str) -> None:
        super().__init__(store, cause)
        self.store = store

    def __str__(self) -> str:
        return f"the run store {self.store} failed: {self.args[1]}"


class NotVerified(StalwartError):
    """The agent has a way through its checks: `findings` names each, with its `rule` and `tool`. Nothing runs."""

    def __init__(self, message: str, findings: Iterable[Mapping[str, Any]] = ()) -> None:
        self.findings = list(findings)
        super().__init__(message, self.findings)

    def __str__(self) -> str:
        return str(self.args[0])


class HunterUnavailable(StalwartError):
    """A check could not be run, so nothing was checked. It is never a clean result."""


class RulebookNotHeld(StalwartError):
    """An agent's `rulebook` is not what its calls would be checked against, so nothing runs."""

    def __init__(self, rulebook: str, cause: str) -> None:
        super().__init__(rulebook, cause)
        self.rulebook = rulebook

    def __str__(self) -> str:
        problem = "is not the one the tool check holds, and it could not be registered"
        return f"the rulebook {self.rulebook} {problem}: {self.args[1]}"


class ToolUnavailable(StalwartError):
    """An agent lists a tool with nothing to run it: declare its source (`python`, `mcp` or `openapi`)."""


class RunTooLong(StalwartError):
    """A run took more `steps` than its `limit`."""

    def __init__(self, limit: int, steps: int) -> None:
        super().__init__(limit, steps)
        self.limit = limit
        self.steps = steps

    def __str__(self) -> str:
        cure = "raise max_steps, or give the agent fewer tools to choose between"
        return f"the run took {self.steps} steps and its limit is {self.limit}: {cure}"


class StateConflict(StalwartError):
    """Two steps wanted the same part of a run's state at once: `steps` names them."""

    def __init__(self, cause: str, steps: Iterable[str] = ()) -> None:
        self.steps = list(steps)
        super().__init__(cause, self.steps)

    def __str__(self) -> str:
        named = f" ({' and '.join(self.steps)})" if self.steps else ""
        return f"two steps wrote the run's state at once{named}: {self.args[0]}"


class ThumbRefused(StalwartError):
    """A thumb would record a false case, so nothing was recorded. The message says what to thumb instead."""


def did_you_mean(name: str, known: Iterable[str], otherwise: str) -> str:
    """Suggest the known name nearest to a misspelt one, or give the other advice."""
    from difflib import get_close_matches  # Only mistakes pay for this import.

    by_lower = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name[:200].lower(), by_lower, n=1)
    return f"did you mean `{by_lower[nearest[0]]}`?" if nearest else otherwise
