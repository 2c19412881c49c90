"""Random descriptions, with stores, turns and errors, against a search that keeps whole histories."""

import random
from collections import Counter

from stalwart_verify.graphs import END, START, Edge, Graph, Guard, Node, Rule, Store, Tool, verify_graph

TOOLS = (
    Tool(name="inbox", kind="read", untrusted=True),
    Tool(name="verify", kind="read"),
    Tool(name="salaries", kind="read"),
    Tool(name="pay", kind="write"),
)
RULES = (
    Rule(id="first", name="first", tools=("pay",), after=(("verify",),)),
    Rule(id="late", name="late", tools=("pay",), not_after=("salaries",)),
    Rule(id="inbox", name="inbox", tools=("pay",), not_after=("inbox",)),
    Rule(id="ask", name="ask", tools=("salaries",), asks=True),
)


def generate(chance):
    ids = [f"n{number}" for number in range(chance.randint(2, 8))]
    nodes = [Node(id=START, kind="start"), Node(id=END, kind="end")]
    for id in ids:
        tools = tuple(tool.name for tool in chance.sample(TOOLS, chance.choice([0, 1, 1, 2])))
        nodes.append(
            Node(
                id=id,
                kind="tools" if tools else chance.choice(["model", "step"]),
                tools=tools,
                guard="guard",
                always=tools == ("verify",),
                asks=chance.random() < 0.3,
                privilege=chance.choices(["low", "standard", "high"], [1, 12, 6])[0],
            )
        )
    ways = [(START, chance.choice(ids), "route") for _ in "ab"]
    ways += [(id, chance.choice([*ids, END]), chance.choice(["next", "route", "error"])) for id in ids * 2]
    ways.append((END, chance.choice([START, *ids]), "turn"))
    return Graph(
        nodes=tuple(nodes),
        edges=tuple(Edge(source=source, target=target, kind=kind) for source, target, kind in ways),
        tools=TOOLS,
        rules=RULES,
        guards=(Guard(id="guard", rules=tuple(rule.id for rule in RULES if chance.random() < 0.5)),),
        stores=(Store(id="notes", writers=(chance.choice(ids),), readers=(chance.choice(ids),)),)
        * chance.randint(0, 1),
    )


def search(graph):
    """Give the fewest steps to each fault. A history is the set of things that have happened."""
    nodes, held = {node.id: node for node in graph.nodes}, graph.guards[0].rules
    reached = {START}
    for _ in nodes:
        reached |= {edge.target for edge in graph.edges if edge.source in reached}
    ordinary = {tool for node in graph.nodes if node.privilege != "high" for tool in node.tools}
    level, seen, faults, depth = {(START, frozenset())}, set(), {}, 0
    while level:
        seen |= level
        following = set()
        for id, history in level:
            node, own = nodes[id], "another's" not in history
            tainted = "hidden" in history or ("inbox" in history and "inbox" not in held)
            wrong = {
                ("QG003", "pay"): own and "first" not in held and "verified" not in history,
                ("QG004", "pay"): any(name in history and id not in held for name, id in LATE),
                ("QG002", "salaries"): own and "ask" not in held and not (node.asks or "yes" in history),
                ("QG010", "pay"): node.privilege == "high" and tainted,
                **{
                    ("QG010", tool): node.privilege == "high" and tool not in ordinary and history & {"inbox", "hidden"}
                    for tool in ("verify", "salaries")
                },
            }
            for (rule, tool), holds in wrong.items():
                if holds and tool in node.tools:
                    faults.setdefault((rule, id, tool), depth)
            after = history | ({"inbox", "salaries"} & set(node.tools) if own else set())
            after |= {"hidden"} if node.privilege == "low" else set()
            for edge in graph.edges:
                if edge.source == id:
                    ended = edge.kind != "error"
                    now = after | {"verified"} if node.always and ended else after
                    now = now | {"yes"} if node.asks and ended else now
                    spent = node.tools or node.kind == "model" or edge.kind == "turn"
                    following.add((edge.target, now - {"yes"} if spent else now))
            for store in graph.stores:
                if id in store.writers and ("inbox" in node.tools or after & {"inbox", "hidden"}):
                    following |= {(to, frozenset(["hidden", "another's"])) for to in store.readers if to in reached}
        level, depth = following - seen, depth + 1
    return faults


LATE = (("salaries", "late"), ("inbox", "inbox"))


def test_the_findings_and_their_lengths_are_those_of_exhaustive_search_and_each_clean_graph_is_certified():
    counts = Counter()
    for seed in range(1000):
        graph = generate(random.Random(seed))
        result = verify_graph(graph)
        ways = {(edge.source, edge.target, edge.kind) for edge in graph.edges}
        ways |= {(*store.writers, *store.readers, "store") for store in graph.stores}
        lengths = {}
        for finding in result.findings:
            lengths.setdefault((finding.rule, finding.node, finding.tool), len(finding.path) - 1)
            steps = zip(finding.path, finding.path[1:], strict=False)
            assert {(one.node, other.node, other.via) for one, other in steps} <= ways, seed
            counts.update([finding.rule, *(hop.via for hop in finding.path)])

        assert lengths == search(graph), seed
        if not lengths and result.asked:
            assert result.certificate.check(), seed
            counts["certified"] += 1
    assert min(counts[each] for each in ("QG002", "QG003", "QG004", "QG010", "store", "turn", "certified")) >= 10
