"""What both versions share: statements nested by indentation, and text split outside its strings and brackets."""

import re
from collections.abc import Iterable
from typing import NamedTuple, NoReturn

from stalwart_agents.errors import Location
from stalwart_agents.rules.colang.expressions import MAX_LENGTH, BadExpression, read
from stalwart_agents.rules.colang.program import ColangError, Instruction, Jump, Test

MAX_DEPTH = 60
STRING = re.compile(
    r'''"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*\'''', re.DOTALL
)
_BRACKET = re.compile(r"[][(){}]")
_COMMA = re.compile(",")
_KEYWORD = re.compile(r"\$?(\w+)\s*=(?!=)\s*(.+)", re.DOTALL)


class Statement(NamedTuple):
    line: int
    indent: int
    text: str
    body: "list[Statement]"


def split_lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def masked(text: str) -> str:
    """Blank the insides of strings and of brackets, so that what is left can be searched by position."""
    if '"' in text or "'" in text:
        text = STRING.sub(lambda found: '"' + "_" * (len(found[0]) - 2) + '"', text)
    parts, depth, done = [], 0, 0
    for found in _BRACKET.finditer(text):
        opens = found[0] in "([{"
        depth += 1 if opens else -1
        if opens and depth == 1:
            parts.append(text[done : found.end()])
            done = found.end()
        elif not opens and depth == 0:
            parts.append("_" * (found.start() - done))
            done = found.start()
    return "".join(parts) + text[done:]


def split(text: str, separator: re.Pattern[str]) -> list[str]:
    """Split text wherever the separator stands outside strings and brackets."""
    if not separator.search(text):
        return [text.strip()]
    parts, done = [], 0
    for found in separator.finditer(masked(text)):
        parts.append(text[done : found.start()].strip())
        done = found.end()
    return [*parts, text[done:].strip()]


def named(arguments: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Give each argument with its name, or with its position among those that have none."""
    pairs, position = [], 0
    for argument in filter(None, arguments):
        if found := _KEYWORD.fullmatch(argument):
            pairs.append((found[1], found[2]))
        else:
            pairs.append((str(position), argument))
            position += 1
    return tuple(pairs)


def listed(arguments: str) -> tuple[tuple[str, str], ...]:
    """Read what stands between a call's brackets."""
    return named(split(arguments, _COMMA))


class Reader:
    """Turns the statements of one flow after another into code."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.code: list[Instruction] = []
        #: For each loop that is open: where it starts, and the jumps that leave it.
        self.loops: list[tuple[int, list[int]]] = []

    def fail(self, problem: str, line: int) -> NoReturn:
        raise ColangError(problem, Location(self.file, line))

    def bounded(self, text: str, line: int) -> str:
        if len(text) > MAX_LENGTH:
            self.fail(f"this statement is longer than {MAX_LENGTH:,} characters: split it", line)
        return text

    def indent_of(self, raw: str, line: int) -> int:
        self.bounded(raw, line)
        indent = len(raw) - len(raw.lstrip(" "))
        if raw[indent].isspace():
            self.fail("this line is indented with a tab or an unusual space: indent with ordinary spaces", line)
        if "\xa0" in raw and "\xa0" in masked(raw).partition("#")[0]:
            self.fail("this line holds a no-break space: type an ordinary one", line)
        return indent

    def nest(self, statements: Iterable[Statement]) -> list[Statement]:
        """Put each statement in the body of the one that it is indented under."""
        path = [Statement(0, -1, "", [])]
        for statement in statements:
            while statement.indent <= path[-1].indent:
                path.pop()
            if len(path) > MAX_DEPTH:
                self.fail(f"this is nested more than {MAX_DEPTH} levels deep: move part to a flow", statement.line)
            path[-1].body.append(statement)
            path.append(statement)
        return path[0].body

    def expression(self, text: str, line: int) -> str:
        try:
            read(text)
        except BadExpression as cause:
            self.fail(f"`{text[:80]}` cannot be read as an expression: {cause}", line)
        return text

    def body(self, statement: Statement) -> None:
        if not statement.body:
            self.fail(f"`{statement.text[:80]}` needs an indented block under it", statement.line)
        self.block(statement.body)

    def block(self, statements: list[Statement]) -> None:
        for statement in statements:
            if statement.indent != statements[0].indent:
                self.fail("this line does not line up with any block above it: indent it like one", statement.line)
        waiting = statements[::-1]
        while waiting:
            self.statement(waiting.pop(), waiting)

    def statement(self, statement: Statement, waiting: list[Statement]) -> None:
        """Add one statement's code. `waiting` holds the rest of its block, last first."""
        raise NotImplementedError

    def hole(self, line: int) -> int:
        """Add an instruction that is filled in once its target is known."""
        self.code.append(Jump(line, len(self.code) + 1))
        return len(self.code) - 1

    def land(self, holes: Iterable[int]) -> None:
        for hole in holes:
            self.code[hole] = Jump(self.code[hole].line, len(self.code))

    def conditional(self, statement: Statement, waiting: list[Statement], else_if: re.Pattern[str]) -> None:
        condition, ends = statement.text[2:], []
        while True:
            test = self.hole(statement.line)
            self.body(statement)
            following = waiting[-1].text if waiting else ""
            chained = else_if.match(following)
            if chained or following == "else":
                ends.append(self.hole(waiting[-1].line))
            self.code[test] = Test(statement.line, self.expression(condition.strip(), statement.line), len(self.code))
            if not chained:
                break
            statement, condition = waiting.pop(), following[chained.end() :]
        if following == "else":
            self.body(waiting.pop())
        self.land(ends)

    def loop(self, statement: Statement) -> None:
        test = self.hole(statement.line)
        self.loops.append((test, []))
        self.body(statement)
        self.code.append(Jump(statement.line, test))
        condition = self.expression(statement.text[5:].strip(), statement.line)
        self.code[test] = Test(statement.line, condition, len(self.code))
        self.land(self.loops.pop()[1])

    def leave(self, word: str, line: int) -> None:
        """Add a `break` or a `continue`. Outside a loop, neither does anything."""
        hole = self.hole(line)
        if self.loops and word == "break":
            self.loops[-1][1].append(hole)
        elif self.loops:
            self.code[hole] = Jump(line, self.loops[-1][0])
