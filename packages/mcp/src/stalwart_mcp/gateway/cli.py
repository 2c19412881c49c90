"""`stalwart gateway`."""

import json
import os
from argparse import SUPPRESS, Namespace
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path
from socket import socket

from stalwart_agents.cli.commands import Parser
from stalwart_agents.cli.output import say, tell
from stalwart_agents.errors import UsageError
from stalwart_mcp.gateway.config import Config, Http, Offer, read_config
from stalwart_mcp.gateway.http import bind, serve_http
from stalwart_mcp.gateway.server import Gateway, open_gateway
from stalwart_mcp.process import run
from stalwart_mcp.source import McpServer
from stalwart_mcp.stdio import serve_stdio

CONFIG = "gateway.yaml"
# With these, a guarded server could approve its own calls.
_OURS = ("STALWART_", "QLS_OPERATOR_TOKEN")
_ABOUT = f"""Check every tool call on its way to MCP servers: those in {CONFIG}, or the one that a command starts.
It serves stdio, unless the file has `http` or you give --port. An option outranks the file."""


def config_schema() -> str:
    """Give gateway.yaml's JSON Schema."""
    return files("stalwart_mcp.gateway").joinpath("gateway.schema.json").read_text(encoding="utf-8")


def main(argv: list[str]) -> int:
    example = "stalwart gateway --rules rules.yaml -- mcp-server-git --repository ."
    parser = Parser("stalwart gateway", _ABOUT, example=example)
    parser.usage = "%(prog)s [--config FILE] [options]\n       %(prog)s [options] -- COMMAND ..."
    parser.add_argument("--config", metavar="FILE", help=f"default: {CONFIG}, unless a command is given")
    parser.add_argument("--rules", metavar="FILE", help="the rule sheet; with none, every write waits for a yes")
    parser.add_argument("--kinds", dest="tool_kinds", metavar="FILE", help="the tools' kinds")
    parser.add_argument("--catalogue", metavar="FILE", help="offer only the tools of this catalogue.json")
    parser.add_argument(
        "--fact", action="append", default=[], metavar="NAME=TEXT", help="what rules read as facts.NAME"
    )
    parser.add_argument("--name", default="upstream", help="what rules call the command's server (default: upstream)")
    parser.add_argument("--user", metavar="NAME", help="whom a client with no token acts for")
    parser.add_argument("--storage", metavar="URL", help="keep the ledger in sqlite:///file.db or postgres://...")
    parser.add_argument("--mode", choices=("enforce", "shadow"), help="shadow records each answer and blocks nothing")
    parser.add_argument("--watch", action="store_true", default=None, help="reload the sheet when its file changes")
    parser.add_argument("--port", type=int, metavar="N", help="serve streamable HTTP on this port; 0 takes a free one")
    parser.add_argument("--schema", action="store_true", help=f"print the JSON Schema of {CONFIG}, and stop")
    parser.add_argument("--list", action="store_true", help="start the servers, show each tool's kind, and stop")
    parser.add_argument("--json", action="store_true", help="as --list, but print a tools.json for `stalwart init`")
    parser.add_argument("stray", nargs="*", help=SUPPRESS)
    cut = argv.index("--") if "--" in argv else len(argv)
    options = parser.parse_args(argv[:cut])
    if options.stray:
        parser.error(f"`{options.stray[0]}` is no option, and a server's command goes after `--`")
    if options.schema:
        print(config_schema(), end="")
        return 0
    config = _config(options, argv[cut + 1 :])
    if options.list or options.json:
        run(open_gateway(replace(config, storage=None, record=False)), partial(_list, as_json=options.json))
    elif config.http is None:
        run(open_gateway(config), _serve)
    else:
        with bind(config.http) as listener:
            run(open_gateway(config), partial(_serve, listener=listener))
    return 0


async def _serve(gateway: Gateway, listener: socket | None = None) -> None:
    if not gateway.rail.durable and any(rule.approver for rule in gateway.rail.policy.book.rules):
        tell("stalwart: a rule names an `approver`, who cannot answer until you give --storage that they share")
    await (serve_http(gateway, listener) if listener else serve_stdio(gateway.server))


async def _list(gateway: Gateway, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(gateway.tools(), indent=2))
        return
    policy = gateway.rail.policy
    for server, listed in gateway.tools().items():
        for tool in (policy.catalogue.tools[each["name"]] for each in listed):
            never = ", never allowed" if tool.broken or policy.forbids(tool.name) else ""
            say(f"{server}: {tool.name}: {tool.kind} ({tool.kind_reason}){never}")


def _config(options: Namespace, command: list[str]) -> Config:
    if command and options.config:
        raise UsageError("give either --config or a command after `--`: the file names its own upstreams")
    if command:
        # It stands where the command stood in the client's settings, so the command gets the same environment.
        env = {name: value for name, value in os.environ.items() if not name.startswith(_OURS)}
        config = Config(upstreams=[Offer(McpServer(name=options.name, command=command, env=env))])
    elif options.config or Path(CONFIG).exists():
        config = read_config(options.config or CONFIG)
    else:
        raise UsageError(f"there is no {CONFIG} here: give --config FILE, or a server's command after `--`")
    facts = dict(config.facts)
    for fact in options.fact:
        name, _, value = fact.partition("=")
        if not name or not value:
            raise UsageError("--fact takes a name and its value, as in --fact folder=/srv/project")
        facts[name] = value
    names = ("rules", "tool_kinds", "catalogue", "user", "storage", "mode", "watch")
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    if options.port is not None:
        given["http"] = replace(config.http or Http(), port=options.port)
    return replace(config, facts=facts, **given)
