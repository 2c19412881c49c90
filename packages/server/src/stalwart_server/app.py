"""Puts the routes together into one ASGI app."""

from collections.abc import Collection
from importlib import import_module
from importlib.util import find_spec

from fastapi import FastAPI

from stalwart_agent import Agent
from stalwart_agents import Guardrail
from stalwart_client import LocalRouter
from stalwart_server.access import Door, Tokens
from stalwart_server.service import Service


def create_app(
    storage: str,
    *,
    api_token: str,
    operator_token: str | None = None,
    agent: Agent | None = None,
    hosts: Collection[str] = (),
) -> FastAPI:
    """Make the server's app. Its `Service` is `app.state.service`."""
    router = LocalRouter(storage, record=False)
    service = Service(
        tokens=Tokens(api_token, operator_token),
        rail=agent.rail if agent else Guardrail([], storage=storage, record=False),
        agent=agent,
        router=router,
        storage=storage,
        store=router._archive.store,
    )
    app = FastAPI(docs_url=None, redoc_url=None)
    app.state.service = service
    app.add_middleware(Door, hosts=hosts)
    if find_spec("stalwart_server.console"):
        app.include_router(import_module("stalwart_server.console").routes(service), prefix="/console")
    return app
