"""Runs policies on NeMo's own parser and flow runtime.

`Older` and `Newer` drive the runtime's state machines directly, which is far quicker than `LLMRails`.
`through_llm_rails` takes the whole way. Only the model and the actions are scripted.
"""

import asyncio
import copy
import logging
import random
import re
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import nemoguardrails
from nemoguardrails import LLMRails, RailsConfig
from nemoguardrails.actions.actions import ActionResult
from nemoguardrails.colang import parse_colang_file
from nemoguardrails.colang.v1_0.runtime import flows as older
from nemoguardrails.colang.v1_0.runtime.runtime import RuntimeV1_0
from nemoguardrails.colang.v2_x.runtime import statemachine
from nemoguardrails.colang.v2_x.runtime.flows import InternalEvent, State
from nemoguardrails.colang.v2_x.runtime.runtime import create_flow_configs_from_flow_list
from nemoguardrails.utils import new_event_dict

from stalwart_agents.rules.colang import parse
from stalwart_agents.rules.colang.program import action_name
from stalwart_verify.colang.explore import Found, explore
from stalwart_verify.colang.machine import Target
from stalwart_verify.colang.scopes import Scopes
from stalwart_verify.colang.translate import Ask
from stalwart_verify.reproduction import Step

PACKAGE = Path(nemoguardrails.__file__).parent
FAILS = object()
logging.getLogger("nemoguardrails").setLevel(logging.CRITICAL)


def runtime_for(text):
    return Older(text) if text.startswith("define") or "\ndefine " in text else Newer(text)


def bears_out(text, result, generated, conversations):
    """Say whether NeMo agrees with a verdict on a generated policy: a SAT replays, and no probe refutes another."""
    runtime = runtime_for(text)

    def pays(started):
        return any(name == "pay" and not (result.status and seen.get("auth")) for name, seen in started)

    if result.status in ("SAT", "STALL"):
        return result.status == "STALL" or pays(runtime.replay(result.witness))
    return not any(pays(runtime.replay(steps)) for steps in islice(_probes(text, generated), conversations))


def _probes(text, generated):
    """Give conversations that may pay with no `$auth`. The model that proves UNSAT has no part in choosing them.

    The first is a search's, over every result of every action. The rest each differ in one way from one that pays.
    """
    scopes, chance = Scopes(parse(text)), random.Random(text)
    unsafe, usual = (explore(scopes, Target(Ask("pay", "$auth"), holding), turns=150) for holding in (False, True))
    if isinstance(unsafe, Found):
        yield unsafe.reproduction
    said = [Step("user", intent) for intent in generated.INTENTS if re.search(rf'user (said ")?{intent}\b', text)]
    steps = list(usual.reproduction) if isinstance(usual, Found) else [Step("user", "a"), Step("user", "yes")]
    near = []
    for at, step in enumerate(steps):
        values = {"context": generated.VALUES, "returns": generated.RESULTS}.get(step.kind, {})
        others = [replace(step, value=value) for value in values.get(action_name(step.name), ())]
        others += [replace(step, kind="raises")] * (step.kind == "returns")
        near += [[*steps[:at], other, *steps[at + 1 :], *steps] for other in others]
        near += [[*steps[:at], one, *steps[at:]] for one in said if step.kind == "user"]
    chance.shuffle(near)
    # An action that the first conversation did not run says no.
    refusals = [Step("returns", name, False) for name in generated.RESULTS] * 3
    for each in near:
        first = next(at for at, step in enumerate(each) if step.kind == "user")
        yield [*each[:first], *(step for step in each[first:] if step.kind != "context"), *refusals]


class Runaway(Exception):
    """The turn does not end."""


class _Runtime:
    """One policy. `begin` starts a conversation; `started` then lists each action with the variables that it saw."""

    def begin(self, result):
        self.result, self.started = result, []

    def replay(self, reproduction):
        results = _scripted(reproduction)
        self.begin(lambda name: results[name].popleft() if results[name] else True)
        with suppress(Runaway):
            for step in reproduction:
                if step.kind == "context":
                    self.set({step.name: step.value})
                elif step.kind == "user":
                    self.hear(step.name or step.value)
                elif step.kind == "event":
                    self.send({"type": step.name, **step.arguments})
        return self.started


def _scripted(reproduction):
    results = defaultdict(deque)
    for step in reproduction:
        if step.kind in ("returns", "raises"):
            results[action_name(step.name)].append(FAILS if step.kind == "raises" else step.value)
    return results


@cache
def _system_flows():
    return parse_colang_file("llm_flows.co", (PACKAGE / "rails/llm/llm_flows.co").read_text())["flows"]


@cache
def _plain_config():
    return RailsConfig.from_content(yaml_content="models: []")


class Older(_Runtime):
    def __init__(self, text):
        holder = SimpleNamespace(flow_configs={})
        for flow in (*parse_colang_file("policy.co", text)["flows"], *_system_flows()):
            RuntimeV1_0._load_flow_config(holder, dict(flow))
        self.flows = holder.flow_configs

    def begin(self, result):
        super().begin(result)
        self.state = older.State(context={}, flow_states=[], flow_configs=self.flows, rails_config=_plain_config())

    def set(self, context):
        self.state = older.compute_next_state(self.state, {"type": "ContextUpdate", "data": context})

    def hear(self, intent):
        self.intent = intent
        self.send({"type": "UtteranceUserActionFinished", "final_transcript": intent})

    def send(self, event):
        before = copy.copy(self.state)
        before.context, before.flow_states = dict(before.context), list(map(copy.copy, before.flow_states))
        events = [event]
        for _ in range(150):
            for each in events:
                try:
                    self.state = older.compute_next_state(self.state, each)
                except Exception:  # noqa: BLE001 - NeMo raises a bare Exception, and the host keeps the old history
                    self.state = before
                    return
                if each.get("intent") == "stop":
                    self.state.flow_states, self.state.next_step = [], None
            if events[-1]["type"] == "Listen":
                return
            step = self.state.next_step
            events = self._run(older._step_to_event(step)) if step else [{"type": "Listen"}]
            if events is None:  # An action failed: NeMo hides the turn, and stops every flow.
                self.state, events = before, [{"type": "BotIntent", "intent": "stop"}]
        raise Runaway

    def _run(self, event):
        if event["type"] == "BotIntent":
            return [event]
        name, value, following = event["action_name"], None, []
        if name == "create_event":
            fields = event["action_params"]["event"]
            following = [{**fields, "type": fields["_type"]}]
        elif name in ("generate_user_intent", "generate_next_steps"):
            asks = name == "generate_user_intent"
            following = [{"type": "UserIntent" if asks else "BotIntent", "intent": self.intent if asks else "chat"}]
        elif name == "generate_bot_message":
            following = [{"type": "BotMessage", "text": "Hello."}]
        elif name != "retrieve_relevant_chunks":
            self.started.append((name, dict(self.state.context)))
            if (value := self.result(name)) is FAILS:
                return None
        key = event["action_result_key"]
        finished = {"type": "InternalSystemActionFinished", "status": "success", "action_name": name}
        return [*[{"type": "ContextUpdate", "data": {key: value}}] * bool(key), finished, *following]


@cache
def _library_flows(module):
    text = (PACKAGE / f"colang/v2_x/library/{module}.co").read_text()
    flows = parse_colang_file("library.co", text, version="2.x")["flows"]
    used = ("_user_said", "user said", "user said something", "_bot_say", "bot say", "bot refuse to respond")
    used += ("run input rails", "run output rails")
    for flow in flows:
        flow.decorators = [each for each in flow.decorators if each.name != "override"]
    return create_flow_configs_from_flow_list([flow for flow in flows if flow.name in used])


class Newer(_Runtime):
    def __init__(self, text):
        flows = parse_colang_file("policy.co", text, version="2.x")["flows"]
        self.flows = create_flow_configs_from_flow_list(flows) | _library_flows("core")
        self.flows |= _library_flows("guardrails") if "import guardrails" in text else {}
        self.assigned = defaultdict(set, {name: flow.assigned() for name, flow in parse(text).flows.items()})

    def begin(self, result):
        super().begin(result)
        random.seed(0)  # NeMo settles ties by chance.
        self.state = State(flow_states={}, flow_configs=self.flows)
        statemachine.initialize_state(self.state)
        self.send(InternalEvent(name="StartFlow", arguments={"flow_id": "main"}))

    def set(self, context):
        self.send({"type": "ContextUpdate", "data": context})

    def hear(self, text):
        self.send({"type": "UtteranceUserActionFinished", "final_transcript": text})

    def send(self, event):
        events, actions = deque([event]), deque()
        for _ in range(200):
            if not events and not actions:
                return
            self.state.outgoing_events = _Watched(self._see)
            statemachine.run_to_completion(self.state, (events or actions).popleft())
            for each in self.state.outgoing_events:
                if each["type"].startswith("Start"):
                    name, speaks = each["type"][5:], each["type"] == "StartUtteranceBotAction"
                    is_asking = name == "CheckFlowDefinedAction"
                    value = each["flow_id"] in self.flows if is_asking else speaks or self.result(action_name(name))
                    ended = {"type": f"{name}Finished", "action_uid": each["action_uid"], "is_success": True}
                    (events if speaks else actions).append(ended | {"return_value": None if value is FAILS else value})
        raise Runaway

    def _see(self, event):
        """Note the variables as the flow that starts an action, and those that ran it, have them at that moment."""
        if event["type"].startswith("Start") and event["type"] not in (
            "StartUtteranceBotAction",
            "StartCheckFlowDefinedAction",
        ):
            seen, chain = (
                dict(self.state.context),
                [self.state.flow_states[self.state.actions[event["action_uid"]].flow_uid]],
            )
            while not chain[-1].activated:
                chain.append(self.state.flow_states[chain[-1].parent_uid])
            for flow in reversed(chain):
                seen |= {name: flow.context.get(name) for name in self.assigned[flow.flow_id]}
                seen |= {key[8:]: self.state.context[key[8:]] for key in flow.context if key.startswith("_global_")}
            self.started.append((action_name(event["type"][5:]), seen))


class _Watched(list):
    def __init__(self, see):
        self.see = see

    def append(self, event):
        self.see(event)
        super().append(event)


def through_llm_rails(text, reproduction):
    """Replay a conversation on `LLMRails`, and give the names of the actions that ran."""
    program, results, ran, heard = parse(text), _scripted(reproduction), [], []
    config = RailsConfig.from_content(text, f'colang_version: "{program.version}"\nmodels: []')
    config.user_messages, config.bot_messages = {}, {}  # With these, NeMo would load an embedding model.

    def action(name):
        async def run(**_):
            ran.append(name)
            if (value := results[name].popleft() if results[name] else True) is FAILS:
                raise RuntimeError("the service is down")
            return value

        return run

    def model(kind, **fields):
        async def run():
            return ActionResult(events=[new_event_dict(kind, **(fields or {"intent": heard[-1]}))])

        return run

    async def converse():
        rails = LLMRails(config)
        for name in {
            action_name(spec.name)
            for flow in program.flows.values()
            for _, spec in flow.specs()
            if spec.kind == "action"
        }:
            rails.register_action(action(name), name)
        rails.register_action(model("UserIntent"), "generate_user_intent")
        rails.register_action(model("BotIntent", intent="chat"), "generate_next_steps")
        rails.register_action(model("BotMessage", text="Hello."), "generate_bot_message")
        history, state = [], None
        if program.version == "2.x":
            _, state = await rails.runtime.process_events([], None, True, ["UtteranceBotAction"])
        for step in reproduction:
            heard.append(step.name)
            event = {
                "context": {"type": "ContextUpdate", "data": {step.name: step.value}},
                "user": {"type": "UtteranceUserActionFinished", "final_transcript": step.value},
                "event": {"type": step.name, **step.arguments},
            }.get(step.kind)
            if event and state:
                await rails.runtime.process_events([event], state, True, ["UtteranceBotAction"])
            elif event:
                history.append(event)
                history += await rails.generate_events_async(history) if step.kind != "context" else []

    asyncio.run(converse())
    return ran
