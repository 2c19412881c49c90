"""The recorded conversations that a command line names."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

from stalwart_agents.cli.inputs import add_tools
from stalwart_agents.errors import TraceError
from stalwart_agents.replay import Conversation, read_traces


def add_traces(parser: ArgumentParser) -> None:
    parser.add_argument("traces", nargs="+", metavar="TRACES", help="JSON Lines, gzipped or not: a conversation a line")
    add_tools(parser)
    parser.add_argument(
        "--language", default="en", help="what people write in, where a line does not say (default: en)"
    )


@contextmanager
def conversations(files: Sequence[str]) -> Iterator[Iterator[Conversation]]:
    """Give every file's conversations, under a progress bar where standard error is a terminal."""
    if not sys.stderr.isatty():
        yield _some((each for file in files for each in read_traces(file)), files)
        return
    from rich.console import Console
    from rich.progress import Progress

    sizes = [Path(file).stat().st_size if Path(file).is_file() else 0 for file in files]
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Replaying", total=sum(sizes) or None)

        def read(file: str, before: int) -> Iterator[Conversation]:
            return read_traces(file, lambda done: bar.update(task, completed=before + done))

        starts = accumulate(sizes, initial=0)
        yield _some((each for file, start in zip(files, starts, strict=False) for each in read(file, start)), files)


def _some(found: Iterator[Conversation], files: Sequence[str]) -> Iterator[Conversation]:
    first = next(found, None)
    if first is None:
        raise TraceError(f'no conversation is in {", ".join(files)}: write one a line, as {{"messages": [...]}}')
    yield first
    yield from found
