"""All that we need of the SDK and it does not publish. The declared range of releases is this file's range."""

import json
from collections.abc import Callable
from typing import Any

from agents import Agent, FunctionTool, Handoff, RunContextWrapper, RunState
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.mcp import MCPServer
from agents.run_context import _ApprovalRecord
from agents.tool_context import ToolContext


def target_of(handoff: Agent[Any] | Handoff[Any, Any]) -> Any:
    """Give the agent that a handoff leads to, or None for a hand-built one, which chooses it when it runs."""
    if not isinstance(handoff, Handoff):
        return handoff
    return handoff._agent_ref and handoff._agent_ref()


def agent_of(tool: object) -> Agent[Any] | None:
    """Give the agent behind a tool that `as_tool` made."""
    return getattr(tool, "_agent_instance", None)


def server_of(tool: FunctionTool) -> MCPServer | None:
    server = tool._mcp_server_ref and tool._mcp_server_ref()
    return server if isinstance(server, MCPServer) else None


def parts_of(state: RunState[Any]) -> tuple[Any, Any]:
    """Give a paused run's context wrapper and its current agent."""
    return state._context, state._current_agent


def answer_to(wrapper: RunContextWrapper[Any], tool: str, call_id: str) -> bool | None:
    """Give the host's answer to one interruption. `is_tool_approved` would take another's `always_approve` for it."""
    records = wrapper._approvals.values()
    if any(call_id in record.approved or call_id in getattr(record, "live_mcp_grants", ()) for record in records):
        return True
    rejected = any(call_id in record.rejected for record in records) or wrapper.is_tool_approved(tool, call_id) is False
    return False if rejected else None


class _Note(_ApprovalRecord):
    """A value kept with a run, as the message of a standing rejection of a tool that does not exist."""

    value: Any

    def __deepcopy__(self, memo: object) -> "_Note":
        return self  # A note is replaced, never changed.


def read_note(wrapper: RunContextWrapper[Any], name: str) -> Any:
    """Give a note's value, which its readers share and must not change."""
    record = wrapper._approvals.get(name)
    if record is not None and not hasattr(record, "value"):  # It was restored from text.
        write_note(wrapper, name, json.loads(record.sticky_rejection_message or "null"))
    return getattr(wrapper._approvals.get(name), "value", None)


def write_note(wrapper: RunContextWrapper[Any], name: str, value: object) -> None:
    note = _Note(default_decision=False, sticky_rejection_message=json.dumps(value))
    note.value, wrapper._approvals[name] = value, note


def changed_by_validation(tool: FunctionTool, arguments: str) -> bool:
    """Say whether the tool would run with other values than these. The SDK then pauses rather than ask its policy."""
    prepare = getattr(tool.on_invoke_tool, "prepare_arguments", None)
    prepared = prepare and prepare(arguments, tool.name)
    return prepared is not None and not prepared.unchanged


def invoker_of(tool: object) -> Any:
    """Give a tool's invoker, from inside the wrapper that an agent's MCP approval policy puts round it."""
    invoker = getattr(tool, "on_invoke_tool", None)
    return getattr(invoker, "_invoke", invoker)


def report_errors(copied: FunctionTool, to: Callable[[Exception], None]) -> None:
    """Hear of each exception that the SDK turns into text. A copy of a tool has an invoker of its own to change."""
    invoker = invoker_of(copied)
    if handled := getattr(invoker, "_on_handled_error", None):

        def heard(tool: FunctionTool, error: Exception, *rest: Any) -> None:
            to(error)
            handled(tool, error, *rest)

        invoker._on_handled_error = heard


def exempt_from_output_schema(context: ToolContext[Any]) -> None:
    """Let this call's result be plain text, as the SDK's own error messages are."""
    vars(context)["_function_tool_default_failure_handled"] = True


def inner_run_is_paused(context: ToolContext[Any]) -> bool:
    """Say whether the agent behind this call has stopped at an interruption, so that the call is not over."""
    if context.tool_call is None:
        return False
    inner = peek_agent_tool_run_result(context.tool_call, scope_id=get_agent_tool_state_scope(context))
    return bool(getattr(inner, "interruptions", None))
