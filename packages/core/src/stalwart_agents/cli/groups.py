"""Finds a command, ours or another distribution's. Each is a function from its arguments to an exit code."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, NamedTuple

from stalwart_agents import __version__
from stalwart_agents._forward import needs_extra
from stalwart_agents.cli.output import visible
from stalwart_agents.errors import UsageError, did_you_mean


class Group(NamedTuple):
    """A command whose first argument names another."""

    name: str
    about: str
    example: str
    #: The entry points by which other distributions add to it.
    entry_points: str
    #: By name, each command's `module:function` in this package, and its line of help.
    ours: Mapping[str, tuple[str, str]]
    #: By name, the extra that brings a command, and its line of help.
    extras: Mapping[str, tuple[str, str]]

    def __call__(self, argv: list[str]) -> int:
        asked, *rest = [*argv[1:], "--help"] if argv[:1] == ["help"] else argv or [""]
        if asked == "--version":
            print(f"stalwart {__version__}")
            return 0
        if asked in ("", "-h", "--help"):
            print(self._help())
            return 0 if asked else 2
        command: Callable[[list[str]], int] = self._find(asked)
        return command(rest)

    def _find(self, asked: str) -> Any:
        if asked in self.ours:
            module, _, function = self.ours[asked][0].partition(":")
            return getattr(import_module(f"{__package__}.{module}"), function)
        from importlib.metadata import entry_points  # Our own commands never pay for this import.

        added = {point.name: point for point in entry_points(group=self.entry_points)}
        if asked in added:
            try:
                return added[asked].load()
            except (ImportError, AttributeError) as cause:
                raise UsageError(f"the command `{asked}` cannot be loaded ({cause}): install it again") from None
        if asked in self.extras:
            raise UsageError(needs_extra(self.extras[asked][0], f"`{self.name} {asked}`"))
        hint = did_you_mean(asked, [*self.ours, *self.extras, *added], f"`{self.name} --help` lists them")
        if asked in RULES.ours or asked in RULES.extras:
            hint = f"did you mean `rules {asked}`?"
        raise UsageError(f"`{self.name}` has no command `{asked}`: {hint}")

    def _help(self) -> str:
        from importlib.metadata import entry_points

        added = {point.name: point for point in entry_points(group=self.entry_points)}
        lines = {name: text for name, (_, text) in self.ours.items()}
        for name, (extra, text) in self.extras.items():
            lines[name] = text if name in added else f"{text} (needs the {extra} extra)"
        for name, point in sorted(added.items()):
            lines.setdefault(name, f"from {point.dist.name if point.dist else point.module}")
        listed = "\n".join(visible(f"  {name:<9} {text}") for name, text in lines.items())
        return (
            f"usage: {self.name} [--help] [--version] COMMAND ...\n\n{self.about}\n\ncommands:\n{listed}\n\n"
            f"example:\n  {self.example}\n\n"
            "Each command has --help. Exit codes: 0 all is well, 1 a finding, 2 the job could not be done."
        )


STALWART = Group(
    "stalwart",
    "Check every tool call that an LLM agent proposes, before it runs.",
    "stalwart replay traces.jsonl --tools tools.json --rules rules.yaml",
    "stalwart.commands",
    {
        "init": ("init:main", "draft tool_kinds.yaml and rules.yaml for your tools"),
        "rules": ("groups:RULES", "compile, lint and test a rule sheet, or have rules suggested"),
        "replay": ("replay:main", "show what would have been allowed, asked or refused in past conversations"),
        "report": ("report:main", "sum the decision log by rule and by tool"),
        "explain": ("explain:main", "say why one decision was made"),
        "audit": ("storage:audit", "export the audit trail of a ledger in a database"),
        "prune": ("storage:prune", "delete what a ledger in a database no longer needs"),
        "doctor": ("doctor:main", "check this installation"),
    },
    {
        "gateway": ("mcp", "guard MCP servers, with no Python to write"),
        "mcp": ("mcp", "help your AI assistant write the guardrail"),
        "hunt": ("verify", "find the faults in a policy"),
        "check": ("verify", "check a certificate"),
        "forest": ("forest", "verify a random forest"),
        "sources": ("dialogue", "index documents, and answer from them"),
        "wordings": ("dialogue", "find wordings that reach the wrong tool"),
        "catalogue": ("client", "import tools, and list or restore their versions"),
        "verify": ("agent", "verify an agent.yaml and its tools' code"),
        "chat": ("agent", "talk to an agent in the terminal"),
        "serve": ("server", "serve the shared router and the console"),
    },
)
RULES = Group(
    "stalwart rules",
    "Work on a rule sheet.",
    "stalwart rules lint rules.yaml --tools tools.json",
    "stalwart.rules_commands",
    {
        "compile": ("sheet:compile_sheet", "check a sheet against the tools, and with --save keep it"),
        "lint": ("sheet:lint_sheet", "find what is legal in a sheet but probably not meant"),
        "test": ("sheet:run_tests", "run a sheet's own tests"),
        "check": ("sheet:check_sheets", "lint and test every sheet that some files bear on, as before a commit"),
        "suggest": ("suggest:main", "draft allowing rules from past conversations"),
        "schema": ("sheet:print_schema", "print the sheet's JSON Schema"),
    },
    {"diff": ("verify", "prove that a change allows nothing new")},
)
