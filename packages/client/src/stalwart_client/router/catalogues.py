"""Keeps each agent's catalogue versions and settings, and which of them are in force."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.errors import CatalogueError, RuleSheetError, UsageError, did_you_mean
from stalwart_agents.rules.policy import Policy
from stalwart_client.router.content import PortableCatalogue, digest_of, sheet_of
from stalwart_client.router.messages import (
    DEFAULT_AGENT,
    Bundle,
    Content,
    Lint,
    RuleFile,
    Settings,
    Version,
    VocabularyVersion,
)
from stalwart_client.router.ready import Ready
from stalwart_client.router.records import Archive, Records, named
from stalwart_dialogue.reader import lint

HEADS = ("heads", "")


class Head(Struct, frozen=True):
    """What is in force for an agent."""

    catalogue: str = ""
    vocabulary: int = 0
    settings: Settings = msgspec.field(default_factory=Settings)
    #: Whether the catalogue came from a server's caller, and not from anyone who may set rules.
    by_caller: bool = False


def own_head(records: Records, agent: str) -> Head:
    return records.get(HEADS, named(agent, "agent"), Head) or Head()


def in_force(records: Records, agent: str) -> Head:
    """Give an agent's head, with the default agent's catalogue where it has none of its own."""
    head = own_head(records, agent)
    if head.catalogue:
        return head
    if shared := own_head(records, DEFAULT_AGENT).catalogue:
        return replace(head, catalogue=shared)
    cure = "call `register_catalogue`, or run `stalwart catalogue import`, on the same storage"
    raise UsageError(f"the agent `{agent}` has no catalogue: {did_you_mean(agent, _agents(records), cure)}")


def catalogue_of(records: Records, agent: str) -> str:
    """Give the id of an agent's catalogue, or "" if no agent has one yet. Otherwise, a misspelt name raises."""
    return own_head(records, agent).catalogue or (in_force(records, agent).catalogue if _agents(records) else "")


def find(records: Records, agent: str, which: int | str | None) -> Version:
    """Give a version by its number or its id, or the one in force."""
    head = in_force(records, agent)
    owner = agent if own_head(records, agent).catalogue else DEFAULT_AGENT
    found = None
    if isinstance(which, str) and which.isdecimal() and len(which) < 10:  # As a command line or a URL gives it.
        which = int(which)
    if which is None or (isinstance(which, str) and which.isalnum()):
        digest = which or head.catalogue
        # A session may keep to the default agent's version from before its own agent had one.
        found = _by_id(records, owner, digest) or _by_id(records, DEFAULT_AGENT, digest)
    elif type(which) is int and which.bit_length() < 32:
        found = records.get(("versions", owner), which, Version)
    if found is None:
        last = records.next_number(("versions", owner)) - 1
        raise UsageError(f"the agent `{agent}` has no catalogue version {which!r:.80}: its versions are 1 to {last}")
    return found


def vocabulary_of(records: Records, agent: str, number: int) -> VocabularyVersion:
    return records.get(("vocabularies", agent), number, VocabularyVersion) or VocabularyVersion()


def rules_of(records: Records, version: Version) -> list[RuleFile]:
    return records.get(("rules", version.agent), version.id, list[RuleFile]) or []


def _content(records: Records, version: Version) -> Content:
    content = records.get(("tools", version.agent), version.id, Content)
    assert content is not None
    return content


def _by_id(records: Records, agent: str, digest: str) -> Version | None:
    number = records.get(("numbers", agent), digest, int)
    return records.get(("versions", agent), number, Version) if number else None


def _with_rules(records: Records, agent: str, content: Content) -> Content:
    """Fill in the rules in force where none are given, so that importing the tools again does not drop them."""
    head = own_head(records, agent)
    if content.rules is not None:
        return content
    return replace(content, rules=records.get(("rules", agent), head.catalogue, list[RuleFile]) or [])


def _add(records: Records, version: Version, content: Content) -> Version:
    agent = version.agent
    version = replace(version, number=records.next_number(("versions", agent)))
    records.put(("tools", agent), version.id, replace(content, rules=None))
    records.put(("rules", agent), version.id, content.rules)
    records.put(("versions", agent), version.number, version)
    records.put(("numbers", agent), version.id, version.number)
    return version


def _agents(records: Records) -> list[str]:
    return sorted(agent for agent, head in records.all(HEADS, Head).items() if head.catalogue)


class Catalogues:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._catalogues: Ready[Catalogue] = Ready()
        #: How often this router has changed a head. Its own changes reach its plans at once.
        self._changes = 0

    @contextmanager
    def _changing(self, agent: str) -> Iterator[Records]:
        with self._archive.open(("agent", named(agent, "agent"))) as records:
            yield records
        self._changes += 1

    def _catalogue(self, agent: str, digest: str) -> Catalogue:
        def load() -> Catalogue:
            with self._archive.open() as records:
                content = _content(records, find(records, agent, digest))
            return PortableCatalogue.of(content.tools)

        return self._catalogues.get(digest, load)

    def register(self, agent: str, content: Content, key: str | None = None) -> Version:
        return self._register(agent, content, key, None)

    def _register(
        self, agent: str, content: Content, key: str | None, require_open: Callable[[Records], None] | None
    ) -> Version:
        with self._archive.open() as records:
            whole = _with_rules(records, agent, content)
            digest = digest_of(whole)
            known = _by_id(records, agent, digest)
        # Linting takes up to a second, and on SQLite every check would wait for it under the lock.
        try:
            version = known or self._linted(agent, whole, digest)
        except RuleSheetError as error:
            if content.rules is not None:
                raise
            cure = f"These are the rules that `{agent}` already has: register the tools with rules that fit them"
            raise RuleSheetError(f"{error.problem}. {cure}", error.at) from None

        def put() -> Version:
            if _with_rules(records, agent, content).rules != whole.rules:
                raise UsageError(f"the rules of `{agent}` changed during this registration: register again")
            if require_open:
                require_open(records)
            kept, head = _by_id(records, agent, digest) or _add(records, version, whole), own_head(records, agent)
            if (changed := replace(head, catalogue=digest, by_caller=bool(require_open))) != head:
                records.put(HEADS, agent, changed)
            return kept

        with self._changing(agent) as records:
            return records.once(("versions", agent), key, content, Version, put)

    def _linted(self, agent: str, content: Content, digest: str) -> Version:
        catalogue, files = (
            self._catalogues.get(digest, lambda: PortableCatalogue.of(content.tools)),
            content.rules or [],
        )
        if len(catalogue.tools.keys() - {""}) < len(content.tools):
            raise CatalogueError("a tool has no name, or two have the same: give each a name of its own")
        if files:
            Policy(sheet_of(files), catalogue)  # Rules that do not fit the tools raise here, before anything is kept.
        faults = [each for each in catalogue.problems if each.tool in catalogue.tools]
        return Version(
            agent=agent,
            number=0,
            id=digest,
            at=time.time(),
            tool_count=len(catalogue.tools),
            rule_files=[file.name for file in files],
            lints=[
                *(Lint("not-a-tool", (), message) for message in content.unreadable),
                *(Lint(f"tool-{each.severity}", (each.tool,), f"`{each.tool}`: {each.message}") for each in faults),
                *(Lint(*found) for found in lint(catalogue)),
            ],
        )

    def agents(self) -> list[str]:
        with self._archive.open() as records:
            return _agents(records)

    def versions(self, agent: str) -> list[Version]:
        with self._archive.open() as records:
            return list(records.all(("versions", named(agent, "agent")), Version).values())

    def version(self, agent: str, which: int | str | None = None) -> Version:
        with self._archive.open() as records:
            return find(records, agent, which)

    def restore(self, agent: str, which: int | str) -> Version:
        with self._changing(agent) as records:
            version = find(records, agent, which)
            if version.agent != agent:
                raise UsageError(f"that version is not of `{agent}`: restore it with agent={version.agent!r}")
            records.put(HEADS, agent, replace(own_head(records, agent), catalogue=version.id, by_caller=False))
            return version

    def bundle(self, agent: str, which: int | str | None = None) -> Bundle:
        with self._archive.open() as records:
            version, head = find(records, agent, which), own_head(records, agent)
            return Bundle(
                version=version,
                content=replace(_content(records, version), rules=rules_of(records, version)),
                settings=head.settings,
                vocabulary=vocabulary_of(records, agent, head.vocabulary),
            )

    def configure(self, agent: str, changes: dict[str, Any]) -> Settings:
        from stalwart_dialogue.answers.answerer import MAX_K  # Only whoever changes settings pays for this import.

        with self._changing(agent) as records:
            catalogue_of(records, agent)
            head = own_head(records, agent)
            try:
                settings = msgspec.convert(asdict(head.settings) | changes, Settings)
            except msgspec.ValidationError as error:
                raise UsageError(f"the settings cannot be changed: {error}; docs/client.md lists them") from None
            if (changes.get("k") or 0) > MAX_K:
                raise UsageError(f"the settings cannot be changed: `k` is at most {MAX_K}")
            if settings != head.settings:
                records.put(HEADS, agent, replace(head, settings=settings))
            return settings
