"""Prints. Whatever came from a file stays text: it cannot move the cursor, start a line or pass for markup."""

import re
import sys
from collections.abc import Mapping

from stalwart_agents.errors import NotVerified

_NOT_ASCII = re.compile(r"[^ -~]")
_COLOURS = {"allowed": "green", "asked": "yellow", "refused": "red"}
_UNLIMITED = 100_000


def visible(text: object) -> str:
    """Give text on one line, with control, direction and invisible characters as escapes."""
    return _NOT_ASCII.sub(lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1], str(text))


def say(line: object = "") -> None:
    """Print one line of the result."""
    print(visible(line))


def tell(line: object) -> None:
    """Print one line that is no part of the result, on standard error."""
    print(visible(line), file=sys.stderr)


def tell_error(error: Exception) -> None:
    """Print an error with its notes. Only `NotVerified` has lines of its own, one for each finding."""
    text = f"stalwart: {error}"
    for line in (*(text.splitlines() if isinstance(error, NotVerified) else [text]), *getattr(error, "__notes__", ())):
        tell(line)


def say_json(document: object) -> None:
    """Print JSON in ASCII, which reads the same on any console."""
    import json

    print(json.dumps(document, default=float))  # Numbers that were read from a file are decimals.


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def say_table(heading: str, rows: Mapping[str, Mapping[str, int]]) -> None:
    """Print counts by name, after a blank line. Names are folded to fit a terminal, and kept whole in a pipe."""
    if not rows:
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    table.add_column(heading, overflow="fold")
    for column in next(iter(rows.values())):
        table.add_column(column.replace("_", " "), justify="right", overflow="fold")
    for name, counts in rows.items():
        cells = [Text(f"{n:,}", _COLOURS.get(column, "") if n else "dim") for column, n in counts.items()]
        table.add_row(Text(visible(name) or "(none)"), *cells)
    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED)
    with console.capture() as captured:  # rich would end the process on a closed pipe, with the code of a finding.
        console.print(table)
    print("\n" + captured.get(), end="")
