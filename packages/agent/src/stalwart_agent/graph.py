"""Describes a team as a graph. The verifier proves this description, and the runtime is compiled from it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from stalwart_agent.declared import AgentFile, Member
from stalwart_agents import Catalogue
from stalwart_agents.rules.policy import Policy
from stalwart_verify import graphs
from stalwart_verify.graphs import END, START, Edge, Graph, Guard, Node
from stalwart_verify.graphs.binding import with_policy
from stalwart_verify.graphs.format import Privilege

GUARD = "team"


def model_node(agent: str) -> str:
    return f"{agent}_model"


def tools_node(agent: str) -> str:
    return f"{agent}_tools"


def describe(declared: AgentFile, policy: Policy, entry: str | None = None) -> Graph:
    """Describe the team that `entry` leads, or with None every team of the file. Each turn starts at its entry."""
    catalogue = policy.catalogue
    teams = {name: declared.team(name) for name in ([entry] if entry else _entries(declared))}
    agents = {name: agent for team in teams.values() for name, agent in team.items()}
    edges = [Edge(source=START, target=model_node(name), line=agents[name].line) for name in teams]
    edges += (edge for agent in agents.values() for edge in _edges(agent))
    if len(teams) > 1:  # They share no conversation.
        turns = ((name, first) for first, team in teams.items() for name in team)
        edges += (Edge(source=model_node(name), target=model_node(first), kind="turn") for name, first in turns)
    tools = (
        graphs.Tool(name=name, kind=tool.kind, untrusted=tool.untrusted, undo=tool.undo, line=declared.tools[name].line)
        for name, tool in catalogue.tools.items()
    )
    nodes = (node for agent in agents.values() for node in _nodes(agent))
    graph = Graph(
        name=", ".join(teams),
        file=declared.file,
        nodes=(Node(id=START, kind="start"), *nodes, Node(id=END, kind="end")),
        edges=tuple(edges),
        tools=tuple(tools),
        guards=(Guard(id=GUARD),),
        stores=tuple(_stores(declared, catalogue, agents)),
        runs=declared.runs,
    )
    return with_policy(graph, policy)


def _entries(declared: AgentFile) -> list[str]:
    """Give the agents from which all the others are reached."""
    targets = {name for agent in declared.agents.values() for name in agent.hands_off_to}
    entries: list[str] = []
    reached: set[str] = set()
    for name in sorted(declared.agents, key=lambda name: name in targets):
        if name not in reached:
            entries.append(name)
            reached.update(declared.routes(name))
    return entries


def _nodes(agent: Member) -> Iterator[Node]:
    name, privilege = agent.name, cast(Privilege, agent.privilege)
    yield Node(id=model_node(name), kind="model", agent=name, privilege=privilege, line=agent.line)
    tools, line = tuple(agent.tools), agent.tools_line
    yield Node(id=tools_node(name), kind="tools", agent=name, privilege=privilege, tools=tools, guard=GUARD, line=line)


def _edges(agent: Member) -> Iterator[Edge]:
    model, tools = model_node(agent.name), tools_node(agent.name)
    yield Edge(source=model, target=tools, line=agent.tools_line)
    yield Edge(source=tools, target=model, kind="next", line=agent.tools_line)
    for name in agent.hands_off_to:
        yield Edge(source=model, target=model_node(name), kind="handoff", line=agent.hands_off_line or agent.line)
    yield Edge(source=model, target=END, line=agent.line)


def _stores(declared: AgentFile, catalogue: Catalogue, agents: Mapping[str, Member]) -> Iterator[graphs.Store]:
    def users(names: Sequence[str]) -> list[str]:
        return [name for name, agent in declared.agents.items() if {name, *agent.tools}.intersection(names)]

    exposed = any(
        agent.privilege == "low" or any(catalogue.tools[tool].untrusted for tool in agent.tools)
        for agent in declared.agents.values()
    )
    for name, store in declared.stores.items():
        writers, readers = users(store.written_by), users(store.read_by)
        yield graphs.Store(
            id=name,
            writers=tuple(tools_node(each) for each in writers if each in agents),
            readers=tuple(tools_node(each) for each in readers if each in agents),
            # What an agent outside this graph has read is not followed, so the worst is assumed.
            untrusted=exposed and not agents.keys() >= set(writers),
            line=store.line,
        )
