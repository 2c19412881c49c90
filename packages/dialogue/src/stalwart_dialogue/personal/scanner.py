"""Scans a text, or every text of a document."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal

from stalwart_agents.errors import UsageError
from stalwart_agents.values import MAX_DEPTH
from stalwart_dialogue.personal.emails import find_emails
from stalwart_dialogue.personal.findings import Finding, PersonalDataError
from stalwart_dialogue.personal.numbers import find_numbers

_MAY_HOLD_NUMBER = re.compile(r"[0-9０-９]")
# A schema's own words say nothing of a value: `properties.phone.default` is about a phone.
_SCHEMA_WORDS = frozenset(("default", "const", "enum", "example", "examples", "description", "items", "value"))


class Scanner:
    """Finds e-mail addresses, cards, IBANs, phones, National Insurance numbers, CPFs and `own_identifiers`.

    An identifier given as text is found as whole words, in any letter case. A compiled pattern is used as it is.
    """

    def __init__(self, own_identifiers: Iterable[str | re.Pattern[str]] = ()) -> None:
        if isinstance(own_identifiers, str | re.Pattern):
            raise UsageError("`own_identifiers` is a list: put the identifier in brackets")
        self._own: list[re.Pattern[str]] = []
        names: list[str] = []
        for at, own in enumerate(own_identifiers):
            if isinstance(own, re.Pattern) and isinstance(own.pattern, str):
                self._own.append(own)
            elif isinstance(own, str) and own.strip():
                names.append(r"[\s_-]+".join(map(re.escape, own.split())))
            else:
                raise UsageError(f"`own_identifiers[{at}]` must be text that is not blank, or a compiled text pattern")
        if names:
            choices = "|".join(sorted(names, key=len, reverse=True))
            self._own.append(re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])", re.IGNORECASE))

    def scan(self, text: str) -> list[Finding]:
        """List the matches in a text, in order. They never overlap."""
        if not isinstance(text, str):
            raise UsageError(f"`scan` takes text, not {type(text).__name__}: use `scan_document` for other values")
        return self._scan(text, "")

    def mask(self, text: str) -> str:
        """Give the text with each match replaced by its kind in brackets."""
        return masked(text, self.scan(text))

    def scan_document(self, document: object, path: str = "document") -> list[Finding]:
        """List the matches in the keys, texts and numbers of nested mappings and lists, each with its path."""
        return _under(path, self._walk(document, "", 0))

    def require_clean(self, document: object, path: str = "document") -> None:
        """Raise `PersonalDataError` if the document holds any match."""
        if findings := self.scan_document(document, path):
            raise PersonalDataError(findings)

    def _scan(self, text: str, label: str) -> list[Finding]:
        found: list[Finding] = []
        if "@" in text or "＠" in text:
            found += find_emails(text)
        if _MAY_HOLD_NUMBER.search(text):
            found += find_numbers(text, label)
        for pattern in self._own:
            found += (Finding("own", *match.span()) for match in pattern.finditer(text) if match[0])
        return _apart(found) if len(found) > 1 else found

    def _walk(self, value: object, label: str, depth: int) -> list[Finding]:
        """Give the matches with their paths from `value` down. Most parts hold none, so no path is made for them."""
        if depth > 4 * MAX_DEPTH:
            raise UsageError(f"a document nested more than {4 * MAX_DEPTH} levels deep cannot be scanned")
        if isinstance(value, str):
            return self._scan(value, label)
        found: list[Finding] = []
        if isinstance(value, dict | Mapping):
            for key, item in value.items():
                in_key = self._scan(name := str(key), "")
                if inside := in_key + self._walk(item, label if name in _SCHEMA_WORDS else name, depth + 1):
                    # A path is shown and logged, so it must not repeat a key that is itself a match.
                    found += _under(f".{masked(name, in_key)}", inside)
        elif isinstance(value, list | tuple | set | frozenset):
            for at, item in enumerate(value):
                if inside := self._walk(item, label, depth + 1):
                    found += _under(f"[{at}]", inside)
        elif isinstance(value, Decimal) or (isinstance(value, int) and abs(value) < 10**20):
            return self._scan(str(value), label)
        elif not (value is None or isinstance(value, int | float)):
            raise UsageError(f"a {type(value).__name__} cannot be scanned: give plain JSON values")
        return found


def _under(path: str, findings: list[Finding]) -> list[Finding]:
    return [finding._replace(path=path + finding.path) for finding in findings]


def _apart(found: list[Finding]) -> list[Finding]:
    """Drop a match that lies inside another, and trim one that starts inside another."""
    kept: list[Finding] = []
    for finding in sorted(found, key=lambda finding: (finding.start, -finding.end)):
        reached = kept[-1].end if kept else 0
        if finding.end > reached:
            kept.append(finding if finding.start >= reached else finding._replace(start=reached))
    return kept


def masked(text: str, findings: Iterable[Finding]) -> str:
    """Replace some of a text's own findings, given in order, by their kinds in brackets."""
    parts: list[str] = []
    at = 0
    for finding in findings:
        parts += text[at : finding.start], f"[{finding.kind}]"
        at = finding.end
    return "".join(parts) + text[at:]
