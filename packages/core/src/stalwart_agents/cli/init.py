"""`stalwart init`."""

import os
import shlex
from pathlib import Path

from stalwart_agents.cli import inputs
from stalwart_agents.cli.commands import Parser
from stalwart_agents.cli.output import counted, say, say_json, tell
from stalwart_agents.errors import UsageError
from stalwart_agents.replay.draft import SCHEMA_FILE, draft_kinds, draft_rules, sheet_schema

_ABOUT = f"""Draft {inputs.KINDS} and {inputs.SHEET} for your tools, with {SCHEMA_FILE} for your editor.
As drafted, reads run and every write waits for a yes."""


def main(argv: list[str]) -> int:
    parser = Parser("stalwart init", _ABOUT, example="stalwart init tools.json")
    parser.add_argument("tools", metavar="TOOLS", help=inputs.TOOLS_HELP)
    parser.add_argument("--out", type=Path, default=Path(), metavar="DIR", help="where to write (default: here)")
    parser.add_argument("--force", action="store_true", help="replace files that are already there")
    parser.add_json()
    options = parser.parse_args(argv)
    catalogue = inputs.read_catalogue(options.tools)
    if not catalogue.tools:
        raise UsageError(f"{options.tools} lists no tools: give the list that your model is given")

    sheet, kinds = options.out / inputs.SHEET, options.out / inputs.KINDS
    check = shlex.join(["stalwart", "rules", "check", str(sheet), "--tools", options.tools])
    drafts = {kinds: draft_kinds(catalogue), sheet: draft_rules(catalogue, check)}
    drafts[options.out / SCHEMA_FILE] = sheet_schema()
    if not options.force and (present := [str(file) for file in drafts if os.path.lexists(file)]):
        raise UsageError(f"nothing was written, so as to keep {', '.join(present)}: give --out DIR, or --force")
    options.out.mkdir(parents=True, exist_ok=True)
    for file, text in drafts.items():
        file.write_text(text, encoding="utf-8")

    for problem in catalogue.problems:
        if problem.severity == "error":
            tell(f"{problem.tool}: {problem.message}")
    tools = catalogue.tools.values()
    reads, doubted = sum(tool.kind == "read" for tool in tools), [tool.name for tool in tools if tool.notes]
    if options.json:
        found = {"kinds": {tool.name: tool.kind for tool in tools}, "in_doubt": doubted}
        say_json({"files": list(map(str, drafts)), **found, "broken": [tool.name for tool in tools if tool.broken]})
        return 0
    first = f"; review the first {len(doubted):,}, which are in doubt" if doubted else ""
    say(f"Wrote {kinds}: {counted(reads, 'read')} and {counted(len(tools) - reads, 'write')}{first}.")
    say(f"Wrote {sheet}, which allows nothing yet, and {SCHEMA_FILE} beside it.")
    say(f"Next: {check}")
    return 0
