"""Reads agent.yaml. Paths in it are relative to it, and each mistake is reported at its line."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from stalwart_agent.declared import LIMITS, MAX_STEPS, ON_UNREAD, PERIODS, PRIVILEGES, AgentFile, Member, Store
from stalwart_agent.sources import Sources, at_line, existing, expanded, located
from stalwart_agent.tools import catalogue_of
from stalwart_agents import AgentFileError, InputError, UsageError, files
from stalwart_agents.errors import did_you_mean
from stalwart_agents.files import Node, StrPath
from stalwart_agents.guardrails.adapting import RuleSource, load_sheet
from stalwart_agents.language import get_language
from stalwart_agents.rules.policy import Policy
from stalwart_dialogue.answers.answerer import MAX_K
from stalwart_dialogue.replies import ReplyCheck

KEYS = (
    *("agents", "tools", "tool_kinds", "rulebook", "runs", "max_steps", "storage"),
    *("replies", "answers", "stores", "budget", "code"),
)
AGENT_KEYS = ("tools", "hands_off_to", "model", "system", "privilege", "on_unread")
REPLY_KEYS = ("rules", "phrasings", "composer", "language")
ANSWER_KEYS = ("index", "k", "floor", "composer")
STORE_KEYS = ("written_by", "read_by")

# A name is part of the name of a node, and of the tool by which a model hands off.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,49}")
_NO_FILES = {"rules": None, "phrasings": None}
_SQLITE = "sqlite:///"


def load(path: StrPath, *, fetch: bool = False, transport: Any = None) -> AgentFile:
    """Read an agent.yaml. Its Python files are run.

    Args:
        fetch: ask each MCP server for its tools. Without it they are known by the names that the file lists; a saved
            listing is always read.
        transport: an `httpx` transport for the MCP and OpenAPI calls, in a test.

    Raises:
        AgentFileError: at the line of anything that cannot be read.
    """
    return read(path, fetch=fetch, transport=transport, given=())


def read(path: StrPath, *, fetch: bool, transport: Any, given: Collection[str]) -> AgentFile:
    """`load`, for a caller that supplies the settings in `given` itself."""
    root = files.load(path, "agent.yaml", AgentFileError)
    keys, folder = root.mapping("agent.yaml", KEYS), Path(path).parent
    declared = keys["agents"].mapping("`agents`") if "agents" in keys else {}
    if not declared:
        keys.get("agents", root).fail("there are no agents: declare one, as in `agents: {desk: {tools: [get_order]}}`")
    entries = {name: node.mapping(f"agent '{name}'", AGENT_KEYS) for name, node in declared.items()}

    sources = Sources(folder, fetch=fetch, transport=transport)
    sources.read(keys.get("tools"), [item for entry in entries.values() for item in _items(entry, "tools")])
    if "tool_kinds" in keys:
        sources.add_kinds(keys["tool_kinds"])
    agents = {name: _member(name, declared[name], entry, sources.tools, entries) for name, entry in entries.items()}
    takes_all = len(entries) == 1 and not any("tools" in entry for entry in entries.values())
    result = AgentFile(
        path=Path(path),
        agents=agents,
        tools=sources.tools,
        stores=dict(_stores(keys["stores"], agents, sources.tools)) if "stores" in keys else {},
        budget=budget_of(keys["budget"]) if "budget" in keys else {},
        modules=sources.modules,
        code=[existing(node, folder) for node in keys["code"].items()] if "code" in keys else None,
        rulebook=_rulebook(keys["rulebook"], folder) if "rulebook" in keys else None,
        runs="stop" if "runs" in keys and keys["runs"].choice("`runs`", ("atomic", "stop")) == "stop" else "atomic",
        max_steps=whole(keys["max_steps"], "`max_steps`", 1) if "max_steps" in keys else MAX_STEPS,
        storage=_storage(keys["storage"], folder, fetch) if "storage" in keys and "storage" not in given else None,
        replies=_replies(keys["replies"], folder) if "replies" in keys else None,
        answers=_answers(keys["answers"], folder) if "answers" in keys else None,
        unseen=sources.unasked if takes_all else (),
        sources=sources.opened,
    )
    _require_means(keys, entries, result, given)
    _check_inline(keys, result)
    return result


def require_name(name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise UsageError(f"an agent cannot be called {name!r}: use up to 50 plain letters, digits, `_` and `-`")
    return name


def whole(node: Node, what: str, least: int, most: int | None = None) -> int:
    number = node.number(what)
    if number != int(number) or number < least or (most and number > most):
        node.fail(f"{what} must be a whole number from {least} {f'to {most}' if most else 'up'}")
    return int(number)


def budget_of(node: Node) -> dict[str, Any]:
    return {
        key: item.choice("`per`", PERIODS) if key == "per" else whole(item, f"`{key}`", 0)
        for key, item in node.mapping("`budget`", (*LIMITS, "per")).items()
    }


def _items(entries: Mapping[str, Node], key: str) -> list[Node]:
    return entries[key].items() if key in entries else []


def _known(nodes: list[Node], known: Collection[str], problem: str) -> list[str]:
    """Read a list of names, each once. `problem` has a place for the one that is not known."""
    names = {node.text("a name").strip(): node for node in nodes}
    for name, node in names.items():
        if name not in known:
            hint = did_you_mean(name, known, "")
            node.fail(problem.replace("{}", name) + (hint and f": {hint}"))
    return list(names)


def _member(name: str, node: Node, entry: dict[str, Node], tools: Collection[str], agents: Collection[str]) -> Member:
    with at_line(node.key_at):
        require_name(name)
    words: dict[str, Any] = {key: entry[key].text(f"`{key}`").strip() for key in ("model", "system") if key in entry}
    if "model" in words and not all(part.strip() for part in words["model"].partition(":")):
        entry["model"].fail('`model` must be "provider:model", as in "anthropic:claude-sonnet-5-5"')
    choices = {"privilege": PRIVILEGES, "on_unread": ON_UNREAD}
    words |= {key: entry[key].choice(f"`{key}`", choices[key]) for key in choices if key in entry}
    own = _known(_items(entry, "tools"), tools, f"agent '{name}' lists '{{}}', which no tools source declares")
    others = _items(entry, "hands_off_to")
    targets = _known(others, agents, f"agent '{name}' hands off to '{{}}', which is not under `agents`")
    if name in targets:
        entry["hands_off_to"].fail(f"agent '{name}' hands off to itself: remove it")
    lines = [entry[key].key_at.line if key in entry else node.key_at.line for key in ("tools", "hands_off_to")]
    alone = len(agents) == 1 and "tools" not in entry
    return Member(name, list(tools) if alone else own, targets, words, node.key_at.line, *lines)


def _require_means(
    keys: dict[str, Node], entries: dict[str, dict[str, Node]], declared: AgentFile, given: Collection[str]
) -> None:
    """Reject a setting that needs a model, or documents, which the file does not give."""
    modelled = {name for name, agent in declared.agents.items() if "model" in agent.words or "model" in given}
    for name, agent in declared.agents.items():
        chosen = None if "on_unread" in given else agent.words.get("on_unread")
        if chosen in ("model", "ask") and modelled.isdisjoint(declared.routes(name)):
            entries[name]["on_unread"].fail(f"`on_unread: {chosen}` needs a model: give agent '{name}' a `model`")
        if chosen == "answer" and "answers" not in {*keys, *given}:
            entries[name]["on_unread"].fail("`on_unread: answer` needs documents: add `answers: {index: sources.json}`")
    composer = keys["answers"].mapping("`answers`", ANSWER_KEYS).get("composer") if "answers" in keys else None
    if composer and composer.choice("`composer`", ("extract", "compose")) == "compose" and not modelled:
        composer.fail("`composer: compose` needs a model: give the agent a `model`, or use `extract`")


def _check_inline(keys: dict[str, Node], declared: AgentFile) -> None:
    """Check the rules and phrasings that are written in the file itself. Those in other files have their own lines."""
    if isinstance(declared.rulebook, Node):
        with at_line(declared.rulebook.at):
            Policy(declared.rulebook, catalogue_of(declared.tools))
    for key, node in keys["replies"].mapping("`replies`", REPLY_KEYS).items() if "replies" in keys else ():
        if isinstance(node.value, dict):
            try:
                ReplyCheck(catalogue_of(declared.tools), **{**(declared.replies or {}), **_NO_FILES, key: node.plain()})
            except InputError as error:  # Its place is a path of keys, such as `phrasings.refund.done`.
                raise AgentFileError(error.problem, _follow(node, str(error.file).split(".")[1:]).key_at) from None


def _follow(node: Node, path: list[str]) -> Node:
    for step in path:
        node = node.value.get(step.partition("[")[0], node) if isinstance(node.value, dict) else node
    return node


def _stores(node: Node, agents: Collection[str], tools: Collection[str]) -> Iterator[tuple[str, Store]]:
    for name, given in node.mapping("`stores`").items():
        entry = given.mapping(f"store '{name}'", STORE_KEYS)
        if not all(_items(entry, key) for key in STORE_KEYS):
            raise AgentFileError(f"store '{name}' needs `written_by` and `read_by`: list their tools", given.key_at)
        problem = f"store '{name}' names '{{}}', which is neither a tool nor an agent"
        writers, readers = (_known(entry[key].items(), {*tools, *agents}, problem) for key in STORE_KEYS)
        yield name, Store(writers, readers, given.key_at.line)


def _rulebook(node: Node, folder: Path) -> RuleSource:
    if isinstance(node.value, dict):
        return node
    if node.value == "compiled":
        return "compiled"
    node.texts("`rulebook`")
    paths = [existing(item, folder) for item in node.items()]
    if len(paths) > 1:
        with at_line(node.at):
            load_sheet(paths)
    return paths if len(paths) > 1 else paths[0]


def _storage(node: Node, folder: Path, needed: bool) -> str:
    url = expanded(node, "`storage`", needed=needed)
    if url.startswith(_SQLITE):
        return f"{_SQLITE}{located(url.removeprefix(_SQLITE), folder)}"
    if not url.startswith(("postgres://", "postgresql://", "${")):
        node.fail("`storage` must be sqlite:///runs.db or postgres://user:password@host/database")
    return url


def _replies(node: Node, folder: Path) -> dict[str, Any]:
    entries, settings = node.mapping("`replies`", REPLY_KEYS), dict[str, Any]()
    for key, item in entries.items():
        if key == "composer":
            settings[key] = item.choice("`composer`", ("model", "template"))
        elif key == "language":
            settings[key] = item.text("`language`").strip()
            with at_line(item.at):
                get_language(settings[key])
        else:
            settings[key] = item.plain() if isinstance(item.value, dict) else existing(item, folder)
    return settings


def _answers(node: Node, folder: Path) -> dict[str, Any]:
    entries = node.mapping("`answers`", ANSWER_KEYS)
    if "index" not in entries:
        raise AgentFileError("`answers` needs an `index`: make one with `stalwart sources build`", node.key_at)
    settings: dict[str, Any] = {"index": existing(entries["index"], folder)}
    if "k" in entries:
        settings["k"] = whole(entries["k"], "`k`", 1, MAX_K)
    if "floor" in entries:
        settings["floor"] = float(entries["floor"].number("`floor`"))
        if not 0 <= settings["floor"] <= 1:
            entries["floor"].fail("`floor` must be a number from 0 to 1")
    if "composer" in entries:
        settings["composer"] = entries["composer"].choice("`composer`", ("extract", "compose"))
    return settings
