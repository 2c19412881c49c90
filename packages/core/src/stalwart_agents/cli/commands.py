"""Finds a subcommand, ours or another distribution's. Each is a function from its arguments to an exit code."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn, TypeAlias

from stalwart_agents import __version__
from stalwart_agents._forward import needs_extra
from stalwart_agents.cli.output import tell, visible
from stalwart_agents.errors import UsageError, did_you_mean

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

Command: TypeAlias = Callable[[list[str]], int]
#: By name, each command's `module:function` in this package, and its line of help.
Commands: TypeAlias = Mapping[str, tuple[str, str]]
#: By name, the extra that brings a command, and its line of help.
Extras: TypeAlias = Mapping[str, tuple[str, str]]


class Parser(ArgumentParser):
    """A command's parser, whose help ends with an example."""

    def __init__(self, name: str, about: str, *, example: str) -> None:
        super().__init__(
            name,
            description=about,
            epilog=f"example:\n  {example}",
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,  # Or a later option would break a script that abbreviates this one.
        )

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="print one JSON document, for a script")

    def error(self, message: str) -> NoReturn:
        tell(f"{self.prog}: {message} (see `{self.prog} --help`)")
        raise SystemExit(2)


def dispatch(
    name: str, argv: list[str], ours: Commands, extras: Extras, *, group: str, about: str, example: str
) -> int:
    """Run the command that `argv` starts with: one of ours, or else one from the entry points of `group`."""
    asked, *rest = argv or [""]
    if asked in ours:
        module, _, function = ours[asked][0].partition(":")
        command: Command = getattr(import_module(f"{__package__}.{module}"), function)
        return command(rest)
    if asked == "--version":
        print(f"stalwart {__version__}")
        return 0
    added = {point.name: point for point in _entry_points(group) if point.name not in ours}
    if asked in added:
        return _load(added[asked])(rest)
    if asked in extras:
        raise UsageError(needs_extra(extras[asked][0], f"`{name} {asked}`"))
    if asked not in ("", "-h", "--help"):
        hint = did_you_mean(asked, [*ours, *extras, *added], f"`{name} --help` lists them")
        raise UsageError(f"`{name}` has no command `{asked}`: {hint}")
    lines = {each: text for each, (_, text) in ours.items()}
    lines |= {
        each: text if each in added else f"{text} (needs the {extra} extra)" for each, (extra, text) in extras.items()
    }
    for each, point in sorted(added.items()):
        lines.setdefault(each, f"from {point.dist.name if point.dist else point.module}")
    listed = "\n".join(visible(f"  {each:<9} {text}") for each, text in lines.items())
    print(f"usage: {name} [--help] [--version] COMMAND ...\n\n{about}\n\ncommands:\n{listed}\n\nexample:\n  {example}")
    print("\nEach command has --help. Exit codes: 0 all is well, 1 a finding, 2 the job could not be done.")
    return 0 if asked else 2


def _entry_points(group: str) -> "list[EntryPoint]":
    from importlib.metadata import entry_points  # Our own commands never pay for this import.

    return list(entry_points(group=group))


def _load(point: "EntryPoint") -> Command:
    try:
        command: Command = point.load()
    except (ImportError, AttributeError) as cause:
        raise UsageError(f"the command `{point.name}` cannot be loaded ({cause}): install it again") from None
    return command
