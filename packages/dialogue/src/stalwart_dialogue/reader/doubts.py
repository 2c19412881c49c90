"""Says why a person must confirm the reading of a write. A turn passes only in the shapes known to be plain orders."""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, pairwise

from stalwart_agents.language.numbers import number_words
from stalwart_dialogue.reader.fill import Filling
from stalwart_dialogue.reader.index import ARGUMENT, CHOICE, DESCRIPTION, Profile
from stalwart_dialogue.reader.lexicon import NEGATIVE, NOTHING
from stalwart_dialogue.reader.placement import ELSEWHERE, PASSING_ON, REVERSING, doubts_of_values
from stalwart_dialogue.reader.request import Request
from stalwart_dialogue.reader.slots import Slot
from stalwart_dialogue.reader.turn import Part
from stalwart_dialogue.wording import words_in

NOT_ASKED = "the turn does not plainly ask for it"
_UNACCOUNTED = "some of the request is not accounted for"
_CONDITION = "the request has a condition"
_TAKEN_BACK = "the turn may take it back"

_CLAUSE_END = re.compile(r"[,.;:!?\n…—–(]|\s-\s")
_STATING = frozenset({"determiner", "pronoun", "subject", "third", "then", "auxiliary", "happened"})
# How firmly a word must stand for one of a name.
_SAME = 0.3
_NOT_A_FACT = frozenset({"report", "future", "modal", "you"})


class Doubts:
    """One write, held against the words that are said to ask for it."""

    def __init__(self, profile: Profile, request: Request, filling: Filling) -> None:
        self.profile, self.request, self.filling = profile, request, filling
        self.turn, self.words = request.turn, request.turn.lexicon.words

    def of_request(self) -> str:
        """Give the first doubt about a new request; nothing if there is none."""
        return next(chain(self._values(), self._wording(), self._order(), self._name()), "")

    def of_answer(self) -> str:
        """Give the first doubt about the answer to a question, which should be little but its values."""
        turn, terms = self.turn, self.profile.terms
        more = (
            turn.plain[at] not in self.words["answering"]
            and turn.plain[at] not in turn.lexicon.leads
            and turn.plain[at] not in number_words(turn.language).currencies
            and terms.get(turn.stems[at], 0.0) < ARGUMENT
            and terms.keys().isdisjoint(turn.lexicon.glossary.get(turn.stems[at], ()))
            for at in self._free(range(turn.opens_with("correcting"), len(turn.plain)))
        )
        asks = turn.text.rstrip().endswith("?") and not any(slot.holds == "text" for slot, _ in self.filling.placed)
        doubt = next(chain(self._values(), self._wording()), "")
        if not doubt and all(map(turn.lexicon.is_small, turn.plain)) and not self._is_listed:
            doubt = "the answer may be none"  # "Hold on"
        return doubt or ("the answer says more than was asked" if any(more) or asks else "")

    @property
    def _is_listed(self) -> bool:
        return any((slot.switch or slot.allowed) and slot.name in self.filling.values for slot in self.profile.slots)

    @property
    def is_ordered(self) -> bool:
        """Whether some clause is a direct order for it, in a turn that neither forbids nor supposes."""
        is_serious = not (self.turn.is_negative or self.turn.has("unserious", self.turn.whole))
        return is_serious and any(map(self._is_order, self._clauses))

    def _free(self, places: range) -> list[int]:
        return [at for at in places if at not in self.filling.taken and at not in self.turn.quoted]

    def _hurries(self, at: int) -> bool:
        plain = self.turn.plain
        return not self.words["urgent"].isdisjoint((plain[at], " ".join(plain[at - 1 : at + 1])))

    def _roles(self, places: list[int]) -> frozenset[str]:
        return NOTHING.union(*(self.turn.roles(at)[0] for at in places))

    def _values(self) -> Iterator[str]:
        return doubts_of_values(self.profile, self.turn, self.filling)

    def _wording(self) -> Iterator[str]:
        """Doubt words that the call does not account for."""
        turn, words, request, profile, filling = self.turn, self.words, self.request, self.profile, self.filling
        # "Show it and, if it is late, cancel it": a condition or a second thought anywhere bears on every write.
        spoken = self._free(range(turn.message))
        own = [turn.plain[at] for at in self._free(range(request.part.start, request.part.end))]
        if any(turn.plain[at] in words["conditions"] for at in spoken) or (
            filling.values and not words["hedging"].isdisjoint(own)
        ):
            yield _CONDITION
        if any(
            (turn.plain[at] in words["unserious"] and turn.stems[at] not in profile.terms)
            or (at > request.verb and turn.plain[at] in words["rethinking"])
            for at in spoken
        ):
            yield _TAKEN_BACK
        if any(slot.holds == "id" and slot.required and slot.name not in filling.values for slot in profile.slots):
            # The words left over will have to match a listed record, and a match knows no "not".
            if not self._roles(self._free(request.clause)).isdisjoint(NEGATIVE | {"but"}):
                yield "a record is named by what it is not"
            return
        if filling.unused or any(profile.terms.get(turn.lexicon.stem(word)) == CHOICE for word in own):
            yield "a value in the turn fits no argument"
        # "Cancel the refund on order 7" has every word of `cancel_order`.
        left_over = [at for at in request.left_over(profile, filling, near=math.inf) if not self._hurries(at)]
        if any(at in request.clause for at in left_over):
            yield _UNACCOUNTED
        if any(slot.name not in filling.values and not slot.required for slot in profile.slots):
            named = (each.at for each in request.words if profile.terms.get(each.pointer.entry.stem, 1) <= ARGUMENT)
            near_value = {*filling.taken, *(at + step for at in filling.taken for step in (-2, -1, 1))}
            if left_over or not near_value.issuperset(named):
                yield "some words may be meant for an argument"

    @cached_property
    def _clauses(self) -> list[range]:
        turn, part, taken = self.turn, self.request.part, self.filling.taken
        end = min(part.end, max(turn.message, part.start + 1))
        starts = {each.start for each in turn.parts}
        taken = taken - {span.start for _, span in self.filling.placed if span.kind == "choice"}
        cuts = [
            at
            for at in range(part.start + 1, end)
            if (at in starts or _CLAUSE_END.search(turn.gaps[at])) and not {at - 1, at} <= taken
        ]
        return [range(start, stop) for start, stop in pairwise([part.start, *cuts, end])]

    def _order(self) -> Iterator[str]:
        """Doubt all but a direct order, with nothing around it but courtesy, more values and plain facts."""
        turn, request = self.turn, self.request
        asking = [each for each in self._clauses if self._is_order(each)]
        if not asking:
            yield NOT_ASKED
        for clause in self._clauses:
            free = self._free(clause)
            if (
                free[-1:] == [clause.stop - 1]
                and turn.plain[free[-1]] in self.words["unsaying"]
                and free[-1] > request.verb
            ):
                yield _TAKEN_BACK
            if clause in asking:
                yield from self._verbs(clause)
                yield from self._small_words(clause)
            elif not self._is_aside(clause, free):
                yield "the turn says more than the request"
            elif self._has_stray(clause, is_early=bool(asking) and clause.start < asking[0].start):
                yield ELSEWHERE

    def _name(self) -> Iterator[str]:
        """Doubt a tool whose name says more than the turn: "cancel my order" is not `cancel_all_orders`."""
        turn, profile, request, lexicon = self.turn, self.profile, self.request, self.turn.lexicon
        if request.named is not None:
            return
        name = words_in(re.split(r"__|[./]", profile.name)[-1])
        # What comes before its verb is only whose tool it is.
        name = name[next((at for at, word in enumerate(name) if word == profile.action.words), 0) :]
        said = {stem for stem, firm in request.stands_for.items() if firm > _SAME} | set(turn.stems)
        said.update(stem for word in turn.stems for stem in lexicon.glossary.get(word, ()))
        given = {stem for slot in profile.slots for stem in slot.named}
        nouns = [stem for stem in map(lexicon.stem, name[1:]) if stem not in lexicon.stop and stem not in given]
        is_qualified = any(stem in said for stem in map(lexicon.stem, name[1:]) if stem not in lexicon.stop)
        is_sweeping = not self.words["sweeping"].isdisjoint(name) and not turn.has("sweeping", request.part)
        is_double = name[1:2] == ["and"] and lexicon.stem(name[0]) not in said
        if is_sweeping or is_double or (is_qualified and not said.issuperset(nouns)):
            yield "the tool's name says more than the request"

    def _small_words(self, clause: range) -> Iterator[str]:
        """Doubt a word that says nothing of which tool is meant, unless it is known to change no order either."""
        turn, profile, words = self.turn, self.profile, self.words
        opening, verb = turn.opening(clause.start, clause.stop)
        own = {*words_in(profile.name), *(word for slot in profile.slots for word in words_in(slot.name))}
        own |= words["sweeping"] if own & words["sweeping"] else NOTHING
        own |= words["particles"].intersection(words_in(profile.summary))
        own.update(word for word in words["particles"] if f"{turn.plain[verb]} {word}" in words["phrasal"])
        own.update(lead for slot, _ in self.filling.placed for lead in slot.leads)
        if known := turn.language.verbs.get(turn.plain[verb]):
            for particle in turn.language.particles.get(known.lemma, ()):
                # "Turn it down 2 degrees" is no phrasal verb.
                if not profile.action.kinds.isdisjoint(turn.language.kinds[f"{known.lemma} {particle}"] - {"update"}):
                    own.add(particle)
        free = self._free(range(verb + (opening == "order"), clause.stop))
        said = " ".join(turn.plain[at] if at in free else "_" for at in range(verb, clause.stop))
        for word in turn.lexicon.asides.sub("", said).split():
            if word in turn.lexicon.stop and word not in own and word not in words["harmless"]:
                yield _UNACCOUNTED
        # "Close my accounts" asks for more than one call.
        things = {each.stem for each in profile.things}
        many = any(slot.many or (slot.numeric and slot.holds != "id") for slot in profile.slots)
        for at in () if many or profile.lists or self.filling.repeats else free:
            if turn.says(at, things) and re.search("[^siu']s$", turn.plain[at]) and turn.plain[at] not in own:
                yield "the request may be for several"

    def _has_stray(self, clause: range, *, is_early: bool) -> bool:
        """Say whether nothing ties a value outside the order to its argument: "Send $20. Thanks, Ana"."""
        turn, lexicon = self.turn, self.turn.lexicon
        others = [turn.plain[at] for at in self._free(clause) if not lexicon.is_small(turn.plain[at])]
        for slot, span in (each for each in self.filling.placed if each[1].start in clause):
            near = range(
                max(span.start - 4, clause.start - (":" in turn.gaps[clause.start]), 0), min(span.end + 1, clause.stop)
            )
            if self._names(slot, near) or any(turn.plain[at] in slot.leads for at in near):
                continue
            if slot.holds == "id":  # "My phone is 5551234. Cancel my order."
                if is_early or not self.words["identifiers"].issuperset(others):
                    return True
            elif span.kind in ("name", "email") or (span.kind == "choice" and len(self._free(clause)) > 1):
                return True
        # "…, recursive is dangerous"
        switches = [slot for slot in self.profile.slots if slot.switch and slot.name in self.filling.values]
        return len(others) > 1 and any(turn.says(at, slot.named) for slot in switches for at in clause)

    def _names(self, slot: Slot, places: range) -> bool:
        stems = {*slot.cues, *(each.stem for each in self.profile.things if slot.holds == "id")}
        stems -= set(map(self.turn.lexicon.stem, self.words["identifiers"]))
        return any(self.turn.says(at, stems) for at in places)

    def _is_order(self, clause: range) -> bool:
        turn, profile = self.turn, self.profile
        opening, verb = turn.opening(clause.start, clause.stop)
        if verb >= clause.stop or opening in ("question", "whether", "against"):
            return False
        lead = turn.plain[clause.start : verb]
        if not turn.lexicon.asking.fullmatch(" ".join([*lead, turn.plain[verb]])):
            return False
        # "Cancel it?" and "I want to cancel it?" only echo, and `>` marks someone else's words.
        is_echo = not lead or (turn.language.head_last and lead[0] in self.words["speakers"])
        if lead and self.words["sequence"].issuperset(lead):  # It is put as the clause before it is.
            opens, first = turn.opening(0, clause.start)
            is_echo = not first
            if opens == "none" and turn.gaps[clause.start] == " " and "to" in turn.plain[1:4]:
                return False  # "I tried to open it and cancel it"
        if (is_echo and "?" in turn.gaps[clause.stop]) or ">" in turn.gaps[clause.start]:
            return False
        is_own = turn.stems[verb] in profile.verbs or turn.stems[verb] == turn.lexicon.stem(profile.action.words)
        if opening == "wish" and turn.plain[verb + 1 : verb + 2] == ["to"] and "pronoun" in turn.roles(verb)[0]:
            return False  # "I want them to cancel it"
        if opening == "wish" or is_own or (self.request.named is not None and verb <= self.request.verb):
            return True
        kinds = turn.lexicon.entry(turn.plain[verb]).actions
        return opening == "order" and (verb == self.request.verb or any(map(profile.action.is_close, kinds)))

    def _verbs(self, clause: range) -> Iterator[str]:
        """Doubt an order whose verb may mean something else than the tool does."""
        turn, profile, action = self.turn, self.profile, self.profile.action
        opening, at = turn.opening(clause.start, clause.stop)
        verb = turn.language.verbs.get(turn.plain[at].partition("-")[0])
        if opening != "order" or not verb or self.request.named is not None:
            return
        kinds = turn.language.kinds.get(verb.lemma, NOTHING)
        is_own = profile.terms.get(turn.lexicon.stem(verb.lemma), 0.0) >= DESCRIPTION or action.words == verb.lemma
        if not is_own and (
            not any(map(action.is_close, self.request.actions))
            or verb.lemma in self.words["milder"]
            or (verb.lemma in self.words["turning_round"] and not PASSING_ON.isdisjoint(action.kinds))
        ):
            yield "its verb may mean something else"
        if not REVERSING.isdisjoint(kinds) and " ".join(turn.plain[at + 1 : at + 3]).startswith(("from ", "up to")):
            yield _UNACCOUNTED
        for later in self._free(range(at + 1, clause.stop)):
            word = turn.plain[later]
            # "Get Ana to pay" and "stop trying to cancel" ask for neither; nor does "cancel the cancellation".
            if later in self.request.verb_places and not is_own and turn.plain[later - 1] == "to":
                yield NOT_ASKED
            if kinds & turn.language.deeds.get(word, NOTHING) & REVERSING:
                yield _UNACCOUNTED

    def _is_aside(self, clause: range, free: list[int]) -> bool:
        """Say whether a clause only gives values, is courteous, or states a fact: "it came too late"."""
        turn, terms = self.turn, self.profile.terms
        if turn.lexicon.courtesy.fullmatch(" ".join(turn.plain[at] for at in free)):
            return True
        roles = self._roles(free)
        verbs = (turn.language.verbs.get(turn.plain[at]) for at in free)
        done = (turn.language.kinds.get(verb.lemma, NOTHING) for verb in verbs if verb and verb.form == "done")
        if any(not self.profile.action.kinds.isdisjoint(kinds) for kinds in done):
            return False  # "It has been cancelled already."
        if len(free) == len(clause) and turn.has("recanting", Part(clause.start, clause.stop)):
            return False
        if "report" in roles or ("?" in turn.gaps[clause.stop] and len(free) == len(clause)):
            return False
        telling = [
            at
            for at in free
            if turn.plain[at] not in turn.lexicon.stop and turn.plain[at] not in number_words(turn.language).currencies
        ]
        placed = [slot for slot, span in self.filling.placed if span.start in clause]
        if len(free) < len(clause) and all(turn.stems[at] in terms for at in telling):
            return not placed or roles.isdisjoint(("question", "not", "against"))
        # "It cost $20" does not say how much to refund.
        if any(slot.holds == "money" and slot.named.isdisjoint(turn.stems[at] for at in free) for slot in placed):
            return False
        first = next((at for at in clause if self._roles([at]).isdisjoint(("filler", "and"))), clause.start)
        if clause.start > self.request.verb and turn.plain[first] in self.words["speakers"]:
            return False  # After an order, a word about oneself may be a second thought.
        is_stated = not self._roles([first]).isdisjoint(_STATING) or turn.stems[first] in terms
        if not turn.language.head_last:  # Portuguese leaves out its subjects.
            is_stated = (
                is_stated or turn.plain[first].endswith(("ei", "ou", "i", "eu", "iu")) or turn.plain[first] == "nao"
            )
        return is_stated and roles.isdisjoint(_NOT_A_FACT) and turn.opening(clause.start, clause.stop)[0] != "order"
