"""`stalwart rules`, and the list of its subcommands."""

from stalwart_agents.cli.commands import dispatch

_COMMANDS = {
    "compile": ("sheet:compile_sheet", "check a sheet against the tools, and with --save keep it"),
    "lint": ("sheet:lint_sheet", "find what is legal in a sheet but probably not meant"),
    "test": ("sheet:run_tests", "run a sheet's own tests"),
    "suggest": ("suggest:main", "draft allowing rules from past conversations"),
    "schema": ("sheet:print_schema", "print the sheet's JSON Schema"),
}


def main(argv: list[str]) -> int:
    return dispatch(
        "stalwart rules",
        argv,
        _COMMANDS,
        {"diff": ("verify", "prove that a change allows nothing new")},
        group="stalwart.rules_commands",
        about="Work on a rule sheet.",
        example="stalwart rules lint rules.yaml --tools tools.json",
    )
