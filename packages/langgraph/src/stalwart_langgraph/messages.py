"""Reads calls and their results out of a list of messages, and writes the results that no tool gave."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage, convert_to_messages
from langgraph.types import Command

from stalwart_agents.guardrails import CallRecord
from stalwart_agents.guardrails.adapting import BadCallError, plain, read_call
from stalwart_langgraph.place import Place

#: Our entry in a message's `response_metadata`, which no provider is sent.
MARK = "stalwart"
#: LangChain's flag, in `additional_kwargs`, for a message that neither the person nor a tool wrote.
SOURCE = "lc_source"

#: What a tool node makes of one call. A tool may also return a list of these.
Output: TypeAlias = ToolMessage | Command[Any]


class Proposed(NamedTuple):
    """A call of the model's, with the result that the messages hold for it."""

    key: str | None
    call: ToolCall
    result: ToolMessage | None


def messages_in(state: Any, key: str) -> Sequence[Any]:
    if isinstance(state, list):
        return state
    return (state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)) or ()


def as_message(given: Any) -> BaseMessage:
    """A state without `add_messages` keeps tuples and dictionaries as they came."""
    return given if isinstance(given, BaseMessage) else convert_to_messages([given])[0]


def last_reply(messages: Sequence[Any]) -> int | None:
    return next((n for n in range(len(messages) - 1, -1, -1) if isinstance(messages[n], AIMessage)), None)


def identity(call: Mapping[str, Any]) -> bytes | None:
    """Give what two calls share exactly when they would do the same thing."""
    try:
        return read_call({"name": call["name"], "args": call["args"]}).identity
    except BadCallError:
        return None


def _key(owner: str, position: int, call: ToolCall) -> str:
    # Providers send ids that are empty or start again at each turn.
    return f"{owner}/{position}/{call['id'] or ''}"


def locate(call: ToolCall, messages: Sequence[Any], place: Place) -> Proposed:
    """Give our own id for a call, which a replay keeps, and the call as the model made it."""
    index = last_reply(messages)
    calls = () if index is None else messages[index].tool_calls
    found = [n for n, each in enumerate(calls) if each["id"] == call["id"]]
    position = found[0] if len(found) == 1 else place.position
    if index is None or position not in found:
        return Proposed(place.task and _key(place.task, position, call), call, None)
    owner = messages[index].id or place.task
    return Proposed(owner and _key(owner, position, call), calls[position], None)


def keys_of(reply: AIMessage) -> list[str | None]:
    return [reply.id and _key(reply.id, n, call) for n, call in enumerate(reply.tool_calls)]


def proposed_at(messages: Sequence[Any], index: int) -> list[Proposed]:
    """Pair the calls of one reply with the results that follow it."""
    reply: AIMessage = messages[index]
    ours: dict[str, ToolMessage] = {}
    others: dict[str, list[ToolMessage]] = {}
    keys = keys_of(reply)
    for n in range(index + 1, len(messages)):
        message = as_message(messages[n])
        if isinstance(message, AIMessage):
            break
        if isinstance(message, ToolMessage):
            if (key := mark_of(message).get("call_id")) and key in keys:
                ours[key] = message
            else:
                others.setdefault(message.tool_call_id, []).append(message)

    def result(key: str | None, call: ToolCall) -> ToolMessage | None:
        rest = others.get(call["id"] or "")
        return ours.get(key or "") or (rest.pop(0) if rest else None)

    return [Proposed(key, call, result(key, call)) for key, call in zip(keys, reply.tool_calls, strict=True)]


def mark_of(message: BaseMessage) -> Mapping[str, Any]:
    return message.response_metadata.get(MARK) or {}


def stopped(call: ToolCall, key: str | None, text: str, **why: str) -> ToolMessage:
    """Give the result of a call that did not run."""
    mark = {"call_id": key, "ran": False, **why}
    return ToolMessage(
        text, tool_call_id=call["id"] or "", name=call["name"], status="error", response_metadata={MARK: mark}
    )


def recorded(call: ToolCall, record: CallRecord) -> ToolMessage:
    """Give the result of a call that was admitted before, from the ledger."""
    said = record.result if isinstance(record.result, str) else json.dumps(plain(record.result), ensure_ascii=False)
    gave = "" if record.result is None else f" It gave: {said}"
    if record.outcome == "failed":
        return stopped(call, record.call_id, f"Error: this call failed, and nothing happened.{gave}")
    if record.outcome != "ran":
        text = f"Error: this call was started, and may or may not have taken effect. It was not run again.{gave}"
    elif record.undo is not None:
        text = "Error: this call ran, and was then rolled back."
    else:
        text = said
    message = ToolMessage(text, tool_call_id=call["id"] or "", name=call["name"])
    message.status = "success" if text is said else "error"
    sign(message, Proposed(record.call_id, call, None), call_in(record, call))
    return message


def call_in(record: CallRecord, call: ToolCall) -> ToolCall:
    """Give the call that a record holds, which the person may have edited."""
    if record.ticket.identity == identity(call):
        return call
    return {**call, "name": record.tool, "args": plain(record.arguments)}


def sign(message: ToolMessage, proposed: Proposed, ran: ToolCall, *, tell: bool = True, modelled: bool = False) -> None:
    """Note on a result which call it answers and, if that is not what ran, what did."""
    mark: dict[str, Any] = {"call_id": proposed.key, "ran": True}
    if modelled:
        mark["modelled"] = True
    if ran["name"] != proposed.call["name"] or ran["args"] != proposed.call["args"]:
        mark["instead"] = {"name": ran["name"], "args": ran["args"]}
        if tell:
            note, content = edit_note(ran), message.content
            message.content = note + content if isinstance(content, str) else [{"type": "text", "text": note}, *content]
            mark["note"] = len(note) if isinstance(content, str) else 1
    message.response_metadata = {**message.response_metadata, MARK: mark}


def edit_note(call: ToolCall) -> str:
    arguments = json.dumps(call["args"], ensure_ascii=False, default=str)
    return (
        f"The person edited this call into `{call['name']}` with {arguments}. "
        "That was their choice: do not send your own version again.\n\n"
    )


def result_in(output: Any, call: ToolCall, messages_key: str) -> ToolMessage | None:
    """Find a call's result in what its tool returned. A human message in there is flagged as not the person's."""
    if isinstance(output, ToolMessage):
        return output
    found = None
    for message in _added_by(output, messages_key):
        if isinstance(message, ToolMessage) and message.tool_call_id == call["id"]:
            found = message
        elif isinstance(message, HumanMessage):
            message.additional_kwargs = {SOURCE: "tool", **message.additional_kwargs}
    return found


def _added_by(output: Any, messages_key: str) -> Iterator[BaseMessage]:
    for each in output if isinstance(output, list) else [output]:
        if not isinstance(each, Command):
            yield each
            continue
        added = each.update.get(messages_key) if isinstance(each.update, dict) else each.update
        if isinstance(added, list):
            added[:] = map(as_message, added)
            # A hand-off passes the whole conversation on: what already has an id is not the tool's.
            yield from (message for message in added if message.id is None or isinstance(message, ToolMessage))
