"""What our two small copies of NeMo's runtime share. They run a policy on real values, to find a conversation.

A value that the host or an action supplies stays open until a flow first looks at it. A machine that meets anything
it cannot be sure of raises `Unsure`, so a conversation that it does finish goes the same way in NeMo.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from copy import copy
from typing import Any, NamedTuple, Self

from stalwart_agents.rules.colang.program import Program, Spec
from stalwart_verify.colang.candidates import Values
from stalwart_verify.colang.evaluate import Evaluator, Raises, Unsure
from stalwart_verify.colang.graph import event_of
from stalwart_verify.colang.logic import Atom, Formula, formula
from stalwart_verify.colang.scopes import Scopes
from stalwart_verify.colang.translate import Ask
from stalwart_verify.reproduction import Reproduction, Step

MAX_STEPS = 5000
#: What it costs a conversation, in turns, that an action gives its next likeliest result; that the host sets a
#: variable; and that it sets one which the policy means to set itself.
_RESULT, _HOST, _OVERRULE = 0.02, 0.2, 1.5


class Move(NamedTuple):
    """What comes from outside: `user` says an intent or a text, an `event` arrives, or a `flow` is started."""

    kind: str
    name: str


class Target(NamedTuple):
    """What to look for: a start that `ask` covers, while its condition does not hold, or with `holding`, does."""

    ask: Ask
    holding: bool = False
    #: Take each name for whatever any 2.x flow last gave it, as if every flow had declared it `global`.
    as_if_global: bool = False


class Reached(Exception):
    """The target was met."""


class Open:
    """An action's result that no flow has looked at yet."""


class Machine(ABC):
    def __init__(self, scopes: Scopes, target: Target, values: Values, written: set[str]) -> None:
        self.program: Program = scopes.program
        self.scopes = scopes
        self.target = target
        self.values = values
        self._written = written
        #: Global variables, and those of them that the host can no longer have set.
        self.context: dict[str, Any] = {}
        self.fixed: frozenset[str] = frozenset()
        self.chosen: dict[Open, Any] = {}
        self.hosts: tuple[Step, ...] = ()
        self.steps: tuple[Step, ...] = ()
        #: The lines that ran, in order.
        self.trail: tuple[int, ...] = ()
        self.line = 0
        self._choose: Callable[[Sequence[float]], int] = lambda _: 0
        self._fuel = MAX_STEPS

    def fork(self, choose: Callable[[Sequence[float]], int]) -> Self:
        """Give a copy that goes on by itself. `choose` picks one of some options, given what each costs."""
        twin = copy(self)
        twin.context, twin.chosen = dict(self.context), dict(self.chosen)
        twin._choose, twin._fuel = choose, MAX_STEPS
        return twin

    def start(self) -> None:  # noqa: B027 - 1.0 does nothing
        """Do what NeMo does before the first turn."""

    @abstractmethod
    def turn(self, move: Move) -> None:
        """Run the policy until it is quiet again."""

    def state(self) -> Hashable:
        """Give all that the rest of a conversation depends on."""
        return self.fixed, frozenset((name, self.shown(value)) for name, value in self.context.items())

    def shown(self, value: object) -> str:
        if isinstance(value, Open):
            return repr(self.chosen[value]) if value in self.chosen else "open"
        return repr({key: self.shown(each) for key, each in value.items()} if isinstance(value, dict) else value)

    def ran(self, line: int) -> None:
        self._fuel -= 1
        if self._fuel < 0:
            raise Unsure("a turn does not end")
        if line:
            self.line = line
            self.trail += (line,)

    def read(self, name: str) -> Any:
        """Give a global variable, which the host may have set if nothing has touched it since."""
        if name not in self.fixed:
            current = self.context.get(name)
            options = [value for value in self.values.of((name,)) if repr(value) != self.shown(current)]
            cost = _OVERRULE if name in self._written else _HOST
            # What is falsy already is seldom worth setting to something else that is.
            costs = [cost * (1 + (not value and not current)) + _RESULT * rank for rank, value in enumerate(options)]
            self.fixed |= {name}
            if choice := self._choose([0, *costs]):
                self.context[name] = options[choice - 1]
                self.hosts += (Step("context", name, self.context[name]),)
        return self.context.get(name)

    def write(self, name: str, value: object) -> None:
        self.context[name] = value
        if name not in self.fixed:
            self.fixed |= {name}

    def settle(self, value: Any, at: tuple[str, ...]) -> Any:
        if not isinstance(value, Open):
            return value
        if value not in self.chosen:
            options = self.values.of(at)
            self.chosen[value] = options[self._choose([_RESULT * rank for rank in range(len(options))])]
        return self.chosen[value]

    def evaluator(self, lookup: Callable[[str], Any]) -> Evaluator:
        return Evaluator(self.program.version, lookup, self.settle)

    def starts(self, spec: Spec, line: int, lookup: Callable[[str], Any]) -> None:
        """Note that something starts, and raise `Reached` if that is what we are looking for."""
        ask = self.target.ask
        if (
            ask.covers(event_of(spec), line)
            and all(call in self.trail for call in ask.calls or ())
            and _holds(formula(ask.condition), self.evaluator(lookup)) is self.target.holding
        ):
            self.steps += (Step("starts", spec.text if spec.kind == "bot" else spec.name, line=line),)
            raise Reached

    def result(self, spec: Spec, line: int) -> Open:
        value = Open()
        self.steps += (Step("returns", spec.name, value, line=line),)
        return value

    def reproduction(self) -> Reproduction:
        steps = [
            Step("returns", step.name, self.chosen.get(step.value, True), line=step.line)
            if step.kind == "returns"
            else step
            for step in self.steps
        ]
        # What happens before the first turn comes before the host's context.
        first = next((place for place, step in enumerate(steps) if step.kind in ("user", "event")), 0)
        return Reproduction((*steps[:first], *self.hosts, *steps[first:]))


def _holds(condition: Formula, evaluator: Evaluator) -> bool:
    if isinstance(condition, Atom):
        try:
            return condition.passes(evaluator.settled(condition.term.text))
        except Raises:
            return False
    if condition is None:
        raise Unsure("the question's condition cannot be worked out")
    return (all if condition.every else any)(_holds(part, evaluator) for part in condition.parts)
