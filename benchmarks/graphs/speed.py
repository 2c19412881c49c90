"""Times the graph verifier on exported graphs. Targets: 1,000 nodes with 200 rules in 5 ms, and 5,000 in 50 ms.

    python benchmarks/graphs/speed.py

Each graph is a team: every agent is a model and a node of three tools, and hands off to the next agent and to one at
random. In `guarded`, the guard holds all the rules. In `proved` it holds none, so each must follow from the graph's
shape. `faulty` is that with one way round the first steps, which breaks a tenth of the rules.
"""

import json
import random
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from stalwart_verify.graphs import END, START, Edge, Graph, Guard, Node, Rule, Tool, read_graph, verify_graph

TARGETS = {1_000: 5, 5_000: 50}
RULES, TOOLS, STEPS = 200, 400, 100


def team(size, sort):
    chance = random.Random(size)
    tools = [Tool(name=f"tool_{n}", kind="write" if n % 2 else "read", untrusted=n % 50 == 0) for n in range(TOOLS)]
    names = [tool.name for tool in tools]
    tools += [Tool(name=f"{word}_{n}", kind="read") for word in ("check", "last") for n in range(STEPS)]
    rules = [Rule(id=f"a{n}", name=f"a{n}", tools=(names[n],), after=((f"check_{n}",),)) for n in range(STEPS)]
    rules += [
        Rule(id=f"b{n}", name=f"b{n}", tools=(names[-n],), not_after=(f"last_{n}",)) for n in range(RULES - STEPS)
    ]

    def step(id, *tools, **more):
        return Node(id=id, kind="tools", tools=tools, guard="guard", **more)

    nodes = [Node(id=START, kind="start"), *(step(f"first_{n}", f"check_{n}", always=True) for n in range(STEPS))]
    ways = [(one.id, other.id, "next") for one, other in pairwise(nodes)]
    ways.append((nodes[-1].id, "model_0", "next"))
    agents = (size - STEPS - 4) // 2
    for n in range(agents):
        nodes += [Node(id=f"model_{n}", kind="model"), step(f"tools_{n}", *chance.sample(names, 3))]
        ways += [(f"model_{n}", f"tools_{n}", "route"), (f"tools_{n}", f"model_{n}", "next")]
        ways += [(f"model_{n}", f"model_{to % agents}", "handoff") for to in (n + 1, chance.randrange(agents))]
    # Once the team has closed a case, later turns go to the node that closed it.
    nodes += [
        step("close", *(f"last_{n}" for n in range(STEPS))),
        Node(id="reply", kind="model"),
        Node(id=END, kind="end"),
    ]
    ways += [("model_0", "close", "route"), ("close", "reply", "next"), ("reply", END, "next"), (END, "close", "turn")]
    ways += [(f"first_{STEPS * 4 // 5 - 1}", "model_0", "route")] * (sort == "faulty")
    return Graph(
        nodes=tuple(nodes),
        edges=tuple(Edge(source=source, target=target, kind=kind) for source, target, kind in ways),
        tools=tuple(tools),
        rules=tuple(rules),
        guards=(Guard(id="guard", rules=tuple(rule.id for rule in rules) if sort == "guarded" else ()),),
    )


def milliseconds(job, times=41):
    spent = []
    for _ in range(times):
        start = time.process_time()
        job()
        spent.append(time.process_time() - start)
    return min(spent) * 1000


def measure(size, sort, file):
    file.write_text(json.dumps(team(size, sort).to_dict()))
    graph = read_graph(file)
    result = verify_graph(graph)
    assert bool(result.findings) == (sort == "faulty")
    loaded, whole = milliseconds(lambda: verify_graph(graph)), milliseconds(lambda: verify_graph(file))
    print(
        f"{len(graph.nodes):>6} {len(graph.edges):>6} {sort:>8} {len(result.findings):>9} {loaded:>8.2f} {whole:>10.2f}"
    )
    return loaded < TARGETS[size]


def main():
    print(f"{RULES} rules; least CPU milliseconds\n nodes  edges    graph  findings   loaded  from file")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "graph.json")
        met = [measure(size, sort, file) for size in TARGETS for sort in ("guarded", "proved", "faulty")]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
