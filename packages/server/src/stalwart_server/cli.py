"""`stalwart serve`."""

import os
from argparse import Namespace
from contextlib import ExitStack, suppress
from pathlib import Path

from stalwart_agent import Agent
from stalwart_agents import AgentFileError, files
from stalwart_agents.cli import inputs
from stalwart_agents.cli.commands import Parser
from stalwart_agents.cli.output import tell
from stalwart_agents.rules.saved import SAVED
from stalwart_client import LocalRouter
from stalwart_client.router.content import PortableCatalogue, read_rules
from stalwart_client.router.messages import DEFAULT_AGENT, Content, RuleFile
from stalwart_client.routing import PROJECT_STORE, project_store
from stalwart_server import running
from stalwart_server.access import Tokens
from stalwart_server.app import create_app

_ABOUT = (
    "Serve the router, receipts and the console; given an agent.yaml, its threads too. The API token is QLS_API_KEY."
)


def main(argv: list[str]) -> int:
    parser = Parser("stalwart serve", _ABOUT, example="stalwart serve agent.yaml --storage postgres://db/stalwart")
    parser.add_argument("file", nargs="?", metavar="AGENT_FILE", help="an agent.yaml, whose threads to serve")
    parser.add_argument("--name", help="the file's agent to serve (default: its first), or the agent of --tools")
    told = "default: the file's, or STALWART_STORAGE, or .stalwart/store.db"
    parser.add_argument("--storage", metavar="URL", help=f"sqlite:///… or postgres://… ({told})")
    parser.add_argument("--host", default=running.HOST, help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=running.PORT, help="0 takes a free one (default: %(default)s)")
    told = "a name that callers reach it by, besides localhost and any address; give it once for each"
    parser.add_argument("--allow-host", action="append", default=[], metavar="NAME", help=told)
    told = "for approving, rolling back, rules and settings; QLS_OPERATOR_TOKEN keeps it off the command line"
    parser.add_argument("--operator-token", metavar="TOKEN", help=told)
    parser.add_argument("--rules", metavar="FILE", help="with no agent.yaml: the rules to put in force for --tools")
    inputs.add_tools(parser)
    options = parser.parse_args(argv)
    if options.file and (options.rules or options.tools or options.kinds):
        parser.error("an agent.yaml names its own tools and rules: give it, or --tools and --rules")
    api, operator = running.api_token(), options.operator_token or os.environ.get("QLS_OPERATOR_TOKEN")
    tokens = Tokens(api, operator)
    os.environ.pop("QLS_ROUTER_URL", None)  # This is the router, and its own agent needs no other.
    with ExitStack() as stack:
        listener, agent = stack.enter_context(running.listen(options.host, options.port)), None
        storage = options.storage or (None if _has_storage(options.file) else _default_storage())
        if options.file:
            agent = stack.enter_context(Agent.from_file(options.file, options.name, storage=storage))
            agent.conversation("any")  # It raises here what it would raise at every turn.
        hosts, storage = [options.host, *options.allow_host], (agent.storage if agent else storage) or ""
        app = create_app(storage, api_token=api, operator_token=operator, agent=agent, hosts=hosts, compiled=SAVED)
        if options.rules or options.tools or options.kinds:
            _register(app.state.service.router, options)
        if not tokens.has_operator:
            tell("No operator token is set, so nobody can approve, roll back or set rules here: see --operator-token")
        with suppress(KeyboardInterrupt):
            running.serve(app, listener)
    return 0


def _has_storage(file: str | None) -> bool:
    said = files.load(Path(file), "agent.yaml", AgentFileError).value if file else None
    return isinstance(said, dict) and "storage" in said


def _default_storage() -> str:
    return os.environ.get("STALWART_STORAGE") or project_store(PROJECT_STORE.absolute())


def _register(router: LocalRouter, options: Namespace) -> None:
    catalogue = PortableCatalogue(inputs.need_catalogue(options, options.rules))
    rules = options.rules and [
        RuleFile(each.file, each.language, each.text) for each in read_rules(Path(options.rules))
    ]
    version = router.register(
        options.name or DEFAULT_AGENT, Content(catalogue.entries(), rules, {}, catalogue.unreadable())
    )
    tell(f"Version {version} of the catalogue of `{version.agent}` is in force")
