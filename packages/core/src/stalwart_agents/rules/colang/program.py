"""A Colang policy as flat code. A flow is a list of instructions, each followed by the next unless it says otherwise.

Expressions stay as their text; `expressions` reads them. A 1.0 flow has exactly the elements that NeMo gives it, in
the same places, since NeMo's runtime depends on those places.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from stalwart_agents.errors import Location, RuleSheetError

#: The name of a wait that anything the person says can end.
ANYTHING = "..."
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[ _]+")


class ColangError(RuleSheetError):
    """A Colang policy cannot be read, or cannot be enforced."""


Kind: TypeAlias = Literal["user", "event", "bot", "send", "action", "flow", "library", "unknown"]


class Spec(NamedTuple):
    """Something that a flow waits for or starts.

    user     the person says the intent (1.0) or the text (2.x) `name`
    event    an event arrives
    bot      the bot speaks
    send     an event is created
    action   an action runs
    flow     another flow of the policy runs
    library  a flow of NeMo's library runs, which starts none of the policy's actions
    unknown  something that can do anything; `name` says what
    """

    kind: Kind
    name: str
    #: Each argument's name, or its position, with its expression.
    arguments: tuple[tuple[str, str], ...] = ()
    mode: Literal["await", "start", "activate"] = "await"
    #: The variable after `as`.
    ref: str | None = None
    #: As it is written.
    text: str = ""
    #: False where we know what it might do, but not what it will.
    exact: bool = True


class Assign(NamedTuple):
    line: int
    name: str
    value: str


class Test(NamedTuple):
    line: int
    condition: str
    otherwise: int


class Jump(NamedTuple):
    line: int
    to: int


class Return(NamedTuple):
    line: int
    value: str | None = None


class Abort(NamedTuple):
    line: int


class Global(NamedTuple):
    line: int
    name: str


class Do(NamedTuple):
    line: int
    spec: Spec
    #: The variable that takes its result.
    result: str | None = None


class Case(NamedTuple):
    """When all of `specs` have finished, go on at `to`."""

    specs: tuple[Spec, ...]
    to: int


class Select(NamedTuple):
    """A `when`, or a group joined by `and` and `or`: every case starts, and the first to finish is taken."""

    line: int
    cases: tuple[Case, ...]
    #: Where to go on if every case fails; None to fail too.
    otherwise: int | None = None


Instruction: TypeAlias = Assign | Test | Jump | Return | Abort | Global | Do | Select


@dataclass(frozen=True, kw_only=True, eq=False)
class Flow:
    name: str
    line: int
    code: Sequence[Instruction]
    #: 1.0: `subflow`, `extension`, `parallel`, `continuous`. 2.x: its decorators, and `parallel` if instances overlap.
    traits: frozenset[str] = frozenset()
    priority: float = 1.0
    #: Names with their defaults.
    parameters: tuple[tuple[str, str], ...] = ()
    members: tuple[tuple[str, str], ...] = ()

    def specs(self) -> Iterator[tuple[int, Spec]]:
        """Give all that it waits for or starts, each with its line."""
        for instruction in self.code:
            if isinstance(instruction, Do):
                yield instruction.line, instruction.spec
            elif isinstance(instruction, Select):
                yield from ((instruction.line, spec) for case in instruction.cases for spec in case.specs)

    def assigned(self) -> set[str]:
        """Give the names that it gives a value."""
        names = {name for name, _ in (*self.parameters, *self.members)}
        names.update(each.name for each in self.code if isinstance(each, Assign))
        names.update(each.result for each in self.code if isinstance(each, Do) and each.result)
        return names | {spec.ref for _, spec in self.specs() if spec.ref}

    def declared(self) -> set[str]:
        """Give the names that it declares `global`."""
        return {each.name for each in self.code if isinstance(each, Global)}


@dataclass(frozen=True, kw_only=True, eq=False)
class Program:
    version: Literal["1.0", "2.x"]
    file: str
    lines: Sequence[str]
    flows: Mapping[str, Flow]
    #: 1.0: what the person might say for each intent, and what the bot says for each of its own.
    examples: Mapping[str, Sequence[str]] = field(default_factory=dict)
    messages: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: 2.x: each module, with the line of its import.
    imports: Mapping[str, int] = field(default_factory=dict)

    def at(self, line: int | None) -> Location:
        return Location(self.file, line)

    def unenforceable(self, problem: str, line: int) -> ColangError:
        return ColangError(f"this cannot be enforced on a tool call: {problem}", self.at(line))

    def called(self) -> set[str]:
        """Give the flows that some flow runs."""
        return {spec.name for flow in self.flows.values() for _, spec in flow.specs() if spec.kind == "flow"}

    def family(self, flow: Flow) -> list[Flow]:
        """Give a flow and all that it runs, however indirectly."""
        found = {flow.name: flow}
        waiting = [flow]
        while waiting:
            for _, spec in waiting.pop().specs():
                if spec.kind == "flow" and spec.name not in found:
                    found[spec.name] = self.flows[spec.name]
                    waiting.append(found[spec.name])
        return list(found.values())

    def rails(self) -> list[Flow]:
        """Give the flows that only something outside the policy can run, such as NeMo's configuration of rails."""
        called = self.called()
        uncalled = [flow for flow in self.flows.values() if flow.name not in called]
        if self.version == "2.x":
            return [] if "main" in self.flows else [flow for flow in uncalled if "active" not in flow.traits]
        return [flow for flow in uncalled if "subflow" in flow.traits or not (flow.code and is_wait(flow.code[0]))]


def is_wait(instruction: Instruction) -> bool:
    """Say whether a 1.0 element waits, where the rest compute or act."""
    if isinstance(instruction, Do):
        spec = instruction.spec
        return spec.kind in ("user", "event") or (spec.kind == "bot" and spec.name == ANYTHING)
    return isinstance(instruction, Select)


@lru_cache(maxsize=16_384)
def action_name(name: str) -> str:
    """Give the one spelling of an action's name: NeMo runs `issue_refund` for `IssueRefundAction` too."""
    return _WORD_BREAK.sub("_", name.removesuffix("Action") or name).lower()
