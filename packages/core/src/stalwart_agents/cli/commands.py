"""The parser that every command of every distribution uses, so that all take a mistake in the same way."""

from argparse import Action, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterable
from typing import Any, NoReturn

from stalwart_agents.cli.output import tell
from stalwart_agents.errors import did_you_mean


class _Once(Action):
    """Keeps an option's value. A second one would silently replace the first: a rule sheet, say."""

    def __call__(self, parser: ArgumentParser, options: Namespace, value: Any, option: str | None = None) -> None:
        if option and (earlier := getattr(options, self.dest)) is not self.default and earlier != value:
            parser.error(f"{option} is given twice: keep one")
        setattr(options, self.dest, value)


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
        self.register("action", None, _Once)

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="print one JSON document, for a script")

    def parse_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        """Read the arguments, with options and files in any order."""
        given = list(args or ())
        for before, each in zip(["", *given], given, strict=False):
            # A shell variable that is not set must not pass for an option that was left out.
            if not each or (each.startswith("--") and each.find("=") == len(each) - 1):
                what = each.rstrip("=") or (before if before.startswith("-") else "an argument")
                self.error(f"{what} is empty: give a value, or leave it out")
        # Help that is printed in the midst of an intermixed parse has lost its positionals' defaults.
        parse = self.parse_known_args if {"-h", "--help"} & set(given) else self.parse_known_intermixed_args
        options, extra = parse(given, namespace)
        if extra and extra[0].startswith("-"):
            name = extra[0].partition("=")[0]
            self.error(f"there is no option {name}: {did_you_mean(name, self._option_string_actions, 'remove it')}")
        if extra:
            self.error(f"`{extra[0]}` is one argument too many")
        return options

    def error(self, message: str) -> NoReturn:
        tell(f"{self.prog}: {message} (see `{self.prog} --help`)")
        raise SystemExit(2)
