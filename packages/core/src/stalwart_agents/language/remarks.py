"""Finds the sayings in a turn's clauses, and what each one bears on."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from stalwart_agents.language.clauses import Clause, Word, ends_sentence
from stalwart_agents.language.sayings import Saying, sayings_of
from stalwart_agents.language.signs import runs_in, signs_of
from stalwart_agents.language.syntax import REACH, direct_part
from stalwart_agents.language.tokens import Tokens
from stalwart_agents.language.vocabulary import Language

_IN_NAME = frozenset(("determiner", "title", "label", "place", "all"))
_OPENS_CLAUSE = frozenset(("subject", "determiner", "pronoun"))
_JOINED = ("and", "or", "comma")


class Remark(NamedTuple):
    """A saying, with the words that name whom or what it keeps out."""

    saying: Saying
    who: list[Word]


def read_remarks(clauses: list[Clause], tokens: Tokens, language: Language) -> list[Remark]:
    """Mark the clauses that are put off, and give the remarks that keep something out."""
    possible = signs_of(language).sayings_among(runs_in(" ".join(tokens.plain)))
    sayings = [each for each in sayings_of(language) if each in possible]
    remarks = []
    for at, clause in enumerate(clauses if sayings else ()):
        # The conjunction before a clause is part of some sayings.
        start = clauses[at - 1].words[-1].end if at else 0
        places, text = _spelt(clause, start, tokens)
        link = _next_link(clauses, at, tokens)
        for saying in sayings:
            found = saying.in_clause.search(text)
            if not found and link and saying.effect == "putting_off":
                found = saying.in_clause.search(text + link)
            if not found:
                continue
            if saying.effect == "putting_off":
                clause.put_off = min(places[found.start()], clause.put_off)
                if link:
                    clauses[at + 1].put_off = 0  # "I'll let you know when you can close it"
            elif saying.effect == "awaiting":
                clause.put_off = 0
                for each in _awaiting(clauses, at, places[found.end() - 1], tokens, language):
                    each.awaits = True
            elif clause.link != "if" and not clause.is_question and (who := _who(saying, found, places, clauses, at)):
                remarks.append(Remark(saying, who))
    return remarks


def gives_the_word(tokens: Tokens, language: Language) -> bool:
    """Say whether a turn is wholly a go-ahead. A bare "yes" is none: it could answer any question."""
    if len(tokens.plain) > REACH or "?" in "".join(tokens.gaps):
        return False
    return " ".join(each for each in tokens.plain if each not in language.plans["assent"]) in language.plans["go"]


def _who(saying: Saying, found: re.Match[str], places: list[int], clauses: list[Clause], at: int) -> list[Word]:
    """Give the words that stand for a saying's `WHO`: before it, after it or inside it."""
    words = clauses[at].words
    if saying.who_before:
        return _named(clauses, at, [word for word in words[::-1] if word.end <= places[found.start()]], -1)
    if saying.who_after:
        return _named(clauses, at, [word for word in words if word.start > places[found.end() - 1]], 1)
    inside = range(places[found.start(1)], places[found.end(1) - 1] + 1)
    return [word for word in words if word.end - 1 in inside]


def _spelt(clause: Clause, start: int, tokens: Tokens) -> tuple[list[int], str]:
    """Give a clause as a saying is sought in it, after the token that each character belongs to."""
    quoted = {word.start for word in clause.words if word.text.startswith("'")}
    span = range(start, clause.words[-1].end)
    texts = [" _" if at in quoted else f" {tokens.plain[at]}" for at in span]
    return [at for at, text in zip(span, texts, strict=True) for _ in text], "".join(texts)


def _next_link(clauses: list[Clause], at: int, tokens: Tokens) -> str:
    """Spell the "when" or the like that ties the next clause on to this one, with no punctuation between."""
    if at + 1 == len(clauses) or clauses[at + 1].link != "if":
        return ""
    end, start = clauses[at].words[-1].end, clauses[at + 1].words[0].start
    return "" if tokens.gaps[end].strip(" ") else "".join(f" {each}" for each in tokens.plain[end:start])


def _awaiting(clauses: list[Clause], at: int, last: int, tokens: Tokens, language: Language) -> Iterator[Clause]:
    """Give the clauses that wait on a condition, such as "when I say so", whose verb is the token `last`."""
    clause = clauses[at]
    # "When I confirm the order it shows an error" has its own ending, and holds up nothing across a comma.
    rest = pairwise(direct_part([word for word in clause.words if word.start > last]))
    is_told = any(not word.roles and not after.roles.isdisjoint(_OPENS_CLAUSE) for word, after in rest)
    # "Pay it, but only when I say so"
    opening = at - 1 if at and all("filler" in word.roles for word in clauses[at - 1].words) else at
    for earlier, later in ((opening - 1, opening), (at, at + 1)):
        if earlier < 0 or later == len(clauses):
            continue
        end, start = clauses[earlier].words[-1].end, clauses[later].words[0].start
        # In "cancel A, and when I confirm, ship B", A does not wait.
        moves_on = later == at and any("and" in language.roles.get(each, ()) for each in tokens.plain[end:start])
        gaps = tokens.gaps[end : start + 1]
        if not (moves_on or ends_sentence(gaps) or (is_told and "," in "".join(gaps))):
            yield clauses[later if earlier == at else earlier]


def _named(clauses: list[Clause], at: int, words: list[Word], step: int) -> list[Word]:
    """Give the name that these words open with, and the rest of its list, which goes on in the direction `step`."""
    # A name can be spelt like a verb: Mark, Bill.
    named = [word for word in words[:1] if not word.roles]
    named += takewhile(_is_in_name, words[len(named) : REACH])
    if len(named) < len(words):
        after = words[len(named)]
        if step > 0:
            return [] if after.verb or "be" in after.roles else named  # "I still want B cancelled"
        is_object = after.verb and not after.roles and named and "determiner" in named[-1].roles
        return [] if is_object else named  # "Cancel my hotel stays"
    for other in range(at + step, max(min(at + step * REACH, len(clauses)), -1), step):
        link = clauses[max(other, other - step)].link
        # In "email Cy and Ann, Bob shouldn't get it", Ann ends another list.
        ends_another = step < 0 and link == "comma" and clauses[other].link in ("and", "or")
        if ends_another or link not in _JOINED or not clauses[other].is_fragment:
            break
        named += clauses[other].words
    return named


def _is_in_name(word: Word) -> bool:
    return (word.is_noun or not word.verb) and (not word.roles or not word.roles.isdisjoint(_IN_NAME))
