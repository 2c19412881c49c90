"""Reads Colang 2.x. `linker` then says what each name in it stands for."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

from stalwart_agents.rules.colang.lines import MAX_DEPTH, STRING, Reader, Statement, listed, masked, named, split
from stalwart_agents.rules.colang.linker import Written, link
from stalwart_agents.rules.colang.program import (
    Abort,
    Assign,
    Case,
    Do,
    Flow,
    Global,
    Program,
    Return,
    Select,
    Spec,
)

MAX_CASES = 256
_TOKEN = re.compile(rf"""{STRING.pattern}|#[^\n]*|[][(){{}}\n]""", re.DOTALL)
_PLAIN = re.compile(r"""(?:[^"'#()[\]{}]++|"[^"\\]++"|\(\))*+""")
_CONTINUES = re.compile(r"and\s|or\s+(?!\s|when\b)")
_HEADER = re.compile(r"flow\s++([^\W\d][\w ]*+)\s*+(\$.*?|\(.*\))?\s*+(?:->(.*))?", re.DOTALL)
_ASSIGN = re.compile(r"\$(\w+)\s*[-+]?=(?!=)\s*(.+)", re.DOTALL)
_OPERATION = re.compile(r"(await|start|activate|deactivate|match|send|stop)\s+(.+)", re.DOTALL)
#: On the right of `=`, words that are neither a constant nor a function's name are a flow or an action.
_CALLS = re.compile(r"(?!(?:True|False|None|not)\b|\w+\s*\()[^\W\d]")
_SPEC = re.compile(
    r"(\$\w+|[^\W\d]\w*(?: +(?!as\b|True\b|False\b|None\b)[^\W\d]\w*)*|\(_*\))\s*(.*?)(?:\s*\bas\s+\$(\w+))?", re.DOTALL
)
_MEMBERS = re.compile(r"(\(_*\))?((?:\.\w+(?:\(_*\))?)*)")
_NEXT_ARGUMENT = re.compile(r"""(?<=[\w"')\]}])\s+(?=[$"'\w{])""")
_OR, _AND = re.compile(r"\sor\s"), re.compile(r"\sand\s")
_JOINS = re.compile(r"\s(?:or|and)\s")
_ELSE_IF = re.compile(r"(?:elif|else\s+if)\b")
_OR_WHEN = re.compile(r"or ?when\b")
_LABEL = re.compile(r"(?!else:|start_new_flow_instance:)\w+:")
_WORD = re.compile(r"\w*")


def parse(lines: Sequence[str], file: str) -> Program:
    reader = _Reader(file)
    flows: dict[str, Flow] = {}
    imports: dict[str, int] = {}
    traits: set[str] = set()
    for statement in reader.nest(reader.statements(lines)):
        text, line = statement.text, statement.line
        if found := re.fullmatch(r"import\s+(\S+)", text):
            imports[found[1].strip("\"'")] = line
        elif found := re.match(r"@(\w+)", text):
            traits.add(found[1])
        elif found := _HEADER.fullmatch(text):
            flow = reader.flow(statement, found, traits)
            if flow.name in flows and "override" not in flow.traits ^ flows[flow.name].traits:
                reader.fail(f"line {flows[flow.name].line} defines the flow `{flow.name}` too: rename one", line)
            if flow.name not in flows or "override" in traits:
                flows[flow.name] = flow
            traits = set()
        else:
            reader.fail(f"expected `flow NAME` or `import` (2.x), or `define flow` (1.0), not `{text[:60]}`", line)
        if statement.body and not text.startswith("flow"):
            reader.fail("this line is in no flow: put `flow NAME` above it", statement.body[0].line)
    return link(Program(version="2.x", file=file, lines=lines, flows=flows, imports=imports), reader.written)


class _Reader(Reader):
    def __init__(self, file: str) -> None:
        super().__init__(file)
        #: How each spec was written, by its text and the operation before it.
        self.written: dict[tuple[str, str], Written] = {}
        self._traits: set[str] = set()

    def statements(self, lines: Sequence[str]) -> Iterator[Statement]:
        found: list[Statement] = []
        source, start, line = "\n".join(lines) + "\n", 0, 1
        while line <= len(lines):
            raw = lines[line - 1]
            text, end = (raw, start + len(raw) + 1) if _PLAIN.fullmatch(raw) else self._whole(source, start, line)
            # A label is one word and a colon. Only one has any effect.
            text = "pass" if _LABEL.fullmatch(text := text.strip()) else text.removesuffix(":")
            if text:
                if found and _CONTINUES.match(text):
                    found[-1] = found[-1]._replace(text=self.bounded(f"{found[-1].text} {text}", found[-1].line))
                elif text[0] not in "\"'" or not text.startswith(('"""', "'''")):
                    found.append(Statement(line, self.indent_of(raw, line), self.bounded(text.rstrip(), line), []))
                elif raw[0] == " ":
                    found.append(Statement(line, self.indent_of(raw, line), "pass", []))
            line, start = line + source.count("\n", start, end), end
        return iter(found)

    def _whole(self, source: str, start: int, line: int) -> tuple[str, int]:
        """Give a statement without its comments, however many lines its strings and brackets span, and its end."""
        text, depth = "", 0
        for token in _TOKEN.finditer(source, start):
            text, start = text + source[start : token.start()], token.end()
            if source.startswith(('"""', "'''"), token.start()) > (len(token[0]) >= 6):
                self.fail("the triple quotes that open here are never closed", line)
            depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
            if token[0] == "\n" and depth == 0:
                return text, start
            if not 0 <= depth <= MAX_DEPTH:
                break
            text += "" if token[0][0] == "#" else token[0]
        self.fail("the brackets of this statement do not match, or are nested too deeply", line)
        return None

    def flow(self, statement: Statement, header: re.Match[str], traits: set[str]) -> Flow:
        self.code, self._traits = [], set(traits)
        self.body(statement)
        given, line = header[2] or "", statement.line
        return Flow(
            name=" ".join(header[1].split()),
            line=line,
            code=self.code,
            traits=frozenset(self._traits),
            parameters=self._declared(
                listed(given[1:-1]) if given[:1] == "(" else named(split(given, _NEXT_ARGUMENT)), line
            ),
            members=self._declared(listed(header[3] or ""), line),
        )

    def _declared(self, pairs: tuple[tuple[str, str], ...], line: int) -> tuple[tuple[str, str], ...]:
        return tuple(
            (text[1:], "None") if name.isdigit() else (name, self.expression(text, line)) for name, text in pairs
        )

    def statement(self, statement: Statement, waiting: list[Statement]) -> None:
        line, text = statement.line, statement.text
        word = _WORD.match(text)[0]  # type: ignore[index]  # It matches any text.
        rest = text[len(word) :].strip()
        if word == "if":
            self.conditional(statement, waiting, _ELSE_IF)
        elif word == "while":
            self.loop(statement)
        elif word == "when":
            self._when(statement, waiting)
        elif word in ("else", "elif", "or", "orwhen"):
            self.fail(f"this `{word}` has no `if` or `when` lined up above it", line)
        elif statement.body:
            self.fail("this line is indented under one that opens no block: line it up", statement.body[0].line)
        elif word in ("break", "continue") and not rest:
            self.leave(word, line)
        elif word == "return":
            self.code.append(Return(line, self.expression(rest or "None", line)))
        elif text == "abort":
            self.code.append(Abort(line))
        elif word == "global" and re.fullmatch(r"\$\w+", rest):
            self.code.append(Global(line, rest[1:]))
        elif word in ("log", "print") or (text[0] == "(" and text[1:].lstrip()[:1] == "$"):
            self.code.append(Assign(line, "_", self.expression(rest, line)))
        elif word == "priority":
            self._traits.add("priority")
        elif text == "start_new_flow_instance":
            self._traits.add("parallel")
        elif text == "stop":
            self.fail("`stop` is Colang 1.0: write `abort`", line)
        elif text == "pass":
            self.hole(line)
        elif text.startswith("..."):
            self.code.append(Do(line, Spec("unknown", "`...` runs a flow that a model writes", exact=False)))
        elif found := _ASSIGN.fullmatch(text):
            self._assign(line, found[1], found[2])  # NeMo reads `+=` and `-=` as `=`.
        else:
            self._operation(line, text, None)

    def _assign(self, line: int, name: str, value: str) -> None:
        if value.startswith("..."):
            self.code.append(Do(line, Spec("action", "GenerateValueAction"), name))
        elif _CALLS.match(value):
            self._operation(line, value, name)
        else:
            self.code.append(Assign(line, name, self.expression(value, line)))

    def _operation(self, line: int, text: str, result: str | None) -> None:
        found = _OPERATION.fullmatch(text)
        operation, text = found.groups() if found else ("await", text)
        groups = self._group(operation, text, line)
        if len(groups) > 1 or (len(groups[0]) > 1 and operation in ("await", "match")):
            self.code.append(Select(line, tuple(Case(group, len(self.code) + 1) for group in groups)))
        else:
            # NeMo drops the variable before `=` unless one thing is awaited.
            kept = result if len(groups[0]) == 1 and operation in ("await", "match") else None
            self.code.extend(Do(line, spec, kept) for spec in groups[0])

    def _when(self, statement: Statement, waiting: list[Statement]) -> None:
        select, text = self.hole(statement.line), statement.text[4:]
        cases, ends, otherwise = [], [], None
        while True:
            cases += [Case(group, len(self.code)) for group in self._group("when", text.strip(), statement.line)]
            self.body(statement)
            ends.append(self.hole(statement.line))
            if not (waiting and (found := _OR_WHEN.match(waiting[-1].text))):
                break
            statement = waiting.pop()
            text = statement.text[found.end() :]
        if waiting and waiting[-1].text == "else":
            otherwise = len(self.code)
            self.body(waiting.pop())
        self.code[select] = Select(self.code[select].line, tuple(cases), otherwise)
        self.land(ends)

    def _group(self, operation: str, text: str, line: int) -> list[tuple[Spec, ...]]:
        """Read specs joined by `and` and `or`, as a choice of groups."""
        if not _JOINS.search(text):
            return self._part(operation, text, line)
        groups: list[tuple[Spec, ...]] = []
        for choice in split(text, _OR):
            parts = [self._part(operation, part, line) for part in split(choice, _AND)]
            if len(groups) + prod(map(len, parts)) > MAX_CASES:
                self.fail(f"this has more than {MAX_CASES} cases: move some to flows of their own", line)
            groups += [sum(chosen, ()) for chosen in product(*parts)]
        return groups

    def _part(self, operation: str, text: str, line: int) -> list[tuple[Spec, ...]]:
        if (operation, text) not in self.written:
            mask = masked(text)
            if re.fullmatch(r"\(_*\)", mask):
                return self._group(operation, text[1:-1].strip(), line)
            self.written[operation, text] = self._written(text, mask, line)
        return [(Spec("unknown", operation, text=text),)]

    def _written(self, text: str, mask: str, line: int) -> Written:
        found = _SPEC.fullmatch(mask)
        if not found:
            self.fail(f"Colang 2.x has no statement `{text[:80]}`", line)
        name, rest, members = text[: found.end(1)], text[found.start(2) : found.end(2)], ""
        if classic := _MEMBERS.fullmatch(found[2]):
            arguments = listed(rest[1 : classic.end(1) - 1]) if classic[1] else ()
            members = rest[classic.start(2) :]
        else:
            arguments = named(split(rest, _NEXT_ARGUMENT))
        for _, value in arguments:
            self.expression(value, line)
        return Written(" ".join(name.split()), arguments, members, found[3])
