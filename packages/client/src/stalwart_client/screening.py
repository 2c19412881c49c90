"""Scans what the client is given for personal data, before anything else is done with it."""

import re
from collections.abc import Iterable

from stalwart_agents.catalogue import Catalogue
from stalwart_dialogue.personal import PersonalDataError, Scanner
from stalwart_verify.policy import Policy


class Screening:
    def __init__(self, *, own_identifiers: Iterable[str | re.Pattern[str]] = ()) -> None:
        self._scanner = Scanner(own_identifiers)

    def _screen(self, document: object, path: str = "document") -> None:
        """Raise `PersonalDataError` if plain JSON or text holds any."""
        self._scanner.require_clean(document, path)

    def _screen_tools(self, catalogue: Catalogue | None) -> None:
        """Scan all that a model or a server would be told of the tools, whatever shape they came in."""
        tools = catalogue.tools.values() if catalogue else ()
        # A schema that cannot be used is dropped, but the reason quotes it, and is kept.
        listed = [
            {
                "name": t.name,
                "description": t.description,
                "inputSchema": t.schema,
                "server": t.server,
                "problem": t.broken,
            }
            for t in tools
        ]
        self._screen({"tools": listed})

    def _screen_policy(self, policy: Policy) -> None:
        """Scan a policy's text, comments included, and its tools. A finding's path is its file and line."""
        found, line, at = [], 1, 0
        for finding in self._scanner.scan(policy.text):
            line, at = line + policy.text.count("\n", at, finding.start), finding.start
            found.append(finding._replace(path=f"{self._scanner.mask(policy.file)}:{line}"))
        if found:
            raise PersonalDataError(found)
        self._screen_tools(policy.catalogue)
