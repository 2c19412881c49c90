"""What the API and the console share: the store, the router, the served agent, and what an operator does."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from stalwart_agent import Agent
from stalwart_agent.held import Decision
from stalwart_agent.reply import Reply, Waiting
from stalwart_agents import Guardrail, UsageError
from stalwart_agents.ledger.question import State
from stalwart_agents.store import Store
from stalwart_client import LocalRouter
from stalwart_client.router.records import Archive
from stalwart_server.access import Tokens


class Thread(Protocol):
    """One conversation of what is served, as an `Agent` gives it."""

    def waiting(self) -> list[Waiting]: ...

    def chat(self, text: str, *, user: str, facts: Mapping[str, Any] | None = None) -> Reply: ...

    def confirm(self, decision: Decision, *, user: str | None, id: str, facts: Mapping[str, Any] | None) -> Reply: ...

    def resume(self) -> Reply | None: ...

    def rollback(self) -> Reply: ...


class Served(Protocol):
    """An `Agent`, or a user's own graph."""

    def conversation(self, thread: str) -> Thread: ...

    def thread_of(self, session: str) -> str | None: ...


@dataclass(frozen=True)
class Decided:
    """Where a confirmation stands after an operator's answer."""

    #: `open` while another role's yes is needed; `approved` until its caller checks again; `used` once it has run.
    state: State
    #: The roles whose yes is still needed.
    approvers: list[str]
    #: What the served agent said on going on, if this answer resumed it.
    reply: Reply | None = None


@dataclass(frozen=True, kw_only=True)
class Desk:
    """What an operator does. Each method blocks, and none tests a token: whoever calls it has."""

    tokens: Tokens
    #: A guardrail on the ledger, for its `pending`, `status` and `history`.
    rail: Guardrail
    #: Where the keys of requests are kept.
    archive: Archive
    agent: Served | None = None

    def decide(self, id: str, yes: bool, *, by: str, roles: Collection[str] = ()) -> Decided:
        """Answer a confirmation, and go on with the served thread that is paused at it, whichever process paused it.

        The ledger spends a yes once, so answering twice, or on two replicas at once, runs the call once.

        Raises:
            ApprovalError: it is unknown, expired, used or declined, or this person may not approve it.
        """
        if not by.strip():
            raise UsageError("`by` must name who decides, for the audit trail")
        if yes:
            self.rail.approve(id, by=by, roles=roles)
        else:
            self.rail.decline(id, by=by)
        asked = self.rail.ledger.question(id)
        thread = self.thread_of(asked.session) if asked else None
        reply = None if thread is None else self.thread(thread).resume()
        status = self.rail.status(id)
        return Decided(status.state, list(status.approvers), reply)

    def thread(self, thread: str) -> Thread:
        if self.agent is None:
            raise UsageError("this server runs no agent, so it has no threads: start it with an agent.yaml")
        return self.agent.conversation(thread)

    def thread_of(self, session: str) -> str | None:
        """Give the served thread behind a session of the ledger, if there is one."""
        return self.agent.thread_of(session) if self.agent else None


@dataclass(frozen=True, kw_only=True)
class Service(Desk):
    """All that a route or a page needs. It holds nothing that the database does not."""

    agent: Agent | None = None
    router: LocalRouter
    #: The router's open connections.
    store: Store
