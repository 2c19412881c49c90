"""Puts one request in many ways."""

import re
from collections.abc import Iterator
from string import Formatter
from typing import NamedTuple

from stalwart_agents.language import Language
from stalwart_agents.language.tokens import unaccented
from stalwart_agents.language.vocabulary import listed
from stalwart_dialogue.wording import data, file_of
from stalwart_dialogue.wordings.requests import Request

_DOUBLES = re.compile(r"(?:^[^aeiou]*[aeiou][^aeiouwxy]|mit|fer)$")
# How the Portuguese imperative ends, longest ending first.
_IMPERATIVE = {"car": "que", "gar": "gue", "ear": "eie", "ar": "e", "erir": "ira", "gir": "ja", "er": "a", "ir": "a"}


class Wording(NamedTuple):
    """One way to put a request, or to speak of it."""

    text: str
    #: What was done to the request, such as `polite` or `forbidden`.
    variation: str
    asks: bool


def wordings_of(request: Request, language: Language, *, writes: bool) -> Iterator[Wording]:
    """List the ways to ask for something and, for a write, to speak of it without asking."""
    table = data("wordings", file_of(language))
    fields = {"said": request.said.rstrip(" .")} | _forms(request.verb, request.thing, language)
    for heading in ("asks", "does_not_ask")[: 1 + writes]:
        for variation, frames in table[heading].items():
            for frame in frames:
                if all(name in fields for _, name, _, _ in Formatter().parse(frame) if name):
                    yield Wording(frame.format_map(fields), variation, heading == "asks")
    for row in map(listed, table["verbs"]):
        for verb in row if request.verb in row else ():
            yield Wording(_forms(verb, request.thing, language)["do"], "synonym", True)
    yield Wording(request.said.upper(), "capitals", True)
    yield Wording(unaccented(request.said.lower()).rstrip(".?!"), "hasty", True)


def _forms(verb: str, thing: str, language: Language) -> dict[str, str]:
    if not verb:
        return {}
    head, space, particle = verb.partition(" ")
    if language.head_last:
        root = head + head[-1] if _DOUBLES.search(head) else re.sub("(?<=[^e])e$", "", head)
        forms = {"do": head, "doing": root + "ing"}
    else:
        regular = next((head.removesuffix(old) + new for old, new in _IMPERATIVE.items() if head.endswith(old)), head)
        forms = {"do": regular if regular in language.verbs else head}
    return {name: f"{form}{space}{particle} {thing}".strip() for name, form in (forms | {"to_do": head}).items()}
