"""Projects, their scans, and the triage of findings."""

from typing import Annotated, get_args

from fastapi import APIRouter, Form, HTTPException
from fastapi.responses import Response

from stalwart_client.router.messages import Scan, Triage
from stalwart_server.console.door import Page
from stalwart_server.console.visit import PageNumber, Pager, Visit

router = APIRouter(route_class=Page)

MAX_NOTE = 2000


def _latest(scans: list[Scan]) -> list[Scan]:
    """Give the last scan of each file."""
    return list({scan.file: scan for scan in scans}.values())


@router.get("/projects")
def listed(visit: Visit, page: PageNumber = 1) -> Response:
    names = visit.service.router.projects()
    pager = Pager(page, len(names))
    projects = {name: _latest(visit.service.router.scans(name)) for name in pager.of(names)}
    return visit.show("projects", projects=projects, pager=pager)


@router.get("/project")
def one(visit: Visit, name: str, page: PageNumber = 1) -> Response:
    if not (scans := visit.service.router.scans(name)):
        raise HTTPException(404, f"there is no project `{name}`")
    pager = Pager(page, len(scans))
    return visit.show("project", name=name, scans=pager.of(scans[::-1]), latest=_latest(scans), pager=pager)


@router.get("/scan")
def scanned(visit: Visit, project: str, number: int, page: PageNumber = 1) -> Response:
    scans = visit.service.router.scans(project)
    if not 1 <= number <= len(scans):
        raise HTTPException(404, f"the project `{project}` has no scan {number}")
    scan = scans[number - 1]
    last = next((each for each in reversed(scans[: number - 1]) if each.file == scan.file), None)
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
