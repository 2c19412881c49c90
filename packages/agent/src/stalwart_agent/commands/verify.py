"""`stalwart verify`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from stalwart_agent.report import render
from stalwart_agent.verifying import export, verify, write
from stalwart_agents.cli.commands import Parser
from stalwart_agents.cli.output import say, say_json
from stalwart_verify import graphs

SCHEMA = Path(__file__).parents[1] / "agent.schema.json"

_ABOUT = (
    "Search every route through the agents of an agent.yaml for a risky call without its safeguard, and check the\n"
    "tools' code. It exits with 1 on a finding, and with 2 if something could not be checked."
)


def main(argv: list[str]) -> int:
    parser = Parser("stalwart verify", _ABOUT, example="stalwart verify agent.yaml --keep findings/ --replay")
    parser.add_argument(
        "file", nargs="?", default="agent.yaml", help="the file that declares the agents (default: %(default)s)"
    )
    parser.add_argument("--keep", metavar="DIR", help="write the graph, catalogue, findings, page and certificate here")
    parser.add_argument("--replay", action="store_true", help="replay each finding's path, with every tool a stub")
    parser.add_argument("--export-only", action="store_true", help="only write the graph, here or in --keep's folder")
    parser.add_argument("--dependencies", metavar="LOCK", help="also hold a lock file against known advisories")
    parser.add_argument("--advisories", metavar="DIR", help="OSV advisories to use, instead of asking pip-audit")
    parser.add_argument("--fetch", action="store_true", help="ask each MCP server for its tools")
    parser.add_argument("--sarif", metavar="FILE", help="also write the findings as SARIF 2.1.0")
    parser.add_argument("--html", metavar="FILE", help="also write a page that draws the graph and its findings")
    parser.add_argument("--schema", action="store_true", help="only print the JSON Schema of agent.yaml, for editors")
    parser.add_json()
    options = parser.parse_args(argv)
    if options.schema:
        print(SCHEMA.read_text(encoding="utf-8"), end="")
        return 0
    checks = {name: getattr(options, name) for name in ("dependencies", "advisories", "replay")}
    if options.export_only and any((*checks.values(), options.sarif, options.html)):
        parser.error("--export-only checks nothing: leave it out, or the options that ask for a check")
    with redirect_stdout(sys.stderr):  # The tools' own files are run, and may print.
        if options.export_only:
            out = Path(options.keep or ".", f"{Path(options.file).stem}.graph.json")
            written, result = export(options.file, out, fetch=options.fetch), None
        else:
            result = verify(options.file, keep=options.keep, fetch=options.fetch, **checks)
    if result is None:
        say_json({"graph": str(written)}) if options.json else say(f"Wrote {written}. Nothing was checked.")
        return 0
    if options.sarif:
        write(options.sarif, result.sarif)
    if options.html and result.graph is not None:
        write(options.html, graphs.page_of(result.graph, result.others))
    say_json(result.to_dict()) if options.json else print(render(result), end="")
    return result.exit_code
