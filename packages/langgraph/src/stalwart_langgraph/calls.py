"""One tool call from start to finish: check it, ask about it, run it once, and report what became of it."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp, ParentCommand, is_invalid_resume
from langgraph.prebuilt.tool_node import ToolCallRequest

from stalwart_agents import StorageError
from stalwart_agents.guardrails import CallRecord, Verdict
from stalwart_agents.guardrails.adapting import check, report, returned
from stalwart_langgraph import messages
from stalwart_langgraph.asking import Answer, Asking
from stalwart_langgraph.guard import CALLER, Guard
from stalwart_langgraph.messages import Output
from stalwart_langgraph.place import Place
from stalwart_langgraph.running import Body
from stalwart_langgraph.steps import Steps
from stalwart_langgraph.thread import Thread

logger = logging.getLogger("stalwart_agents")

_DECLINED = "The person declined this call, so it did not run. Do not try it again: ask them what they want instead."
_CANNOT_ASK = "This call needs a person's yes, and this agent has no way to ask for one, so it did not run."
# The ledger tells a tool that paused itself, and must be entered again, from one that died.
_PAUSED = "Call {key} paused to ask a question of its own, after {answers} of ours."
_MODELLED = " A model had spoken in it."
_RESUMED = "It had paused, and was resumed."


def guarded(guard: Guard, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Steps[Output]:
    """Give a call's result. Its tool runs only if the guardrail admits it, and only once."""
    return _Call(guard, request, handler).steps()


class _Call:
    context: dict[str, Any]
    thread: Thread

    def __init__(self, guard: Guard, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> None:
        self.guard, self.request, self.handler = guard, request, handler
        self.rail = guard.meet(request.runtime.tools)
        self.place = Place(request.runtime.config)
        #: The call as it reached us, and as it now stands, after any edit of the person's.
        self.given: ToolCall = request.tool_call
        self.call: ToolCall = self.given
        self.proposed = messages.locate(self.given, messages.messages_in(request.state, guard.messages_key), self.place)
        self.asking = Asking(self.place, self.given)

    def steps(self) -> Steps[Output]:
        tool = self.request.tool
        if tool is not None and tool.name != self.given["name"]:
            return self.stop(f"This call names `{self.given['name']}` but would run `{tool.name}`, so it did not run.")
        try:
            earlier = yield from self.look_back()
        except StorageError as error:
            # It is not known whether this call ran before, so only shadow mode may go on.
            self.context, self.thread = {"session": self.guard.session(self.place)}, Thread()
            if (verdict := self.rail.preview(self.given, self.context)).action == "shadow":
                return (yield from self.run(verdict))
            return self.stop(f"The call could not be checked, because {error}.")

        if earlier and (answers := self.paused_after(earlier)) is not None:
            self.asking.skip(answers)
            self.call = messages.call_in(earlier, self.given)
            self.rail.ran(earlier, "unknown", _RESUMED)
            return (yield from self.run(earlier, modelled=earlier.result.endswith(_MODELLED)))
        if earlier and earlier.outcome != "failed" and (earlier.kind != "read" or earlier.approved):
            return messages.recorded(self.given, earlier)
        return (yield from self.decide())

    def look_back(self) -> Steps[CallRecord | None]:
        """Work out the context, and give the record of this very call if a replayed node has admitted it before."""
        self.context, self.thread = yield from self.guard.context(self.place, self.request.runtime)
        key = self.proposed.key
        if key is None or self.context["session"] in (None, ""):
            return None
        if self.is_new(key):
            return None
        if found := self.rail.history(self.context, call_id=key):
            return found[-1]
        if not self.rail.durable and key.startswith(f"{self.thread.inherited}/") and self.place.resuming:
            # The process that may have started it took its ledger with it. The guardrail asks about a repeat.
            paused = yield from self.place.pending_interrupt()
            if paused is None:
                self.rail.adopt({**self.given, "id": f"{key}/before a restart"}, self.context, "unknown")
        return None

    def is_new(self, key: str) -> bool:
        """Say whether a call is plainly no replay. With a database it never is: another worker may have it."""
        shared = self.rail.durable and not self.guard.owned
        replayable = shared or self.place.resuming or self.place.nested or CALLER.get()
        return not replayable and key not in self.thread.started

    def paused_after(self, record: CallRecord) -> int | None:
        pattern = _PAUSED.format(key=re.escape(str(record.call_id)), answers=r"(\d+)")
        paused = record.outcome == "unknown" and re.fullmatch(pattern, str(record.result).removesuffix(_MODELLED))
        return int(paused[1]) if paused else None

    def decide(self) -> Steps[Output]:
        answer = yield from self.asking.latest()
        token = None
        if answer:
            self.call = answer.edited or answer.call
            if answer.decision in ("approve", "edit", "reject"):
                # An edit is a no to the model's version, which the model may well send again.
                token = self.relay(answer.confirmation, yes=answer.decision == "approve")
            if answer.decision == "reject":
                said = f" They said: {answer.message}" if answer.message else ""
                return self.stop(_DECLINED + said, decision="refuse", rule="declined")
        if self.tool() is None and self.call["name"] in self.rail.catalogue.tools:
            return self.stop(f"`{self.call['name']}` is not one of this agent's tools.", rule="catalogue")

        verdict = self.check(token)
        if verdict.confirmation and (token := self.yes_to(verdict.confirmation, answer)):
            verdict = self.check(token)
        if verdict.proceed:
            return (yield from self.run(verdict))
        self.thread.held.add(hash(messages.identity(self.given)))
        text = verdict.reason
        if verdict.confirmation:
            if verdict.action == "ask" and (yield from self.place.can_pause()):
                self.asking.ask(self.call, verdict.confirmation, answer)
            if verdict.action == "ask":
                logger.warning("`%s` needs a yes: to ask, a graph needs a checkpointer and a `thread_id`", verdict.tool)
            text = f"{_CANNOT_ASK} {text}"
        return self.stop(text, decision=verdict.decision, rule=verdict.rule, decision_id=verdict.decision_id)

    def check(self, token: str | None) -> Verdict:
        call = {"name": self.call["name"], "args": self.call["args"], "id": self.proposed.key}
        return check(self.rail, call, {**self.context, "confirmation": token} if token else self.context)

    def relay(self, confirmation: dict[str, Any], *, yes: bool) -> str | None:
        with suppress(StorageError):  # With no token, the check that follows refuses or asks again.
            return self.rail.answer(confirmation, yes, by=self.context.get("user"))
        return None

    def yes_to(self, confirmation: dict[str, Any], answer: Answer | None) -> str | None:
        """Find a yes that has been given already: through another channel, or by writing this call as an edit."""
        shown = answer.confirmation if answer and answer.edited else None
        if shown and shown["tool"] == confirmation["tool"] and set(confirmation["rules"]) <= set(shown["rules"]):
            return self.relay(confirmation, yes=True)
        with suppress(StorageError):
            return self.rail.status(confirmation).token if confirmation["session"] else None
        return None

    def tool(self) -> Any:
        if self.call["name"] == self.given["name"]:
            return self.request.tool
        return next((tool for tool in self.request.runtime.tools if tool.name == self.call["name"]), None)

    def stop(self, text: str, **why: str) -> ToolMessage:
        edited = self.call is not self.given and messages.identity(self.call) != messages.identity(self.given)
        return messages.stopped(self.given, self.proposed.key, messages.edit_note(self.call) * edited + text, **why)

    def run(self, admitted: Verdict | CallRecord, *, modelled: bool = False) -> Steps[Output]:
        call, request, body = self.call, self.request, Body(self.context, modelled=modelled)
        if self.proposed.key:
            self.thread.started.add(self.proposed.key)
        if call is not self.given or call["id"] is None:
            call = {**call, "id": call["id"] or ""}
            request = request.override(tool_call=call, tool=self.tool())
        try:
            output: Output = yield body.running(self.handler, request)
        except ParentCommand:
            report(self.rail.ran, admitted)
            raise
        except BaseException as error:
            if isinstance(error, GraphBubbleUp) or is_invalid_resume(error):
                paused = _PAUSED.format(key=self.proposed.key, answers=len(self.asking.answers))
                report(self.rail.ran, admitted, "unknown", paused + _MODELLED * body.modelled)
            else:
                report(self.rail.raised, admitted, error)
            raise
        result = messages.result_in(output, call, self.guard.messages_key)
        returned(self.rail, admitted, result, body.modelled)
        if result is not None:
            edited = call["name"] != self.given["name"] or call["args"] != self.given["args"]
            messages.sign(result, self.proposed, call, tell=edited, modelled=body.modelled)
        return output
