"""Changes to a policy's text. They leave every other line, its comments and its line endings as they were."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from stalwart_agents.rules.colang.expressions import VARIABLE
from stalwart_agents.rules.colang.program import Flow, Program
from stalwart_verify.colang.logic import formula, written
from stalwart_verify.colang.scopes import Frame, Scopes

_AGAINST_FALSE = re.compile(r"(\$[\w.]+) +(==|!=|is not|is) +False\b")


class Edit(NamedTuple):
    """Put `lines` in the place of `removed` lines, starting at `line`."""

    line: int
    removed: int
    lines: tuple[str, ...]


class Repair(NamedTuple):
    description: str
    edits: tuple[Edit, ...]


def together(repairs: Iterable[Repair]) -> Repair:
    repairs = list(dict.fromkeys(repairs))
    return Repair(
        " ".join(each.description for each in repairs), tuple(edit for each in repairs for edit in each.edits)
    )


def patched(source: str, program: Program, repair: Repair) -> str:
    lines = list(program.lines)
    # From the bottom up, so that line numbers hold. Of two edits at one line, the earlier in the repair ends up above.
    for _, (line, removed, new) in sorted(
        enumerate(dict.fromkeys(repair.edits)), key=lambda e: (e[1][:2], e[0]), reverse=True
    ):
        lines[line - 1 : line - 1 + removed] = new
    return ("\r\n" if "\r\n" in source else "\n").join(lines)


def moved(line: int, repair: Repair) -> frozenset[int]:
    """Give the lines that stand for a line after a repair."""
    edits = list(dict.fromkeys(repair.edits))
    first = line + sum(len(edit.lines) - edit.removed for edit in edits if edit.line + edit.removed <= line)
    length = next((len(edit.lines) for edit in edits if edit.line == line and edit.removed), 1)
    return frozenset(range(first, first + length))


def indent_of(program: Program, line: int) -> str:
    text = program.lines[line - 1]
    return text[: len(text) - len(text.lstrip(" "))]


def _is_code(text: str) -> bool:
    return text.strip()[:1] not in ("", "#")


def block_of(program: Program, line: int) -> range:
    """Give the lines of the block that a line is in. The line before them opens it."""
    depth = len(indent_of(program, line))

    def inside(other: int) -> bool:
        return not _is_code(program.lines[other - 1]) or len(indent_of(program, other)) >= depth

    first = next((other + 1 for other in range(line, 0, -1) if not inside(other)), 1)
    end = next((other for other in range(line, len(program.lines) + 1) if not inside(other)), len(program.lines) + 1)
    while not _is_code(program.lines[end - 2]):
        end -= 1
    return range(first, end)


def stop_word(program: Program) -> str:
    return "stop" if program.version == "1.0" else "abort"


def refusal(program: Program, indent: str, condition: str) -> tuple[str, ...]:
    """Give the lines that end a flow unless a condition holds."""
    speaks = program.version == "1.0" or not {"core", "guardrails", "llm"}.isdisjoint(program.imports)
    body = (*[f"{indent}  bot refuse to respond"] * speaks, f"{indent}  {stop_word(program)}")
    return f"{indent}if {written(formula(condition, False))}", *body


def guard(scopes: Scopes, condition: str, frames: Sequence[Frame]) -> Repair:
    """Test a condition straight before an action, or before the innermost call from which its variables are seen."""
    program = scopes.program
    names = sorted(set(VARIABLE.findall(condition)))
    meant = {name: scopes.asked(name, frames) for name in names}
    seeing = [frame for frame in frames if all(meant[name] in (name, scopes.name(name, frame)) for name in names)]
    frame = (seeing or frames)[-1]
    line = frame.flow.code[frame.place].line
    indent = indent_of(program, line)
    declarations = [f"{indent}global ${name}" for name in names if meant[name] == name != scopes.name(name, frame)]
    description = f"Straight before line {line}, refuse and `{stop_word(program)}` unless `{condition}`."
    return Repair(description, (Edit(line, 0, (*declarations, *refusal(program, indent, condition))),))


def as_a_flag(program: Program, line: int) -> Repair | None:
    """Have a test stop all that is falsy, where it stops only False."""
    text = program.lines[line - 1]
    mended = _AGAINST_FALSE.sub(lambda found: found[1] if found[2] in ("!=", "is not") else f"not {found[1]}", text)
    description = f"Write `{mended.strip()}` at line {line}."
    return Repair(description, (Edit(line, 1, (mended,)),)) if mended != text else None


def declare_global(program: Program, name: str, flows: Sequence[Flow]) -> Repair:
    def edits() -> Iterator[Edit]:
        for flow in flows:
            # A docstring stays first.
            line = next(
                (each.line for each in flow.code if '"""' not in program.lines[each.line - 1]), flow.code[0].line
            )
            yield Edit(line, 0, (f"{indent_of(program, line)}global ${name}",))

    names = " and ".join(f"`{flow.name}`" for flow in flows)
    return Repair(f"Declare `global ${name}` in {names}.", tuple(edits()))
