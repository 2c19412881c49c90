"""Says what each name in a 2.x program stands for: a flow of its own, one of NeMo's library, an action or an event."""

import re
import tomllib
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

from stalwart_agents.rules.colang.expressions import constant, read
from stalwart_agents.rules.colang.program import (
    ANYTHING,
    Case,
    ColangError,
    Do,
    Flow,
    Instruction,
    Jump,
    Program,
    Return,
    Select,
    Spec,
    Test,
)

INPUT_RAILS, OUTPUT_RAILS = "input rails", "output rails"
_MODES: dict[str, Literal["start", "activate"]] = {"start": "start", "activate": "activate"}
#: The host finishes these when it likes, so the person may speak meanwhile.
_HOSTS_ACTION = re.compile(r".+(?:Bot|Scene|User)Action")
#: NeMo makes these events itself.
_RUNTIME_EVENT = re.compile(r".*(?:Action|Flow).*|UnhandledEvent|ColangError|ContextUpdate|.*Log")


class Written(NamedTuple):
    """A spec as it is written: `name(arguments).members as $ref`."""

    name: str
    arguments: tuple[tuple[str, str], ...]
    members: str
    ref: str | None


@cache
def library() -> dict[str, tuple[str, ...]]:
    text = files("stalwart_agents.rules.colang").joinpath("library.toml").read_text(encoding="utf-8")
    return {group: tuple(names) for group, names in tomllib.loads(text).items()}


def link(program: Program, written: dict[tuple[str, str], Written]) -> Program:
    """Replace each spec, whose `name` so far holds its operation, by what it stands for."""
    linker = _Linker(program, written)
    flows = {name: replace(flow, code=linker.code(flow)) for name, flow in program.flows.items()}
    return replace(program, flows=flows | linker.added)


class _Linker:
    def __init__(self, program: Program, written: dict[tuple[str, str], Written]) -> None:
        self.program = program
        self.written = written
        self.added: dict[str, Flow] = {}
        self._linked: dict[tuple[str, str], Spec] = {}

    def code(self, flow: Flow) -> list[Instruction]:
        code: list[Instruction] = []
        for each in flow.code:
            if isinstance(each, Do):
                spec, last = self.spec(each.spec, each.line), code[-1] if code else None
                if (
                    isinstance(last, Do)
                    and (last.spec.mode, spec.kind, spec.text) == ("start", "event", f"${last.spec.ref}.Finished()")
                    and not (each.result or _jumps_to(flow, len(code)))
                ):
                    # These two lines are what `await` stands for.
                    code[-1] = Do(last.line, last.spec._replace(mode="await"))
                    code.append(Jump(each.line, len(code) + 1))
                else:
                    code.append(Do(each.line, spec, each.result))
            elif isinstance(each, Select):
                cases = [Case(tuple(self.spec(spec, each.line) for spec in case.specs), case.to) for case in each.cases]
                code.append(each._replace(cases=tuple(cases)))
            else:
                code.append(each)
        return code

    def spec(self, spec: Spec, line: int) -> Spec:
        key = spec.name, spec.text
        if key not in self.written:
            return spec
        if key not in self._linked:
            written = self.written[key]
            linked = self._meaning(spec.name, written, line)
            linked = Spec(*linked[:3], _MODES.get(spec.name, linked.mode), written.ref, spec.text, linked.exact)
            self._linked[key] = self._with_input_rails(linked, line) if linked.kind == "user" else linked
        return self._linked[key]

    def _meaning(self, operation: str, written: Written, line: int) -> Spec:
        name, arguments, members, _ = written
        is_action = name.endswith("Action") and not name.startswith(("Start", "Stop", "Change"))
        is_flow = name.islower() and name[0] not in "$("
        if operation in ("deactivate", "stop"):
            return Spec("send", "StopFlow", exact=False)
        if operation == "send":
            return _sent(written)
        if operation == "match" or (operation == "when" and (members or not (is_action or is_flow))):
            if is_flow and not members:
                raise ColangError(f"`match` takes an event, and `{name}` is a flow: await it", self.program.at(line))
            return _matched(written)
        if is_action and not members and operation != "activate":
            return _action(name, arguments)
        if not is_flow or members:
            problem = f"`{operation}` cannot take `{name}{members}`: a flow's name is in lower case, an action's ends"
            raise ColangError(f"{problem} in `Action`, and an event needs `match` or `send`", self.program.at(line))
        return Spec("flow", name, arguments) if name in self.program.flows else _from_library(name, arguments)

    def _with_input_rails(self, spec: Spec, line: int) -> Spec:
        """Follow a wait for the person by the policy's input rails, as `import guardrails` does."""
        if "guardrails" not in self.program.imports or INPUT_RAILS not in self.program.flows or spec.text[0].isupper():
            return spec
        rails = Spec(
            "flow", INPUT_RAILS, (("0", "$heard.transcript"),) * bool(self.program.flows[INPUT_RAILS].parameters)
        )
        wait = spec._replace(mode="await", ref="heard")
        code: list[Instruction] = [Do(line, wait, "transcript"), Do(line, rails), Return(line, "$transcript")]
        name = f"{spec.text} at line {line}"
        self.added[name] = Flow(name=name, line=line, code=code, traits=frozenset([INPUT_RAILS]))
        return Spec("flow", name, mode=spec.mode, ref=spec.ref, text=spec.text)


def _jumps_to(flow: Flow, place: int) -> bool:
    return any(isinstance(each, Jump | Test) and each[-1] == place for each in flow.code)


def _heard(arguments: tuple[tuple[str, str], ...], *, exact: bool = True) -> Spec:
    text = constant(read(arguments[0][1])) if arguments else None
    return Spec("user", text if text and isinstance(text, str) else ANYTHING, arguments, exact=exact)


def _from_library(name: str, arguments: tuple[tuple[str, str], ...]) -> Spec:
    known = library()
    if name in known["hears"]:
        return _heard(arguments)
    if name in known["says"]:
        return Spec("bot", name, arguments)
    if name == "wait indefinitely":
        return Spec("event", "NeverComingEvent")
    if name.startswith(known["watches"]):
        return Spec("library", name, arguments)
    if name.startswith(known["improvises"]):
        return Spec("unknown", f"`{name}` runs flows that a model writes", exact=name == "llm continuation")
    if name.startswith(known["waits"]):
        return Spec("event", name, arguments, exact=False)
    # Such a flow is taken to do what its name says, wherever it is defined.
    if name.startswith("user "):
        return Spec("user", ANYTHING, exact=False)
    if name.partition(" ")[0] == "bot":
        return Spec("bot", name, arguments, exact=False)
    return Spec("unknown", f"the flow `{name}` is not in this policy", exact=False)


def _action(name: str, arguments: tuple[tuple[str, str], ...]) -> Spec:
    if name == "UtteranceBotAction":
        return Spec("bot", name, arguments)
    if name in ("AddFlowsAction", "RemoveFlowsAction"):
        return Spec("unknown", f"`{name}` changes the policy as it runs", exact=False)
    return Spec("action", name, arguments, exact=not _HOSTS_ACTION.fullmatch(name))


def _matched(written: Written) -> Spec:
    name, arguments, members, _ = written
    if name == "UtteranceUserAction" and (
        found := re.fullmatch(r"\.Finished\((?:final_transcript=(\"[^\"]*\"))?\)", members)
    ):
        return _heard((("final_transcript", found[1]),) if found[1] else ())
    if name == "UtteranceUserActionFinished" and [key for key, _ in arguments] in ([], ["final_transcript"]):
        return _heard(arguments)
    plain = not members and name.isidentifier() and not _RUNTIME_EVENT.fullmatch(name)
    return Spec("event", name + members, arguments, exact=plain and not arguments)


def _sent(written: Written) -> Spec:
    name, arguments, members, _ = written
    if found := re.fullmatch(r"Start(\w+Action)|(\w+Action)\.Start\(.*\)", name + members):
        return _action(found[1] or found[2], arguments)._replace(mode="start", exact=False)
    if name.startswith("Stop") or name == "FinishFlow" or members.startswith(".Stop(") or name.endswith("Log"):
        return Spec("send", name + members, arguments, exact=False)
    if members or not name.isidentifier() or _RUNTIME_EVENT.fullmatch(name):
        return Spec("unknown", f"`send {name}{members[:40]}` steers the runtime", exact=False)
    return Spec("send", name, arguments)


def is_hosts_action(spec: Spec) -> bool:
    """Say whether the person may speak while this action runs."""
    return spec.kind == "action" and _HOSTS_ACTION.fullmatch(spec.name) is not None


def hooks(program: Program) -> list[Flow]:
    """Give the flows that NeMo's library runs when it sees fit, such as output rails."""
    return [
        flow
        for name, flow in program.flows.items()
        if (name == OUTPUT_RAILS and "guardrails" in program.imports)
        or ("override" in flow.traits and name.startswith(("_", "bot say", "run ", "llm ")))
    ]
