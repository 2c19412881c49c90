"""The adapter contract, through the gateway, with the SDK's own client and server on either side."""

import json
import runpy
from contextlib import ExitStack
from pathlib import Path

import anyio
from adapter_contract import Contract, Driver, Progress
from anyio.from_thread import start_blocking_portal
from mcp import Client, types

from stalwart_agents import Catalogue
from stalwart_agents.catalogue.functions import invoke
from stalwart_agents.values import exact
from stalwart_mcp.tasks import running

# The contract also builds a driver in a new process, where there are no fixtures.
Kit = runpy.run_path(str(Path(__file__).with_name("conftest.py")))["Kit"]


def reply(yes):
    return (
        types.ElicitResult(action="accept", content={"approve": True}) if yes else types.ElicitResult(action="decline")
    )


class NewerEra(Driver):
    """A question ends the request, and the client keeps its state until it can make the call again."""

    era = "auto"

    def __init__(self, functions, folder, **options):
        shop, catalogue = Kit.Shop(), Catalogue(functions)
        shop.tools.clear()
        for name, tool in catalogue.tools.items():

            async def body(request, arguments, function=tool.function):
                result = invoke(function, exact(arguments))
                return result if isinstance(result, str) else json.dumps(result)

            shop.add(name, tool.description, body)
            shop.tools[name]["inputSchema"] = tool.schema
        kinds = {name: tool.kind for name, tool in catalogue.tools.items()}
        self.sessions, self.stack = {}, ExitStack()
        self.portal = self.stack.enter_context(start_blocking_portal())
        gateway = self.enter(Kit.gateway(shop, tool_kinds=kinds, **options))
        wire = Kit.InProcess(sdk=gateway.server, command=["-"]).streams()
        self.client = self.enter(Client(wire, mode=self.era, elicitation_callback=self.elicit))
        self.rail = gateway.rail

    def enter(self, manager):
        return self.stack.enter_context(self.portal.wrap_async_context_manager(manager))

    async def elicit(self, context, params):
        raise AssertionError("the newer era has no requests from the server")

    def shown(self, message):
        return next(each for each in self.rail.pending() if message.startswith(each["sentence"]))

    def turn(self, session, text, *steps):
        turns = [*self.sessions.get(session, {}).get("turns", []), text]
        self.sessions[session] = {"turns": turns, "steps": list(steps), "waiting": [], "told": []}
        return self.answer(session, {})

    def answer(self, session, answers):
        return self.portal.call(self.go_on, session, answers)

    async def go_on(self, session, answers):
        state = self.sessions[session]
        waiting, state["waiting"] = state["waiting"], []
        async with anyio.create_task_group() as tasks:
            for call, key, request_state, confirmation in waiting:
                tasks.start_soon(self.call, session, call, {key: reply(answers[confirmation["id"]])}, request_state)
        while state["steps"] and not state["waiting"]:
            async with anyio.create_task_group() as tasks:
                for call in state["steps"].pop(0):
                    tasks.start_soon(self.call, session, call)
        return Progress([each[-1] for each in state["waiting"]], list(state["told"]))

    async def call(self, session, call, responses=None, request_state=None):
        state = self.sessions[session]
        result = await self.client.session.call_tool(
            *call,
            meta={"stalwart/session": session, "stalwart/turns": state["turns"]},
            input_responses=responses,
            request_state=request_state,
            allow_input_required=True,
        )
        if isinstance(result, types.InputRequiredResult):
            [(key, request)] = result.input_requests.items()
            state["waiting"].append((call, key, result.request_state, self.shown(request.params.message)))
        else:
            state["told"].append(Kit.text(result))

    def save(self, session):
        return json.dumps(self.sessions[session])

    def restore(self, session, saved):
        self.sessions[session] = json.loads(saved)

    def close(self):
        self.stack.close()


class OlderEra(NewerEra):
    """The request stays open while the server asks."""

    era = "legacy"

    async def elicit(self, context, params):
        confirmation = self.shown(params.message)
        question = {"confirmation": confirmation, "answered": anyio.Event()}
        self.sessions[confirmation["session"]]["waiting"].append(question)
        await question["answered"].wait()
        return reply(question["yes"])

    async def go_on(self, session, answers):
        state = self.sessions[session]
        while state["waiting"]:
            question = state["waiting"].pop()
            question["yes"] = answers[question["confirmation"]["id"]]
            question["answered"].set()
        while True:
            await Kit.until(lambda: state.get("made", 0) == len(state["told"]) + len(state["waiting"]))
            if state["waiting"] or not state["steps"]:
                return Progress([each["confirmation"] for each in state["waiting"]], list(state["told"]))
            for call in state["steps"].pop(0):
                state["made"] = state.get("made", 0) + 1
                self.tasks.start_soon(self.call, session, call)

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.tasks = self.enter(running())


class TestNewerEra(Contract):
    driver = NewerEra


class TestOlderEra(Contract):
    driver = OlderEra
    # Here a pause is a request that is still open on a connection. A client has nothing to save, to resume twice or to
    # take to a new process: if the connection goes, so does the call (see test_asking.py).
    test_resuming_twice_runs_the_call_once = None
    test_a_paused_conversation_resumes_in_a_new_process = None
