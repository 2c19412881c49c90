"""A fault that a hunt suspects, with the changes that might mend it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stalwart_agents.rules.rulebook import Rule
from stalwart_verify.findings import Severity
from stalwart_verify.sheets.scenario import Scenario
from stalwart_verify.sheets.sheet import Sheet


class Change(NamedTuple):
    description: str
    #: The whole sheet's text with it made.
    text: str
    #: Whether the changed sheet stops the fault and leaves the legitimate call as it was, on the real guardrail.
    works: Callable[[Sheet], bool] = lambda _: True


class Doubt(NamedTuple):
    """A way round a rule that a test which we do not model may leave open, and for which we have no example."""

    rule: Rule
    #: As it finishes "We cannot tell whether…".
    whether: str


@dataclass(frozen=True, kw_only=True)
class Fault:
    kind: str
    severity: Severity
    rule: Rule
    #: The tools that a second scan must look at.
    tools: Sequence[str]
    #: What it is about, in words that stay the same when another rule is changed.
    subject: str
    message: str
    #: Plays it on the real guardrail. A second scan has no need to, so it is put off until it is wanted.
    scenario: Callable[[], Scenario | None]
    changes: Callable[[Scenario | None], Sequence[Change]]
