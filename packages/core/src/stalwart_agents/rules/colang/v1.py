"""Reads Colang 1.0. Where NeMo would quietly read a line as something else than it seems, this is an error."""

import re
from collections.abc import Iterator, Sequence

from stalwart_agents.errors import did_you_mean
from stalwart_agents.rules.colang.lines import Reader, Statement, listed, split
from stalwart_agents.rules.colang.program import (
    ANYTHING,
    Assign,
    Case,
    Do,
    Flow,
    Jump,
    Kind,
    Program,
    Return,
    Select,
    Spec,
)

_TRAITS = {
    **dict.fromkeys(("parallel", "recursive"), "parallel"),
    **dict.fromkeys(("continuous", "non-interruptable", "noninterruptable"), "continuous"),
    **{word: word for word in ("extension", "interruption", "repair", "response", "test", "sample")},
}
_DEFINE = re.compile(rf"def(?:ine)? ((?:(?:{'|'.join(_TRAITS)}) )*)(flow|subflow|user|bot|action)\b ?(.*)")
_CODE = re.compile(r'(?:[^"#]+|"[^"]*"?)*')
_SPACES = re.compile(r'("[^"]*")| {2,}')
_ASSIGN = re.compile(r"(?:set )?\$([\w.]+) ?([-+]?)= ?(.+)")
_RUN = re.compile(r"(?:execute|exec|run) (?:\$(\w+) = )?(.+)")
_CALL = re.compile(r"([^(]+?) ?\((.*)\)|(.+?) (?:with|for) (\$.+|\w+ ?=.+)")
_PARAMETER = re.compile(r"\$?(\w+) ?[:=] ?(.+)")
_ELSE_IF = re.compile(r"else if ")
_OR = re.compile(r" or ")
_WORDS = ("user", "bot", "execute", "do", "if", "else", "while", "when", "stop", "return", "event", "create", "goto")
#: Creating one of these would steer NeMo's runtime itself.
_RUNTIME_EVENTS = re.compile(
    r"(?:User|Bot)Intent|UserMessage|ContextUpdate|.*Internal.*|Utterance.*|start_flow|hide_.*"
)


def parse(lines: Sequence[str], file: str) -> Program:
    reader = _Reader(file)
    flows: dict[str, Flow] = {}
    examples: dict[str, list[str]] = {}
    for statement in reader.nest(reader.statements(lines)):
        found = _DEFINE.fullmatch(statement.text)
        if not found:
            newer = statement.text.startswith(("flow ", "import ", "@"))
            cure = "this is 2.x in a file of Colang 1.0: use one version" if newer else "indent it, or remove it"
            reader.fail(f"expected `define flow`, `subflow`, `user` or `bot`; {cure}", statement.line)
        traits, kind, name = found.groups()
        if kind in ("user", "bot"):
            (examples if kind == "user" else reader.messages).setdefault(name, []).extend(_said(statement))
        elif kind != "action":
            name = name or f"the flow at line {statement.line}"
            if name in flows:
                reader.fail(f"line {flows[name].line} defines the flow `{name}` too: rename one", statement.line)
            flows[name] = reader.flow(statement, name, {kind, *(_TRAITS[word] for word in traits.split())} - {"flow"})
    flows = {name: _linked(flow, flows) for name, flow in flows.items()}
    return Program(version="1.0", file=file, lines=lines, flows=flows, examples=examples, messages=reader.messages)


def _said(statement: Statement) -> Iterator[str]:
    for each in statement.body:
        if each.text.startswith('"'):
            yield each.text.strip('"')
        yield from _said(each)


def _linked(flow: Flow, flows: dict[str, Flow]) -> Flow:
    """Mark each call of a flow that is not in the policy."""
    assert isinstance(flow.code, list)
    for place, each in enumerate(flow.code):
        if isinstance(each, Do) and each.spec.kind == "flow" and each.spec.name not in flows:
            flow.code[place] = Do(each.line, Spec("unknown", f"the flow `{each.spec.name}` is not in this policy"))
    return flow


class _Reader(Reader):
    def __init__(self, file: str) -> None:
        super().__init__(file)
        self.messages: dict[str, list[str]] = {}
        self._labels: dict[str, int] = {}
        self._gotos: list[tuple[int, str]] = []

    def statements(self, lines: Sequence[str]) -> Iterator[Statement]:
        rest = enumerate(lines, 1)
        for line, raw in rest:
            text = raw.strip()
            if not text or text[0] == "#":
                continue
            if text.startswith('"""'):
                if text == '"""' or not _uncommented(text).endswith('"""'):
                    self._until('"""', rest, line)
                continue
            if text[0] == '"' and not text.endswith('"'):
                if _uncommented(text).endswith('"'):
                    self.fail("NeMo would read this comment, and the lines after it, as text: move it above", line)
                text += self._until('"', rest, line)
            elif text[0] != '"':
                text = _uncommented(text)
                while text.endswith(("\\", " or")) and (more := next(rest, None)):
                    text = self.bounded(text.removesuffix("\\") + " " + more[1].strip(), line)
                text = (_SPACES.sub(lambda found: found[1] or " ", text) if "  " in text else text).removesuffix(":")
            yield Statement(line, self.indent_of(raw, line), text.rstrip(), [])

    def _until(self, end: str, rest: Iterator[tuple[int, str]], line: int) -> str:
        text = ""
        for _, raw in rest:
            text += "\n" + raw.strip()
            if text.endswith(end) or (end == '"""' and _uncommented(raw).endswith(end)):
                return text
        self.fail(f"the {end} that opens here is never closed", line)
        return None

    def flow(self, statement: Statement, name: str, traits: set[str]) -> Flow:
        self.code, self._labels, self._gotos = [], {}, []
        priority = 1.0
        for each in list(statement.body):
            if found := re.fullmatch(r"priority (\d+\.?\d*|\.\d+)", each.text):
                priority = float(found[1])
                statement.body.remove(each)
        self.body(statement)
        for hole, label in self._gotos:
            if label not in self._labels:
                self.fail(f"this flow has no `label {label}`", self.code[hole].line)
            self.code[hole] = Jump(self.code[hole].line, self._labels[label])
        return Flow(name=name, line=statement.line, code=self.code, traits=frozenset(traits), priority=priority)

    def statement(self, statement: Statement, waiting: list[Statement]) -> None:
        line, text = statement.line, statement.text
        word, _, rest = text.partition(" ")
        if word == "if":
            self.conditional(statement, waiting, _ELSE_IF)
        elif word == "while":
            self.loop(statement)
        elif word == "when":
            self._when(statement, waiting)
        elif word == "elif":
            self.fail("Colang 1.0 has no `elif`: write `else if`", line)
        elif word == "else":
            self.fail("this must be `else` or `else if` after an `if`, or `else when` after a `when`", line)
        elif word == "bot" and statement.body and statement.body[0].text.startswith('"'):
            self.messages.setdefault(rest, []).extend(_said(statement))
            self._simple(line, text, ())
        else:
            self._simple(line, text, tuple(map(self._parameter, statement.body)))

    def _parameter(self, statement: Statement) -> tuple[str, str]:
        found = _PARAMETER.fullmatch(statement.text)
        if not found or statement.body or statement.text[0] == "$":
            self.fail("NeMo would not run this line, since it is indented under the last: line it up", statement.line)
        return found[1], found[2]

    def _simple(self, line: int, text: str, parameters: tuple[tuple[str, str], ...]) -> None:
        word, _, rest = text.partition(" ")
        assigned = _ASSIGN.fullmatch(text) if word[:1] == "$" or word == "set" else None
        if run := _RUN.fullmatch(assigned[3] if assigned else text):
            spec = _spec("action", run[2], text)
            result = assigned[1] if assigned else run[1]
            self.code.append(Do(line, spec._replace(arguments=spec.arguments + parameters), result))
        elif assigned and assigned[3] == "...":
            self.code.append(Do(line, Spec("action", "generate_value"), assigned[1]))
        elif assigned:
            name, operator, value = assigned.groups()
            self.code.append(
                Assign(line, name, self.expression(f"${name} {operator} {value}" if operator else value, line))
            )
        elif word in ("stop", "abort"):
            self.code.append(Do(line, Spec("bot", "stop", text=text)))
        elif word in ("return", "done"):
            self.code.append(Return(line))
        elif word in ("break", "continue", "pass"):
            self.leave(word, line)  # NeMo reads `pass` as `continue`.
        elif word in ("label", "checkpoint") and rest:
            self._labels[rest] = self.hole(line)
        elif found := re.fullmatch(r"go ?to (.+)", text):
            self._gotos.append((self.hole(line), found[1]))
        else:
            self._step(line, text)

    def _step(self, line: int, text: str) -> None:
        word, _, rest = text.partition(" ")
        if word == "user" and len(choices := split(text, _OR)) > 1:
            # NeMo makes one element for the choice and one for each intent, and its runtime never gets past the first.
            self.code.append(Do(line, Spec("user", ANYTHING, text=text, exact=False)))
            self.land([self.hole(line) for _ in choices])
        elif word in ("user", "bot", "event") and rest:
            self.code.append(Do(line, _heard(word, rest, text)))
        elif word == "do" and rest:
            spec = _spec("flow", rest, text)
            dynamic = "$" in spec.name or "=" in spec.name
            self.code.append(Do(line, Spec("unknown", f"`{text}` picks its flow as it runs") if dynamic else spec))
        elif word in ("create", "new", "infer") and rest:
            spec = _spec("send", rest.removeprefix("event "), text)
            steers = rest.startswith(("user ", "bot ")) or _RUNTIME_EVENTS.fullmatch(spec.name)
            self.code.append(Do(line, Spec("unknown", f"`{spec.name}` steers the runtime") if steers else spec))
        else:
            hint = did_you_mean(word, _WORDS, "a flow holds " + ", ".join(_WORDS) + " and assignments")
            self.fail(f"Colang 1.0 has no statement `{text[:80]}` that can stand here: {hint}", line)

    def _when(self, statement: Statement, waiting: list[Statement]) -> None:
        select, cases, ends = self.hole(statement.line), [], []
        while True:
            head = statement.text.partition("when ")[2]
            word, _, rest = head.partition(" ")
            if word in ("no", "any", "flow") or head in ("", "user", "bot", "event") or " or user " in head:
                self.fail(f"NeMo's runtime cannot run `{statement.text[:80]}`: write one `when` each", statement.line)
            spec = _heard(word, rest, head) if word in ("user", "bot", "event") else _heard("event", head, head)
            self.code.append(Do(statement.line, spec))
            cases.append(Case((spec,), len(self.code)))
            self.body(statement)
            ends.append(self.hole(statement.line))
            # NeMo joins a `when` that follows straight after to this one, as it does an `else when`.
            if not (waiting and waiting[-1].text.startswith(("when ", "else when "))):
                break
            statement = waiting.pop()
        self.code[select] = Select(self.code[select].line, tuple(cases))
        self.land(ends)


def _uncommented(text: str) -> str:
    found = _CODE.match(text) if "#" in text else None
    return (found[0] if found else text).rstrip()


def _spec(kind: Kind, call: str, text: str) -> Spec:
    found = _CALL.fullmatch(call)
    return (
        Spec(kind, found[1] or found[3], listed(found[2] or found[4] or ""), text=text)
        if found
        else Spec(kind, call, text=text)
    )


def _heard(word: str, rest: str, text: str) -> Spec:
    """Read what follows `user`, `bot` or `event`."""
    if word == "event":
        spec = _spec("event", rest, text)
        return spec._replace(exact=not spec.arguments and not _RUNTIME_EVENTS.fullmatch(spec.name))
    rest = rest.removeprefix("says ")
    if word == "bot":
        name = rest if rest[0] == '"' else _spec("bot", rest.partition(' "')[0], text).name
        return Spec("bot", name, text=text)
    name = rest.strip("\"'") if rest[0] in "\"'" else _spec("user", rest.partition(" as $")[0], text).name
    # NeMo rewrites `something` and lists in ways that its runtime does not match.
    odd = rest[0] == "[" or re.search(r"\bsomething\b", name) is not None
    return Spec("user", ANYTHING if odd else name, text=text, exact=not odd)
