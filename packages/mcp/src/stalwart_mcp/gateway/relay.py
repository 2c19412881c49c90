"""Passes resources, prompts and completions through, unchecked, to the upstream that has them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server

from stalwart_mcp.checkpoint import Request
from stalwart_mcp.connection import Progress
from stalwart_mcp.gateway.upstream import Upstream
from stalwart_mcp.listing import Wire
from stalwart_mcp.source import ServerError

#: What the newer era wants said of a result that a client could cache. An upstream's may depend on anything.
UNCACHED = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
#: Seconds for which a list waits for a slow upstream, before giving what that one last had.
PATIENCE = 2.0

# The protocol's own keys describe one hop, and ours hold the person's words.
_NOT_PASSED_ON = ("io.modelcontextprotocol/", "stalwart/", "progressToken")
_LISTS = {"prompts": "prompts/list", "resources": "resources/list", "resourceTemplates": "resources/templates/list"}


def meta_of(message: Any) -> Wire:
    """Give the part of a request's or a result's `_meta` that is for the far side."""
    meta = message.get("_meta") or {}
    return {key: value for key, value in meta.items() if not key.startswith(_NOT_PASSED_ON)}


def passed_on(result: Wire) -> Wire:
    return result | {"resultType": "complete", "_meta": meta_of(result) or None}


def progress_of(request: Request) -> Progress | None:
    return request.session.report_progress if request.meta and "progress_token" in request.meta else None


class Relay:
    def __init__(self, upstreams: Sequence[Upstream], spawn: Callable[..., object]) -> None:
        self._upstreams, self._spawn = upstreams, spawn
        #: What each upstream last listed.
        self._lists: dict[str, dict[Upstream, list[Wire]]] = {key: {} for key in _LISTS}
        self._asking: dict[tuple[str, Upstream], anyio.Event] = {}

    def serve_on(self, server: Server[Any]) -> None:
        for key, method in _LISTS.items():
            server.add_request_handler(method, types.PaginatedRequestParams, partial(self._list, key))
        server.add_request_handler("prompts/get", types.GetPromptRequestParams, self._get_prompt)
        server.add_request_handler("resources/read", types.ReadResourceRequestParams, self._read_resource)
        server.add_request_handler("completion/complete", types.CompleteRequestParams, self._complete)

    def _sharing(self, key: str) -> list[Upstream]:
        noun = "prompts" if key == "prompts" else "resources"
        return [
            upstream
            for upstream in self._upstreams
            if getattr(upstream.offer, noun) and upstream.connection and getattr(upstream.connection.capabilities, noun)
        ]

    async def _fetch(self, *keys: str) -> None:
        async def fetch(key: str, upstream: Upstream) -> None:
            with suppress(ServerError):  # A server may have resources and no templates; one that is down is logged.
                self._lists[key][upstream] = await (await upstream.ready()).list_all(_LISTS[key], key)
            self._asking.pop((key, upstream)).set()

        wanted = [(key, upstream) for key in keys for upstream in self._sharing(key)]
        for each in wanted:
            if each not in self._asking:
                self._asking[each] = anyio.Event()
                self._spawn(fetch, *each)
        with anyio.move_on_after(PATIENCE):
            for done in [self._asking[each] for each in wanted]:
                await done.wait()

    def _table(self, key: str) -> dict[str, tuple[Upstream, Wire]]:
        """Give each prompt, resource or template by what clients call it. The first upstream to have one keeps it."""
        table: dict[str, tuple[Upstream, Wire]] = {}
        for upstream in self._sharing(key):
            for item in self._lists[key].get(upstream, ()):
                name = upstream.shown(item["name"]) if key == "prompts" else item.get("uri") or item["uriTemplate"]
                table.setdefault(name, (upstream, item))
        return table

    async def _list(self, key: str, request: Request, params: types.PaginatedRequestParams) -> Wire:
        await self._fetch(key)
        items = [item | {"name": name} if key == "prompts" else item for name, (_, item) in self._table(key).items()]
        return {key: items, **UNCACHED}

    async def _prompt(self, name: str) -> tuple[Upstream, str]:
        if name not in self._table("prompts"):
            await self._fetch("prompts")
        if found := self._table("prompts").get(name):
            return found[0], found[1]["name"]
        raise MCPError(types.INVALID_PARAMS, f"There is no prompt called `{name[:200]}`.")

    async def holders(self, uri: str) -> list[Upstream]:
        """Give the upstreams that may have a resource. A tool can link to one that no list names."""
        sharing = self._sharing("resources")
        if len(sharing) < 2:
            return sharing
        for fresh in (False, True):
            if fresh:
                await self._fetch("resources", "resourceTemplates")
            if listed := self._table("resources").get(uri):
                return [listed[0]]
        templates = self._table("resourceTemplates").items()
        fitting = [upstream for template, (upstream, _) in templates if uri.startswith(template.partition("{")[0])]
        return list(dict.fromkeys(fitting)) or sharing

    async def _get_prompt(self, request: Request, params: types.GetPromptRequestParams) -> Wire:
        upstream, name = await self._prompt(params.name)
        return await _forward(request, [upstream], {"name": name, "arguments": params.arguments or {}})

    async def _read_resource(self, request: Request, params: types.ReadResourceRequestParams) -> Wire:
        return await _forward(request, await self.holders(params.uri), {"uri": params.uri}) | UNCACHED

    async def _complete(self, request: Request, params: types.CompleteRequestParams) -> Wire:
        asked = params.model_dump(by_alias=True, exclude_none=True, exclude={"meta"})
        if isinstance(params.ref, types.PromptReference):
            upstream, asked["ref"]["name"] = await self._prompt(params.ref.name)
            upstreams = [upstream]
        else:
            upstreams = await self.holders(params.ref.uri)
        able = [each for each in upstreams if each.connection and each.connection.capabilities.completions]
        return await _forward(request, able, asked) if able else passed_on({"completion": {"values": []}})


async def _forward(request: Request, upstreams: Sequence[Upstream], params: Wire) -> Wire:
    """Give the first answer, or else the last error."""
    error = MCPError(types.INVALID_PARAMS, "No upstream server offers resources.")
    params = params | {"_meta": meta_of(request.params)}
    for upstream in upstreams:
        try:
            connection = await upstream.ready()
            return passed_on(await connection.request(request.method, params, on_progress=progress_of(request)))
        except ServerError as cause:
            own = cause.__cause__
            error = own if isinstance(own, MCPError) else MCPError(types.INTERNAL_ERROR, str(cause))
    raise error
