"""Each agent's settings, and the versions of its catalogue and its vocabulary."""

from difflib import unified_diff
from typing import Annotated

from fastapi import APIRouter, Form
from fastapi.responses import Response

from stalwart_client.router.content import PortableCatalogue
from stalwart_client.router.messages import Content
from stalwart_server.console.door import Page
from stalwart_server.console.visit import PageNumber, Pager, Visit

router = APIRouter(route_class=Page)


@router.get("/agents")
def listed(visit: Visit, page: PageNumber = 1) -> Response:
    names = visit.service.router.agents()
    pager = Pager(page, len(names))
    return visit.show("agents", bundles=[visit.service.router.bundle(name) for name in pager.of(names)], pager=pager)


@router.get("/agent")
def one(visit: Visit, name: str, page: PageNumber = 1, words: PageNumber = 1) -> Response:
    held = visit.service.router
    bundle, versions, vocabularies = held.bundle(name), held.versions(name), held.vocabularies(name)
    return visit.show(
        "agent",
        name=name,
        bundle=bundle,
        versions=versions[::-1],
        pager=Pager(page, len(versions)),
        vocabularies=vocabularies[::-1],
        words=Pager(words, len(vocabularies)),
    )


@router.get("/catalogue")
def catalogue(visit: Visit, agent: str, number: int, page: PageNumber = 1) -> Response:
    bundle, in_force = visit.service.router.bundle(agent, number), visit.service.router.bundle(agent)
    pager = Pager(page, len(bundle.content.tools))
    return visit.show(
        "catalogue",
        bundle=bundle,
        in_force=in_force.version,
        tools=PortableCatalogue.of(pager.of(bundle.content.tools)).tools.values(),
        pager=pager,
        tool_changes=_tool_changes(in_force.content, bundle.content),
        rule_changes=list(unified_diff(_rule_lines(in_force.content), _rule_lines(bundle.content), lineterm=""))[2:],
    )


def _tool_changes(old: Content, new: Content) -> dict[str, list[str]]:
    had, has = ({tool.name: (tool, each.sources.get(tool.name)) for tool in each.tools} for each in (old, new))
    changes = {
        "Adds": [name for name in has if name not in had],
        "Removes": [name for name in had if name not in has],
        "Changes": [name for name in has if had.get(name, has[name]) != has[name]],
    }
    return {verb: names for verb, names in changes.items() if names}


def _rule_lines(content: Content) -> list[str]:
    return [line for file in content.rules or () for line in file.text.splitlines()]


@router.post("/catalogue/restore")
def restore(visit: Visit, agent: str, number: int) -> Response:
    visit.service.router.restore(agent, number)
    return visit.done(f"Catalogue version {number} is in force.", "agent", name=agent)


@router.post("/vocabulary/revert")
def revert(visit: Visit, agent: str, number: int) -> Response:
    visit.service.router.revert_vocabulary(agent, number)
    said = f"Vocabulary {number} is in force." if number else "No learnt vocabulary is in force."
    return visit.done(said, "agent", name=agent)


@router.post("/settings")
def configure(
    visit: Visit,
    agent: str,
    on_unread: Annotated[str | None, Form()] = None,
    k: Annotated[int | None, Form(ge=1, le=100)] = None,
    floor: Annotated[float | None, Form()] = None,
    composer: Annotated[str | None, Form()] = None,
) -> Response:
    visit.service.router.configure(agent, {"on_unread": on_unread, "k": k, "floor": floor, "composer": composer})
    return visit.done("The settings are saved. A conversation takes them at its first turn.", "agent", name=agent)
