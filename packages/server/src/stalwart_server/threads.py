"""The routes of a served agent's threads, and those by which an operator answers what waits."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from fastapi import Response
from msgspec import Struct

from stalwart_agent.held import Decision
from stalwart_agent.reply import Reply, Waiting
from stalwart_agents import StateConflict, StorageError
from stalwart_agents.ledger.question import State
from stalwart_client.router.messages import encode
from stalwart_client.router.records import Archive, named
from stalwart_server.endpoint import Api, Asked, Endpoint
from stalwart_server.service import Desk

_UNFINISHED = "the request under this key is still under way, or it failed: see what waits before you use a new key"


class Message(Struct, frozen=True, forbid_unknown_fields=True):
    """What a person said. The thread belongs to the `user` who starts it."""

    text: str
    user: str
    facts: dict[str, Any] | None = None


class Choice(Struct, frozen=True, forbid_unknown_fields=True):
    """The person's own decision. It names what they were shown, so that sending it again decides nothing else."""

    id: str
    decision: Decision
    user: str
    facts: dict[str, Any] | None = None


class Ruling(Struct, frozen=True, forbid_unknown_fields=True):
    """An approver's answer, with the name and the roles that the operator vouches for."""

    yes: bool
    by: str
    roles: list[str] = []


class Said(Struct, frozen=True):
    """What the agent said, and the calls that need a decision before its run goes on."""

    text: str
    waiting: list[Waiting]
    agent: str | None
    failed: bool
    #: `complete`, `steps` and `cancelled`, if the run was rolled back.
    rollback: dict[str, Any] | None


class Standing(Struct, frozen=True):
    """Where a confirmation stands, the roles that it still waits for, and the reply if its thread went on."""

    state: State
    approvers: list[str]
    reply: Said | None


def add_approvals(api: Api, desk: Desk) -> None:
    def decide(asked: Asked) -> Standing:
        ruling: Ruling = asked.message
        decided = desk.decide(asked.path["id"], ruling.yes, by=ruling.by, roles=ruling.roles)
        return Standing(decided.state, decided.approvers, _said(decided.reply, asked) if decided.reply else None)

    about = "List the confirmations that wait, oldest first."
    api.add(
        Endpoint("GET", "/v1/approvals", about, lambda _: desk.rail.pending(), None, list[dict[str, Any]], "operator")
    )
    about = "Answer a confirmation, and go on with the thread that is paused at it."
    api.add(Endpoint("POST", "/v1/approvals/{id}", about, decide, Ruling, Standing, "operator", lane="slow"))


def add_threads(api: Api, desk: Desk) -> None:
    def chat(asked: Asked) -> Said:
        """Take one turn."""
        said: Message = asked.message
        return _said(desk.thread(asked.path["id"]).chat(said.text, user=said.user, facts=said.facts), asked)

    def confirm(asked: Asked) -> Said:
        """Relay the person's own decision on a call that waits, never an approver's, and go on."""
        choice: Choice = asked.message
        thread = desk.thread(asked.path["id"])
        return _said(thread.confirm(choice.decision, user=choice.user, id=choice.id, facts=choice.facts), asked)

    def rollback(asked: Asked) -> Said:
        """Undo the thread's latest run, last write first."""
        return _said(desk.thread(asked.path["id"]).rollback(), asked)

    def waiting(asked: Asked) -> list[Waiting]:
        """List the calls that the thread is paused at."""
        return desk.thread(asked.path["id"]).waiting()

    def add(verb: Literal["GET", "POST"], act: Callable[[Asked], Any], request: Any, answer: Any, **more: Any) -> None:
        path, about, keyed = f"/threads/{{id:path}}/{act.__name__}", act.__doc__ or "", verb == "POST"
        act = partial(_once, desk.archive, act) if keyed else act
        api.add(Endpoint(verb, path, about, act, request, answer, keyed=keyed, lane="slow", **more))

    add("POST", chat, Message, Said)
    add("POST", confirm, Choice, Said)
    add("POST", rollback, None, Said, needs="operator")
    add("GET", waiting, None, list[Waiting])


def _once(archive: Archive, act: Callable[[Asked], Said], asked: Asked) -> Said | Response:
    """Act at most once under a key. No transaction spans a turn, so the key is taken first, with an empty answer."""
    if asked.key is None:
        return act(asked)
    shelf, request = ("threads", named(asked.path["id"], "thread")), (act.__name__, asked.message)
    with archive.open(shelf) as records:
        if (answer := records.recall(shelf, asked.key, request, str)) is None:
            records.remember(shelf, asked.key, request, "")
    if answer is None:
        answer = encode(act(asked)).decode()
        with suppress(StorageError), archive.open(shelf) as records:  # It is done, and its reply must not be lost.
            records.remember(shelf, asked.key, request, answer)
    if not answer:
        raise StateConflict(_UNFINISHED)
    return Response(answer, media_type="application/json")


def _said(reply: Reply, asked: Asked) -> Said:
    """Leave out the text of a tool's exception, which is for the log and the operator. A step's detail quotes it."""
    report = reply.rollback.to_dict() if reply.rollback else None
    if report and not asked.by_operator:
        report["steps"] = [step | {"detail": ""} for step in report["steps"]]
    return Said(reply.text, reply.waiting, reply.agent, reply.failed, report)
