"""`stalwart catalogue`: import tools as a new version, and list, show and restore versions."""

import json
import os
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import msgspec
import yaml

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.catalogue.kinds import classify
from stalwart_agents.catalogue.vocabulary import name_words
from stalwart_agents.cli.commands import Parser
from stalwart_agents.cli.output import say, say_json, tell
from stalwart_agents.errors import CatalogueError, UsageError
from stalwart_agents.values import canonical, exact
from stalwart_client.client import Client
from stalwart_client.importing import report
from stalwart_client.importing.gathering import Given, joined
from stalwart_client.importing.masking import refuse_personal_data
from stalwart_client.importing.source import Source, catalogue_of
from stalwart_client.router.content import PortableCatalogue
from stalwart_client.router.messages import DEFAULT_AGENT
from stalwart_dialogue.personal import PersonalDataError
from stalwart_verify.code import check_code

_ABOUT = "Keep one versioned catalogue of the tools that you have."
_VERBS = {
    "import": ("register the tools of some sources as one version", "import openapi.yaml tools.py ./tools-ts"),
    "list": ("list the versions", "list --agent desk"),
    "show": ("show a version's tools and lints", "show 2"),
    "restore": ("put an earlier version in force", "restore 1"),
}
_SOURCES = (
    "an OpenAPI document, a tool list, a Python file (which is run), a TypeScript file or folder, or an MCP server's "
    "URL; NAME=SOURCE names it"
)


def main(argv: list[str]) -> int:
    verbs = "".join(f"\n  {verb:9}{text}" for verb, (text, _) in _VERBS.items())
    top = Parser("stalwart catalogue", f"{_ABOUT}\n{verbs}", example=f"stalwart catalogue {_VERBS['import'][1]}")
    top.add_argument("verb", choices=_VERBS, help="what to do; each has a --help of its own")
    verb = top.parse_args(argv[:1]).verb
    options = _parser(verb).parse_args(argv[1:])
    with Client(storage=options.storage) as client:
        return {"import": _import, "list": _list, "show": _show, "restore": _restore}[verb](client, options)


def _parser(verb: str) -> Parser:
    about, example = _VERBS[verb]
    parser = Parser(f"stalwart catalogue {verb}", f"{about.capitalize()}.", example=f"stalwart catalogue {example}")
    add = parser.add_argument
    if verb == "import":
        add("sources", nargs="*", metavar="SOURCE", help=_SOURCES)
        add("--mcp", action="append", default=[], metavar="COMMAND", help="a command that starts an MCP server")
        add("--env", action="append", default=[], metavar="VARIABLE", help="a variable to pass on to that command")
        add("--header", action="append", default=[], metavar="NAME=VARIABLE", help="a header for an MCP server's URL")
        add("--kinds", metavar="FILE", help="a tool_kinds.yaml, which overrules what the sources say")
        add("--rules", action="append", metavar="FILE", help="a rule sheet or Colang policy (default: those in force)")
        add("--out", type=Path, metavar="FILE", help="also write the tools as JSON, which `Guardrail` reads")
    elif verb != "list":
        add("version", nargs="?" if verb == "show" else None, type=_version, metavar="VERSION", help="its number or id")
    add("--agent", metavar="NAME", help="whose catalogue it is")
    add("--storage", metavar="URL", help="the store (default: $STALWART_STORAGE, or .stalwart/store.db)")
    parser.add_json()
    return parser


def _version(text: str) -> int | str:
    return int(text) if text.isdecimal() and len(text) < 10 else text


def _import(client: Client, options: Namespace) -> int:
    given = [*map(Given.parse, options.sources), *(Given.parse(each, is_command=True) for each in options.mcp)]
    if not given:
        raise UsageError(f"name a source: {_SOURCES}")
    _check_out(options, given)
    headers = {name: _variable(variable) for name, _, variable in (each.partition("=") for each in options.header)}
    if headers and sum(each.server.lower().startswith("http") for each in given) > 1:
        raise UsageError("every server would be sent each --header: import one at a time with --out, then the files")
    env = {name: _variable(name) for name in options.env}
    code = [each.path for each in given if each.path and each.is_code]
    if code and not (hunt := check_code(code)).passed:
        say_json({"findings": report.findings_json(hunt)}) if options.json else report.say_findings(hunt)
        return 1 if hunt.findings else 2
    source = joined([(each.name, each.read(headers, env)) for each in given])
    catalogue = _catalogue(source, options.kinds)
    try:
        version = client.register_catalogue(catalogue, options.agent or DEFAULT_AGENT, rules=options.rules)
    except PersonalDataError:
        refuse_personal_data(source)
        raise
    source.notes.extend(_doubted_reads(source, catalogue))
    if options.out:
        _write(options.out, source, catalogue)
    if options.json:
        say_json(report.catalogue_json(version, catalogue, source))
    else:
        say(f"Registered {report.version_line(version)}.")
        report.say_catalogue(version, catalogue, source)
    return 0


def _variable(name: str) -> str:
    if name not in os.environ:  # The message does not repeat it, in case it is the secret itself.
        raise UsageError("--header NAME=VARIABLE and --env VARIABLE each name an environment variable: set it")
    return os.environ[name]


def _catalogue(source: Source, kinds: str | None) -> Catalogue:
    try:
        if not source.tools:
            raise CatalogueError("no tool could be imported, so nothing was registered")
        return Catalogue(catalogue_of(source.tools), kinds)
    except CatalogueError:
        for line in report.skipped_lines(source):
            tell(line)
        raise


def _doubted_reads(source: Source, catalogue: Catalogue) -> Iterator[str]:
    """Name each tool that its source declares a read against its own words, as a copied `@read` does."""
    for tool in source.tools:
        if tool.words.get("writes") is False and (known := catalogue.tools[tool.name]).kind == "read":
            found = classify(name_words(tool.name), known.description, {})
            if not (found.reads or found.guessed):
                yield f"{tool.at}: `{tool.name}` is declared a read, so it runs unasked, but {found.reason}"


def _kinds_file(out: Path) -> Path:
    return out.with_suffix(".kinds.yaml")


def _check_out(options: Namespace, given: list[Given]) -> None:
    if options.out is None:
        return
    if options.out.suffix.lower() != ".json" or not options.out.parent.is_dir():
        raise UsageError(f"--out {options.out} must be a .json file in a folder that exists")
    read = {Path(each).resolve() for each in (*(one.path for one in given), options.kinds) if each}
    for written in (options.out, _kinds_file(options.out)):
        if written.resolve() in read:
            raise UsageError(f"--out would overwrite {written}, which is being read: name another file")


def _write(out: Path, source: Source, catalogue: Catalogue) -> None:
    """Write the tools, and beside them what their sources declare, for which a tool list has no place."""
    tools = []
    for tool in source.tools:
        known = catalogue.tools[tool.name]
        written = {**tool.definition, "description": known.description.encode(errors="replace").decode()}
        if known.kind_reason == "declared" and known.kind != "read":
            written["annotations"] = {"readOnlyHint": False}  # Read without its kinds, a write must still be one.
        tools.append(written)
    encoded = msgspec.json.Encoder(decimal_format="number").encode({"tools": tools})
    out.write_bytes(msgspec.json.format(encoded, indent=2) + b"\n")
    words = {tool.name: json.loads(canonical(exact(tool.words))) for tool in source.tools if tool.words}
    if words or _kinds_file(out).exists():
        _kinds_file(out).write_text(yaml.safe_dump(words, sort_keys=False, allow_unicode=True), encoding="utf-8")
        source.notes.append(f"what the sources declare is in {_kinds_file(out)}: give it as `tool_kinds`")


def _list(client: Client, options: Namespace) -> int:
    listed = []
    for agent in [options.agent] if options.agent else client.router.agents():
        versions = client.catalogue_versions(agent)
        in_force = client.router.version(agent, None).id if versions else None
        listed += [(version, version.id == in_force) for version in versions]
    if options.json:
        say_json({"versions": [report.version_json(version) | {"in_force": now} for version, now in listed]})
        return 0
    for version, now in listed:
        say(f"{report.version_json(version)['at']}  {report.version_line(version)}{', in force' if now else ''}")
    if not listed:
        say("There is no catalogue yet: register one with `stalwart catalogue import SOURCE`.")
    return 0


def _show(client: Client, options: Namespace) -> int:
    bundle = client.catalogue(client._agent(options.agent), options.version)
    catalogue = PortableCatalogue.of(bundle.content.tools)
    if options.json:
        say_json(report.catalogue_json(bundle.version, catalogue))
    else:
        say(f"This is {report.version_line(bundle.version)}.")
        report.say_catalogue(bundle.version, catalogue)
    return 0


def _restore(client: Client, options: Namespace) -> int:
    version = client.restore_catalogue(options.version, options.agent)
    say_json(report.version_json(version)) if options.json else say(f"Restored {report.version_line(version)}.")
    return 0
