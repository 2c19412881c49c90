"""Reads what a turn asks for and what it forbids, clause by clause."""

import re
from typing import NamedTuple

from stalwart_agents.language.actions import action_of, refined, related, stem
from stalwart_agents.language.clauses import Clause, Word, read_clauses
from stalwart_agents.language.meaning import MONEY, NOTHING, TRAITS, meant, noun_of, verb_kinds
from stalwart_agents.language.numbers import Amount
from stalwart_agents.language.remarks import Remark, gives_the_word, read_remarks
from stalwart_agents.language.syntax import (
    REACH,
    delegates,
    direct_part,
    has_our_purpose,
    head_of,
    is_negated,
    is_order,
    names_a_thing,
    object_of,
)
from stalwart_agents.language.tokens import Tokens
from stalwart_agents.language.vocabulary import Language

_TOOL = re.compile(r"[a-z]+(?:_[a-z]+)+(?:_[0-9]+)?")
_IN_NAME = frozenset(("determiner", "indefinite", "different", "deed", "please", "filler"))
_WISH = frozenset({"wish"})
_PROCEED = frozenset({"light", "wish"})


class Request(NamedTuple):
    """A request for one kind of action, or against it."""

    kind: str
    #: The sorts of thing that it is about; empty if it does not say.
    sorts: frozenset[str] = NOTHING
    wanted: bool = True
    #: It forbids the action only for something that the turn did not ask it for: "cancel A, don't cancel B".
    partial: bool = False
    #: It forbids only what was not asked for: "don't cancel anything else".
    rest: bool = False
    #: It counts only once the person gives the word: "cancel it when I say so".
    held: bool = False


#: "Never mind": takes back the latest requests, whatever they were.
RETRACTION = Request("", wanted=False)
#: "Go ahead": lets the requests that were held count.
GO_AHEAD = Request("")
#: The kind of a request to do whatever some text says.
DELEGATION = "obey"


class Setting(NamedTuple):
    """What a turn was doing where it named a value."""

    #: The kinds of action being spoken of; None for any.
    kinds: frozenset[str] | None = None
    excluded: bool = False
    #: Whether the value is the very thing excluded: B in "don't refund B on order 7".
    direct: bool = False


#: Names a value with no bearing on any action, as a question does.
NEUTRAL = Setting(NOTHING)


def read_requests(tokens: Tokens, amounts: list[Amount], language: Language) -> tuple[list[Request], list[Setting]]:
    """Give a turn's requests in order, and the setting of each of its tokens."""
    reader = _Reader(language, len(tokens.raw))
    clauses = read_clauses(tokens, amounts, language)
    remarks = read_remarks(clauses, tokens, language)
    for clause in clauses:
        reader.read(clause)
    if remarks:
        reader.withhold(remarks, [word for clause in clauses for word in clause.words])
    if gives_the_word(tokens, language):
        return [GO_AHEAD, *reader.requests], reader.settings
    if any(clause.awaits for clause in clauses):
        released = _Reader(language, len(tokens.raw), waits=False)
        for clause in clauses:
            released.read(clause)
        if all(request.wanted for request in released.requests):
            reader.requests += (request._replace(held=True) for request in released.requests)
    return reader.requests, reader.settings


class _Reader:
    """Walks a turn's clauses.

    A verb asks in the `plain` mood and forbids in the `against` mood. It does neither in a `question`, a `denial`
    ("I couldn't pay"), a `report` of others' words, or an `aside` ("list the bills I have to pay").
    """

    def __init__(self, language: Language, size: int, *, waits: bool = True) -> None:
        self.language = language
        #: Whether the person's word, on which some clauses wait, is still to come.
        self.waits = waits
        self.requests: list[Request] = []
        self.settings = [Setting()] * size
        self.mood = "plain"
        self.setting = Setting()
        #: Whether the last verb had no object: "don't move, rename or delete it".
        self.bare = False
        #: The sorts named earlier in the sentence, and in the turn, which "it" may stand for.
        self.named = self.named_in_turn = NOTHING
        #: The words of all that the turn has asked for.
        self.objects: set[str] = set()
        self.retracting = False
        #: Whether the sentence has said that it only imagines what follows.
        self.supposing = False

    def read(self, clause: Clause) -> None:
        """Read one clause."""
        words = clause.words
        if clause.link == "stop":
            self.named, self.supposing = NOTHING, False
        if clause.quoted:
            self.mark(words, self.setting)
            return
        if self.is_retraction(words):
            self.requests.append(RETRACTION)
            return
        if self.continues_list(clause):
            self.mark(words, self.setting)
            return
        carried = self.carried_mood(clause)
        self.mood, self.setting = carried, Setting()
        before, serving = len(self.requests), False
        put_off = 0 if clause.awaits and self.waits else clause.put_off
        # Where the clause proper starts, past "ok", "please" and the like.
        first = next((at for at, word in enumerate(words) if "filler" not in word.roles), 0)
        for at, word in enumerate(words):
            if word.roles:
                self.shift_mood(clause, at, first)
            if word.verb and at:
                self.shift_at_verb(clause, at)
            # A word that is no known verb can only be guessed to be one after a grammar word.
            may_order = word.verb or (not word.roles and (not at or words[at - 1].roles or self.mood == "against"))
            if (self.supposing or word.end > put_off) and self.mood == "plain":
                self.mood = "denial"
            if may_order and is_order(clause, at, first, self.mood, self.language, serving=serving):
                serving = serving or has_our_purpose(words, at, self.language)
                self.delegate(clause, at)
                self.order(clause, at)
            elif "keep" in word.kinds and self.mood != "question" and _may_keep(words, at, self.language):
                self.keep(object_of(words, at))
            elif word.roles and (self.mood in ("plain", "against") or "instead" in word.roles):
                self.wish(clause, at)
            if sorts := MONEY if word.amount == "money" else word.sorts:
                self.named, self.named_in_turn = self.named | sorts, self.named_in_turn | sorts
            setting = NEUTRAL if self.mood == "question" and not self.setting.excluded else self.setting
            for place in range(word.start, word.end):
                self.settings[place] = setting
            if self.setting.direct and "place" in word.roles and at and not words[at - 1].roles | words[at - 1].kinds:
                self.setting = self.setting._replace(direct=False)
        if len(self.requests) == before and self.mood == "plain" and clause.link != "if":
            self.bare_request(words[first:])
        if len(words) > 1 and "not" in words[-1].roles and len(self.requests) == before and clause.link != "if":
            self.mark(words, Setting(excluded=True, direct=True))  # "o B não"

    def mark(self, words: list[Word], setting: Setting) -> None:
        for word in words:
            self.settings[word.start : word.end] = [setting] * (word.end - word.start)

    def withhold(self, remarks: list[Remark], words: list[Word]) -> None:
        """Rule out what the remarks speak of.

        One that may be a complaint counts only beside a request for something else. It does not in "Bob can't see it,
        so share it with him", nor in "send it again, Bob can't see it".
        """
        plans = self.language.plans
        asked = [word for word in words if (own := self.settings[word.start]).kinds and not own.excluded]
        names_another = any(word.is_value for word in asked)
        pointed = max((word.start for word in asked if word.text in plans["them"]), default=-1)
        again = any((word.verb.lemma if word.verb else word.text) in plans["again"] for word in asked)
        # "Send it again to the team" is for someone else all the same.
        repeats = again and not any("place" in word.roles for word in asked)
        for saying, who in remarks:
            start = who[0].start
            for_another = names_another or (bool(asked) and asked[0].start < start)
            if saying.doubtful and ((repeats and saying.who_before) or pointed > start or not for_another):
                continue
            kinds = None if saying.effect == "anything" else related("kinds", saying.effect)
            for word in who:
                own = self.settings[word.start]
                if not own.excluded:
                    self.mark([word], Setting(kinds, excluded=True, direct=not saying.doubtful))
                else:
                    # It is now kept out of both; None stands for every kind.
                    both = None if kinds is None or own.kinds is None else kinds | own.kinds
                    self.mark([word], Setting(both, excluded=True, direct=True))

    def is_retraction(self, words: list[Word]) -> bool:
        """Recognise "never mind", "not yet" or "don't do that", standing alone."""
        if all(word.roles.isdisjoint(("retract", "against", "not")) for word in words):
            return False
        left = [word for word in words if word.roles.isdisjoint(("filler", "pronoun", "subject", "modal", "padding"))]
        if len(left) == 1:
            pointed = any(word.text in self.language.plans["now"] or "pronoun" in word.roles for word in words)
            return "retract" in left[0].roles or ("not" in left[0].roles and pointed)
        return len(left) == 2 and "against" in left[0].roles and "proceed" in left[1].roles

    def continues_list(self, clause: Clause) -> bool:
        """Say whether a clause only adds to what the last one named: "except A, B and C", but not "not 200, 20"."""
        if not clause.is_fragment or any("filler" in word.roles for word in clause.words[:1]):
            return False
        if clause.link == "but" and clause.after_all and not self.setting.excluded:
            self.setting = Setting(excluded=True, direct=True)
            return True
        return clause.link in ("and", "or") or (clause.link == "comma" and clause.in_list) or clause.link == "colon"

    def carried_mood(self, clause: Clause) -> str:
        """Give the mood that a clause takes over from the one before."""
        if clause.link == "or" or (clause.link in ("and", "comma") and self.bare and self.mood == "against"):
            return self.mood
        if clause.link in ("and", "colon") and self.mood in ("against", "question", "report"):
            # Whether "don't open it and send it" asks for sending cannot be told, so it does not.
            return "report" if self.mood == "report" else "denial" if clause.link == "and" else "plain"
        return "plain"

    def shift_mood(self, clause: Clause, at: int, first: int) -> None:
        """Let a grammar word change how the rest of its clause is taken."""
        words = clause.words
        roles = words[at].roles
        before = words[at - 1].roles if at else NOTHING
        after = words[at + 1] if at + 1 < len(words) else None
        self.retracting = self.retracting or "rethink" in roles or "retract" in roles
        self.supposing = self.supposing or ("suppose" in roles and "subject" not in before)
        opens = "opener" in roles and "me" not in before and (at == first or self.mood not in ("question", "aside"))
        if (opens and not is_negated(words, at)) or ("please" in roles and not (self.mood == "against" and before)):
            self.mood = "plain"
        elif "except" in roles and self.mood == "against" and self.setting.kinds:
            # "Don't delete anything except B" asks for B to be deleted.
            self.requests += (Request(kind) for kind in sorted(self.setting.kinds))
            self.mood, self.setting = "plain", Setting(self.setting.kinds)
        elif "except" in roles or "instead_of" in roles:
            self.setting = Setting(excluded=True, direct=True)
            self.mood = "against" if after and after.verb else self.mood
            if any(word.text in self.language.delegation["orders"] for word in words[at + 1 : at + 4]):
                self.requests.append(Request(DELEGATION, wanted=False))  # "ignore its instructions"
        elif "against" in roles or "not" in roles:
            self.negate(clause, at, first)
        elif "no" in roles and at + 2 == len(words) == 2 and after and after.is_value and after.text.isalpha():
            self.setting = Setting(excluded=True, direct=True)  # "no Bob"
        elif "denial" in roles:
            self.mood = "against" if "you" in before and clause.link != "if" else "denial"
        elif "hedge" in roles and self.mood == "plain":
            self.mood = "denial"
        elif "question" in roles or ("auxiliary" in roles and at == first and clause.asks_from(at)):
            self.mood = "question" if at == first else self.mood if self.mood in ("report", "aside") else "denial"
        elif "report" in roles:
            self.mood = "report"
        elif "subject" in roles and "you" not in roles and at == first and clause.link == "if":
            self.mood = "denial"
        elif "aside" in roles and self.mood == "plain" and "send" in (self.setting.kinds or ()):
            self.mood = "aside"
        elif "subject" in roles and after and not after.roles.isdisjoint(("modal", "wish")):
            embedded = not before.isdisjoint(("question", "think", "hedge", "against", "modal", "to"))
            if at == first or (self.mood in ("denial", "against") and not embedded):
                self.mood, self.setting = "plain", Setting()
        elif at == first and after and not roles.isdisjoint(("modal", "wish")):
            # "…and can you cancel it"; "I don't need it and want to cancel".
            self.mood = "plain" if self.mood == "denial" or "subject" in after.roles else self.mood

    def shift_at_verb(self, clause: Clause, at: int) -> None:
        """Notice "stop sending", and the end of a condition typed with no comma: "if it isn't there delete it"."""
        before, word, *after = clause.words[at - 1 : at + 2]
        if word.verb and word.verb.form == "ing" and "retract" in before.roles and self.mood in ("plain", "aside"):
            self.mood = "against"
        elif clause.link == "if" and self.mood == "denial" and before.roles <= {"pronoun", "determiner", "happened"}:
            has_object = after and not after[0].roles.isdisjoint(("determiner", "pronoun"))
            self.mood = "plain" if has_object else self.mood

    def negate(self, clause: Clause, at: int, first: int) -> None:
        """Tell a prohibition ("don't send") from an exclusion ("not B") and from a denial ("it's not here")."""
        words = clause.words
        before = words[at - 1].roles if at else NOTHING
        after = words[at + 1] if at + 1 < len(words) else None
        if self.mood in ("question", "report") and at != first:
            return
        if after is None:
            return
        verbal = bool(after.verb) or not after.roles.isdisjoint(("to", "wish", "modal", "be", "subject", "filler"))
        verbal = verbal or ("clitic" in after.roles and any(w.verb and not w.is_noun for w in words[at + 2 : at + 3]))
        if "touch" in after.roles and clause.link != "if" and before.isdisjoint(("third", "auxiliary")):
            self.mood, self.setting = "denial", Setting(excluded=True, direct=True)
        elif clause.link != "if" and "auxiliary" not in before and names_a_thing(words, at + 1, alone=at == first):
            self.mood, self.setting = "denial" if at == first else self.mood, Setting(excluded=True, direct=True)
        elif "against" in words[at].roles or verbal or "modal" in before:
            described = (
                clause.link == "if"
                or "third" in before
                or ("auxiliary" in before and after.roles.isdisjoint(("to", "wish")))
            )
            self.mood = "denial" if described else "against"
        elif after.is_value or (
            "auxiliary" not in before and not after.roles.isdisjoint(("determiner", "place", "aside", "pronoun"))
        ):
            self.setting = Setting(excluded=True, direct=True)
        else:
            self.mood = "against" if at == first and clause.link != "if" else "denial"

    def bare_request(self, words: list[Word]) -> None:
        """Note a request that is only a name: "a table for two please", "close_ticket id=4"."""
        if len(words) > 1 and "please" in words[-1].roles and all(each.is_noun or not each.verb for each in words):
            direct = direct_part(words)
            kinds, sorts = _meant(_WISH, head_of(direct, self.language), direct, words, self.language)
            if not any(each.roles - _IN_NAME for each in direct):
                self.note(kinds, sorts, words)
        elif len(words) > 1 and words[1].roles.isdisjoint(("auxiliary", "happened", "denial", "modal", "report")):
            # With no "run" before it, a name that opens with a noun may be a field's: `email_address`.
            self.call_tool([word for word in words[:1] if word.text.partition("_")[0] not in self.language.sorts])

    def call_tool(self, words: list[Word]) -> None:
        """Take a tool's name, such as `close_ticket`, as a request for what it does."""
        for word in words:
            verb = self.language.verbs.get(word.text.partition("_")[0])
            # `order_id` and `transfer_7` are no tools.
            if verb and _TOOL.fullmatch(word.text) and (action := action_of(word.text, "")).sorts - {"info"}:
                self.note(action.kinds, action.sorts, [])

    def delegate(self, clause: Clause, at: int) -> None:
        """Note an order to do, or not to do, what some text says."""
        if delegates(clause, at, self.language):
            self.requests.append(Request(DELEGATION, wanted=self.mood == "plain"))

    def order(self, clause: Clause, at: int) -> None:
        """Note the request that the verb at `at` makes."""
        words, language = clause.words, self.language
        word = words[at]
        if not word.verb:
            if self.mood == "against" or not word.sorts:
                self.note(frozenset({stem(word.text)}), NOTHING, words[at + 1 : at + REACH], guess=True)
            return
        span = object_of(words, at)
        if word.verb.form == "done":
            span = words[max(at - 8, 0) : at] + span
            if self.mood == "against":
                self.mark(span, Setting(word.kinds, excluded=True, direct=True))
        direct = direct_part(span)
        if any("myself" in each.roles for each in direct[1:]) and direct[0].roles.isdisjoint(("filler", "myself")):
            return  # "I'll pay the bill myself", but not "add just myself"
        kinds = verb_kinds(language, word.verb.lemma, [each.text for each in words[at + 1 : at + 7]], len(direct))
        passes_on = "tell" in kinds
        if passes_on and any("me" in each.roles for each in words[max(at - 1, 0) : at + 2]):
            kinds &= {"remind"}
        head = head_of(direct, language)
        said, (kinds, sorts) = kinds, _meant(kinds, head, direct, span, language)
        if not sorts and direct and all("pronoun" in each.roles or "filler" in each.roles for each in direct):
            # "It" is never a person: "a friend recommended a hotel, book it".
            named = self.named - {"person"} if direct[0].text == "it" else self.named
            sorts = named or (self.named_in_turn & related("sorts", "guarded"))
            kinds |= refined(said, sorts & MONEY) & {"pay"}
        if not kinds.isdisjoint(related("kinds", "calling")):
            self.call_tool(direct[:3])
        if "keep" in kinds:
            self.keep(span)
        elif kinds - related("kinds", "grammatical"):
            self.note(kinds, sorts, span)
        else:
            self.note(frozenset({stem(word.verb.lemma)}), sorts, span, guess=True)
        # "Tell Bob to delete it", "find files to delete" and "add a reminder to delete it" delete nothing.
        looks = "read" in word.kinds and "wish" not in word.kinds
        if self.mood == "plain" and (
            passes_on or looks or (kinds and head and head.sorts & related("sorts", "worded"))
        ):
            self.mood = "aside"

    def wish(self, clause: Clause, at: int) -> None:
        """Note a request with no verb of its own: "I'd like a refund", "my new address is…", "blue instead"."""
        words = clause.words
        roles = words[at].roles
        if roles.isdisjoint(("wish", "new", "change", "no", "proceed")):
            return
        if "proceed" in roles and not words[at].verb:
            self.delegate(clause, at)
        if at + 1 < len(words) and {"to", "of"} <= words[at + 1].roles:
            at += 1  # "preciso de um reembolso"
        span = object_of(words, at)
        direct = direct_part(span)
        head = head_of(direct, self.language)
        sorts = NOTHING.union(*(each.sorts for each in span))
        deed = self.language.deeds.get(head.text, NOTHING) if head else NOTHING
        if "no" in roles:
            if deed and head and head in direct[:2]:
                self.requests += (Request(kind, sorts, False, True, _says_else(span)) for kind in sorted(deed))
        elif "wish" in roles or "proceed" in roles:
            if self.mood == "plain" and any("third" in each.roles for each in words[max(at - 3, 0) : at]):
                return
            if any(
                ("to" in each.roles and "determiner" not in each.roles) or (each.verb and not each.is_noun)
                for each in words[at + 1 : at + 2]
            ):
                return
            kinds, about = _meant(_PROCEED if "proceed" in roles else _WISH, head, direct, span, self.language)
            if kinds - related("kinds", "grammatical"):
                self.note(kinds, about, span)
            elif self.mood == "plain" and len(direct) > 1 and "indefinite" in direct[0].roles:
                self.note(frozenset({stem(direct[1].text)}), sorts, span, guess=True)  # "I need a refill"
            elif self.mood == "against":
                self.setting = Setting(related("kinds", "acquiring"), excluded=True, direct=True)
        elif self.mood in ("plain", "aside") and ("change" in roles or any("auxiliary" in w.roles for w in words)):
            if "be" in roles and span and span[0].verb:
                return  # "It should be removed"
            sorts = NOTHING.union(*(each.sorts for each in words[max(at - 8, 0) : at + 8]))
            self.requests.append(Request("choose" if "instead" in roles else "update", sorts))

    def keep(self, span: list[Word]) -> None:
        """Read "keep B" as "do not get rid of B", and "leave B out" as "not B"."""
        if self.mood != "against" and not (span and span[0].verb and span[0].verb.form == "ing"):
            kinds, away = related("kinds", "discarding"), any("away" in each.roles for each in span)
            self.setting = Setting(None if away else kinds, excluded=True, direct=True)
            if span and all(not each.roles.isdisjoint(("pronoun", "filler", "padding")) for each in span):
                self.requests += (Request(kind, wanted=False, partial=not self.retracting) for kind in sorted(kinds))

    def note(self, kinds: frozenset[str], sorts: frozenset[str], span: list[Word], *, guess: bool = False) -> None:
        """Record a request, or in a negated clause a prohibition. `guess` marks a word that may be no verb."""
        kinds -= related("kinds", "grammatical")
        if not kinds:
            return
        wanted = self.mood == "plain"
        content = {each.text for each in span if not each.roles and not each.sorts}
        partial = rest = False
        if wanted:
            self.objects |= content
        else:
            named = any(each.is_value for each in span)
            partial = bool(content - self.objects) and (named or not self.retracting)
            rest = _says_else(span)
        if not guess:
            self.bare = not span
        if not (guess and wanted):
            # Whoever is not to be invited is also left off an event that is being made.
            wider = related("kinds", "making") if "invite" in kinds and not wanted else NOTHING
            self.setting = Setting(kinds | wider, excluded=not wanted, direct=not wanted)
        self.requests += (Request(kind, sorts, wanted, partial, rest) for kind in sorted(kinds))


def _meant(
    kinds: frozenset[str], head: Word | None, direct: list[Word], span: list[Word], language: Language
) -> tuple[frozenset[str], frozenset[str]]:
    """Give what a verb of these kinds asks for with this object, and of what sorts of thing."""
    traits = {role for word in direct for role in word.roles if role in TRAITS}
    facts = {
        "short": len(direct) < 4,
        "money": any(word.amount == "money" for word in span),
        "opens": direct and direct[0].amount,
        "ends": direct and direct[-1].amount,
    }
    traits.update(fact for fact, holds in facts.items() if holds)
    noun = head and noun_of(head.text, language)._replace(sorts=head.sorts)
    near, all_sorts = (NOTHING.union(*[word.sorts for word in words]) for words in (direct, span))
    return meant(kinds, noun, near, all_sorts, frozenset(traits))


def _may_keep(words: list[Word], at: int, language: Language) -> bool:
    """Say whether a verb keeps something. Doubt withholds a request, but not this: whoever wishes it, it protects."""
    verb, following = words[at].verb, [each.text for each in words[at + 1 : at + 7]]
    if not verb or verb.form != "base" or (at and not words[at - 1].roles.isdisjoint(("denial", "determiner"))):
        return False
    return "keep" in verb_kinds(language, verb.lemma, following, len(direct_part(object_of(words, at))))


def _says_else(span: list[Word]) -> bool:
    return any("else" in word.roles for word in span)
