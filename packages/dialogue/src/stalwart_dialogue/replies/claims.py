"""Finds what a sentence says was done, was not done, or will follow."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from stalwart_agents.language.actions import refined, related, stem, with_deed
from stalwart_agents.language.meaning import verb_kinds
from stalwart_agents.language.tokens import Tokens
from stalwart_dialogue.prose.values import Stated
from stalwart_dialogue.prose.words import is_negation
from stalwart_dialogue.replies.grammar import Grammar

#: - `own`: the speaker did it, or it has just been done ("I sent", "is now cancelled").
#: - `perfect`: it has been done, by someone ("has been sent").
#: - `stative`: it was or is so, which may only retell what a read returned ("was sent").
#: - `promised`: it will be, or is being, done.
#: - `denied`: it was not done.
Voice: TypeAlias = Literal["own", "perfect", "stative", "promised", "denied"]

_NOTHING: frozenset[str] = frozenset()
_MONEY = frozenset({"money"})
_PAUSES = frozenset(",;:()—–!.")
_REACH = 24
_VERDICTS: dict[str, Voice] = {"went_wrong": "denied", "succeeded": "own"}


class Claim(NamedTuple):
    voice: Voice
    #: The kinds of action, and the sorts of thing acted on, in the engine's terms.
    kinds: frozenset[str]
    sorts: frozenset[str]
    #: The words that name the action, to look for in what tools returned.
    words: tuple[str, ...]
    #: Whether it can mean any write: "your request has been processed".
    general: bool = False
    #: Whether it says what was acted on, if only by "it" or an identifier.
    pointed: bool = False
    #: Whether a `stative` claim is of the past or of the person's own, and so no rule: "refunds are paid by card".
    particular: bool = False


class _Verb(NamedTuple):
    at: int
    lemma: str
    voice: Voice
    #: Where a passive's subject ends; None if the object follows the verb.
    subject_end: int | None


def claims_in(tokens: Tokens, values: list[Stated], grammar: Grammar) -> list[Claim]:
    """List the claims of one sentence, whose quotations have been taken out."""
    return list(_Sentence(tokens, values, grammar).claims())


class _Sentence:
    def __init__(self, tokens: Tokens, values: list[Stated], grammar: Grammar) -> None:
        self.words, self.gaps, self.grammar, self.language = tokens.plain, tokens.gaps, grammar, grammar.language
        self.values = {value.start: value.sort for value in values}
        self.asks = "?" in tokens.gaps[-1]

    def claims(self) -> Iterator[Claim]:
        words, grammar = self.words, self.grammar
        last: _Verb | None = None
        for at in range(len(words)):
            if claim := self.verdict(at + 1):
                yield claim
            elif (verb := self.verb(at, last)) and not self.supposed(at, verb):
                last = verb
                if claim := self.claim(verb):
                    yield claim
            size = grammar.ending_at("done", words, at + 1)
            if size and self.pause(at + 1) and self.pause(at + 1 - size) and ":" not in self.gaps[at + 1 - size]:
                yield Claim("own", _NOTHING, _NOTHING, (), general=True)

    def pause(self, at: int) -> bool:
        """Say whether a clause can start at this token."""
        return at in (0, len(self.words)) or not _PAUSES.isdisjoint(self.gaps[at]) or " - " in self.gaps[at]

    def clause_start(self, at: int) -> int:
        floor = max(at - _REACH, 0)
        while at > floor and self.words[at - 1] not in self.grammar.words["breaks"]:
            if self.pause(at) and not {"(", ")"} & set(self.gaps[at]) and at not in self.values:
                break
            at -= 1
        return at

    def supposed(self, at: int, verb: _Verb | None) -> bool:
        """Say whether the clause is a condition, a question or someone else's words."""
        start = self.clause_start(at)
        if self.asks and self.grammar.marks.get(self.words[start], {"speaker"}).isdisjoint(("speaker", "adverb")):
            return True
        mine = verb is not None and verb.voice == "own" and verb.subject_end is None
        if self.asks and not mine and not any(map(self.pause, range(at + 1, min(at + _REACH, len(self.words))))):
            return True
        # "After checking your order I cancelled it" still claims.
        reach = self.words[max(start, at - 3) if mine else start : at]
        return not self.grammar.words["supposing"].isdisjoint(reach)

    def verb(self, at: int, last: _Verb | None) -> _Verb | None:
        word, grammar = self.words[at], self.grammar
        known = self.language.verbs.get(word)
        if known and known.form == "base":
            if grammar.ending_at("failed", self.words, at):
                return _Verb(at, known.lemma, "denied", None)
            if grammar.ending_at("managed", self.words, at):
                return _Verb(at, known.lemma, "own", None)
        lemma = grammar.own_past.get(word) or grammar.participles.get(word)
        if lemma is None and not (word.endswith("ed") and len(word) > 4 and word.isalpha()):
            return None
        lemma = lemma or stem(word)
        marks, first = self.marks_before(at)
        negated = any(is_negation(each, self.language) for each in self.words[first:at])
        fresh = "fresh" in marks or not grammar.words["successfully"].isdisjoint(self.words[at + 1 : at + 3])
        if word in grammar.own_past:
            return _Verb(at, lemma, "denied" if negated else "own", None)
        if "passive" in marks and "speaker" not in marks:
            start = self.clause_start(first)
            negated |= any(is_negation(each, self.language) for each in self.words[start : min(start + 1, first)])
            voice = self.passive_voice(at, marks, first, negated, fresh)
            return _Verb(at, lemma, voice, first) if voice else None
        if not marks.isdisjoint(("future", "unreal", "passive")):
            return None
        if "speaker" in marks:
            return _Verb(at, lemma, "denied" if negated else "own", None)
        if negated:
            return None
        joined = first > 0 and (self.words[first - 1] in grammar.words["joiners"] or "," in self.gaps[first])
        if joined and last and last.voice != "denied":
            return _Verb(at, lemma, last.voice, last.subject_end)
        before = self.words[self.clause_start(first - 1) : first] if joined else []
        if before and "speaker" in grammar.marks.get(before[0], ()) and grammar.words["supposing"].isdisjoint(before):
            return _Verb(at, lemma, "own", None)
        return self.headline(at, lemma, first, fresh) if "perfect" not in marks or fresh else None

    def passive_voice(self, at: int, marks: set[str], first: int, negated: bool, fresh: bool) -> Voice | None:
        if negated:
            return "denied" if "past" in marks and "future" not in marks else None
        if "unreal" in marks:
            return None
        if "future" in marks:
            return "promised"
        if fresh:
            return "own"
        if first and self.words[first - 1] in self.grammar.words["relative"]:
            return "stative"
        return "perfect" if "perfect" in marks or (at + 1 == len(self.words) and at < 7) else "stative"

    def headline(self, at: int, lemma: str, first: int, fresh: bool) -> _Verb | None:
        """Read a verb with no subject or auxiliary: "Sent $20 to Bob", "Order cancelled"."""
        following = self.words[at + 1] if at + 1 < len(self.words) and not self.pause(at + 1) else ""
        if first == 0 and following:
            if self.words[at] == lemma and not fresh:
                return None  # "Set a new password" is an order.
            pointing = any(self.grammar.plays(following, role) for role in ("determiner", "pronoun"))
            if fresh or pointing or "`" in self.gaps[at + 1] or at + 1 in self.values or at + 2 in self.values:
                return _Verb(at, lemma, "own", None)
            return _Verb(at, lemma, "stative", None)
        if fresh:
            return _Verb(at, lemma, "own", first if first and not self.pause(first) else None)
        if at - 1 in self.values and self.words[0] in self.language.deeds and at < _REACH:
            return _Verb(at, lemma, "perfect", first)  # "Payment of $20 sent to Bob."
        short = first - self.clause_start(first) <= 5 and not self.pause(first)
        # "Appointment updated:" heads a list of details, and "Items returned:" may head any list.
        labels = ":" in self.gaps[at + 1] and (at + 1 < len(self.words) or self.words[first - 1].endswith("s"))
        if short and not any(map(str.isalnum, following)) and not labels and len(self.words) < 9:
            return _Verb(at, lemma, "perfect", first)
        return None

    def marks_before(self, at: int) -> tuple[set[str], int]:
        """Gather the auxiliaries and adverbs that run up to a verb, and give where they start."""
        marks: set[str] = set()
        floor = max(at - 8, 0)
        while at > floor and "speaker" not in marks and not self.pause(at):
            word = self.words[at - 1]
            found = self.grammar.marks.get(word)
            if found is None and not (word.endswith(self.grammar.adverb_ending) and len(word) > 5):
                break
            marks |= found or set()
            at -= 1
        return marks, at

    def verdict(self, end: int) -> Claim | None:
        """Read "the transfer was successful", or "the payment failed"."""
        for name, voice in _VERDICTS.items():
            if size := self.grammar.ending_at(name, self.words, end):
                start = self.clause_start(end - size)
                before = self.words[start : end - size]
                if self.supposed(end - size, None) or any(is_negation(word, self.language) for word in before):
                    return None
                if before and not self.grammar.marks.get(before[-1], set()).isdisjoint(("future", "unreal")):
                    return None
                sorts, deeds, nouns, _ = self.thing(start, end - size)
                if deeds or voice == "own":
                    return Claim(voice, deeds, sorts, nouns, general=not deeds, pointed=bool(deeds))
        return None

    def claim(self, verb: _Verb) -> Claim | None:
        words, grammar = self.words, self.grammar
        following = words[verb.at + 1 : verb.at + 7]
        kinds = verb_kinds(self.language, verb.lemma, following, 3) or frozenset(
            {verb.lemma} if "~" in verb.lemma else ()
        )
        if verb.subject_end is None:
            sorts, deeds, nouns, pointed = self.thing(verb.at + 1, min(verb.at + 12, len(words)))
        else:
            sorts, deeds, nouns, pointed = self.thing(self.clause_start(verb.subject_end), verb.subject_end)
            # "Charlie has been added to the channel."
            pointed = pointed or self.thing(verb.at + 1, min(verb.at + 6, len(words)))[3]
        told = "tell" in kinds and not grammar.words["you"].isdisjoint(following[:1])
        if "read" in kinds or told or (verb.lemma in grammar.words["finishing"] and self.reports(verb.at)):
            return None
        finishing = verb.lemma in grammar.words["finishing"]
        general = not deeds and verb.lemma in grammar.words["finished"]
        kinds = refined(kinds, sorts)
        if deeds and (finishing or "light" in kinds):
            kinds = with_deed(kinds, deeds) | (kinds if not finishing else _NOTHING)
        kinds -= related("kinds", "grammatical")
        if not kinds and not general:
            return None
        named = (words[verb.at], *nouns) if finishing else (words[verb.at],)
        marks, first = self.marks_before(verb.at)
        yours = words[self.clause_start(first)] in grammar.words["yours"] and (
            self.pause(verb.at + 1) or following[0] in grammar.words["joiners"] or bool(self.values)
        )
        particular = ("past" in marks or yours) and not (first and words[first - 1] in grammar.words["relative"])
        return Claim(verb.voice, kinds, sorts, named, general, pointed, particular)

    def reports(self, at: int) -> bool:
        """Say whether a verb opens a statement: "I have confirmed that…"."""
        return at + 4 < len(self.words) and self.words[at + 1] in self.grammar.words["relative"]

    def thing(self, start: int, end: int) -> tuple[frozenset[str], frozenset[str], tuple[str, ...], bool]:
        """Read a subject or an object as far as its first preposition: its sorts, its deeds and their nouns."""
        grammar, language = self.grammar, self.language
        nouns: list[str] = []
        money = pointed = False
        for at in range(start, end):
            word = self.words[at]
            roles = language.roles.get(word, _NOTHING)
            if at > start and not roles.isdisjoint(("place", "aside", "and", "but")) and (nouns or pointed):
                money |= self.values.get(at + 1) == "amount" and not nouns
                break
            money |= self.values.get(at) == "amount"
            pointed |= (
                at in self.values or ("pronoun" in roles and "determiner" not in roles) or word in grammar.words["you"]
            )
            pair = " ".join(self.words[max(at - 1, start) : at + 1])
            nouns += [each for each in (pair, word) if each in language.sorts or each in language.deeds][:1]
        head = nouns[-1 if language.head_last else 0] if nouns else ""
        sorts = language.sorts.get(head, _NOTHING) or (_MONEY if money else _NOTHING)
        vague = related("sorts", "vague")
        if sorts <= vague:  # "Your account details" are the account's.
            sorts = sorts.union(*(language.sorts.get(noun, _NOTHING) for noun in nouns))
        if money and sorts <= {"person"}:
            sorts = _MONEY
        # In "the order cancellation" only the head is the deed; in "the refund confirmation" neither is.
        deeds = language.deeds.get(head, _NOTHING)
        return sorts, deeds, (head,) if deeds else (), pointed or bool(deeds) or bool(sorts - vague)
