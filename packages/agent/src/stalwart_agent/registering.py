"""Registers a team's tools and rules with a router, and sends it thumbs."""

import os
from collections.abc import Mapping
from typing import Any

from stalwart_agents import Catalogue, RulebookNotHeld, StalwartError, ThumbRefused, UsageError
from stalwart_agents.files import Node
from stalwart_agents.guardrails.adapting import RuleSource
from stalwart_client import Client
from stalwart_client.router import LocalRouter
from stalwart_client.router.content import PortableCatalogue, read_rules
from stalwart_client.router.messages import Content, RuleFile
from stalwart_client.routing import PROJECT_STORE
from stalwart_dialogue.learning import Feedback
from stalwart_dialogue.reader import Plan, Selection, Step


def default_client(storage: str | None) -> Client:
    return Client() if os.environ.get("QLS_ROUTER_URL") else Client(storage=storage)


def has_router(storage: str | None) -> bool:
    """Say whether the default client has a store already. An agent in memory makes none until it is given a thumb."""
    return bool(storage or os.environ.keys() & {"QLS_ROUTER_URL", "STALWART_STORAGE"}) or PROJECT_STORE.exists()


def register(client: Client, agent: str, catalogue: Catalogue, rulebook: RuleSource | None, *, ours: bool) -> None:
    """Put the tools and the rulebook in force, unless they are already. `ours` says that the client is the default."""
    rules = None if rulebook == "compiled" else rulebook.plain() if isinstance(rulebook, Node) else rulebook
    try:
        if not (ours and isinstance(client.router, LocalRouter)):
            client.register_catalogue(catalogue, agent, rules=rules)
            return
        # Nothing leaves the team's own store, so a rule may name an address.
        files = None if rules is None else [RuleFile(each.file, each.language, each.text) for each in read_rules(rules)]
        client.router.register(agent, Content(PortableCatalogue(catalogue).entries(), files))
    except StalwartError as cause:
        if rulebook is None:
            raise
        raise RulebookNotHeld(name_of(rulebook), str(cause)) from cause


def name_of(rulebook: RuleSource) -> str:
    if isinstance(rulebook, list | tuple) and all(isinstance(each, str | os.PathLike) for each in rulebook):
        return " and ".join(map(str, rulebook))
    return str(rulebook) if isinstance(rulebook, str | os.PathLike) else "that was given inline"


def feedback_of(rated: Mapping[str, Any] | None, *, up: bool, step: int | None, meant: str | None) -> Feedback:
    if rated is None:
        raise ThumbRefused("no router read this turn: thumb the reply to the turn that named the tool")
    if type(up) is not bool:
        raise UsageError("`up` must be True or False")
    if meant is not None and meant not in rated["visible"]:
        raise UsageError(f"`meant` must be one of the agent's tools, and `{meant}` is not")
    steps = [
        Step(kind=each["verdict"], decided_by=each["rule"], selection=Selection(each["tool"]), text=each["text"])
        for each in rated["steps"]
    ]
    plan, seen = Plan(outcome=rated["verdict"], steps=steps), {key: rated[key] for key in ("called", "visible", "user")}
    return Feedback.on(plan, up=up, step=step, meant=meant, **seen)
