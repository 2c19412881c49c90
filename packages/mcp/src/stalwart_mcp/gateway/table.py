"""Which tool is whose, and keeping the guardrail's catalogue in step with what the upstreams list."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.errors import CatalogueError, InputError, UsageError, did_you_mean
from stalwart_agents.files import load
from stalwart_agents.guardrails import Guardrail
from stalwart_agents.rules.lint import lint
from stalwart_agents.values import exact
from stalwart_mcp.connection import MAX_LISTED
from stalwart_mcp.gateway.config import Config
from stalwart_mcp.gateway.remembered import recall, remember
from stalwart_mcp.gateway.saved import Saved, read_saved
from stalwart_mcp.gateway.upstream import Upstream
from stalwart_mcp.listing import Wire, definition, shared_names

logger = logging.getLogger("stalwart_mcp")


class Route(NamedTuple):
    upstream: Upstream
    #: The server's own name for the tool.
    name: str
    #: The tool as clients are shown it.
    tool: Wire


class _Known(NamedTuple):
    server: str | None
    definition: Wire


class ToolTable:
    """A tool is offered only while the guardrail holds the very definition that its server lists.

    A tool that its server drops stays in the catalogue, so that rules about its past calls still hold.
    """

    def __init__(self, config: Config, upstreams: Sequence[Upstream]) -> None:
        self._config = config
        self._upstreams = {upstream.name: upstream for upstream in upstreams}
        self._saved = read_saved(config.catalogue) if config.catalogue else Saved([])
        self._as_saved = Catalogue([definition(tool) for tool in self._saved.tools]).tools
        self._kinds = self._saved.tool_kinds if config.tool_kinds is None else config.tool_kinds
        self._known = {tool["name"]: _Known(tool.get("server"), definition(tool)) for tool in self._saved.tools}
        self._told: set[str] = set()
        self.routes: dict[str, Route] = {}

    def start(self) -> Guardrail:
        """Make the guardrail, once every upstream has answered or failed."""
        config = self._config
        for upstream in self._upstreams.values():
            if upstream.tools is None:
                upstream.tools = None if config.catalogue else recall(upstream.offer.server)
                continue
            if config.record and not config.catalogue and len(self._upstreams) > 1:
                remember(upstream.offer.server, upstream.tools)
            names = [tool["name"] for tool in upstream.tools]
            for pattern in upstream.offer.tools or ():
                if not any(_fits(name, [pattern]) for name in names):
                    hint = did_you_mean(pattern, names, "remove it from `tools`")
                    raise UsageError(f"the upstream `{upstream.name}` has no tool `{pattern}`: {hint}")

        def make(catalogue: Catalogue) -> None:
            self.rail = Guardrail(
                catalogue,
                self._saved.rules if config.rules is None else config.rules,
                storage=config.storage,
                mode=config.mode,
                watch=config.watch,
                record=config.record,
                memory=config.memory,
                turns_in=config.language,
                without_turns="skip",
                on_fail={"refuse": "refrain"},
            )

        self._qualify()
        routes, clashes = self._offered()
        if clashes:
            raise UsageError(clashes[0])
        try:
            self._adopt(routes, make)
        except InputError as error:
            if down := [name for name, upstream in self._upstreams.items() if upstream.failure]:
                hint = (
                    f"`{down[0]}` did not start: if the tool is its own, mend that, or give a `catalogue` that lists it"
                )
                raise type(error)(f"{error.problem} ({hint})", error.at) from None
            raise
        if self._kinds is not None:  # A later listing must not bring in edits to this file that nobody has approved.
            self._kinds = load(self._kinds, "tool_kinds", CatalogueError).plain()
        for missed in self._missed():
            self.rail.close()
            raise missed
        for word, given in (("rules", config.rules), ("tool_kinds", config.tool_kinds)):
            copy = getattr(self._saved, word)
            if given is not None and copy is not None and not _holds(given, copy):
                logger.info("`%s` comes from %s, and not from the copy in %s", word, given, config.catalogue)
        self.lint()
        return self.rail

    def _qualify(self) -> None:
        """Settle which tools are called `SERVER__NAME`, once: rules must not lose a tool to a change of its name."""
        plain = [upstream for upstream in self._upstreams.values() if not upstream.offer.prefix]
        if self._config.catalogue:
            for upstream in plain:
                lead = f"{upstream.name}__"
                own = {name for name, known in self._known.items() if known.server in (None, upstream.name)}
                listed = {tool["name"] for tool in upstream.tools or ()}
                upstream.qualified = {name.removeprefix(lead) for name in own - listed if name.startswith(lead)} - own
            return
        shared = shared_names(
            [tool["name"] for tool in upstream.tools or () if _admits(upstream, tool["name"])] for upstream in plain
        )
        for upstream in plain:
            upstream.qualified = shared
        if shared:
            logger.info("several servers have %s, so each of those is called SERVER__NAME", _listed(sorted(shared)))

    def _missed(self) -> Iterator[InputError]:
        """Find each tool that `tool_kinds` would describe by its own name, and misses now that it is `SERVER__NAME`."""
        declared = list(self._kinds) if isinstance(self._kinds, Mapping) else []
        for name, (upstream, own, _) in self.routes.items():
            if own in upstream.qualified and _fits(own, declared) and not _fits(name, declared):
                problem = f"`{own}` of `{upstream.name}` is called `{name}`, since another server has one too"
                yield CatalogueError(f"{problem}, so `tool_kinds` misses it: add that name")

    def update(self) -> None:
        """Take in the latest listings. Where the rules do not fit them, what is new or changed is withheld."""
        routes, clashes = self._offered()
        for clash in clashes:
            self._tell(clash)
        changed = [name for name, known in _definitions(routes).items() if self._known.get(name) != known]
        if not changed:
            self.routes = routes
            return
        try:
            if len(self._known.keys() | routes.keys()) > MAX_LISTED:
                raise UsageError(f"the upstreams have listed more than the limit of {MAX_LISTED:,} tools")
            self._adopt(routes, lambda catalogue: self.rail.reload(tools=catalogue))
        except (InputError, UsageError) as error:
            self.routes = {name: route for name, route in routes.items() if name not in changed}
            self._tell(f"{_listed(changed)} changed and will not be offered until this is mended: {error}")
        else:
            logger.warning("new or changed, with any approval void: %s", _listed(changed))
            self.lint(again=changed)

    def _adopt(self, routes: dict[str, Route], put_in_force: Callable[[Catalogue], object]) -> None:
        known = self._known | _definitions(routes)
        try:
            put_in_force(self._catalogue(known))
        except InputError:
            # The rules and kinds may have been written for a server's whole list, of which only a part is offered.
            known = _definitions(dict(self._every())) | known
            put_in_force(self._catalogue(known))
        self._known, self.routes = known, routes

    def _catalogue(self, known: Mapping[str, _Known]) -> Catalogue:
        servers = {name: {"server": each.server} for name, each in known.items() if each.server}
        catalogue = Catalogue(Catalogue([each.definition for each in known.values()], servers), self._kinds)
        # A saved kind holds where nothing else declares one, and only for the definition that it was saved with.
        kinds: dict[str, Any] = {}
        for saved in self._saved.tools:
            tool = catalogue.tools[saved["name"]]
            if tool.digest != self._as_saved[tool.name].digest:
                self._tell(f"`{tool.name}` is no longer as {self._config.catalogue} has it: review it")
            elif tool.kind_source in ("inferred", "annotation") and saved.get("kind", tool.kind) != tool.kind:
                kinds[tool.name] = saved["kind"]
        return Catalogue(catalogue, kinds)

    def _every(self) -> Iterator[tuple[str, Route]]:
        for upstream in self._upstreams.values():
            for tool in upstream.tools or ():
                name = upstream.shown_tool(tool["name"])
                # `execution` would invite clients to use tasks, which are not passed on.
                shown = {key: value for key, value in tool.items() if key != "execution"} | {"name": name}
                yield name, Route(upstream, tool["name"], shown)

    def _offered(self) -> tuple[dict[str, Route], list[str]]:
        """Give the tools that the allow-lists admit, and the clashes of names. A name stays with its first server."""
        routes: dict[str, Route] = {}
        clashes, doubled = [], set()
        for name, route in self._every():
            upstream = route.upstream
            if not _admits(upstream, route.name):
                continue
            if self._config.catalogue and name not in self._as_saved:
                self._tell(f"`{name}` is not in {self._config.catalogue}, so it is not offered")
                continue
            owner = routes[name].upstream if name in routes else self.owner(name) or upstream
            if owner is not upstream:
                cure = "give one a `prefix`, or leave the tool out of its `tools`"
                clashes.append(f"`{owner.name}` and `{upstream.name}` both have a tool `{name}`: {cure}")
            elif routes.setdefault(name, route) != route:
                self._tell(f"`{upstream.name}` lists two different tools as `{name}`, so neither is offered")
                doubled.add(name)
        return {name: route for name, route in routes.items() if name not in doubled}, clashes

    def owner(self, name: str) -> Upstream | None:
        """Give the upstream that has, or last had, a tool."""
        known = self._known.get(name)
        return self._upstreams.get(known.server or "") if known else None

    def listed(self) -> list[Wire]:
        """Give the tools to show: not those that could never run, unless shadow mode runs them."""
        policy, shadow = self.rail.policy, self._config.mode == "shadow"
        return [
            route.tool
            for name, route in self.routes.items()
            if shadow or not (policy.catalogue.tools[name].broken or policy.forbids(name))
        ]

    def lint(self, again: Sequence[str] = ()) -> None:
        """Log each warning about the rules and the tools once, and again for the tools that have changed."""
        for error in self._missed():
            self._tell(str(error))
        for finding in lint(self.rail.policy):
            if finding.severity == "warning":
                if any(finding.message.startswith(f"`{name}`") for name in again):
                    self._told.discard(str(finding))
                self._tell(str(finding))

    def _tell(self, message: str) -> None:
        if message not in self._told:
            if len(self._told) > MAX_LISTED:
                self._told.clear()
            self._told.add(message)
            logger.warning("%s", message)


def _definitions(routes: Mapping[str, Route]) -> dict[str, _Known]:
    return {name: _Known(route.upstream.name, definition(route.tool)) for name, route in routes.items()}


def _holds(given: Any, copy: object) -> bool:
    with suppress(InputError):  # A rulebook need not be YAML.
        return bool(load(given, "rules", InputError).plain() == exact(copy))
    return False


def _admits(upstream: Upstream, name: str) -> bool:
    return upstream.offer.tools is None or _fits(name, upstream.offer.tools)


def _fits(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")
