"""The rollback itself. It is one generator of undos to make, which a plain or an async driver runs."""

from collections.abc import Callable, Generator
from inspect import isawaitable
from typing import Any, TypeAlias

from stalwart_agents.catalogue.functions import invoke
from stalwart_agents.errors import NothingHappened, UsageError
from stalwart_agents.guardrails import CallRecord, Guardrail
from stalwart_agents.guardrails.guardrail import as_context
from stalwart_agents.rollback.arguments import UnbuildableError, undo_arguments
from stalwart_agents.rollback.report import Report, Step
from stalwart_agents.values import Json

#: Runs a tool by name, and gives its result. For `arollback` it may be async.
Execute: TypeAlias = Callable[[str, dict[str, Json]], Any]
#: Yields a tool and its arguments, and is sent the result or the exception.
Undoing: TypeAlias = Generator[tuple[str, dict[str, Json]], Any, Any]


def rollback(rail: Guardrail, context: object, execute: Execute | None = None) -> Report:
    """Undo a run's writes, last first, and cancel its waiting confirmations. Calling it again repeats nothing.

    Args:
        rail: the guardrail that admitted the writes.
        context: the context of the run's checks. A session's id alone means its latest run.
        execute: runs an undo. Where not given, tools that are Python functions are called directly.
    """
    steps, reply = _undo_run(rail, context, execute is not None), None
    run = execute or _function_of(rail)
    while not isinstance(call := _advance(steps, reply), Report):
        try:
            reply = run(*call)
            if isawaitable(reply):
                getattr(reply, "close", lambda: None)()
                raise NothingHappened("it is async: roll back with `arollback`")
        except Exception as error:  # noqa: BLE001 - a tool may raise anything, and the report says what
            reply = error
    return call


async def arollback(rail: Guardrail, context: object, execute: Execute | None = None) -> Report:
    """`rollback`, for undos that are async. The ledger and plain functions are called in a thread."""
    from asyncio import to_thread

    steps, reply = _undo_run(rail, context, execute is not None), None
    run = execute or _function_of(rail)
    while not isinstance(call := await to_thread(_advance, steps, reply), Report):
        try:
            reply = await to_thread(run, *call)
            reply = await reply if isawaitable(reply) else reply
        except Exception as error:  # noqa: BLE001 - as above
            reply = error
    return call


def _function_of(rail: Guardrail) -> Execute:
    functions = {name: tool.function for name, tool in rail.catalogue.tools.items() if tool.function}
    return lambda name, arguments: invoke(functions[name], arguments)


def _advance(steps: Undoing, reply: Any) -> Any:
    try:
        return steps.send(reply)
    except StopIteration as done:
        return done.value


def _undo_run(rail: Guardrail, given: object, can_execute: bool) -> Undoing:
    context = {
        name: value for name, value in as_context(given).items() if name not in ("confirmation", "plan", "plan_token")
    }
    tools = rail.catalogue.tools
    harmless = {name for name, tool in tools.items() if tool.fetches or tool.searches_web}
    writes = [
        call
        for call in rail.history(context, this_run=True)
        if call.kind != "read" and call.tool not in harmless and call.outcome != "failed" and call.undoes is None
    ]
    for write in writes:
        undo = tools.get(tools[write.tool].undo or "") if write.tool in tools else None
        if undo and undo.function is None and not can_execute:
            raise UsageError(f"`{undo.name}` is not a Python function, so pass `execute=` to run it")
    cancelled = rail.cancel(context)
    steps: list[Step] = []
    waiting = False
    for write in reversed(writes):
        if waiting and write.undo is None:
            steps.append(Step(write, "waiting", "A later write must be undone first."))
        else:
            steps.append((yield from _undo(rail, context, write)))
            waiting = waiting or steps[-1].state == "waiting"
    return Report(tuple(steps), tuple(cancelled))


def _undo(rail: Guardrail, context: dict[str, Any], write: CallRecord) -> Undoing:
    if write.outcome != "ran":
        said = f" It gave: {str(write.result)[:200]}" if write.result is not None else ""
        return Step(write, "in_doubt", f"It may or may not have happened, so it was not undone.{said}")
    if write.undo is not None:
        return _as_recorded(rail, context, write)
    tools = rail.catalogue.tools
    tool = tools.get(write.tool)
    if tool is None or tool.undo is None:
        return Step(write, "irreversible", "It declares no `undo`.")
    if tool.undo not in tools:
        return Step(write, "failed", f"Its undo, `{tool.undo}`, is not in the tool list.")
    try:
        arguments = undo_arguments(write, tool, tools[tool.undo])
    except UnbuildableError as error:
        return Step(write, "failed", f"`{tool.undo}` was not called: {error}.")

    call = {"tool": tool.undo, "arguments": arguments, "id": _undo_id(write)}
    verdict = rail.check_undo(write, call, context)
    if verdict.confirmation and (token := rail.status(verdict.confirmation).token):
        verdict = rail.check_undo(write, call, context | {"confirmation": token})
    if verdict.confirmation:
        return Step(write, "waiting", verdict.confirmation["sentence"], confirmation=verdict.confirmation)
    if verdict.check == "undo" and not verdict.proceed:  # Another rollback got there first.
        return _as_recorded(rail, context, write)
    if not verdict.proceed:
        return Step(write, "failed", f"`{tool.undo}` was refused ({verdict.rule}): {verdict.reason}")

    reply = yield tool.undo, arguments
    if isinstance(reply, Exception):
        rail.raised(verdict, reply)
    else:
        rail.ran(verdict, result=reply)
    return _as_recorded(rail, context, write)


def _undo_id(write: CallRecord) -> str:
    return f"stalwart-undo-{write.seq}"


def _as_recorded(rail: Guardrail, context: dict[str, Any], write: CallRecord) -> Step:
    """Tell what became of a write's latest undo, from the ledger alone."""
    # By its id, which spares reading the whole session for each write. A host's own `check_undo` may have given none.
    calls = rail.history(context, call_id=_undo_id(write)) or rail.history(context)
    undo = next((call for call in reversed(calls) if call.undoes == write.seq), None)
    if undo is None:
        return Step(write, "in_doubt", "Its session ended during the rollback.")
    if undo.outcome == "ran":
        return Step(write, "undone", f"`{undo.tool}` ran.", undo)
    if undo.result is not None or undo.outcome == "failed":
        return Step(write, "failed", f"`{undo.tool}` gave: {str(undo.result)[:200]}", undo)
    return Step(write, "in_doubt", f"`{undo.tool}` was started, and may or may not have finished.", undo)
