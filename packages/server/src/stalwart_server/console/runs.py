"""The calls that were admitted, by run, and the undoing of a run."""

import time
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import sqlalchemy as sa
from fastapi import APIRouter, Form, HTTPException
from fastapi.responses import Response

from stalwart_agent.conversation import Conversation
from stalwart_agents.guardrails.sentence import call_phrase
from stalwart_agents.ledger.events import Admitted
from stalwart_agents.ledger.tables import audit, journal, questions
from stalwart_agents.values import decode
from stalwart_server.console.approvals import questions_where
from stalwart_server.console.door import Page
from stalwart_server.console.visit import Operator, Visit

router = APIRouter(route_class=Page)

CALLS_PER_PAGE = 60


@dataclass
class Call:
    """An admitted call, with what the audit trail knows of it."""

    session: str | None
    admitted: Admitted
    #: The number of its decision in the trail. A call that was adopted has none.
    decision: int | None = None
    outcome: str = "pending"
    #: The decision id of the write that it undoes.
    undoes: str | None = None

    @property
    def phrase(self) -> str:
        return call_phrase(self.admitted.tool, decode(bytes(self.admitted.identity))[1], {})


def calls_where(visit: Operator, *which: Any) -> list[Call]:
    """Give a page of calls, newest first. `Guardrail.history` would lock each session, and end one that is idle."""
    latest = sa.select(journal).where(journal.c.event == "admitted", *which).order_by(journal.c.id.desc())
    calls = {
        row.id: Call(row.session, msgspec.json.decode(row.body, type=Admitted))
        for row in visit.read(latest.limit(CALLS_PER_PAGE))
    }
    for row in visit.read(sa.select(audit).where(audit.c.call.in_(calls)).order_by(audit.c.id)):
        call, event = calls[row.call], msgspec.json.decode(row.body)
        if row.event == "decision":
            call.decision, call.undoes = row.id, event.get("undoes")
        elif row.event == "outcome":
            call.outcome = event["outcome"]
    undone = {call.undoes for call in calls.values() if call.outcome == "ran"}
    for call in calls.values():
        if call.decision is None:
            call.outcome = "adopted"
        elif call.admitted.decision_id in undone:
            call.outcome = "undone"
    return list(calls.values())


def _page(visit: Operator, which: Any, before: str) -> dict[str, Any]:
    calls = calls_where(visit, which, *([journal.c.id < before] if before else []))
    runs: dict[object, list[Call]] = {}
    for call in calls:
        runs.setdefault((call.session, call.admitted.run), []).insert(0, call)
    older = calls[-1].admitted.id if len(calls) == CALLS_PER_PAGE else None
    return {"runs": list(runs.values()), "older": older, "is_first": not before}


@router.get("/runs")
def recent(visit: Visit, before: str = "") -> Response:
    # Not `IS NOT NULL`, for which SQLite would walk the index of sessions, and sort them all.
    return visit.show("runs", **_page(visit, sa.func.length(journal.c.session) > 0, before))


@router.get("/session")
def one(visit: Visit, id: str, before: str = "") -> Response:
    seen, served, now = _events_in(visit, id), _served(visit, id), time.time()
    return visit.show(
        "session",
        id=id,
        seen=seen,
        is_served=served is not None,
        latest=served and served.run,
        questions=questions_where(visit, questions.c.session == id, questions.c.open_until > now),
        now=now,
        **_page(visit, journal.c.session == id, before),
    )


@router.post("/session/rollback")
def roll_back(visit: Visit, id: str, seen: Annotated[int, Form()], run: Annotated[str, Form()] = "") -> Response:
    if (served := _served(visit, id)) is None:
        raise HTTPException(400, "this server does not run that session's agent, so it has no tools to undo it with")
    if seen != _events_in(visit, id):
        raise HTTPException(409, "the session has moved on since you looked, so nothing was undone: look at it again")
    # A turn may be under way, or come first. `run` is compared once the conversation's lock is held.
    return visit.show("rollback", id=id, report=served.rollback(run=run).rollback)


def _served(visit: Operator, session: str) -> Conversation | None:
    agent = visit.service.agent
    return agent.conversation(thread) if agent and (thread := agent.thread_of(session)) else None


def _events_in(visit: Operator, session: str) -> int:
    ((last,),) = visit.read(sa.select(sa.func.max(journal.c.seq)).where(journal.c.session == session))
    return 0 if last is None else int(last) + 1
