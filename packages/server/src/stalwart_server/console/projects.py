"""Projects, their scans, and the triage of findings."""

from typing import Annotated, get_args

from fastapi import APIRouter, Form, HTTPException
from fastapi.responses import Response

from stalwart_client.router.messages import Triage
from stalwart_server.console.door import Page
from stalwart_server.console.visit import PageNumber, Pager, Visit

router = APIRouter(route_class=Page)

MAX_NOTE = 2000


@router.get("/projects")
def listed(visit: Visit, page: PageNumber = 1) -> Response:
    held = visit.service.router
    names = held.projects()
    pager = Pager(page, len(names))
    projects = {name: held.scans_numbered(name, held.latest_scans(name)) for name in pager.of(names)}
    return visit.show("projects", projects=projects, pager=pager)


@router.get("/project")
def one(visit: Visit, name: str, page: PageNumber = 1) -> Response:
    if not (latest := visit.service.router.latest_scans(name)):
        raise HTTPException(404, f"there is no project `{name}`")
    pager = Pager(page, latest[-1])
    scans = visit.service.router.scans_numbered(name, pager.of(range(latest[-1], 0, -1)))
    return visit.show("project", name=name, scans=scans, latest=latest, pager=pager)


@router.get("/scan")
def scanned(visit: Visit, project: str, number: int, page: PageNumber = 1) -> Response:
    if not (found := visit.service.router.scans_numbered(project, [number])):
        raise HTTPException(404, f"the project `{project}` has no scan {number}")
    scan, last = found[0], visit.service.router.scan_before(found[0])
    pager = Pager(page, len(scan.findings))
    return visit.show("scan", scan=scan, last=last, pager=pager, states=get_args(Triage), max_note=MAX_NOTE)


@router.post("/triage")
def triage(
    visit: Visit,
    project: str,
    number: int,
    finding: str,
    state: Annotated[Triage, Form()],
    note: Annotated[str, Form(max_length=MAX_NOTE)] = "",
    page: PageNumber = 1,
) -> Response:
    visit.service.router.triage(project, finding, state, note.strip())
    return visit.done(f"The finding is marked {state}.", "scan", finding, project=project, number=number, page=page)
