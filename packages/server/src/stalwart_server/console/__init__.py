"""The operator's pages. docs/console.md is their manual.

They run no script, and read only the database, so any replica can serve any of them.
"""

from fastapi import APIRouter

from stalwart_agents.store import migrate
from stalwart_server.console import agents, approvals, decisions, door, projects, runs, tally
from stalwart_server.console.tables import MIGRATIONS
from stalwart_server.service import Service


def routes(service: Service) -> APIRouter:
    """Give the console's routes, to include under /console in an app whose `state.service` is this one."""
    router = APIRouter()
    if service.tokens.has_operator:
        migrate(service.store, "console", MIGRATIONS)
        router = APIRouter(lifespan=lambda _: tally.kept_up(service.store))
    for pages in (approvals, decisions, runs, projects, agents, door):
        router.include_router(pages.router)
    return router
