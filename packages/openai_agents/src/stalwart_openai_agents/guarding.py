"""What a program calls."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple

from agents import Agent, RunContextWrapper, RunState, ToolApprovalItem
from agents.result import RunResultBase

from stalwart_agents import Guardrail, UsageError
from stalwart_agents.guardrails.adapting import RuleSource, StrPath, require_one, sentence_for
from stalwart_agents.rollback import Report
from stalwart_openai_agents import runs, sdk
from stalwart_openai_agents.arguments import is_blank, parsed
from stalwart_openai_agents.listing import Listing
from stalwart_openai_agents.runs import Attempt
from stalwart_openai_agents.team import Team
from stalwart_openai_agents.undoing import undo


class Question(NamedTuple):
    """One of the SDK's interruptions, as a person should see it."""

    #: For `state.approve` or `state.reject`.
    interruption: ToolApprovalItem
    sentence: str
    #: The guardrail's confirmation; None where only the tool's own `needs_approval` asks.
    confirmation: dict[str, Any] | None


def guard(
    agent: Agent[Any] | Sequence[Agent[Any]],
    rail: Guardrail | None = None,
    *,
    rules: RuleSource | None = None,
    tool_kinds: StrPath | Mapping[str, Any] | None = None,
    unguarded: Collection[str] = (),
    **options: Any,
) -> "Guard":
    """Check every tool call of an agent, its handoff targets and its agents-as-tools. Then run it as before.

    Args:
        agent: the agent that runs start at, or several. They are changed in place; their tool objects are not.
        rail: a guardrail to use as it is. Where not given, one is built from the agents' tools.
        rules: as for `Guardrail`, and so are `tool_kinds` and all other `options`.
        unguarded: the names of tools and handoffs that may run unchecked.

    Raises:
        UsageError: a tool cannot be guarded, and `unguarded` does not name it.
    """
    options = {"rules": rules, "tool_kinds": tool_kinds, **options}
    require_one(rail, options)
    listing = Listing(rail, options)
    agents: list[Any] = list(agent) if isinstance(agent, list | tuple) else [agent]
    if not agents:
        raise UsageError("there is nothing to guard: give at least one agent")
    return Guard(Team(agents, listing, [unguarded] if isinstance(unguarded, str) else unguarded))


class Guard:
    """What `guard` gives: the guardrail, the sentences for a paused run, and rollback."""

    def __init__(self, team: Team) -> None:
        self._team = team

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise AttributeError(f"a `Guard` has no `{name}`: `guard` changes the agent in place, so run that agent")

    @property
    def rail(self) -> Guardrail:
        """The guardrail. With MCP servers it exists from the first run, or from `list_tools`."""
        if self._team.listing.rail is None:
            raise UsageError("the MCP servers' tools are not known yet: connect them, then `await guard.list_tools()`")
        return self._team.listing.rail

    async def list_tools(self, context: object = None) -> Guardrail:
        """Read the connected MCP servers' tools now, so that a fault in the rules shows before the first run."""
        return await self._team.list_tools(RunContextWrapper(context))

    def questions(self, paused: RunResultBase | RunState[Any]) -> list[Question]:
        """Give what to ask the person about each interruption of a result or a state, inner agents' included."""
        if isinstance(paused, RunState):
            wrapper, items = sdk.parts_of(paused)[0], paused.get_interruptions()
        else:
            wrapper, items = paused.context_wrapper, getattr(paused, "interruptions", [])
        return [_question(wrapper, item) for item in items]

    @asynccontextmanager
    async def atomic(self) -> AsyncIterator[Attempt]:
        """If the block raises, undo the runs made or resumed in it. The error goes on, with the report as a note."""
        block = Attempt()
        entered = runs.attempt.set(block)
        try:
            yield block
        except Exception as error:
            error.add_note(str(await self.rollback(block)))
            raise
        finally:
            runs.attempt.reset(entered)
            if outer := runs.attempt.get():
                outer.runs |= block.runs

    async def rollback(self, run: object) -> Report:
        """Undo a run's writes, last first, through the agent's tools. Calling it again repeats nothing.

        `run` is a result, a state or an attempt; or a run's context, which means the latest run in its session that
        called a tool.
        """
        if isinstance(run, Attempt):
            run.report = await undo(self._team, run.runs.values())
            return run.report
        if isinstance(run, RunResultBase):
            return await undo(self._team, [(run.context_wrapper, run.last_agent)])
        if isinstance(run, RunState):
            return await undo(self._team, [sdk.parts_of(run)])
        return await undo(self._team, [(RunContextWrapper(run), self._team.roots[0])])


def _question(wrapper: RunContextWrapper[Any], item: ToolApprovalItem) -> Question:
    name = item.qualified_name or ""
    is_function = getattr(item.raw_item, "type", None) == "function_call"
    arguments = {} if is_function and is_blank(item.arguments) else parsed(item.arguments)
    confirmation = runs.confirmation_of(wrapper, {"tool": name, "arguments": arguments, "id": item.call_id})
    if confirmation is not None:
        return Question(item, confirmation["sentence"], deepcopy(confirmation))
    return Question(item, sentence_for(name, arguments, item.arguments or str(item.raw_item)), None)
