"""Decisions over time, by tool and by rule, and why each was made."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec
import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Path, Query
from fastapi.responses import RedirectResponse, Response

from stalwart_agents.cli.explain import about_decision, what_followed
from stalwart_agents.ledger.tables import audit, journal, questions
from stalwart_agents.replay.events import Answered, Decided, Reported, Story
from stalwart_server.console.approvals import questions_where
from stalwart_server.console.chart import PERIODS, Chart
from stalwart_server.console.door import Page
from stalwart_server.console.runs import calls_where
from stalwart_server.console.tables import mentions, tallies
from stalwart_server.console.tally import catch_up, read_brief
from stalwart_server.console.visit import PER_PAGE, Operator, Visit, url_of

router = APIRouter(route_class=Page)

#: Seconds that a page spends on events that are yet to be counted.
COUNTS_FOR = 0.25
_NO_END = 2**62
_NEAR = 8 * PER_PAGE


@router.get("/decisions")
def overview(
    visit: Visit,
    period: Literal["day", "week", "month", "year"] = "week",
    tool: str = "",
    rule: str = "",
    decision: Literal["", "allow", "confirm", "refuse"] = "",
    before: Annotated[int, Query(ge=1, le=_NO_END)] = _NO_END,
) -> Response:
    behind = catch_up(visit.service.store, COUNTS_FOR)
    chosen = {name: value for name, value in {"tool": tool, "rule": rule, "decision": decision}.items() if value}
    first = PERIODS[period].first_hour(time.time())
    which = sa.and_(tallies.c.hour >= first, *(tallies.c[name] == value for name, value in chosen.items()))

    def sums(*by: Any) -> Any:
        return visit.read(sa.select(*by, sa.func.sum(tallies.c.times)).where(which).group_by(*by))

    bar = ((tallies.c.hour - first) // PERIODS[period].hours).label("bar")
    by_tool, by_rule = defaultdict[str, Counter[str]](Counter), defaultdict[str, Counter[str]](Counter)
    for its_tool, its_rule, made, times in sums(tallies.c.tool, tallies.c.rule, tallies.c.decision):
        by_tool[its_tool][made] += times
        by_rule[its_rule][made] += times
    rows = list(islice(_newest(visit, which, chosen, first, before), PER_PAGE + 1))
    return visit.show(
        "decisions",
        periods=PERIODS,
        period=period,
        chosen=chosen,
        behind=behind,
        chart=Chart(PERIODS[period], first, sums(bar, tallies.c.decision)),
        rankings={"tool": _ranked(by_tool), "rule": _ranked(by_rule)},
        decisions=[(row, _decided(row)) for row in rows[:PER_PAGE]],
        older=rows[-2].id if len(rows) > PER_PAGE else None,
        is_first=before == _NO_END,
    )


def _ranked(counts: dict[str, Counter[str]]) -> list[tuple[str, Counter[str]]]:
    return sorted(counts.items(), key=lambda item: (-item[1].total(), item[0]))


def _newest(visit: Operator, which: Any, chosen: dict[str, str], first_hour: int, before: int) -> Iterator[Any]:
    """Give the decisions that match, newest first, from only those stretches of the trail where a tally has one."""
    spans = sa.select(sa.func.min(tallies.c.first), sa.func.max(tallies.c.last)).where(which, tallies.c.first < before)
    for low, high in visit.read(spans.group_by(tallies.c.block).order_by(tallies.c.block.desc()).limit(PER_PAGE + 1)):
        top = min(high, before - 1)
        # Where matches are many, the end of the stretch fills the page.
        for ends in ((max(low, top - _NEAR), top), (low, top - _NEAR - 1)):
            span = sa.select(audit).where(audit.c.id.between(*ends), audit.c.event == "decision")
            for row in visit.read(span.order_by(audit.c.id.desc())):
                if row.at >= first_hour * 3600 and chosen.items() <= read_brief(row.body).sort._asdict().items():
                    yield row


@router.get("/decisions/find")
def find(visit: Visit, id: str) -> Response:
    id = id.strip().lower()
    if len(id) < 8 or not (id.isascii() and id.isalnum()):
        raise HTTPException(400, "give a verdict's `decision_id`, or at least its first 8 characters")
    made = sa.select(audit.c.id).where(audit.c.event == "decision", audit.c.body.contains(f'"decision_id":"{id}'))
    indexed = made.where(audit.c.id.in_(sa.select(mentions.c.event).where(mentions.c.question.between(id, id + "z"))))
    catch_up(visit.service.store, COUNTS_FOR)
    # The index lacks what is yet to be counted, and what a release that indexed no ids has counted.
    for query in (indexed, made):
        if found := visit.read(query.order_by(audit.c.id.desc()).limit(1)):
            return RedirectResponse(url_of(visit.request, f"decisions/{found[0].id}"), 303)
    raise HTTPException(404, f"no decision in this database has an id that starts with `{id}`")


@router.get("/decisions/{number}")
def explained(visit: Visit, number: Annotated[int, Path(ge=1, le=_NO_END)]) -> Response:
    found = visit.read(sa.select(audit).where(audit.c.id == number, audit.c.event == "decision"))
    if not found:
        raise HTTPException(404, "there is no such decision")
    behind = catch_up(visit.service.store, COUNTS_FOR)
    row, decided = found[0], _decided(found[0])
    story = _story(visit, row, decided)
    return visit.show(
        "decision",
        row=row,
        decided=decided,
        behind=behind,
        facts=list(about_decision(decided, 1)),
        followed=list(what_followed(story)),
        calls=calls_where(visit, journal.c.id == row.call) if row.call else [],
        questions=questions_where(visit, questions.c.id == decided.question) if decided.question else [],
        now=time.time(),
    )


def _story(visit: Operator, row: Any, decided: Decided) -> Story:
    """Follow a decision through the trail, as `stalwart explain` does through a log."""
    about = sa.select(audit).join(mentions, mentions.c.event == audit.c.id).order_by(audit.c.id)
    rows = visit.read(about.where(mentions.c.question == decided.question)) if decided.question else []
    answers = [
        Answered(time=_time(each), **{key: event[key] for key in ("decision_id", "question", "answer", "by")})
        for each in rows
        if (event := msgspec.json.decode(each.body))["event"] == "answer"
    ]
    spent = next((each for each in rows if each.call), None) if decided.decision == "confirm" else None
    call, outcome = (spent or row).call, None
    reports = sa.select(audit.c.body, audit.c.at).where(audit.c.call == call, audit.c.event == "outcome")
    for report in visit.read(reports.order_by(audit.c.id)) if call else ():
        outcome = msgspec.structs.replace(msgspec.json.decode(report.body, type=Reported), time=_time(report))
    return Story(decided, 1, answers, spent and _decided(spent), outcome)


def _decided(row: Any) -> Decided:
    return msgspec.structs.replace(msgspec.json.decode(row.body, type=Decided), time=_time(row))


def _time(row: Any) -> str:
    return f"{datetime.fromtimestamp(row.at, UTC):%Y-%m-%d %H:%M:%S} UTC"
