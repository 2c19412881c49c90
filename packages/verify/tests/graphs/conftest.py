import pytest

from stalwart_verify.graphs import END, START, Edge, Graph, Guard, Node, Tool


@pytest.fixture
def team():
    """Give a maker of a desk that reads an inbox and hands off to billing."""

    def make(desk="standard", billing="high", handoff=True, inbox="read_inbox", **more):
        nodes = [Node(id=START, kind="start"), Node(id=END, kind="end")]
        ways = [(START, "desk_model", "next"), ("desk_model", "billing_model", "handoff")][: 1 + handoff]
        for line, name, privilege, tools in (
            (2, "desk", desk, ("get_order", inbox)),
            (5, "billing", billing, ("pay_back",)),
        ):
            model, node = f"{name}_model", f"{name}_tools"
            nodes.append(Node(id=model, kind="model", agent=name, privilege=privilege, line=line))
            nodes.append(Node(id=node, kind="tools", tools=tools, guard="team", privilege=privilege, line=line + 1))
            ways += [(model, node, "route"), (node, model, "next"), (model, END, "route")]
            if not handoff:
                ways += [(START, model, "route"), (model, model, "turn")]
        parts = {
            "file": "agent.yaml",
            "nodes": tuple(nodes),
            "edges": tuple(Edge(source=source, target=target, kind=kind) for source, target, kind in ways),
            "guards": (Guard(id="team"),),
            "tools": (
                Tool(name="get_order", kind="read"),
                Tool(name=inbox, kind="read", untrusted=inbox != "get_stock"),
                Tool(name="pay_back", kind="write"),
            ),
        }
        return Graph(**parts | more)

    return make
