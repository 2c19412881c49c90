"""What a conversation keeps in its checkpoints."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeAlias, TypedDict

import msgspec
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph.message import add_messages
from langgraph.types import Interrupt

from stalwart_agents import StorageError
from stalwart_dialogue.reader import Plan
from stalwart_langgraph.messages import Proposed, mark_of, proposed_at

FORMAT = 1
#: A conversation that reaches this many turns forgets the older half.
MAX_TURNS = 200
#: The most that is kept of earlier runs' messages, which is about as much as a model can be shown.
MAX_BYTES = 500_000
_SLIPS = ("catalogue", "schema")


class Run(msgspec.Struct, kw_only=True):
    """One turn, with its confirmations."""

    #: Who is choosing its calls; nobody until the turn has been read.
    by: Literal["reader", "model"] | None = None
    steps: int = 0
    #: The reader's plan, how many calls the run had made before it, and the calls that it has yet to make.
    plan: Plan | None = None
    before: int = 0
    todo: list[dict[str, Any]] = []
    #: The ids of the calls that only looked up a missing value. The person is not shown their results.
    lookups: list[str] = []
    rated: dict[str, Any] | None = None
    #: The agent that has the turn.
    agent: str = ""


class Talk(msgspec.Struct, kw_only=True):
    """A conversation, apart from its messages."""

    format: int = FORMAT
    user: str
    turns: int = 0
    #: When it began or last made a call, in seconds since 1970.
    active: float
    #: What the operator had set when it began.
    settings: dict[str, Any] = {}
    #: The reader's.
    context: dict[str, Any] = {}
    #: Whether the person has just been asked to put a turn in other words.
    asked_again: bool = False
    #: What has been used of the budget, and in which period.
    spent: dict[str, int] = {}
    period: str = ""
    run: Run = msgspec.field(default_factory=Run)

    @classmethod
    def of(cls, state: Mapping[str, Any]) -> "Talk":
        if (found := _FORMAT.decode(state["talk"]).format) > FORMAT:
            cause = f"a conversation has format {found}, and this release reads up to {FORMAT}; upgrade Stalwart"
            raise StorageError("of this agent", cause)
        return _TALK.decode(state["talk"])

    def stored(self) -> bytes:
        return msgspec.json.encode(self)


class _Format(msgspec.Struct):
    format: int


_FORMAT, _TALK = msgspec.json.Decoder(_Format), msgspec.json.Decoder(Talk)


#: A run's turn, and its messages as the checkpointer would store them: their format, and their bytes.
Packed: TypeAlias = tuple[str, str, bytes]


class State(TypedDict):
    #: The latest run's. Earlier runs are packed in `past`, which only a model needs unpacked.
    messages: Annotated[list[AnyMessage], add_messages]
    past: list[Packed]
    talk: bytes
    #: What the host vouched for with this turn.
    facts: Annotated[dict[str, Any], lambda _, latest: latest]


def calls_of_run(messages: Sequence[AnyMessage]) -> list[Proposed]:
    """Give the calls of a run's messages, each with its result if it has one."""
    replies = (n for n, message in enumerate(messages) if isinstance(message, AIMessage))
    return [proposed for n in replies for proposed in proposed_at(messages, n)]


def worth_telling(calls: Iterable[Proposed], run: Run) -> list[Proposed]:
    """Leave out the reader's lookups, and a model's slips: a tool that it does not have, or unfit arguments."""
    if run.by == "model":
        return [each for each in calls if not each.result or mark_of(each.result).get("rule") not in _SLIPS]
    return [each for each in calls if each.call["id"] not in run.lookups]


def turn_of(state: Mapping[str, Any]) -> HumanMessage | None:
    """Give the message that began the latest run, whose id names that run."""
    return next((each for each in state.get("messages", ())[:1] if isinstance(each, HumanMessage)), None)


def turns_of(state: Mapping[str, Any]) -> list[str]:
    """Give all that the person has said, latest last."""
    latest = turn_of(state)
    return [run[0] for run in state.get("past", ())] + ([str(latest.content)] if latest else [])


def with_run(past: Sequence[Packed], turn: str, messages: Sequence[AnyMessage]) -> list[Packed]:
    """Add a run to the earlier ones, within the limits. Of the oldest, only what the person said may be left."""
    runs = [*past[-MAX_TURNS // 2 + 1 :]] if len(past) + 1 >= MAX_TURNS else list(past)
    runs.append((turn, *SERDE.dumps_typed(messages)))
    over, at = sum(len(run[2]) for run in runs) - MAX_BYTES, 0
    while over > 0 and at < len(runs) - 1:
        over, runs[at], at = over - len(runs[at][2]), (runs[at][0], "", b""), at + 1
    return runs


def transcript_of(state: Mapping[str, Any]) -> list[AnyMessage]:
    earlier = (each for _, kind, packed in state["past"] if packed for each in SERDE.loads_typed((kind, packed)))
    return [*earlier, *state["messages"]]


class _Serde(JsonPlusSerializer):
    """MessagePack has no whole number of over 64 bits, and an argument may be one: those travel as decimals."""

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            return super().dumps_typed(obj)
        except TypeError:
            return "msgpack-wide", super().dumps_typed(_with_wide(obj, int, Decimal))[1]

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        if data[0] == "msgpack-wide":
            return _with_wide(super().loads_typed(("msgpack", data[1])), Decimal, int)
        return super().loads_typed(data)


def _with_wide(value: Any, kind: type[int] | type[Decimal], change: Callable[[Any], object]) -> Any:
    def walk(part: Any) -> Any:
        if isinstance(part, kind) and Decimal(part).is_finite():
            return change(part) if abs(int(part)) >= 2**63 and part == int(part) else part
        if isinstance(part, dict):
            return {key: walk(item) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return type(part)(map(walk, part))
        if isinstance(part, AIMessage):
            return part.model_copy(update={"content": walk(part.content), "tool_calls": walk(part.tool_calls)})
        return replace(part, value=walk(part.value)) if isinstance(part, Interrupt) else part

    return walk(value)


SERDE = _Serde()
