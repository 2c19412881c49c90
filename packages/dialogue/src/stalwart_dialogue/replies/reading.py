"""Reads a reply into its sentences, each with its values, its claims and the list or table that it introduces."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from stalwart_agents.language import key
from stalwart_agents.language.tokens import Tokens
from stalwart_dialogue.prose.sentences import QUOTATION, Sentence, sentences
from stalwart_dialogue.prose.values import Stated, read_tokens, stated
from stalwart_dialogue.replies.calls import Call
from stalwart_dialogue.replies.claims import Claim, claims_in
from stalwart_dialogue.replies.grammar import Grammar
from stalwart_dialogue.replies.matching import Uncalled


@dataclass(slots=True)
class Told:
    """One sentence of a reply, and what was found of it."""

    place: Sentence
    text: str
    tokens: Tokens
    values: list[Stated]
    claims: list[Claim]
    #: The items of the list, or the rows of the table, that it introduces.
    items: list["Told"] = field(default_factory=list)
    #: The writes that it speaks of, and those that it claims though they were never called.
    calls: list[Call] = field(default_factory=list)
    uncalled: list[Uncalled] = field(default_factory=list)
    #: `outcome`, `value` or `not_called`; None if it stands.
    fault: str | None = None

    @property
    def is_row(self) -> bool:
        return self.text.startswith("|")

    @property
    def said(self) -> set[Hashable]:
        own = {*map(key, self.tokens.raw), *(value.key for value in self.values)}
        own |= {word.removesuffix("'s") for word in self.tokens.plain}
        return own.union(*(item.said for item in self.items))


def read_reply(reply: str, grammar: Grammar) -> list[Told]:
    language = grammar.language
    told: list[Told] = []
    intro: Told | None = None
    for place in sentences(reply, language, whole_quotes=True):
        text = reply[place.start : place.end]
        tokens = read_tokens(text, language)
        values = stated(tokens, language)
        # What a message says, in quotation marks, is not the reply's own claim.
        bare = QUOTATION.sub(lambda quote: "it" if quote[0].count(" ") > 2 else quote[0], text)
        unquoted = tokens if bare == text else read_tokens(bare, language)
        claims = claims_in(unquoted, values if bare == text else stated(unquoted, language), grammar)
        sentence = Told(place, text, tokens, values, claims)
        nested = intro is not None and (sentence.is_row or _depth(reply, place) > _depth(reply, intro.place))
        if intro and nested:
            intro.items.append(sentence)
        introduces = text.rstrip("*_ ").endswith(":") or (claims and reply.startswith("#", place.line))
        if introduces and (not nested or claims):
            intro = sentence
        elif not nested:
            intro = None
        told.append(sentence)
    return told


def _depth(reply: str, place: Sentence) -> int:
    indent = reply[place.line : place.line + 16]
    return len(indent) - len(indent.lstrip()) if place.item else -1
