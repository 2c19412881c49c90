"""Puts the routes together into one ASGI app."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from functools import cache

from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from stalwart_agent import Agent
from stalwart_agent.receipts import Receipts
from stalwart_agents import Guardrail, StorageError, UsageError
from stalwart_agents.files import StrPath
from stalwart_client import LocalRouter
from stalwart_server import console
from stalwart_server.access import Door, Tokens
from stalwart_server.endpoint import Api, Asked, Endpoint, logger
from stalwart_server.openapi import document
from stalwart_server.receipts import add_receipts
from stalwart_server.routing import add_router
from stalwart_server.service import Desk, Service
from stalwart_server.threads import add_approvals, add_threads


def create_app(
    storage: str,
    *,
    api_token: str,
    operator_token: str | None = None,
    agent: Agent | None = None,
    hosts: Collection[str] = (),
    compiled: StrPath | None = None,
) -> FastAPI:
    """Make the server's app. Its `Service` is `app.state.service`.

    Args:
        storage: `sqlite:///file.db` or `postgres://…`. Its audit trail is the server's record of decisions.
        agent: whose threads to serve. It must be on the same `storage`.
        hosts: the names that the server goes by, besides `localhost` and any address.
        compiled: as for `LocalRouter`.
    """
    tokens, router = Tokens(api_token, operator_token), LocalRouter(storage, compiled=compiled, record=False)
    if router.database is None or (agent and agent.storage != storage):
        raise UsageError("a server needs `storage`, and the agent that it serves must be on the same")
    rail = agent.rail if agent else Guardrail([], storage=storage, record=False)
    database = router.database
    service = Service(tokens=tokens, rail=rail, archive=database, agent=agent, router=router, store=database.store)
    app, api = new_app(service, hosts, router.close, rail.close)
    add_router(api, router)
    add_receipts(api, Receipts(rail), database)
    app.include_router(console.routes(service), prefix="/console", include_in_schema=False)
    app.add_route("/", lambda _: RedirectResponse("console/"), include_in_schema=False)
    return app


def new_app(desk: Desk, hosts: Collection[str], *closers: Callable[[], object]) -> tuple[FastAPI, Api]:
    """Make an app with what every server has: its door, health, metrics, threads and approvals."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        for close in (api.close, *closers):
            await asyncio.to_thread(close)  # A turn that is still under way may need the loop.

    def health(_: Asked) -> dict[str, str]:
        try:
            desk.rail.history("health/")
        except StorageError as error:  # Anyone may ask, so only the log names the database.
            logger.warning("%s", error)
            raise StorageError("of this server", "it does not answer") from None
        return {"status": "ok"}

    def metrics(_: Asked) -> Response:
        return Response(generate_latest(api.metrics), media_type=CONTENT_TYPE_LATEST)

    # FastAPI's pages for the document would load scripts from outside.
    app = FastAPI(docs_url=None, redoc_url=None, lifespan=lifespan)
    api = Api(app, desk.tokens)
    app.state.service, app.state.api = desk, api
    app.openapi = cache(lambda: document(api.endpoints))  # type: ignore[method-assign]
    app.add_middleware(Door, hosts=hosts)
    api.add(Endpoint("GET", "/health", "Answer 200 if the database does.", health, None, dict[str, str], "nothing"))
    api.add(Endpoint("GET", "/metrics", "Give this replica's metrics, for Prometheus.", metrics, None, bytes))
    add_threads(api, desk)
    add_approvals(api, desk)
    return app, api
