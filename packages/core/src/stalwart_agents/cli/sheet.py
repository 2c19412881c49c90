"""`stalwart rules compile`, `lint`, `test`, `check` and `schema`."""

import json
from pathlib import Path
from typing import Any

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.cli import inputs
from stalwart_agents.cli.commands import Parser
from stalwart_agents.cli.output import counted, say, say_json, tell, tell_error
from stalwart_agents.errors import Location, RuleSheetError, StalwartError, UsageError
from stalwart_agents.files import Node, read_text
from stalwart_agents.guardrails.sheet_tests import run_sheet_tests
from stalwart_agents.replay.draft import sheet_schema
from stalwart_agents.rules import lint
from stalwart_agents.rules.policy import Policy
from stalwart_agents.rules.saved import load_sheet, parse_rules, save_sheet
from stalwart_agents.rules.sheet import read_sheet

_NO_TOOLS = "No tools were given, so the names of tools and arguments were not checked: add --tools FILE."


def _parser(command: str, about: str) -> Parser:
    name = f"stalwart rules {command}"
    parser = Parser(name, about, example=f"{name} rules.yaml --tools tools.json")
    parser.add_argument(
        "sheet", nargs="?", default=inputs.SHEET, metavar="SHEET", help="the sheet (default: %(default)s)"
    )
    inputs.add_tools(parser)
    parser.add_json()
    return parser


def compile_sheet(argv: list[str]) -> int:
    parser = _parser("compile", "Check that a sheet can be put in force. With no tools, check what needs none.")
    parser.add_argument("--save", action="store_true", help='keep it under .stalwart/, for rules="compiled"')
    options = parser.parse_args(argv)
    text = read_text(options.sheet, RuleSheetError)  # Read once, so that what is saved is what was checked.
    sheet = parse_rules(text, options.sheet)
    catalogue = inputs.find_catalogue(options, options.sheet)
    policy = Policy(sheet, catalogue) if catalogue else None
    book = policy.book if policy else read_sheet(sheet)
    saved = str(save_sheet(options.sheet, text)) if options.save else None
    if catalogue is None:
        tell(_NO_TOOLS)
    if options.json:
        say_json(
            {
                "rules": [rule.name for rule in book.rules],
                "facts": list(book.facts),
                "tests": len(book.tests),
                "tools": catalogue and len(catalogue.tools),
                "version": policy and policy.version,
                "saved": saved,
            }
        )
        return 0
    held = f"{counted(len(book.rules), 'rule')}, {counted(len(book.facts), 'fact')}, {counted(len(book.tests), 'test')}"
    against = f" against {counted(len(policy.catalogue.tools), 'tool')} (version {policy.version})" if policy else ""
    say(f"{options.sheet} compiles{against}: {held}.")
    if saved:
        say(f'Saved as {saved}, which rules="compiled" loads.')
    return 0


def lint_sheet(argv: list[str]) -> int:
    about = "Find what is legal in a sheet but probably not meant. A warning exits with 1; notes alone with 0."
    options = _parser("lint", about).parse_args(argv)
    sheet = load_sheet(options.sheet)
    linted = _lint(options.sheet, sheet, inputs.find_catalogue(options, options.sheet), quiet=options.json)
    if options.json:
        say_json(linted)
    return int(linted["warnings"] > 0)


def run_tests(argv: list[str]) -> int:
    about = "Run the tests in a sheet. A failure, or a sheet with none, exits with 1."
    options = _parser("test", about).parse_args(argv)
    sheet = load_sheet(options.sheet)
    tested = _test(options.sheet, sheet, inputs.need_catalogue(options, options.sheet), quiet=options.json)
    if options.json:
        say_json(tested)
    if not tested["tests"]:
        example = "{call: {tool: NAME, arguments: {...}}, expect: confirm}"
        tell(f"{options.sheet} has no tests: under `tests:`, list some such as {example}")
    return int(tested["failed"] > 0 or not tested["tests"])


def check_sheets(argv: list[str]) -> int:
    about = (
        "Lint each sheet, and run its tests if it has any. A warning or a failed test exits with 1.\n"
        f"A file of tools or kinds stands for the {inputs.SHEET} that uses it, so you can give whichever files changed."
    )
    parser = Parser("stalwart rules check", about, example="stalwart rules check rules.yaml tool_kinds.yaml")
    told = f"a sheet, its tools or their kinds (default: {inputs.SHEET})"
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help=told)
    inputs.add_tools(parser)
    parser.add_json()
    options = parser.parse_args(argv)
    status, checked = 0, []
    for file in inputs.sheets_for(options.files, options):
        try:
            sheet = load_sheet(file)
            catalogue = inputs.find_catalogue(options, file)
            if catalogue is None and read_sheet(sheet).tests:
                raise UsageError(f"{file} has tests: give --tools FILE, or keep {inputs.TOOLS} beside it")
            found = _lint(file, sheet, catalogue, quiet=options.json)
            found |= _test(file, sheet, catalogue, quiet=options.json)
            status = max(status, int(found["warnings"] + found["failed"] > 0))
        except StalwartError as error:  # The other sheets are still worth hearing about.
            tell_error(error)
            status, found = 2, {"error": str(error)}
        checked.append({"file": file, **found})
    if options.json:
        say_json({"sheets": checked})
    return status


def _lint(file: str, sheet: Node, catalogue: Catalogue | None, *, quiet: bool) -> dict[str, Any]:
    findings = lint.lint(Policy(sheet, catalogue)) if catalogue else list(lint.lint_sheet(read_sheet(sheet)))
    warnings = sum(finding.severity != "note" for finding in findings)
    if catalogue is None:
        tell(_NO_TOOLS)
    if not quiet:
        for finding in findings:
            say(finding)
        say(f"{file}: {counted(warnings, 'warning')}, {counted(len(findings) - warnings, 'note')}.")
    listed = [
        {"severity": each.severity, "code": each.code, "message": each.message, **_place(each.at)} for each in findings
    ]
    return {"tools": catalogue and len(catalogue.tools), "warnings": warnings, "findings": listed}


def _test(file: str, sheet: Node, catalogue: Catalogue | None, *, quiet: bool) -> dict[str, Any]:
    outcomes = list(run_sheet_tests(sheet, catalogue)) if catalogue else []
    failed = [outcome for outcome in outcomes if outcome.failure]
    if outcomes and not quiet:
        for test, _, failure in failed:
            say(f"{test.at}: {test.name}: {failure}")
        say(f"{file}: {len(outcomes) - len(failed):,} of {counted(len(outcomes), 'test')} passed.")
    tests = [
        {"name": test.name, **_place(test.at), "expect": test.expect}
        | {"decision": verdict.decision, "rule": verdict.rule, "failure": failure}
        for test, verdict, failure in outcomes
    ]
    return {"passed": len(outcomes) - len(failed), "failed": len(failed), "tests": tests}


def print_schema(argv: list[str]) -> int:
    about = "Print the rule sheet's JSON Schema, with which an editor completes and checks a sheet."
    Parser("stalwart rules schema", about, example="stalwart rules schema > rules.schema.json").parse_args(argv)
    print(json.dumps(json.loads(sheet_schema()), indent=2))
    return 0


def _place(at: Location | None) -> dict[str, Any]:
    return {"file": at and at.file, "line": at and at.line}
