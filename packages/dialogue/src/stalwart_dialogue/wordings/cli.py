"""`stalwart wordings`."""

import json

import msgspec

from stalwart_agents.cli import inputs
from stalwart_agents.cli.commands import Parser
from stalwart_agents.cli.output import counted, say, say_json, say_table
from stalwart_agents.errors import InputError, Location, UsageError
from stalwart_agents.files import read_text
from stalwart_dialogue.reader import Vocabulary
from stalwart_dialogue.wordings import search_wordings

_ABOUT = (
    "Put a request for each tool in many ways, and report the wordings that reach the wrong tool,\n"
    "or that pass the check of what was asked without asking. It exits with 1 if there is any."
)


def main(argv: list[str]) -> int:
    parser = Parser("stalwart wordings", _ABOUT, example="stalwart wordings requests.yaml --tools tools.json")
    parser.add_argument("requests", nargs="?", metavar="REQUESTS", help="YAML: each tool, and more requests for it")
    inputs.add_tools(parser)
    parser.add_argument("--language", default="en", help="what people write in (default: en)")
    parser.add_argument("--vocabulary", metavar="FILE", help="a learnt vocabulary, as JSON")
    parser.add_argument("--only", action="append", metavar="TOOL", help="search this tool alone; it may be repeated")
    parser.add_json()
    options = parser.parse_args(argv)
    learnt = _vocabulary(options.vocabulary) if options.vocabulary else None
    catalogue = inputs.need_catalogue(options, inputs.SHEET)
    search = search_wordings(
        catalogue, options.requests, language=options.language, vocabulary=learnt, only=options.only
    )
    if not search.tools:
        raise UsageError("no request could be made of any tool's name: give a file of requests")
    if options.json:
        say_json(msgspec.to_builtins(search))
    else:
        for finding in search.findings:
            say(f"{finding} [{finding.rule}]")
        say_table("tool", msgspec.to_builtins(search.tools))
        say()
        if search.skipped:
            say(f"Not searched, for want of a request: {', '.join(search.skipped)}.")
        tried = sum(tally.tried for tally in search.tools.values())
        say(f"{counted(tried, 'wording')}, {counted(len(search.findings), 'finding')}.")
    return int(bool(search.findings))


def _vocabulary(path: str) -> Vocabulary:
    text, cure = read_text(path), "save what `Vocabulary.to_json()` gives"
    try:
        return Vocabulary.from_json(json.loads(text))
    except json.JSONDecodeError as error:
        raise InputError(f"is not JSON ({error.msg}): {cure}", Location(path, error.lineno)) from None
    except (UsageError, ValueError, RecursionError) as error:
        raise InputError(f"is not a vocabulary ({error}): {cure}", Location(path)) from None
