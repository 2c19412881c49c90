"""`stalwart sources`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stalwart_agents.cli.commands import Parser
from stalwart_agents.cli.output import counted, say, say_json, tell, visible
from stalwart_agents.errors import UsageError
from stalwart_dialogue.answers.answerer import DEFAULT_FLOOR, DEFAULT_K, Answerer
from stalwart_dialogue.answers.documents import READERS
from stalwart_dialogue.answers.index import SourceIndex

_INDEX = "sources.json"
_BUILD_EXAMPLE = "stalwart sources build docs/*.md --out sources.json"


def main(argv: list[str]) -> int:
    parser = Parser("stalwart sources", "Index your documents, and answer questions from them.", example=_BUILD_EXAMPLE)
    parser.add_argument("command", choices=("build", "ask"), help="each has its own --help")
    return (_build if parser.parse_args(argv[:1]).command == "build" else _ask)(argv[1:])


def _build(argv: list[str]) -> int:
    parser = Parser("stalwart sources build", "Index Markdown, text, HTML and PDF files.", example=_BUILD_EXAMPLE)
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a document, or a folder of them")
    parser.add_argument("--out", default=_INDEX, metavar="FILE", help=f"where to write the index (default: {_INDEX})")
    parser.add_argument("--language", default="en", help="en, en-GB or pt-BR (default: en)")
    parser.add_json()
    options = parser.parse_args(argv)
    if Path(options.out).suffix.lower() in READERS:
        raise UsageError(f"--out names a document, which would be overwritten: use a name such as {_INDEX}")
    with _progress() as progress:
        index = SourceIndex.build(options.paths, language=options.language, progress=progress)
    index.save(options.out)
    sources = {passage.source for passage in index.passages}
    counts = {"document": len(sources), "passage": len(index.passages), "sentence": len(index)}
    if options.json:
        say_json({"index": options.out} | {f"{noun}s": count for noun, count in counts.items()})
    else:
        say(f"Wrote {options.out}: {', '.join(counted(count, noun) for noun, count in counts.items())}.")
    return 0


@contextmanager
def _progress() -> Iterator[Callable[[int, int, str], object]]:
    """Show a bar on a terminal, and anywhere else a line for each file; both on standard error."""
    if not sys.stderr.isatty():
        yield lambda done, total, name: tell(f"[{done + 1}/{total}] {name}")
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("")
        yield lambda done, total, name: bar.update(task, completed=done, total=total, description=visible(name))


def _ask(argv: list[str]) -> int:
    example = 'stalwart sources ask --index sources.json "how long does a refund take?"'
    parser = Parser("stalwart sources ask", "Answer in the documents' own sentences, best first.", example=example)
    parser.add_argument("questions", nargs="*", metavar="QUESTION", help="(default: each line of standard input)")
    parser.add_argument("--index", default=_INDEX, metavar="FILE", help=f"the source index (default: {_INDEX})")
    parser.add_argument("-k", "--k", type=int, default=DEFAULT_K, help=f"the most sentences (default: {DEFAULT_K})")
    parser.add_argument(
        "--floor", type=float, default=DEFAULT_FLOOR, help=f"the least score; 0 turns it off (default: {DEFAULT_FLOOR})"
    )
    parser.add_argument("--json", action="store_true", help="print one line of JSON for each question")
    options = parser.parse_args(argv)
    answerer = Answerer(options.index, k=options.k, floor=options.floor)
    typed = (line.lstrip("\ufeff").strip() for line in sys.stdin)
    for at, question in enumerate(options.questions or filter(None, typed)):
        answer = answerer.ask(question)
        if options.json:
            say_json(answer.to_dict())
        else:
            lines = [f"{sentence.text} [{sentence.citation}]" for sentence in answer.sentences] or [answer.text]
            for line in [""] * bool(at) + "\n".join(lines).split("\n"):
                say(line)
        sys.stdout.flush()  # Another program may be waiting for this answer before it asks the next.
    return 0
