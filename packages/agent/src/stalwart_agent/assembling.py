"""Checks the arguments of an `Agent`, and gathers a team that was written in Python into what a file would declare."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from stalwart_agent import tools
from stalwart_agent.declared import ON_UNREAD, PRIVILEGES, AgentFile, Member
from stalwart_agent.loading import ANSWER_KEYS, REPLY_KEYS, budget_of
from stalwart_agent.registering import name_of
from stalwart_agents import InputError, RulebookNotHeld, UsageError, files
from stalwart_agents.errors import did_you_mean
from stalwart_agents.guardrails.options import one_of

WORDS = ("model", "system", "privilege", "on_unread")
SETTINGS = ("rulebook", "storage", "atomic", "max_steps", "replies", "answers", "budget")


def words_of(given: Mapping[str, Any]) -> dict[str, Any]:
    """Check those of an agent's own words that are given."""
    words = {word: given[word] for word in WORDS if given.get(word) is not None}
    for word, choices in (("privilege", PRIVILEGES), ("on_unread", ON_UNREAD)):
        one_of(words.get(word, choices[0]), choices, word)
    if not isinstance(words.get("system", ""), str):
        raise UsageError("`system` must be text")
    return words


def with_settings(declared: AgentFile, given: Mapping[str, Any]) -> AgentFile:
    """Put those of a team's settings that are given in the place of its own."""
    settings = {name: given[name] for name in SETTINGS if given.get(name) is not None}
    if not isinstance(settings.get("atomic", True), bool):
        raise UsageError("`atomic` must be True or False")
    if "atomic" in settings:
        settings["runs"] = "atomic" if settings.pop("atomic") else "stop"
    if type(steps := settings.get("max_steps", 1)) is not int or steps < 1:
        raise UsageError("`max_steps` must be a whole number from 1 up")
    for name, keys in (("replies", REPLY_KEYS), ("answers", ANSWER_KEYS)):
        if not isinstance(settings.get(name, {}), Mapping):
            raise UsageError(f"`{name}` must be a mapping, with any of {', '.join(keys)}")
        for key in settings.get(name, {}).keys() - set(keys):
            raise UsageError(f"`{name}` has no word `{key}`: {did_you_mean(key, keys, 'it takes ' + ', '.join(keys))}")
    if "index" not in settings.get("answers", ["index"]):
        raise UsageError("`answers` needs an `index`: make one with `stalwart sources build`")
    if "budget" in settings:
        settings["budget"] = budget_of(files.load(settings["budget"], "budget", InputError))
    return replace(declared, **settings)


def gather(entry: Member, own: Mapping[str, tools.Tool], others: Sequence[AgentFile]) -> AgentFile:
    """Join an agent to the teams that it hands off to. Their settings stand where it has none of its own."""
    agents, listed = {entry.name: entry}, dict(own)
    for other in others:
        for name, agent in other.agents.items():
            if agents.setdefault(name, agent) is not agent:
                raise UsageError(f"two different agents of this team are called `{name}`: rename one")
        for tool in other.tools.values():
            tools.add(listed, tool)
    return AgentFile(
        path=Path(f"Agent({entry.name!r})"),
        agents=agents,
        tools=listed,
        stores={name: store for other in others for name, store in other.stores.items()},
        storage=next((other.storage for other in others if other.storage), None),
        budget=next((other.budget for other in others if other.budget), {}),
        replies=next((other.replies for other in others if other.replies is not None), None),
        answers=next((other.answers for other in others if other.answers), None),
    )


def with_rulebooks(declared: AgentFile, others: Sequence[AgentFile]) -> AgentFile:
    """Give a team the rulebook of any of its members. One guardrail checks them all, so they must not differ."""
    books = [each.rulebook for each in (declared, *others) if each.rulebook is not None]
    for book in books:
        if book != books[0] and (name_of(book), True) != (name_of(books[0]), isinstance(book, str | Path)):
            cure = "join the two, and give the result only to the agent that turns start with"
            raise RulebookNotHeld(name_of(book), f"its team is checked against {name_of(books[0])}; {cure}")
    return replace(declared, rulebook=next(iter(books), None))


def require_means(declared: AgentFile, entry: str) -> None:
    on_unread = declared.agents[entry].words.get("on_unread")
    if on_unread in ("model", "ask") and not any("model" in each.words for each in declared.team(entry).values()):
        raise UsageError(f'`on_unread="{on_unread}"` needs a model: give agent `{entry}` a `model`')
    if on_unread == "answer" and not declared.answers:
        raise UsageError('`on_unread="answer"` needs documents: pass answers={"index": "sources.json"}')
