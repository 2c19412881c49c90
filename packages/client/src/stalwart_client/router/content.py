"""Turns tools and rules into a version's plain content, and that content back into what the engine takes."""

import os
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.catalogue.sources import Definition
from stalwart_agents.catalogue.words import Declaration, read_mark
from stalwart_agents.errors import UsageError
from stalwart_agents.files import Node
from stalwart_agents.rules.saved import load_sheet, parse_rules
from stalwart_agents.rules.sheet import WithColang
from stalwart_agents.values import decode
from stalwart_client.router.messages import Content, Declared, RuleFile, ToolEntry, encode
from stalwart_verify.policy import Policy, read_policy


class _Entries(list[ToolEntry]):
    """Entries that have not left their process, so a local router need not build their catalogue a second time."""

    catalogue: "PortableCatalogue"


class PortableCatalogue(Catalogue):
    """A catalogue that can be written down and made again, with the same decisions, in any process."""

    def entries(self) -> list[ToolEntry]:
        given = {definition.name: definition for definition in self.listing.definitions}
        entries = _Entries(
            ToolEntry(
                name,
                tool.description.encode(errors="replace").decode(),
                dict(tool.schema),
                given[name].server,
                given[name].read_only,
                tool.broken,
                [
                    Declared(each.source, {word: node.plain() for word, node in each.nodes.items()}, each.shared)
                    for each in self.declarations[name]
                ],
            )
            for name, tool in self.tools.items()
        )
        entries.catalogue = self
        return entries

    def unreadable(self) -> list[str]:
        return [str(error) for error in self.listing.unreadable]

    @classmethod
    def of(cls, entries: Iterable[ToolEntry]) -> "PortableCatalogue":
        if isinstance(entries, _Entries):
            return entries.catalogue
        return cls.restored(map(_restored, entries))


def _restored(entry: ToolEntry) -> tuple[Definition, list[Declaration]]:
    name, schema = entry.name, decode(encode(entry.schema))  # The engine takes no floats.
    declared = [read_mark(name, each.words)._replace(source=each.source, shared=each.shared) for each in entry.declared]
    return Definition(name, entry.description, schema, entry.server, entry.read_only, broken=entry.broken), declared


def read_rules(rules: object) -> list[Policy]:
    """Read a sheet or a Colang policy, as a path, text or mapping, or a list of one of each."""
    is_files = isinstance(rules, list | tuple) and any(isinstance(each, str | os.PathLike) for each in rules)
    sources: Any = rules if isinstance(rules, list | tuple) and (is_files or not rules) else [rules]
    if not all(isinstance(each, str | os.PathLike | Mapping | list | tuple) for each in sources):
        raise UsageError("`rules` must be a rule sheet or a Colang policy: its path, its text, or a sheet as a mapping")
    # With no tools at all, it would read the tools.json beside a sheet.
    return [read_policy(each, [], {}) for each in sources]


def sheet_of(files: list[RuleFile]) -> Node | None:
    """Give rule files as `Guardrail` takes them."""
    by_language = {file.language: file for file in files}
    if len(by_language) < len(files):
        raise UsageError("`rules` takes one `.co` file and one sheet: join the rest to those")
    sheet, colang = by_language.get("sheet"), by_language.get("colang")
    parsed = parse_rules(sheet.text, sheet.name) if sheet else None
    return WithColang(parsed or load_sheet([]), colang.name, colang.text) if colang else parsed


def digest_of(content: Content) -> str:
    """Give a version's id. Neither the order of the tools nor the names of the rule files change it."""
    tools = sorted(content.tools, key=lambda tool: tool.name)
    rules = sorted((file.language, file.text) for file in content.rules or ())
    return sha256(encode((tools, rules, content.sources, len(content.unreadable)), sort=True)).hexdigest()[:32]
