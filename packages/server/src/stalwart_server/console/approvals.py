"""The calls that wait for a yes, and the operator's answer."""

import time
from typing import Literal

import msgspec
import sqlalchemy as sa
from fastapi import APIRouter, HTTPException
from fastapi.responses import Response

from stalwart_agents import ApprovalError
from stalwart_agents.ledger.question import Question
from stalwart_agents.ledger.tables import questions
from stalwart_server.console.door import Page
from stalwart_server.console.visit import PER_PAGE, Operator, PageNumber, Pager, Visit

router = APIRouter(route_class=Page)

_TOO_LATE = {
    "expired": "it has expired",
    "used": "it was approved, and that yes is spent",
    "declined": "it has been declined",
    "cancelled": "its run was rolled back",
    "unknown": "its session has ended",
}


def questions_where(visit: Operator, *which: sa.ColumnElement[bool], start: int = 0) -> list[Question]:
    """Give a page of confirmations, the soonest to expire first."""
    order = questions.c.open_until, questions.c.id
    query = sa.select(questions.c.body).where(*which).order_by(*order).offset(start).limit(PER_PAGE)
    return [msgspec.json.decode(body, type=Question) for (body,) in visit.read(query)]


@router.get("/")
def waiting(visit: Visit, page: PageNumber = 1) -> Response:
    pager, now = Pager(page, visit.count_waiting()), time.time()
    found = questions_where(visit, questions.c.open_until > now, start=pager.start)
    return visit.show("approvals", questions=found, pager=pager, now=now)


@router.get("/approvals/{id}")
def one(visit: Visit, id: str) -> Response:
    if not (found := questions_where(visit, questions.c.id == id)):
        raise HTTPException(404, "there is no such confirmation: one is deleted when its session ends")
    return visit.show("approval", question=found[0], now=time.time())


@router.post("/approvals/{id}/{answer}")
def decide(
    visit: Visit,
    id: str,
    answer: Literal["approve", "decline"],
    role: str = "",
    page: PageNumber = 1,
) -> Response:
    try:
        decided = visit.service.decide(id, answer == "approve", by=visit.name, roles=[role] if role else [])
    except ApprovalError as error:
        if error.why not in _TOO_LATE:
            raise
        raise HTTPException(409, f"your answer changed nothing: {_TOO_LATE[error.why]}") from error
    said = {
        "open": f"Your yes is recorded. It still needs: {', '.join(decided.approvers)}.",
        "approved": "Approved. It runs when its caller checks it again.",
        "used": "Approved, and the run went on.",
        "declined": "Declined. It will not run.",
    }.get(decided.state, f"Your answer is recorded, but the confirmation is now {decided.state}.")
    if decided.reply:
        said += " The agent says: " + " ".join(decided.reply.text.splitlines())
    return visit.done(said, "", page=page if page > 1 else None)
