"""What a conversation keeps in its checkpoints."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Annotated, Any, Literal, TypedDict

import msgspec
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph.message import add_messages
from langgraph.types import Interrupt

from stalwart_agents import StorageError
from stalwart_dialogue.reader import Plan
from stalwart_langgraph.messages import Proposed, proposed_at

FORMAT = 1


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


class State(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]
    talk: bytes
    #: What the host vouched for with this turn.
    facts: Annotated[dict[str, Any], lambda _, latest: latest]


def calls_of_run(messages: Sequence[AnyMessage]) -> list[Proposed]:
    """Give the calls since the person last spoke, each with its result if it has one."""
    start = next((n for n in range(len(messages) - 1, -1, -1) if isinstance(messages[n], HumanMessage)), 0)
    replies = (n for n in range(start, len(messages)) if isinstance(messages[n], AIMessage))
    return [proposed for n in replies for proposed in proposed_at(messages, n)]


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
        if isinstance(part, kind):
            return change(part) if abs(part) >= 2**63 and part == int(part) else part
        if isinstance(part, dict):
            return {key: walk(item) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return type(part)(map(walk, part))
        if isinstance(part, AIMessage):
            return part.model_copy(update={"content": walk(part.content), "tool_calls": walk(part.tool_calls)})
        return replace(part, value=walk(part.value)) if isinstance(part, Interrupt) else part

    return walk(value)


SERDE = _Serde()
