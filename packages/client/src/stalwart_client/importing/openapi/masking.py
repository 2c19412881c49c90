"""Takes the contact addresses and example numbers out of a published document's prose."""

from typing import Any

from stalwart_dialogue.personal import Scanner
from stalwart_dialogue.personal.scanner import masked

_SCANNER = Scanner()


def mask(schema: Any, label: str = "") -> int:
    """Mask descriptions and titles, and drop defaults, that hold personal data. Give the number of matches."""
    if isinstance(schema, list):
        return sum(mask(part, label) for part in schema)
    if not isinstance(schema, dict):
        return 0
    count = 0
    for word, value in list(schema.items()):
        if word in ("properties", "$defs") and isinstance(value, dict):
            count += sum(mask(part, name) for name, part in value.items())
        elif word in ("description", "title", "default"):
            # Under the name of its field, as the scan will see it: digits under `phone` are a telephone number.
            found = _SCANNER.scan_document({label: value})
            count += len(found)
            if found and word == "default":
                del schema[word]
            elif found:
                schema[word] = masked(value, found)
        elif word not in ("enum", "const"):
            count += mask(value, label)
    return count


def remaining(definition: object) -> str | None:
    """Say what personal data is left, in the places where masking would change what a call may hold."""
    found = _SCANNER.scan_document(definition, "tool")
    return f"it holds personal data ({found[0].kind} at {found[0].path}): use a placeholder" if found else None
