"""What agent.yaml declares."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from stalwart_agent.tools import Tool, catalogue_of
from stalwart_agents.errors import Location
from stalwart_agents.guardrails.adapting import RuleSource, load_sheet
from stalwart_agents.rules.policy import Policy
from stalwart_client.importing import Source

PRIVILEGES = ("low", "standard", "high")
ON_UNREAD = ("refuse", "model", "ask", "answer")
LIMITS = ("calls", "model_calls", "tokens")
PERIODS = ("conversation", "day", "turn")
MAX_STEPS = 60


@dataclass(eq=False, repr=False)
class Member:
    """One entry of `agents`."""

    name: str
    tools: list[str]
    hands_off_to: list[str]
    #: Those of `model`, `system`, `privilege` and `on_unread` that are given.
    words: dict[str, Any]
    #: The lines of its name, of its tools and of its hand-offs.
    line: int | None = None
    tools_line: int | None = None
    hands_off_line: int | None = None

    @property
    def privilege(self) -> str:
        return str(self.words.get("privilege", "standard"))

    def __repr__(self) -> str:
        return f"Agent({self.name!r}, tools={self.tools!r})"


class Store(NamedTuple):
    """State that outlives a call, through which what one tool wrote can reach whoever calls another."""

    written_by: Sequence[str]
    read_by: Sequence[str]
    line: int | None = None


@dataclass(frozen=True, kw_only=True)
class AgentFile:
    """What agent.yaml declares: the agents, their tools, the stores and the rulebook."""

    path: Path
    agents: Mapping[str, Member]
    tools: Mapping[str, Tool]
    stores: Mapping[str, Store] = field(default_factory=dict)
    budget: Mapping[str, Any] = field(default_factory=dict)
    #: The Python files of tools, by the name that agent.yaml gives each.
    modules: Mapping[str, Path] = field(default_factory=dict)
    #: Where the rest of the tools' code is; None for the folder of agent.yaml.
    code: Sequence[Path] | None = None
    rulebook: RuleSource | None = None
    runs: Literal["atomic", "stop"] = "atomic"
    max_steps: int = MAX_STEPS
    storage: str | None = None
    replies: Mapping[str, Any] | None = None
    answers: Mapping[str, Any] | None = None
    #: Where a server is declared whose tools an agent takes, though they were neither fetched nor named.
    unseen: Sequence[Location] = ()
    sources: Sequence[Source] = field(default=(), repr=False)

    @property
    def file(self) -> str:
        return str(self.path)

    def team(self, entry: str) -> dict[str, Member]:
        """Give the agents that a conversation can reach from the one that it starts with."""
        return {name: self.agents[name] for name in self.routes(entry)}

    def routes(self, start: str) -> dict[str, str]:
        """Give each agent that hand-offs lead to, nearest first, with the first hand-off on the way there."""
        first, queue = {start: start}, deque([start])
        while queue:
            for name in self.agents[at := queue.popleft()].hands_off_to:
                if name not in first:
                    first[name] = name if at == start else first[at]
                    queue.append(name)
        return first

    def catalogue(self) -> dict[str, Any]:
        """Give the tools as plain JSON, which a `Guardrail` or a `Client` also takes."""
        checked = catalogue_of(self.tools).tools
        return {"tools": [tool.entry_for(checked[name]) for name, tool in self.tools.items()]}

    def graph(self, entry: str | None = None) -> dict[str, Any]:
        """Give the graph of every agent, or of those that `entry` leads to, in the format `qls-graph/1`."""
        from stalwart_agent.graph import describe  # It imports this module.

        sheet = None if self.rulebook is None else load_sheet(self.rulebook)
        return describe(self, Policy(sheet, catalogue_of(self.tools)), entry).to_dict()

    def close(self) -> None:
        """Close the connections to MCP servers and HTTP APIs. A later call opens its own again."""
        for source in self.sources:
            source.close()
