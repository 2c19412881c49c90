"""Takes contact addresses and example numbers out of prose that someone else published, and we cannot edit."""

from dataclasses import replace
from typing import Any

from stalwart_agents.cli.output import counted
from stalwart_agents.errors import CatalogueError
from stalwart_client.importing.source import Skipped, Source
from stalwart_dialogue.personal import Scanner
from stalwart_dialogue.personal.scanner import masked

_SCANNER = Scanner()


def without_personal_data(source: Source) -> Source:
    """Mask a source's definitions in place. Skip a tool where that would change what a call may hold."""
    clean, count = replace(source, tools=[]), 0
    for tool in source.tools:
        if found := _SCANNER.scan_document(tool.definition, "tool"):
            count += _mask(tool.definition, "")
            found = _SCANNER.scan_document(tool.definition, "tool")
        if found:
            reason = f"it holds personal data ({found[0].kind} at {found[0].path}): use a placeholder"
            clean.skipped.append(Skipped(_SCANNER.mask(tool.name), reason, tool.at))
        else:
            clean.tools.append(tool)
    if count:
        clean.notes.append(f"personal data was masked in {counted(count, 'place')} in its descriptions and defaults")
    return clean


def refuse_personal_data(source: Source) -> None:
    """Name the place of the first tool that holds any. It is the team's own, so they can take it out."""
    for tool in source.tools:
        if found := _SCANNER.scan_document(tool.definition, _SCANNER.mask(tool.name)):
            problem = f"holds personal data ({found[0].kind} at {found[0].path}): remove it, or use a placeholder"
            raise CatalogueError(problem, tool.at) from None


def _mask(schema: Any, label: str) -> int:
    """Mask descriptions and titles, and drop defaults, that hold personal data. Give the number of matches."""
    if isinstance(schema, list):
        return sum(_mask(part, label) for part in schema)
    if not isinstance(schema, dict):
        return 0
    count = 0
    for word, value in list(schema.items()):
        if word in ("properties", "$defs") and isinstance(value, dict):
            count += sum(_mask(part, name) for name, part in value.items())
        elif word in ("description", "title", "default"):
            # Under the name of its field, as the scan will see it: digits under `phone` are a telephone number.
            found = _SCANNER.scan_document({label: value})
            count += len(found)
            if found and word == "default":
                del schema[word]
            elif found:
                schema[word] = masked(value, found)
        elif word not in ("enum", "const"):
            count += _mask(value, label)
    return count
