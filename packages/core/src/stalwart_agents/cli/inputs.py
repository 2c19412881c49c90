"""The options that name tools, kinds and the log, which mean the same in every command."""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.catalogue.sources import Listing, read_tools
from stalwart_agents.cli.output import tell
from stalwart_agents.errors import UsageError

SHEET, TOOLS, KINDS = "rules.yaml", "tools.json", "tool_kinds.yaml"
TOOLS_HELP = "the tool list: JSON or YAML in any provider's shape, or a Python file, which is run"


def add_tools(parser: ArgumentParser) -> None:
    several = "repeat it for several servers, each named after its file or by SERVER=FILE"
    parser.add_argument(
        "--tools", action="append", metavar="FILE", help=f"{TOOLS_HELP}; {several} (default: {TOOLS} beside the sheet)"
    )
    parser.add_argument("--kinds", metavar="FILE", help=f"the tools' kinds (default: {KINDS} beside the sheet)")


def add_log(parser: ArgumentParser) -> None:
    default = "$STALWART_DECISIONS, or ~/.stalwart/decisions"
    parser.add_argument("--log", metavar="DIR", help=f"the decision log's folder (default: {default})")


def read_catalogue(tools: str | Sequence[str], kinds: str | None = None) -> Catalogue:
    """Read one tool list, or one for each server: `SERVER=FILE`, or a file that is named after its server."""
    given = [_server_and_file(each) for each in ([tools] if isinstance(tools, str) else tools)]
    if len(given) == 1 and not given[0][0]:
        return Catalogue(_listing(given[0][1]), kinds)
    listings: dict[str, Listing] = {}
    for named, file in given:
        if (server := named or Path(file).stem) in listings:
            raise UsageError(f"two tool lists would be the server `{server}`: name each, as in --tools NAME={file}")
        listing = listings[server] = _listing(file)
        if listing.unreadable:
            raise listing.unreadable[0]
        if len(servers := {each.server for each in listing.definitions if each.server}) > 1:
            raise UsageError(f"the list for `{server}` holds {len(servers)} servers: give it alone, or a file for each")
    counts = Counter(name for listing in listings.values() for name in {each.name for each in listing.definitions})
    if shared := sorted(name for name, count in counts.items() if count > 1):
        tell(f"Several servers have {', '.join(shared)}, so each of those is called SERVER__NAME.")
    definitions = [
        each._replace(
            name=f"{server}__{each.name}" if counts[each.name] > 1 else each.name,
            server=each.server if each.name.startswith(f"{each.server}.") else server,  # A namespace keeps its own.
        )
        for server, listing in listings.items()
        for each in listing.definitions
    ]
    return Catalogue(Listing(definitions, [kind for each in listings.values() for kind in each.hosted], []), kinds)


def _server_and_file(given: str) -> tuple[str, str]:
    server, _, file = given.partition("=")
    return (server, file) if file and not Path(given).exists() and Path(server).name == server else ("", given)


def _listing(file: str) -> Listing:
    if Path(file).suffix.lower() != ".py":
        return read_tools(file)
    from stalwart_agents.replay.python_tools import tools_in

    with redirect_stdout(sys.stderr):  # What the file prints is no part of our result.
        return read_tools(tools_in(file))


def find_catalogue(options: Namespace, sheet: str | None) -> Catalogue | None:
    """Read the tools and kinds that the options name or, failing that, that stand beside the sheet."""
    tools = _beside(sheet, TOOLS) if options.tools is None else options.tools
    if tools is None:
        if options.kinds is not None:
            raise UsageError("--kinds describes tools: give them with --tools")
        return None
    return read_catalogue(tools, _beside(sheet, KINDS) if options.kinds is None else options.kinds)


def need_catalogue(options: Namespace, sheet: str | None) -> Catalogue:
    catalogue = find_catalogue(options, sheet)
    if catalogue is None:
        raise UsageError(f"this needs the tools: give --tools FILE, or keep {TOOLS} beside {sheet or 'the rule sheet'}")
    return catalogue


def sheets_for(files: Sequence[Path], options: Namespace) -> list[str]:
    """Give the sheets among some files, and those that use the others as their tools or kinds."""
    named = [*(_server_and_file(each)[1] for each in options.tools or ()), *filter(None, [options.kinds])]
    shared = [file for file in files if file.resolve() in {Path(each).resolve() for each in named}]
    sheets = [file.with_name(SHEET) if file.name in (TOOLS, KINDS) else file for file in files if file not in shared]
    # A tools.json with no sheet beside it is someone else's.
    sheets = [sheet for sheet in sheets if sheet in files or sheet.exists()]
    if not files or (shared and not any(sheet in files for sheet in sheets)):
        sheets.append(Path(SHEET))
    return list(dict.fromkeys(map(str, sheets)))


def _beside(sheet: str | None, name: str) -> str | None:
    if sheet is None or not (file := Path(sheet).parent / name).is_file():
        return None
    tell(f"Using {file}, found beside the sheet.")
    return str(file)
