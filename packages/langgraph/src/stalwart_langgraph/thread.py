"""What a thread's messages say of the person's turns, of the run under way, and of calls that we never saw."""

from collections import Counter, OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.constants import START

from stalwart_agents.guardrails import Guardrail
from stalwart_agents.guardrails.adapting import hearsay
from stalwart_langgraph.messages import (
    SOURCE,
    Proposed,
    as_message,
    identity,
    keys_of,
    mark_of,
    messages_in,
    proposed_at,
)

_MAX_THREADS = 10_000


class Past(NamedTuple):
    """A call that the messages show to have run."""

    proposed: Proposed
    result: ToolMessage
    run: str | None


def _is_human(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) and SOURCE not in message.additional_kwargs


def _first_speaker(messages: Iterable[Any]) -> str | None:
    """Give the name on the first human message, which may be empty."""
    return next((message.name or "" for message in map(as_message, messages) if _is_human(message)), None)


def _is_turn(message: BaseMessage, speaker: str | None) -> bool:
    """Supervisor graphs pass a worker's answer on as a named human message: only one speaker's name counts."""
    return _is_human(message) and (not message.name or message.name == speaker)


def senders(state: Mapping[str, Any], key: str) -> set[str]:
    """Give the name that opens an invocation's input, if it has a human message. No worker can write there."""
    given = messages_in(state.get(START), key)
    with suppress(ValueError, NotImplementedError):  # A graph's input need not be made of messages.
        if (name := _first_speaker(given if isinstance(given, list) else [given])) is not None:
            return {name}
    return set()


def _is_summary(message: Any) -> bool:
    return isinstance(message, BaseMessage) and message.additional_kwargs.get(SOURCE) == "summarization"


def _name(message: BaseMessage, index: int) -> str:
    return message.id or f"message {index}"


def _starts_run(messages: Sequence[Any], index: int) -> bool:
    """A run starts with a turn, or with whatever else wakes an agent that had finished: a timer, a notification."""
    message = as_message(messages[index])
    if isinstance(message, AIMessage | ToolMessage) or _is_summary(message):
        return False
    if index == 0 or _is_turn(message, message.name and _first_speaker(messages)):
        return True
    return isinstance(before := messages[index - 1], AIMessage) and not before.tool_calls


def run_at(messages: Sequence[Any], index: int) -> str | None:
    """Name the run that a message belongs to."""
    starts = (n for n in range(index, -1, -1) if _starts_run(messages, n))
    return next((_name(as_message(messages[n]), n) for n in starts), None)


class Thread:
    """One thread as this process last saw it, so that only new messages are read."""

    def __init__(self) -> None:
        self._lock = Lock()
        #: The turns by message id, with those that have since been trimmed or summarised away.
        self._said: dict[str, str] = {}
        self.turns: list[str] = []
        self.run: str | None = None
        #: The name whose messages are turns, and the last name that was looked for among the thread's inputs.
        self._speaker: str | None = None
        self._vetted = ""
        #: The summary whose turns have been looked for, and the checkpoint that a subgraph last read the turns from.
        self.summary: str | None = None
        self.checkpoint: str | None = None
        #: How many messages have been read, the id of the last, and each turn's place and content.
        self._read = 0
        self._last: str | None = None
        self._places: list[int] = []
        self._contents: list[Any] = []
        #: The first message whose calls may not have been offered to the ledger.
        self._adopted = 0
        #: The calls that this process admitted and started, by our ids for them.
        self.started: set[str] = set()
        #: The calls that this process refused or asked about, by the hash of what they would do.
        self.held: set[int] = set()
        #: The last reply of a thread that was first seen midway. Another process may have started its calls.
        self.inherited: str | None = None

    def new_name(self, messages: Sequence[Any]) -> str | None:
        """Give the first speaker's name, if it is new. Once messages have been trimmed, it may be a worker's."""
        name = _first_speaker(messages)
        if self._speaker is None:
            self._speaker = name
        return name if name != self._vetted else None

    def vet(self, name: str, sent_by: set[str]) -> None:
        """Take a name for the person's only if an input bore it, where the checkpoints show any."""
        with self._lock:
            if sent_by and (name in sent_by) != (name == self._speaker):
                self._speaker = name if name in sent_by else ""
                self._said, self._last, self.summary = {}, None, None
            self._vetted = name

    def new_summary(self, messages: Sequence[Any]) -> str | None:
        found = next((message.id for message in messages[:2] if _is_summary(message)), None)
        return found if found != self.summary else None

    def recall(self, summary: str, earlier: Iterable[Sequence[Any]]) -> None:
        """Take back, from earlier states, the turns that a summary replaced."""
        said = {
            message.id: str(message.text)
            for messages in earlier
            for message in map(as_message, messages)
            if message.id and _is_turn(message, self._speaker)
        }
        with self._lock:
            self._said, self.summary, self._last = said | self._said, summary, None

    def read(self, messages: Sequence[Any], *, midway: bool) -> tuple[list[str], str | None]:
        """Give the person's turns, and the run under way."""
        with self._lock:
            if not self._read and midway:
                self.inherited = next((each.id for each in reversed(messages) if isinstance(each, AIMessage)), None)
            if self._speaker is None:
                self._speaker = _first_speaker(messages)
            if not self._goes_on(messages):
                self._start_again(messages)
            for index in range(self._read, len(messages)):
                if not isinstance(messages[index], AIMessage | ToolMessage) and _starts_run(messages, index):
                    message = as_message(messages[index])
                    self.run = _name(message, index)
                    if _is_turn(message, self._speaker):
                        text = self._said[self.run] = str(message.text)
                        self.turns = [*self.turns, text]  # A check in another task may be reading the old list.
                        self._places.append(index)
                        self._contents.append(message.content)
            self._read, self._last = len(messages), getattr(messages[-1], "id", None) if messages else None
            return self.turns, self.run

    def _goes_on(self, messages: Sequence[Any]) -> bool:
        """Say whether these are the messages already read, with or without more after them."""
        try:
            same = self._last is not None and messages[self._read - 1].id == self._last
            return same and [messages[index].content for index in self._places] == self._contents
        except (IndexError, AttributeError):
            return False

    def _start_again(self, messages: Sequence[Any]) -> None:
        """Keep the turns that were cut from the front. Any others that are gone were edited, or on another branch."""
        present = {getattr(message, "id", None) for message in messages} if self._said else set()
        summarised = any(map(_is_summary, messages[:2]))
        kept: dict[str, str] = {}
        # With nothing in common, this is another conversation under the same thread id.
        if summarised or (self._last and self._last in present) or not present.isdisjoint(self._said):
            for name, text in self._said.items():
                if name in present:
                    break
                kept[name] = text
        self._said, self.turns, self.run = kept, list(kept.values()), next(reversed(kept), None)
        self._read, self._places, self._contents, self._adopted = 0, [], [], 0

    def adopt(self, rail: Guardrail, messages: Sequence[Any], context: Mapping[str, Any]) -> None:
        """Give the ledger the calls that ran without it: before the guard was added, or before a restart."""
        with self._lock:
            start = self._adopted
            replies = [n for n in range(start, len(messages)) if isinstance(messages[n], AIMessage)]
            answered = (messages[n] for n in replies if n < len(messages) - 1)
            if replies and all(self.started.issuperset(keys_of(reply)) for reply in answered):
                self._adopted = replies[-1]
                return
            past, undone = _past(messages, replies)
            known = Counter(call.ticket.identity for call in rail.history(context)) if past and not start else Counter()
            for proposed, result, run in past:
                mark = mark_of(result)
                call = mark.get("instead") or proposed.call
                if start and mark and rail.durable:
                    continue
                # Ids alone would not do: a client that sends the whole conversation each time gets new ones.
                if known and known[same := identity(call)] > 0:  # type: ignore[index]
                    known[same] -= 1  # type: ignore[index]
                    continue
                if mark or hash(identity(call)) not in self.held:
                    _adopt(rail, proposed, result, {**context, "run": run}, undone=run in undone)
            # The last reply's other calls may yet get their results.
            self._adopted = replies[-1] if replies else start


def _adopt(rail: Guardrail, proposed: Proposed, result: ToolMessage, context: dict[str, Any], *, undone: bool) -> None:
    mark = mark_of(result)
    ran = mark.get("instead") or proposed.call
    call = {"name": ran["name"], "args": ran["args"], "id": mark.get("call_id") or proposed.key}
    said = result.content[mark.get("note", 0) :]
    # A result that we did not sign may be our own refusal, stripped by a client, or a host's word that it never ran.
    doubted = undone or result.status == "error" or not (mark or rail.preview(call, context).proceed)
    rail.adopt(call, context, "unknown" if doubted else "ran", hearsay(said) if mark.get("modelled") else said)


def _past(messages: Sequence[Any], replies: Sequence[int]) -> tuple[list[Past], set[str | None]]:
    """Give the calls of these replies that ran, and the runs that were then rolled back."""
    past: list[Past] = []
    undone: set[str | None] = set()
    run, previous = None, -1
    for index in replies:
        if "rollback" in (mark := mark_of(messages[index])):
            undone.add(mark["run"])
        if previous < 0 or any(_starts_run(messages, n) for n in range(previous + 1, index)):
            run = run_at(messages, index)
        previous = index
        for proposed in proposed_at(messages, index) if messages[index].tool_calls else ():
            result = proposed.result
            if result and mark_of(result).get("ran", SOURCE not in result.additional_kwargs):
                past.append(Past(proposed, result, run or "before the first turn"))
    return past, undone


class Threads:
    """The threads used most recently. One that is dropped is read again from its messages."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._threads: OrderedDict[str, Thread] = OrderedDict()

    def of(self, session: object) -> Thread:
        if session is None or session == "":
            return Thread()
        with self._lock:
            name = str(session)
            thread = self._threads[name] = self._threads.pop(name) if name in self._threads else Thread()
            if len(self._threads) > _MAX_THREADS:
                self._threads.popitem(last=False)
            return thread
