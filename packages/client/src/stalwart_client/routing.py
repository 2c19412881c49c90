"""The client's methods for catalogues, conversations, feedback and scans."""

import os
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from threading import Lock
from typing import Any, Self
from uuid import UUID, uuid4

from msgspec.structs import replace

from stalwart_agents.errors import CatalogueError, StorageError, UsageError
from stalwart_agents.files import StrPath
from stalwart_agents.language import get_language
from stalwart_agents.rules.saved import SAVED
from stalwart_agents.values import NotJsonError, exact
from stalwart_client.router import LocalRouter, Router
from stalwart_client.router.content import PortableCatalogue, read_rules
from stalwart_client.router.messages import (
    DEFAULT_AGENT,
    Bundle,
    Content,
    Conversation,
    Learnt,
    RuleFile,
    Scan,
    ScanFinding,
    Settings,
    Triage,
    Version,
    VocabularyVersion,
    decode,
    encode,
)
from stalwart_client.router.records import id_of, named
from stalwart_client.router.scans import scan_of
from stalwart_client.screening import Screening
from stalwart_client.session import Session
from stalwart_dialogue.compute import Calculation, compute
from stalwart_dialogue.learning import Feedback
from stalwart_dialogue.reader import Plan
from stalwart_verify.findings import Hunt

MEMORY = "memory"
PROJECT_STORE = SAVED.with_name("store.db")


class Routing(Screening):
    """Nothing is opened or made until it is needed.

    Args:
        storage: `sqlite:///file.db`, `postgres://…` or `"memory"`. Where not given, `STALWART_STORAGE`, or else
            .stalwart/store.db in the working folder.
        router_url: a `stalwart serve` to use in place of a store. Where nothing else is given, `QLS_ROUTER_URL`.
        api_key, operator_token: that server's tokens; where not given, `QLS_API_KEY` and `QLS_OPERATOR_TOKEN`.
        router: any other router.
        own_identifiers: texts and patterns to hold back as personal data.
        record: whether to keep the decision log, or the folder to keep it in.
    """

    def __init__(
        self,
        *,
        storage: str | None = None,
        router_url: str | None = None,
        api_key: str | None = None,
        operator_token: str | None = None,
        router: Router | None = None,
        own_identifiers: Iterable[str | re.Pattern[str]] = (),
        record: bool | StrPath = True,
    ) -> None:
        super().__init__(own_identifiers=own_identifiers)
        if [storage, router_url, router].count(None) < 2 or not isinstance(storage, str | None):
            raise UsageError('give either `router_url`, `router`, or `storage` as a database URL or "memory"')
        if router_url is None and storage is None and router is None:
            router_url = os.environ.get("QLS_ROUTER_URL") or None
        if router_url is not None:
            from stalwart_client.router.http import HttpRouter  # Only a server's users pay for this import.

            api_key = os.environ.get("QLS_API_KEY", "") if api_key is None else api_key
            operator_token = os.environ.get("QLS_OPERATOR_TOKEN", "") if operator_token is None else operator_token
            router = HttpRouter(router_url, api_key, operator_token)
        self._storage, self._record = storage or os.environ.get("STALWART_STORAGE"), record
        self._router, self._folder, self._opening = router, Path.cwd(), Lock()

    @property
    def router(self) -> Router:
        """What answers this client's requests."""
        with self._opening:
            if self._router is None:
                storage = self._storage or project_store(self._folder / PROJECT_STORE)
                self._router = LocalRouter(
                    None if storage == MEMORY else storage, compiled=self._folder / SAVED, record=self._record
                )
            return self._router

    def close(self) -> None:
        """Close the connections to the store or the server."""
        if self._router is not None:
            self._router.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def register_catalogue(
        self,
        tools: object,
        agent: str = DEFAULT_AGENT,
        *,
        tool_kinds: StrPath | Mapping[str, Any] | None = None,
        rules: object = None,
        sources: Mapping[str, Any] | None = None,
        key: str | None = None,
    ) -> Version:
        """Scan and lint an agent's tools, and put them in force. Content that it has had before keeps its version.

        `tools` and `tool_kinds` are as `Guardrail` takes them. `rules` is a sheet, a Colang policy or a list of one of
        each; None keeps the rules in force, and `[]` drops them. `sources` is plain JSON by tool, kept for importers.

        Raises:
            PersonalDataError: the tools, rules or sources hold personal data. Nothing was kept.
            CatalogueError, RuleSheetError: they cannot be read, or the rules name what the tools lack.
        """
        catalogue = PortableCatalogue(tools, tool_kinds)
        self._screen_tools(catalogue)
        files = None
        if rules is not None:
            policies = read_rules(rules)
            for policy in policies:
                self._screen_policy(policy)
            files = [RuleFile(policy.file, policy.language, policy.text) for policy in policies]
        if not isinstance(sources, Mapping | None):
            raise UsageError("`sources` must be a mapping from a tool's name to plain JSON")
        try:
            details = exact(sources or {})
        except NotJsonError as error:
            raise CatalogueError(f"a value in `sources` {error}") from None
        self._screen(details, "sources")
        return self.router.register(agent, Content(catalogue.entries(), files, details, catalogue.unreadable()), key)

    def catalogue_versions(self, agent: str = DEFAULT_AGENT) -> list[Version]:
        """List an agent's versions, oldest first."""
        return self.router.versions(agent)

    def catalogue(self, agent: str = DEFAULT_AGENT, version: Version | int | str | None = None) -> Bundle:
        """Give the version in force, or another, with its content and the agent's settings and vocabulary."""
        return self.router.bundle(agent, _which(version))

    def restore_catalogue(self, version: Version | int | str, agent: str | None = None) -> Version:
        """Put an earlier version in force, with its rules."""
        if isinstance(version, Version):
            return self.router.restore(agent or version.agent, version.id)
        if not isinstance(version, int | str):
            raise UsageError("name the version to restore: `catalogue_versions` lists them")
        return self.router.restore(self._agent(agent), version)

    def configure(self, agent: str = DEFAULT_AGENT, **changes: Any) -> Settings:
        """Set any of an agent's `on_unread`, `k`, `floor` and `composer`, and give them all. None unsets one."""
        return self.router.configure(agent, changes)

    def session(
        self,
        agent: str = DEFAULT_AGENT,
        catalogue: Version | int | str | None = None,
        *,
        language: str = "en",
        now: datetime | str | None = None,
        user: str | int | UUID | None = None,
    ) -> Session:
        """Start a conversation. It keeps to the version given as `catalogue`, or else follows the one in force.

        `now` is the person's time as it starts, which settles days such as "tomorrow". `user` is for per-user limits.
        """
        try:
            start = now if isinstance(now, datetime | None) else datetime.fromisoformat(now)
        except (ValueError, TypeError):
            raise UsageError("`now` must be a datetime, or ISO 8601 text") from None
        version = self.router.version(agent, _which(catalogue))
        conversation = Conversation(
            id=uuid4().hex,
            agent=agent,
            catalogue=None if catalogue is None else version.id,
            language=get_language(language).code,
            user=None if user is None else id_of(user, "user"),
            now=start,
        )
        return Session(self.router, conversation)

    def session_from_json(self, stored: Mapping[str, Any] | str | bytes) -> Session:
        """Restore what a session's `to_json` gave, in any process that shares the store."""
        return Session.from_json(self.router, stored)

    def compute(self, text: str, *, language: str = "en", over: Any = None) -> Calculation | None:
        """Work out a calculation put in words, exactly; None if it is not one. `over` is a result to total."""
        return compute(text, language=language, over=over)

    def feedback(
        self, rated: Feedback | Plan, agent: str | None = None, *, key: str | None = None, **thumb: Any
    ) -> int:
        """Keep a thumb, with its personal data masked, and give its number. A plan takes the words of `Feedback.on`."""
        if isinstance(rated, Plan) and "up" in thumb:
            user = thumb.pop("user", None)
            rated = Feedback.on(rated, **thumb, user="" if user in (None, "") else id_of(user, "user"))
        elif thumb or not isinstance(rated, Feedback):
            raise UsageError("`feedback` takes a plan with `up=True` or `up=False`, or a `Feedback` alone")
        record = decode(encode(rated), Feedback)  # A struct does not check the types that it is made with.
        return self.router.feedback(self._agent(agent), replace(record, text=self._scanner.mask(record.text)), key)

    def forget_feedback(self, user: str | int | UUID, agent: str | None = None) -> int:
        """Delete one person's thumbs, and say how many there were."""
        return self.router.forget_feedback(self._agent(agent), id_of(user, "user"))

    def learn(self, agent: str | None = None, *, language: str = "en") -> Learnt:
        """Learn the users' words from an agent's feedback, and publish them if they pass all five checks."""
        return self.router.learn(self._agent(agent), language)

    def vocabulary_versions(self, agent: str | None = None) -> list[VocabularyVersion]:
        """List the vocabularies that were published, oldest first."""
        return self.router.vocabularies(self._agent(agent))

    def revert_vocabulary(self, agent: str | None = None, version: int | None = None) -> VocabularyVersion:
        """Put back the vocabulary before the present one, or the one numbered `version`; 0 is the empty one."""
        return self.router.revert_vocabulary(self._agent(agent), version)

    def record_scan(self, hunt: Hunt, project: str, *, key: str | None = None) -> Scan:
        """Keep a hunt's findings in a project, and give them compared with its last scan of the same file."""
        if not isinstance(hunt, Hunt):
            raise UsageError(f"`record_scan` takes what `hunt` gave, not a {type(hunt).__name__}")
        return self.router.record_scan(scan_of(hunt, named(project, "project")), key)

    def scans(self, project: str) -> list[Scan]:
        """List a project's scans, oldest first."""
        return self.router.scans(project)

    def triage(self, project: str, finding: ScanFinding | str, state: Triage, note: str = "") -> None:
        """Mark a finding `open`, `confirmed`, `accepted` or `false-positive`, in this scan and in later ones."""
        self.router.triage(project, finding.id if isinstance(finding, ScanFinding) else finding, state, note)

    def _agent(self, agent: str | None) -> str:
        """Give the agent meant, which needs no naming where there is only one."""
        if agent is not None:
            return agent
        agents = self.router.agents() or [DEFAULT_AGENT]
        if len(agents) > 1:
            raise UsageError(f"there are several agents: pass `agent=`, one of {', '.join(agents)}")
        return agents[0]


def _which(version: Version | int | str | None) -> int | str | None:
    return version.id if isinstance(version, Version) else version


def project_store(file: Path) -> str:
    """Give the URL of the project's store, which holds arguments and results, and so must stay out of git."""
    from stalwart_client.router.sql import sqlite_url  # Only a database's users pay for this import.

    ignore = file.with_name(".gitignore")
    try:
        if not ignore.exists():
            file.parent.mkdir(exist_ok=True)
            ignore.write_text(f"{file.name}*\n", encoding="utf-8")
    except OSError as cause:
        raise StorageError(str(file), f'{cause.strerror}; pass `storage=` a database URL or "memory"') from None
    return sqlite_url(file)
