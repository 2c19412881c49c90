"""One tool behind the guardrail. The SDK asks about a call three times: pause it? reject it? run it."""

import json
import logging
from asyncio import current_task
from collections.abc import Mapping
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass
from inspect import isawaitable
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    ToolApprovalItem,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from stalwart_agents import Guardrail, UsageError
from stalwart_agents.guardrails import Verdict
from stalwart_agents.guardrails.adapting import check, off_loop, report, returned, told
from stalwart_openai_agents import outcomes, runs, sdk
from stalwart_openai_agents.arguments import as_call, is_blank
from stalwart_openai_agents.listing import Listing
from stalwart_openai_agents.outcomes import Outcome
from stalwart_openai_agents.runs import Wrapper

logger = logging.getLogger("stalwart_agents")


@dataclass
class _Seen:
    """What one of the SDK's questions found out about a call, for those that follow."""

    usage: object  # One object for a run and for its tools' contexts.
    call: tuple[str, str]
    arguments: object
    #: With a ticket, the call is admitted. Without, it is stopped or only previewed.
    verdict: Verdict
    taken: bool = False

    def take(self) -> bool:
        """Claim the admission, which goes either to the body or back to the ledger, and only once."""
        free, self.taken = bool(self.verdict.ticket) and not self.taken, True
        return free


_seen: ContextVar[_Seen | None] = ContextVar("stalwart_seen", default=None)


def gate_of(tool: object) -> "Gate | None":
    gate = getattr(sdk.invoker_of(tool), "__self__", None)
    return gate if isinstance(gate, Gate) else None


class Gate:
    """Makes `guarded`, a copy of a tool whose calls are checked. With `checked` false it only passes the run on."""

    def __init__(self, tool: FunctionTool, listing: Listing, *, checked: bool) -> None:
        self.tool, self.listing, self.checked = tool, listing, checked
        self.name = tool.qualified_name
        self._is_agent = sdk.agent_of(tool) is not None
        guarded = self.guarded = copy(tool)
        sdk.report_errors(guarded, outcomes.note_error)
        if server := sdk.server_of(tool):
            outcomes.watch(server)
        #: Whether nothing else can pause or reject its calls. An agent may put a policy round any MCP tool.
        self._ours_alone = not (tool.needs_approval or tool.tool_input_guardrails or server or self._is_agent)
        # With an invoker that is not its own, the SDK consults `needs_approval` whatever the arguments' types.
        self._body, guarded.on_invoke_tool = guarded.on_invoke_tool, self._invoke
        if checked:
            guarded.needs_approval = self._pause
            guarded.tool_input_guardrails = [
                *(tool.tool_input_guardrails or ()),
                ToolInputGuardrail(self._screen, name="stalwart"),
            ]

    @property
    def _rail(self) -> Guardrail:
        if self.listing.rail is None:
            raise UsageError("the MCP servers' tools are not known yet: `await guard.list_tools()` first")
        return self.listing.rail

    async def _pause(self, wrapper: Wrapper, arguments: dict[str, Any], call_id: str, *, early: bool = False) -> bool:
        """Pause for a confirm, or for the tool's own policy; never for a call that no yes could let run."""
        call = {"tool": self.name, "arguments": arguments, "id": call_id}
        # About a call that paused before, the SDK asks while it plans the resumed step, ahead of the call's own task.
        last = self._ours_alone and not early and call_id not in runs.asked(wrapper)
        verdict = await self._judge(wrapper, call, runs.context_of(wrapper), admit=last)
        if verdict.proceed:
            return await self.wants_approval(wrapper, arguments, call_id)
        if verdict.confirmation is None or verdict.action == "refrain":
            return False
        if verdict.confirmation["session"] is None and "grounding" in verdict.confirmation["rules"]:
            logger.warning("no tool's result can ground a value, since the run's context has no `session_id`")
        _seen.set(None)
        runs.note_question(wrapper, call, verdict.confirmation)
        return True

    async def _judge(self, wrapper: Wrapper, call: dict[str, Any], known: dict[str, Any], *, admit: bool) -> Verdict:
        """Check a call, and record a refusal or a question. Without `admit`, one that may run is only previewed."""
        rail = self._rail
        verdict = await off_loop(rail, check if admit else _foresee, rail, call, known)
        seen = _Seen(wrapper.usage, (self.name, call["id"]), call["arguments"], verdict)
        _seen.set(seen)
        if verdict.ticket and (task := current_task()):
            # A hook that raises, or a cancelled run, can still keep the body from starting.
            task.add_done_callback(lambda _: report(rail.ran, verdict, "failed") if seen.take() else None)
        return verdict

    async def unparsed(self, wrapper: Wrapper, agent: Agent[Any], call: ResponseFunctionToolCall) -> None:
        """Decide on a call whose arguments the SDK cannot parse. It would pause on it without asking us."""
        if not (is_blank(call.arguments) and await self._pause(wrapper, {}, call.call_id, early=True)):
            # This is no yes to the guardrail: it only takes the call on to its check.
            wrapper.approve_tool(ToolApprovalItem(agent=agent, raw_item=call))

    async def wants_approval(self, wrapper: Wrapper, arguments: dict[str, Any], call_id: str) -> bool:
        """Ask the tool's own `needs_approval`, as the SDK would have."""
        policy = self.tool.needs_approval
        if not callable(policy):
            return bool(policy)
        if sdk.changed_by_validation(self.tool, json.dumps(arguments)):
            return True
        answer = policy(wrapper, arguments, call_id)
        return bool(await answer if isawaitable(answer) else answer)

    async def _screen(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        """Take the person's answer, and reject what may not run, so that no hook sees it start."""
        context, rail, call_id = data.context, self._rail, data.context.tool_call_id
        if seen := self._seen(context):
            return _screened(seen.verdict)
        call = as_call(self.name, call_id, context.tool_arguments)
        known, note = runs.context_of(context), runs.asked(context).get(call_id)
        if note and note["call"] == call:
            if sdk.answer_to(context, self.name, call_id):
                known["confirmation"] = await off_loop(rail, relay, rail, note, known, True)
            elif not context.is_tool_approved(self.name, call_id):
                return ToolGuardrailFunctionOutput.allow()  # The SDK's optional pass before it pauses.
        # Shadow mode lets unreadable arguments by, but it was we who waved them past the tool's own approval.
        waved = bool(self.tool.needs_approval) and isinstance(call["arguments"], str)
        verdict = await self._judge(context, call, known, admit=not waved)
        if waved and verdict.proceed:
            return ToolGuardrailFunctionOutput.reject_content("The arguments are not one JSON object.")
        return _screened(verdict)

    def _seen(self, context: ToolContext[Any]) -> _Seen | None:
        seen = _seen.get()
        ours = seen and seen.usage is context.usage and seen.call == (self.name, context.tool_call_id)
        return seen if ours else None

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        """Run the tool, admitting the call if that is still to do, and report what became of it."""
        if not self.checked:
            return (await self.run_body(context, arguments)).output
        rail, call_id, seen = self._rail, context.tool_call_id, self._seen(context)
        call = as_call(self.name, call_id, arguments)
        admitted: Any
        if self._is_agent and sdk.inner_run_is_paused(context):  # It was admitted before the pause.
            known = runs.context_of(context)
            earlier = await off_loop(rail, lambda: rail.history(known, call_id=call_id)) if known.get("session") else []
            admitted = next((each for each in reversed(earlier) if each.tool == self.name), None)
        elif seen and seen.arguments == call["arguments"] and seen.take():
            admitted = seen.verdict
        else:
            admitted = await off_loop(rail, check, rail, call, runs.context_of(context))
            if not admitted.proceed:
                sdk.exempt_from_output_schema(context)
                return told(admitted)
        try:
            outcome = await self.run_body(context, arguments)
        except BaseException as error:
            await self._raised(admitted, error)
            raise
        if outcome.error is not None:
            await self._raised(admitted, outcome.error)
        elif admitted is not None and not (self._is_agent and sdk.inner_run_is_paused(context)):
            await off_loop(rail, returned, rail, admitted, outcome.result, self._is_agent or outcome.modelled)
        return outcome.output

    async def run_body(self, context: ToolContext[Any], arguments: str) -> Outcome:
        outcome = Outcome()
        watching, inside = outcomes.current.set(outcome), runs.enclosing.set(runs.outermost(context))
        try:
            outcome.output = await self._body(context, "{}" if self.checked and is_blank(arguments) else arguments)
        finally:
            runs.enclosing.reset(inside)
            outcomes.current.reset(watching)
        outcome.flagged = outcome.flagged and sdk.server_of(self.tool) is not None
        return outcome

    async def _raised(self, admitted: Any, error: BaseException) -> None:
        if admitted is not None:
            await off_loop(self._rail, report, self._rail.raised, admitted, error)


def relay(rail: Guardrail, note: Mapping[str, Any], context: Mapping[str, Any], yes: bool) -> str | None:
    """Give the ledger the host's answer to a noted question."""
    return rail.answer(note["confirmation"]["id"], yes, by=context.get("user"))


def _foresee(rail: Guardrail, call: object, context: Mapping[str, Any]) -> Verdict:
    """Record a refusal or a question, but admit nothing."""
    verdict = rail.preview(call, context)
    if not verdict.proceed:
        verdict = check(rail, call, context)
    if verdict.ticket:  # A parallel call has changed the answer.
        rail.ran(verdict, "failed")
        return rail.preview(call, context)
    return verdict


def _screened(verdict: Verdict) -> ToolGuardrailFunctionOutput:
    if verdict.proceed:
        return ToolGuardrailFunctionOutput.allow()
    return ToolGuardrailFunctionOutput.reject_content(told(verdict), verdict.to_dict())
