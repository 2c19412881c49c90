"""`stalwart rules suggest`."""

import io
import sys

from stalwart_agents.cli import inputs, traces
from stalwart_agents.cli.commands import Parser
from stalwart_agents.cli.output import counted, say, say_json, tell
from stalwart_agents.replay.suggest import suggest

_ABOUT = """Draft the narrowest allowing rules that cover past good calls, each with the questions that it saves.
The sheet goes to standard output. Read it before you use it: a value that a rule lists needs no other source."""


def main(argv: list[str]) -> int:
    example = "stalwart rules suggest traces.jsonl --rules rules.yaml > suggested.yaml"
    parser = Parser("stalwart rules suggest", _ABOUT, example=example)
    traces.add_traces(parser)
    parser.add_argument("--rules", metavar="FILE", help="the sheet to add to; the file is not changed")
    parser.add_json()
    options = parser.parse_args(argv)
    catalogue = inputs.need_catalogue(options, options.rules)
    with traces.conversations(options.traces) as conversations:
        found = suggest(conversations, catalogue, options.rules, language=options.language)
    saves = sum(each.saves for each in found.suggestions)
    if options.json:
        say_json(found._asdict() | {"suggestions": [each._asdict() for each in found.suggestions], "saves": saves})
        return 0
    if sys.stdout.isatty():
        for line in found.sheet.removesuffix("\n").split("\n"):
            say(line)
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # It is on its way to a file, and a sheet is UTF-8.
        print(found.sheet, end="", flush=True)
    for tool, why in found.skipped.items():
        tell(f"No rule for `{tool}`: {why}.")
    tell(f"{counted(len(found.suggestions), 'rule')} would save {saves:,} of {counted(found.asked, 'question')}.")
    return 0
