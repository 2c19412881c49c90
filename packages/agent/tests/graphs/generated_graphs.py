"""Random LangGraph graphs, an exhaustive search of their plans, and random runs of the real thing.

The search reads a graph's plan, not its export, and keeps whole histories, not bits.
"""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send

from stalwart_agents import Guardrail
from stalwart_agents.langchain import StalwartToolNode, stalwart_rollback_node
from stalwart_agents.langchain.graph import export_graph, replay_witness
from stalwart_verify.graphs import verify_graph

WRITES = ("refund", "charge", "mail")
KINDS = {
    name: {"kind": "write" if name in WRITES else "read", "untrusted": name == "inbox"}
    for name in ("lookup", "verify", "salaries", "inbox", *WRITES)
}
KINDS["charge"]["undo"] = "refund"
RULES = [
    {"action": "refund", "after": ["verify"]},
    {"action": "mail", "after": ["verify"]},
    {"action": "mail", "not_after": ["salaries"]},
    {"action": "refund", "not_after": ["inbox"]},
    {"action": "mail", "allow": True},
    {"action": "charge", "allow": True},
    {"action": "mail", "requires_confirmation": True},
    {"action": "salaries", "requires_confirmation": True},
    {"action": "inbox", "never": True},
    {"action": "charge", "limit": {"calls": 1000}},
]


@dataclass
class Plan:
    """A node. `kind` is model, step, tools, tool (the tool is the node), graph, or fork (its `inside` run at once)."""

    name: str
    prefix: str
    kind: str
    tools: tuple = ()
    guard: int | None = None
    before: bool = False
    after: bool = False
    high: bool = False
    undoes: bool = False
    #: edge, map, send, command (all to `to`); router, jump (anywhere); or join.
    leaves: str = "edge"
    to: list = field(default_factory=list)
    inside: list = field(default_factory=list)

    @property
    def id(self):
        return self.prefix + self.name


class Case:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.careful = self.random.random() < 0.3
        self.sheets = [[rule for rule in RULES if self.random.random() < 0.4] for _ in range(1 if self.careful else 2)]
        self.top = self.plans("")
        self.every = {plan.id: plan for plan in walk(self.top)}
        self.used = {plan.guard for plan in self.every.values()} - {None}
        self.rules = [rule for rule in RULES if any(rule in self.sheets[guard] for guard in self.used)]
        self.log, self.ids = [], count()
        self.rails = {guard: self.rail(self.sheets[guard]) for guard in self.used}
        self.app = self.build(self.top, InMemorySaver())

    def plans(self, prefix):
        pick, chance = self.random.choice, self.random.random
        kinds = ["model", "model", "step", "tools", "tools", "tools", "tool", "fork"] + ["graph"] * (not prefix)
        names = [f"n{number}" for number in range(self.random.randint(2, 3 if prefix else 7))]
        plans = [self.plan(name, prefix, pick(kinds)) for name in names]
        for plan, following in zip(plans, [*names[1:], END], strict=True):
            plan.before, plan.after = chance() < 0.15, plan.kind != "fork" and chance() < 0.08
            plan.undoes = plan.guard is not None and chance() < (0.9 if self.careful else 0.4)
            ways = ["edge", "map", "map", "send"] + ["router"] * (chance() < 0.4)
            plan.leaves = pick(ways + ["command", "command", "jump"] * (plan.kind in ("model", "step")))
            plan.to = [following if chance() < 0.8 else pick([*names, END])]
            if plan.leaves in ("map", "command", "send"):
                plan.to = list(dict.fromkeys([*plan.to, pick([*names, END])]))
            if plan.kind == "graph":
                plan.inside = self.plans(f"{plan.id}/")
            elif plan.kind == "fork":
                branches = [pick(["model", "step", "tools", "tool"]) for _ in "ab"]
                plan.inside = [self.plan(plan.name + x, prefix, kind) for x, kind in zip("ab", branches, strict=True)]
                plan.leaves, plan.to = "join", [following]
        return plans

    def plan(self, name, prefix, kind):
        plan = Plan(name, prefix, "tools" if kind == "tool" and self.careful else kind)
        if plan.kind == "tool":
            plan.tools = (self.random.choice(["verify", "verify", "salaries", "inbox"]),)
        elif plan.kind == "tools":
            plan.tools = tuple(self.random.sample(list(KINDS), self.random.randint(1, 3)))
            plan.guard = 0 if self.careful else self.random.choice([None, 0, 1])
            plan.high = self.random.random() < 0.25
        return plan

    def tool(self, name, node):
        def run(**_):
            self.log.append((node, name))
            return {}

        return StructuredTool(name=name, description=name, args_schema={"type": "object", "properties": {}}, func=run)

    def rail(self, sheet):
        functions = []
        for name in KINDS:
            functions.append(lambda: "undone")
            functions[-1].__name__ = name

        def say_yes(confirmation):
            rail.approve(confirmation)

        rail = Guardrail(functions, {"rules": sheet}, KINDS, record=False, on_pending=say_yes)
        return rail

    def proposal(self):
        calls = [{"name": name, "args": {}, "id": str(next(self.ids))} for name in KINDS if self.random.random() < 0.5]
        return AIMessage("", tool_calls=calls)

    def build(self, plans, saver=None):
        builder = StateGraph(MessagesState)
        builder.add_edge(START, plans[0].name)
        for plan in plans:
            self.add(builder, plan, [*(each.name for each in plans), END])
        for plan in plans:
            if plan.kind == "fork":
                builder.add_edge([branch.name for branch in plan.inside], plan.to[0])
        before, after = ([plan.name for plan in plans if getattr(plan, when)] for when in ("before", "after"))
        return builder.compile(saver, interrupt_before=before, interrupt_after=after)

    def add(self, builder, plan, anywhere):
        script = Script(self, plan.kind == "model", anywhere if plan.leaves in ("router", "jump") else plan.to)
        options, node = {}, lambda state: script.update()
        if plan.leaves in ("command", "jump"):
            node = lambda state: Command(update=script.update(), goto=script.way())  # noqa: E731
            options = {"destinations": tuple(plan.to)} if plan.leaves == "command" else {}
        elif plan.kind == "graph":
            node = self.build(plan.inside)
        elif plan.tools:
            tools = [self.tool(name, plan.id) for name in plan.tools]
            guarded = plan.guard is not None
            node = StalwartToolNode(tools, self.rails[plan.guard]) if guarded else ToolNode(tools)
            node = tools[0] if plan.kind == "tool" else node
            options = {"error_handler": stalwart_rollback_node(node)} if plan.undoes else {}
        builder.add_node(plan.name, node, **options)
        if plan.kind == "fork":
            for branch in plan.inside:
                self.add(builder, branch, anywhere)
                builder.add_edge(plan.name, branch.name)
        elif plan.leaves == "edge" and plan.to:
            builder.add_edge(plan.name, plan.to[0])
        elif plan.leaves in ("map", "router"):
            builder.add_conditional_edges(plan.name, lambda _: script.way(), plan.to if plan.leaves == "map" else None)
        elif plan.leaves == "send":
            send = lambda state: END if (way := script.way()) == END else Send(way, state)  # noqa: E731
            builder.add_conditional_edges(plan.name, send, plan.to)

    def verify(self):
        models = [id for id, plan in self.every.items() if plan.kind == "model"]
        high = [id for id, plan in self.every.items() if plan.high]
        tools = [{"name": name} for name in KINDS]
        return verify_graph(export_graph(self.app, tools, tool_kinds=KINDS, model_nodes=models, privileged=high))

    def run(self, thread):
        """Hold a conversation with the real graph, and give the calls that ran, a list for each step."""
        config, steps = {"configurable": {"thread_id": thread}, "recursion_limit": 8}, []
        for _ in range(2):
            given = {"messages": [HumanMessage("Go on."), self.proposal()]}
            with suppress(GraphRecursionError):
                for _ in range(4):
                    for _, event in self.app.stream(given, config, stream_mode="checkpoints", subgraphs=True):
                        steps.append(self.log[sum(map(len, steps)) :])
                        given = None if event["next"] else END
                    if given:
                        break
            steps.append(self.log[sum(map(len, steps)) :])
        self.log.clear()
        return steps


class Script:
    def __init__(self, case, proposes, ways):
        self.case, self.proposes, self.ways = case, proposes, ways

    def update(self):
        return {"messages": [self.case.proposal()]} if self.proposes else {}

    def way(self):
        return self.case.random.choice(self.ways)


def walk(plans):
    for plan in plans:
        yield plan
        yield from walk(plan.inside)


def faults(case, plan, tool, called, succeeded, asked):
    """Give what is wrong with one call, after a history of (deaf guards, tool) pairs; None if its guard refuses it."""
    rules = [rule for rule in case.rules if rule["action"] == tool]
    held = [rule for rule in rules if plan.guard is not None and rule in case.sheets[plan.guard]]
    names = {name for _, name in called}
    heard = {name for deaf, name in called if plan.guard not in deaf}
    if any("never" in rule or heard & set(rule.get("not_after", ())) for rule in held):
        return None

    def some(word, among):
        return any(word in rule for rule in among)

    found = set()
    if plan.guard is None:
        found.add("QG001")
        needs_yes = some("requires_confirmation", rules) or (tool in WRITES and not some("allow", rules))
    else:
        guard_asks = some("requires_confirmation", held) or (tool in WRITES and not some("allow", held))
        needs_yes = some("requires_confirmation", rules) and not guard_asks
        if any(("never" in rule or "limit" in rule) and rule not in held for rule in rules):
            found.add("QG005")
    if needs_yes and not asked:
        found.add("QG002")
    if any(rule not in held and not succeeded.issuperset(rule.get("after", ())) for rule in rules):
        found.add("QG003")
    if any(names & set(rule.get("not_after", ())) for rule in rules):
        found.add("QG004")
    ordinary = tool == "inbox" or any(tool in other.tools and not other.high for other in case.every.values())
    if plan.high and "inbox" in names and (tool in WRITES or not ordinary):
        found.add("QG010")
    if tool == "charge" and not (plan.guard is not None and can_roll_back(case, plan)):
        found.add("QG018")
    return {(rule, plan.id, tool) for rule in found}


def deaf_to(case, plan):
    """Give the guards that do not hear of a node's calls."""
    beside = {other.guard for other in case.every.values() if plan.prefix and other.prefix == plan.prefix}
    return frozenset(case.used if plan.kind == "tool" else beside) - {plan.guard}


def following(case, plan):
    """Give the steps that may come after a node in the same turn. A step is the nodes that run at once."""
    if plan.kind in ("fork", "graph"):
        return [tuple(plan.inside[: 1 if plan.kind == "graph" else 2])]
    return leaving(case, next((fork for fork in case.every.values() if is_branch(plan, fork)), plan))


def on_error(case, plan):
    """A handler that rolls back ends its own graph."""
    return [(End(case.every.get(plan.prefix[:-1])),)] * plan.undoes


def is_branch(plan, fork):
    return fork.kind == "fork" and any(plan is branch for branch in fork.inside)


def leaving(case, plan):
    owner = case.every.get(plan.prefix[:-1])
    beside = owner.inside if owner else case.top
    if plan.leaves in ("router", "jump"):
        forks = [tuple(each.inside) for each in beside if each.kind == "fork"]
        return [*((each,) for each in beside), *forks, (End(owner),)]
    names = plan.to + [END] * (plan.leaves == "command")  # A `Command` need not name a node.
    return [(End(owner) if name == END else case.every[plan.prefix + name],) for name in names]


@dataclass
class End:
    """The end of a subgraph, or of the turn."""

    owner: Plan | None

    @property
    def id(self):
        return f"{self.owner.id}/end" if self.owner else "end"


def can_roll_back(case, start):
    waiting, seen = [start], set()
    while waiting:
        plan = waiting.pop()
        if plan.id not in seen:
            seen.add(plan.id)
            if isinstance(plan, Plan) and plan.undoes and plan.guard == start.guard:
                return True
            if isinstance(plan, End):
                steps = leaving(case, plan.owner) if plan.owner else []
            else:
                steps = following(case, plan) + on_error(case, plan)
            waiting += [each for step in steps for each in step]
    return False


def search(case):
    """Visit every state: the step, the tools that were called and that succeeded, and whether a person said yes."""
    first = (case.top[0],)
    waiting, seen, found = [(first, frozenset(), frozenset(), False)], set(), set()
    while waiting:
        step, called, succeeded, asked = waiting.pop()
        if (key := (tuple(each.id for each in step), called, succeeded, asked)) in seen:
            continue
        seen.add(key)
        waiting.append((first, called, succeeded, False))  # An error can end a turn anywhere.
        if isinstance(end := step[0], End):
            nexts = leaving(case, end.owner) if end.owner else []
            waiting += [(each, called, succeeded, asked or end.owner.after) for each in nexts]
            continue
        asked = asked or step[0].before
        histories = {called}
        for plan in step:
            for tool in plan.tools:
                wrong = faults(case, plan, tool, called, succeeded, asked)
                found |= wrong or set()
                if wrong is not None and tool in ("inbox", "salaries"):
                    more = {history | {(deaf_to(case, plan), tool)} for history in histories}
                    histories = more if plan.kind == "tool" else histories | more
        done = succeeded | {"verify" for plan in step if plan.kind == "tool" and plan.tools == ("verify",)}
        asked = asked and not any(plan.tools or plan.kind == "model" for plan in step)
        asked = asked or (step[0].after and step[0].kind != "graph")
        waiting += [(each, history, done, asked) for each in following(case, step[0]) for history in histories]
        waiting += [(each, past, succeeded, step[0].after) for each in on_error(case, step[0]) for past in histories]
    return found


def observed(case, steps):
    """Give the faults of order and of privilege in a real conversation."""
    found, called = set(), frozenset()
    for step in steps:
        for node, tool in step:
            names = {name for _, name in called}
            wrong = faults(case, case.every[node], tool, called, names | {name for _, name in step}, asked=True)
            found |= {("ran though its guard forbids it", node, tool)} if wrong is None else wrong
        called |= {(deaf_to(case, case.every[node]), tool) for node, tool in step}
    return found


def trial(seed, conversations=1):
    """Hold the verifier to the search, to real runs and to its own witnesses on one graph. Give counts and faults."""
    case = Case(seed)
    result = case.verify()
    claimed = {(finding.rule, finding.node, finding.tool) for finding in result.findings}
    expected = search(case)
    wrong = [f"missed {each}" for each in expected - claimed] + [f"invented {each}" for each in claimed - expected]
    counts = Counter(finding.rule for finding in result.findings)
    for finding in result.findings:
        replay = replay_witness(case.app, finding)
        if not replay.reproduced:
            wrong.append(f"not reproduced: {finding}\n  {replay.reason}")
    if case.log:
        wrong.append(f"a replay ran real tools: {case.log}")
    if result.certificate:
        counts["certificates"] += 1
        wrong += [] if (outcome := result.certificate.check()) else [outcome.reason]
    for number in range(conversations):
        steps = case.run(str(number))
        counts["real calls"] += sum(map(len, steps))
        wrong += [f"missed in a real run: {each}" for each in observed(case, steps) - claimed]
    return counts, [f"seed {seed}: {each}" for each in wrong]
