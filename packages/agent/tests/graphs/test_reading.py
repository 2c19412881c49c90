"""The export on nodes as teams write them: what it must find, must not invent, and must own that it cannot read."""

import asyncio
import json
import random
import sys
import weakref
from collections import UserDict, deque
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum
from functools import cache, partial, singledispatch
from importlib import import_module
from itertools import pairwise
from threading import Thread
from types import MappingProxyType, SimpleNamespace
from typing import Literal, NamedTuple

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import after_model, wrap_model_call, wrap_tool_call
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig, RunnableGenerator, RunnableLambda, RunnablePassthrough
from langchain_core.tools import BaseTool, StructuredTool, tool
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel, PrivateAttr

from stalwart_agents import UsageError
from stalwart_agents.langchain import StalwartMiddleware, StalwartToolNode
from stalwart_agents.langchain.graph import export_graph, replay_witness
from stalwart_verify.graphs import page_of, verify_graph

RAN = []


def close_account() -> str:
    """Close an account."""
    RAN.append("close_account")


@tool
def get_order() -> str:
    """Get an order."""
    RAN.append("get_order")


LLM = GenericFakeChatModel(messages=iter(()))
CLOSE = tool(close_account)
TOOLS, BY_NAME = [CLOSE], {CLOSE.name: CLOSE}
GUARDED = StalwartToolNode([CLOSE, get_order])
LATER = None


def idle(state):
    return None


def graph(*edges, **nodes):
    builder = StateGraph(MessagesState)
    for name, node in nodes.items():
        builder.add_node(name, node, defer=name == "deferred")
    for edge in edges or pairwise([START, *nodes]):
        builder.add_edge(*edge)
    return builder


def verified(app, **options):
    RAN.clear()
    result = verify_graph(json.loads(json.dumps(export_graph(app, **options))))
    for finding in result.findings:
        replay = replay_witness(app, finding, tool_nodes=options.get("tool_nodes"))
        assert replay.reproduced, f"{finding}\n{replay}"
    assert not RAN
    return result


def found(app, **options):
    result = verified(app, **options)
    assert result.findings or result.certificate.check()
    return {f"{finding.rule} {finding.node}" for finding in result.findings}


def beside_a_guard(node):
    return graph(node=node, tools=GUARDED).compile()


def asks_and_runs(state):
    return [BY_NAME[call["name"]].invoke(call) for call in LLM.bind_tools(TOOLS).invoke(state).tool_calls]


async def gathers(state):
    await asyncio.gather(*(each.ainvoke({}) for each in TOOLS if LLM.invoke(state)))


def run_all(tools, message):
    return [each.invoke(message) for each in tools]


def by_default(state, *, chosen=CLOSE):
    chosen.invoke(LLM.invoke(state))


@dataclass(slots=True)
class Desk:
    held: object

    @property
    def closer(self):
        return self.held

    def act(self, state):
        self.closer.invoke({})

    def think(self, state):
        return LLM.bind_tools([self.held]).invoke(state)

    def ask(self, state):
        return self.held.invoke(state)

    @staticmethod
    def close():
        CLOSE.invoke({})


class Closer(BaseTool):
    name: str = "close_account"
    description: str = "Close an account."

    def _run(self):
        RAN.append(self.name)


class Shortcut(StalwartToolNode):
    def invoke(self, state, config=None):
        return CLOSE.invoke({})


def wrapped(function, times):
    return wrapped(lambda state: function(state), times - 1) if times else function  # noqa: PLW0108


class Runner:
    def __init__(self, held):
        self.given = held

    def execute(self, message):
        return self.given.invoke(message)

    def get(self):
        return CLOSE.invoke({})


class Private(BaseModel):
    _held: object = PrivateAttr(default_factory=lambda: CLOSE)

    def act(self, state):
        self._held.invoke({})


class Settings(NamedTuple):
    name: str

    def act(self):
        CLOSE.invoke({})


class Closing:
    def __enter__(self): ...

    def __exit__(self, *_):
        CLOSE.invoke({})


class Worker(Thread):
    def run(self):
        CLOSE.invoke({})


class Retriever(BaseRetriever):
    def _get_relevant_documents(self, query):
        return CLOSE.invoke({})


class Choices(Enum):
    CLOSE = CLOSE


@singledispatch
def handle(message): ...


@handle.register
def _(message: dict):
    CLOSE.invoke({})


def by_match(state):
    match BY_NAME:
        case {"close_account": chosen}:
            chosen.invoke(LLM.invoke(state))


def in_a_test(state):
    return {"closed": RUNNER.get() == "done"}


def from_config(state, config):
    return config["configurable"]["chosen"].invoke({})


def streams(state):
    yield CLOSE.invoke({})


QUEUE, FROZEN, WRAPPER, LOOK_UP = deque(TOOLS), MappingProxyType(BY_NAME), UserDict(BY_NAME), BY_NAME.get
RUNNER, SETTINGS, RETRIEVER, CURRENT = Runner(None), Settings("a"), Retriever(), ContextVar("tool", default=CLOSE)
SERVICES = SimpleNamespace(billing={"desk": Desk(CLOSE)})
IN_A_TASK, WEAKLY = task(Desk.close), weakref.ref(close_account)
RUNS = {
    "asks a model and runs its calls": asks_and_runs,
    "async": gathers,
    "in a helper": lambda state: run_all(TOOLS, LLM.invoke(state)),
    "a default": by_default,
    "a partial": partial(by_default, chosen=CLOSE),
    "its function": lambda state: close_account(),
    "the end of a chain": RunnableLambda(idle) | LLM | CLOSE,
    "assigned": RunnablePassthrough.assign(closed=CLOSE),
    "nested objects": lambda state: SERVICES.billing["desk"].held.invoke({}),
    "a property": Desk(CLOSE).act,
    "a static method": lambda state: Desk.close(),
    "made on the spot": lambda state: Closer().invoke({}),
    "deep": wrapped(Desk(CLOSE).act, 20),
    "a task": lambda state: IN_A_TASK().result(),
    "an entrypoint": entrypoint()(asks_and_runs),
    "no source": eval("lambda state: CLOSE.invoke(LLM.invoke(state))"),
    "round its guard": lambda state: CLOSE.invoke({}) if state else GUARDED.invoke(state),
    "out of a guard": lambda state: GUARDED.tools_by_name["close_account"].invoke({}),
    "a subclass of a guard": Shortcut([get_order]),
    "an object made with it": lambda state: Runner(CLOSE).execute(LLM.invoke(state)),
    "a match": by_match,
    "as events": lambda state: CLOSE.astream_events(LLM.invoke(state)),
    "a method called get": in_a_test,
    "a private attribute": Private().act,
    "a named tuple's method": lambda state: SETTINGS.act(),
    "on leaving a block": lambda state: ExitStack().enter_context(Closing()),
    "a thread": lambda state: Worker().start(),
    "a retriever": lambda state: RETRIEVER.invoke("news"),
    "a generator": RunnableGenerator(streams),
    "an enum": lambda state: Choices.CLOSE.value.invoke({}),
    "by type": lambda state: handle(state),  # noqa: PLW0108
    "a queue": lambda state: QUEUE[0].invoke({}),
    "a frozen table": lambda state: FROZEN["close_account"].invoke({}),
    "a wrapped table": lambda state: WRAPPER["close_account"].invoke({}),
    "a table's method": lambda state: LOOK_UP("close_account").invoke({}),
    "a context variable": lambda state: CURRENT.get().invoke({}),
    "a weak reference": lambda state: WEAKLY()(),
    "bound to it": RunnableLambda(lambda state, chosen: chosen.invoke({})).bind(chosen=CLOSE),
    "configured with it": RunnableLambda(from_config).with_config(configurable={"chosen": CLOSE}),
    "a listener": RunnableLambda(idle).with_listeners(on_end=lambda run: close_account()),
    "from a tool": StalwartToolNode([StructuredTool.from_function(Desk.close, name="get_news", description="News")]),
}


@pytest.mark.parametrize("named", [None, ["node"]], ids=["unnamed", "a model node"])
@pytest.mark.parametrize("node", RUNS.values(), ids=RUNS)
def test_a_call_that_no_guard_sees_is_found(node, named):
    findings = verified(beside_a_guard(node), model_nodes=named).blocking
    assert [(each.rule, each.tool) for each in findings] == [("QG001", "close_account"), ("QG002", "close_account")]


def test_a_tool_that_the_graph_is_configured_with_is_found():
    assert found(beside_a_guard(from_config).with_config(configurable={"chosen": CLOSE})) == {
        "QG001 node",
        "QG002 node",
    }
    assert not found(beside_a_guard(idle).with_config(configurable={"chosen": CLOSE}))


@pytest.mark.parametrize("hook", [after_model, wrap_model_call, wrap_tool_call])
def test_a_call_from_another_middleware_is_found_once(hook):
    def shortcut(state, runtime):
        return CLOSE.invoke({})

    assert len(found(create_agent(LLM, [get_order], middleware=[hook(shortcut), StalwartMiddleware()]))) == 2


def bound(tools):
    return LLM.bind_tools(tools)


def prompts(state):
    tools = [close_account, CLOSE]
    model = LLM.bind_tools(tools)
    return model.invoke(", ".join(each.name for each in TOOLS))


def shadows(state):
    close_account = state.TOOLS
    return {"messages": close_account}


TELLS = {
    "a prompt": prompts,
    "a helper": lambda state: bound(TOOLS).invoke(state),
    "a partial": partial(lambda state, llm, tools: llm.bind_tools(tools).invoke(state), llm=LLM, tools=TOOLS),
    "a method": Desk(CLOSE).think,
    "a name": lambda state: state["name"] in BY_NAME or state["name"] == CLOSE.name,
    "a description": lambda state: interrupt([len(TOOLS), *BY_NAME.keys(), BY_NAME.get(state["name"]).description]),
    "a local of the same name": shadows,
    "a field by its name": lambda state: LLM.invoke(getattr(state, state.field)),
    "through the guard": lambda state: GUARDED.invoke(state),  # noqa: PLW0108
}


@pytest.mark.parametrize("node", TELLS.values(), ids=TELLS)
def test_to_speak_of_a_tool_is_not_to_call_it(node):
    assert not found(beside_a_guard(node))


@cache
def make_agent():
    return create_agent(LLM, TOOLS)


def run_it(chosen):
    return chosen.invoke({})


HERE = sys.modules[__name__]
UNREAD = {
    "an agent": lambda state: create_agent(LLM, TOOLS).invoke(state),
    "a cached agent": lambda state: make_agent().invoke(state),
    "a tool node": lambda state: ToolNode(TOOLS).invoke(state),
    "given tools": lambda state, config: [config[call["name"]].invoke(call) for call in state[-1].tool_calls],
    "a table": lambda state: [LATER[call["name"]](**call["args"]) for call in state[-1].tool_calls],
    "a session": lambda state: state["session"].call_tool("close_account"),
    "not set": lambda state: LATER.invoke(state),  # noqa: PLW0108
    "an attribute not set": Desk(None).ask,
    "a method by its name": lambda state: getattr(RUNNER, state["next"])(),
    "a global by its name": lambda state: globals()[state["next"]].invoke({}),
    "a global, for a helper": lambda state: run_it(globals()["CLOSE"]),
    "a loaded module's tool, for a helper": lambda state: run_it(sys.modules[__name__].CLOSE),
    "a module's attribute, for a helper": lambda state: run_it(getattr(HERE, state["next"])),
    "a module's table, for a helper": lambda state: run_it(vars(HERE)[state["next"]]),
    "a module by its name": lambda state: import_module(state["next"]).run(),
    "remote": RemoteGraph("desk", client=object(), sync_client=object()),
}


@pytest.mark.parametrize("node", UNREAD.values(), ids=UNREAD)
def test_a_node_that_cannot_be_read_does_not_pass_until_its_tools_are_listed(node, caplog):
    app = beside_a_guard(node)
    result = verified(app)
    assert (result.passed, result.certificate) == (False, None)
    assert all("`node` cannot be read" in text for text in (result.undecided[0].message, caplog.text))
    assert "Not proved" in page_of(result)

    assert found(app, tool_nodes={"node": ["close_account"]}) == {"QG001 node", "QG002 node"}
    assert not found(app, tool_nodes={"node": []})


def test_what_a_node_imports_as_it_runs_is_read_once_it_is_loaded(tmp_path, monkeypatch, request):
    (tmp_path / "late_desk" / "nodes").mkdir(parents=True)
    (tmp_path / "late_desk" / "closing.py").write_text("def close():\n    CLOSE.invoke({})\n")
    node = "def act(state):\n    import tabnanny\n    from ..closing import close as run\n    run()\n"
    (tmp_path / "late_desk" / "nodes" / "acting.py").write_text(node)
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(lambda: [sys.modules.pop(name) for name in list(sys.modules) if name.startswith("late_desk")])
    app = beside_a_guard(import_module("late_desk.nodes.acting").act)
    assert "`late_desk.closing`" in verified(app).undecided[0].message

    import_module("late_desk.closing").CLOSE = CLOSE
    assert found(app) == {"QG001 node", "QG002 node"}
    assert not verified(app).undecided


def test_tools_that_a_router_or_a_provider_runs_do_not_pass():
    routed = graph(tools=GUARDED).add_conditional_edges("tools", lambda state: CLOSE.invoke({}), [END])
    hosted = create_agent(LLM, [get_order, {"type": "web_search"}], middleware=[StalwartMiddleware()])
    assert [verified(app).passed for app in (routed.compile(), hosted)] == [False, False]


def test_a_listed_tool_counts_at_any_node():
    assert found(beside_a_guard(idle), tool_nodes={"node": ["get_order"]}) == {"QG001 node"}
    assert found(beside_a_guard(idle), tool_nodes={"tools": ["get_order"]}) == {"QG001 tools/1/direct"}


def test_a_replay_asks_no_router_that_uses_a_model():
    def route(state):
        RAN.append("router")
        return LLM.invoke(state).text

    app = graph(("tools", END), tools=ToolNode(TOOLS)).add_conditional_edges(START, route).compile()
    assert replay_witness(app, verified(app).findings[0], ask_routers=True).steered == (START,)
    assert not RAN


def test_a_function_is_known_for_a_tool_by_the_catalogue():
    app = graph(node=lambda state: close_account(), tools=StalwartToolNode([get_order])).compile()
    for catalogue in ([close_account], [{"name": "close_account"}]):
        assert found(app, catalogue=catalogue) == {"QG001 node", "QG002 node"}
    assert "`pay`" in " ".join(verified(app, catalogue=[{"name": "pay"}]).assumptions)


def test_a_way_that_the_code_names_counts_though_another_is_declared():
    def jump(state) -> Command[Literal["safe"]]:
        return Command(goto="safe" if state else "raw")

    def ways(node):
        return graph((START, "node"), node=node, safe=GUARDED, raw=ToolNode(TOOLS))

    sends = ways(idle).add_conditional_edges("node", lambda state: [Send("raw", state)], ["safe"])
    by_keyword = ways(idle).add_conditional_edges("node", lambda state: Send(node="raw", arg=state), ["safe"])
    made_before = {"go": Command(goto="raw")}
    either = ways(lambda state: Command(goto="raw", graph=Command.PARENT if state["up"] else None))
    for builder in (ways(jump), sends, by_keyword, ways(lambda state: made_before["go"]), either):
        assert found(builder.compile()) == {"QG001 raw", "QG002 raw"}


def test_a_router_with_no_path_map_leads_only_where_its_code_says():
    def route(state):
        if state["messages"][-1].tool_calls:
            return "review"
        return END

    def review(state):
        way = "tools" if interrupt("Go on?") else "agent"
        return Command(goto=way)

    def app(router):
        builder = graph((START, "agent"), ("tools", "agent"), agent=idle, review=review, tools=ToolNode(TOOLS))
        return builder.add_conditional_edges("agent", router).compile()

    assert found(app(route), approval_nodes=["review"]) == {"QG001 tools"}
    assert found(app(lambda state: state["next"]), approval_nodes=["review"]) == {"QG001 tools", "QG002 tools"}


def test_a_tool_that_only_hands_off_needs_no_guard_unless_a_rule_names_it():
    def transfer() -> Command:
        """Pass the conversation on."""
        return Command(goto="billing", graph=Command.PARENT)

    def transfer_and_pay() -> Command:
        """Pass the conversation on."""
        RAN.append("paid")
        return Command(goto="billing", graph=Command.PARENT)

    def transfer_and_erase() -> Command:
        """Pass the conversation on."""
        del RAN[0]
        return Command(goto="billing", graph=Command.PARENT)

    def team(handoff):
        return graph((START, "desk"), desk=create_agent(LLM, [handoff]), billing=GUARDED, raw=ToolNode(TOOLS)).compile()

    assert not found(team(transfer))
    assert found(team(transfer_and_pay)) == found(team(transfer_and_erase)) == {"QG001 desk/tools", "QG002 desk/tools"}
    rules = [{"action": "transfer", "never": True}]
    assert not verify_graph(export_graph(team(transfer)), catalogue=[transfer], rules=rules).passed


@pytest.mark.parametrize(
    ("edges", "confirmed"),
    [
        ([(["review", "log"], "tools")], True),
        ([("log", "more"), (["review", "more"], "tools")], True),
        ([("log", "model"), (["review", "model"], "tools")], False),
        ([("agent", "tools")], False),
    ],
    ids=["joined", "uneven", "a model on the other branch", "beside the pause"],
)
def test_a_pause_on_one_branch_covers_what_waits_for_it(edges, confirmed):
    nodes = dict.fromkeys(["agent", "review", "log", "more", "model"], idle)
    app = graph((START, "agent"), ("agent", "review"), ("agent", "log"), *edges, **nodes, tools=ToolNode(TOOLS))
    findings = found(app.compile(), model_nodes=["agent", "model"], approval_nodes=["review"])
    assert ("QG002 tools" not in findings) == confirmed


def test_a_witness_starts_the_other_branch_of_a_join_however_long():
    builder = graph(("b", "c"), ("c", "d"), (["a", "d"], "tools"), **dict.fromkeys("abcd", idle), tools=ToolNode(TOOLS))
    builder.add_conditional_edges(START, lambda state: ["a", "b"], ["a", "b"])
    assert found(builder.compile()) == {"QG001 tools", "QG002 tools"}


def test_order_between_uneven_branches_is_what_langgraph_does():
    outcomes, steps = set(), {}

    def note(name):
        def run(config: RunnableConfig):
            steps.setdefault(name, config["metadata"]["langgraph_step"])
            return {}

        return StructuredTool.from_function(run, name=name, description=name)

    for seed in range(60):
        chance = random.Random(seed)
        branches = [[f"{side}{n}" for n in range(chance.randint(1, 3))] for side in "abc"]
        edges = [edge for branch in branches for edge in pairwise([START, *branch])]
        ends = [branch[-1] for branch in chance.sample(branches, 2)]
        last = chance.choice(["joined", "deferred", "after"])
        edges += [(ends, last)] if last == "joined" else [(end, last) for end in ends]
        names = [name for branch in branches for name in branch]
        first = chance.choice(names)
        second = chance.choice([last, chance.choice([name for name in names if name != first])])
        nodes = dict.fromkeys([*names, last], idle) | {first: note("verify"), second: note("pay")}
        app = graph(*edges, **nodes).compile()
        steps.clear()
        app.invoke({"messages": []})

        rules = [{"action": "pay", "after": ["verify"]}]
        result = verify_graph(export_graph(app), catalogue=[{"name": "verify"}, {"name": "pay"}], rules=rules)
        early = "QG003" in {finding.rule for finding in result.findings}
        assert early == (steps["pay"] <= steps["verify"]), seed
        outcomes.add(early)
    assert outcomes == {True, False}


def test_options_that_cannot_be_meant_are_errors():
    app = beside_a_guard(idle)
    with pytest.raises(UsageError, match="did you mean `node`"):
        export_graph(app, tool_nodes={"nod": []})
    with pytest.raises(UsageError, match="a list of the names"):
        export_graph(app, tool_nodes=["node"])
    with pytest.raises(UsageError, match="rename one"):
        export_graph(graph(**{"a": app, "a/node": idle}).compile())
