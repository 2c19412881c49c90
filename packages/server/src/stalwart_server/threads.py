"""The routes of a served agent's threads, and those by which an operator answers what waits."""

from dataclasses import replace
from typing import Any

from msgspec import Struct

from stalwart_agent.held import Decision
from stalwart_agent.reply import Reply, Waiting
from stalwart_agents.ledger.question import State
from stalwart_server.endpoint import Api, Asked, Endpoint
from stalwart_server.service import Desk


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
        return Standing(decided.state, decided.approvers, _said(decided.reply) if decided.reply else None)

    about = "List the confirmations that wait, oldest first."
    api.add(
        Endpoint("GET", "/v1/approvals", about, lambda _: desk.rail.pending(), None, list[dict[str, Any]], "operator")
    )
    about = "Answer a confirmation, and go on with the thread that is paused at it."
    api.add(Endpoint("POST", "/v1/approvals/{id}", about, decide, Ruling, Standing, "operator", slow=True))


def add_threads(api: Api, desk: Desk) -> None:
    def chat(asked: Asked) -> Said:
        """Take one turn."""
        said: Message = asked.message
        return _said(desk.thread(asked.path["id"]).chat(said.text, user=said.user, facts=said.facts))

    def confirm(asked: Asked) -> Said:
        """Relay the person's own decision on a call that waits, never an approver's, and go on."""
        choice: Choice = asked.message
        thread = desk.thread(asked.path["id"])
        return _said(thread.confirm(choice.decision, user=choice.user, id=choice.id, facts=choice.facts))

    def rollback(asked: Asked) -> Said:
        """Undo the thread's latest run, last write first."""
        return _said(desk.roll_back(asked.path["id"]))

    def waiting(asked: Asked) -> list[Waiting]:
        """List the calls that the thread is paused at."""
        return desk.thread(asked.path["id"]).waiting()

    for endpoint in (
        Endpoint("POST", "chat", "", chat, Message, Said),
        Endpoint("POST", "confirm", "", confirm, Choice, Said),
        Endpoint("POST", "rollback", "", rollback, None, Said, "operator"),
        Endpoint("GET", "waiting", "", waiting, None, list[Waiting]),
    ):
        path = f"/threads/{{id:path}}/{endpoint.path}"
        api.add(replace(endpoint, path=path, about=endpoint.act.__doc__ or "", slow=True))


def _said(reply: Reply) -> Said:
    """Leave out a tool's exception, whose text is for the host's log."""
    return Said(
        reply.text, reply.waiting, reply.agent, reply.failed, reply.rollback.to_dict() if reply.rollback else None
    )
