"""The words of a part of a turn that bear on the choice of tool, and the part that each plays."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from operator import itemgetter

from msgspec import Struct
from msgspec.structs import replace

from stalwart_agents.language.actions import refined, related
from stalwart_agents.language.meaning import verb_kinds
from stalwart_agents.language.numbers import number_words
from stalwart_dialogue.reader.fill import Filling
from stalwart_dialogue.reader.index import ARGUMENT, DEFINITION, Index, Pointer, Profile
from stalwart_dialogue.reader.lexicon import NOTHING
from stalwart_dialogue.reader.turn import Part, Turn

#: Classes of verb that guide the reading of a sentence, and ask for nothing themselves.
GRAMMATICAL = frozenset({"light", "wish", "tell", "keep", "none"})
_BEFORE_A_VERB = frozenset({"to", "subject", "me", "please", "against", "not", "wish", "gerund", "modal"})
_WISHING = frozenset({"wish", "causative"})
_TWO_WAY = ("charge", "refund")
_SENTENCE = frozenset(".?!\n")
# How much a word counts: one that looks like a value, and a verb of looking.
_VALUE, _LOOKING = 0.6, 0.25


class Word(Struct, gc=False):
    """A telling word."""

    at: int
    pointer: Pointer
    #: How much it counts for a tool that has it, and against one that lacks it.
    weight: float
    burden: float
    is_value: bool


class Request:
    """What a part of a turn asks for, in the catalogue's terms."""

    def __init__(self, turn: Turn, part: Part, index: Index, topic: Sequence[str] = ()) -> None:
        """`topic` has the nouns that "it" would stand for."""
        self.turn, self.part, self.index = turn, part, index
        inner = [each for each in turn.parts if part.start <= each.start < part.end] or [part]
        openings = [turn.opening(each.start, each.end) for each in inner]
        asking = [each for each in openings if each[0] != "none"] or openings
        self.opening, self.verb = asking[0]
        self.words: list[Word] = []
        #: The tool that it calls by its exact name.
        self.named: int | None = None
        #: The stems of its verbs, and the classes of action that they ask for. A question asks to read.
        self.verbs: set[str] = set()
        self.actions: set[str] = set()
        self.verb_places: set[int] = set()
        #: The nouns that its verbs act on.
        self.objects: list[Pointer] = []
        #: Whether its object is only a pronoun.
        self.points = False
        self._seen: set[str] = set()
        self._money = {end - 1 for _, end, _, money in turn.amounts if money}
        for each, opening in zip(inner, openings, strict=True):
            if opening[0] in ("question", "whether"):
                self.actions.add("read")
            self._read(each, opening[1], opening in asking)
        if topic and self.opening == "order":
            self._point_at(topic)
        if self.actions <= GRAMMATICAL and turn.has("reading", part):
            self.actions.add("read")
        self.actions -= GRAMMATICAL
        self.changing = self.actions - {"read"}

    @cached_property
    def stands_for(self) -> dict[str, float]:
        """The tools' stems that any word stands for, and how firmly."""
        pairs: list[tuple[str, float]] = []
        for word in self.words:
            pairs += word.pointer.stands_for
        return dict(sorted(pairs, key=itemgetter(1)))

    @cached_property
    def opposite(self) -> set[str]:
        """The classes of action that would move money the other way, unless the request has a word of theirs too."""
        opposite = {kind for kind in _TWO_WAY if not related("opposed", kind).isdisjoint(self.changing)}
        return opposite and opposite.difference(*(word.pointer.entry.actions for word in self.words))

    def opposes(self, profile: Profile) -> bool:
        """Say whether it asks for the reverse of what a tool does: "charge order 7" is never `refund_order`."""
        return profile.changes and not self.opposite.isdisjoint(profile.action.kinds)

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """The stems of neighbouring words."""
        return list(pairwise([word.pointer.entry.stem for word in self.words]))

    def _read(self, part: Part, verb: int, asks: bool) -> None:
        turn, index, seen, words = self.turn, self.index, self._seen, self.words
        plain, raw, lexicon = turn.plain, turn.raw, turn.lexicon
        figures, quoted = turn.figures, turn.quoted
        end = turn.message if part.start < turn.message < part.end else part.end
        # The object is the first run of nouns after the verb.
        objects_end = None if asks else -1
        for at, word in enumerate(plain[part.start : end], part.start):
            if word in index.halves and at + 1 < part.end and word + plain[at + 1] in index.compounds:
                words.append(Word(at, index.pointer(word + plain[at + 1]), 1.0, 0.0, False))
            may_ask = (at == verb or (word in lexicon.verbs and at > verb)) and at not in quoted
            is_verb = may_ask and self._note_verb(at, at == verb, part.end)
            if at in figures:
                if at in self._money and "money" not in seen:  # "$20" is money, for a tool that moves money.
                    seen.add("money")
                    words.append(Word(at, index.pointer(min(lexicon.words["money"])), _VALUE, 0.0, True))
                continue
            if word in lexicon.stop or (self._money and self._is_currency(at)):
                continue
            if word in index.spelt and at not in quoted and not (raw[at].isalpha() and raw[at][1:].islower()):
                self.named = index.spelt[word]
            if word in turn.language.deeds and self._wishes_for(at):
                self.actions |= turn.language.deeds[word]
            pointer = index.pointer(word)
            is_capital = (
                at > 0 and raw[at][0].isupper() and _SENTENCE.isdisjoint(turn.gaps[at]) and not turn.text.isupper()
            )
            is_value = is_capital or pointer.is_code or at in quoted
            if pointer.is_noun and not (is_verb or is_value) and at >= verb and objects_end in (None, at):
                self.objects.append(pointer)
                objects_end = at + 1
            if (stem := pointer.entry.stem) in seen:
                continue
            seen.add(stem)
            if is_verb and lexicon.is_looking(word):
                words.append(Word(at, pointer, _LOOKING, 0.0, False))
            elif is_value:
                words.append(Word(at, pointer, _VALUE, 0.0, True))
            else:
                words.append(Word(at, pointer, 1.0, pointer.burden, False))

    def _is_currency(self, at: int) -> bool:
        turn = self.turn
        return turn.plain[at] in number_words(turn.language).currencies and not turn.figures.isdisjoint(
            (at - 1, at + 1)
        )

    def _point_at(self, topic: Sequence[str]) -> None:
        """Read "cancel it", or "cancel the second one", with the nouns that it stands for."""
        turn, pronouns = self.turn, self.turn.lexicon.words["pronouns"]
        for at in self.clause[:4]:
            word = turn.plain[at]
            is_last = turn.gaps[at + 1] != " " or turn.lexicon.stop.issuperset(turn.plain[at + 1 : at + 2])
            if (word in pronouns and is_last) or "clitic" in turn.language.roles.get(
                word.partition("-")[2].removeprefix("l"), ()
            ):
                self.objects = [self.index.pointer(noun) for noun in topic]
                # What is left of it only says which one.
                self.words = [replace(each, burden=0.0) if self.verb < each.at <= at else each for each in self.words]
                self.words += (
                    Word(at, each, 1.0, 0.0, False) for each in self.objects if each.entry.stem not in self._seen
                )
                self.points = True
                return
            if at > self.verb and word in turn.language.sorts:
                return

    def _wishes_for(self, at: int) -> bool:
        """Tell "I want a refund" from "I want a refund policy"."""
        plain, roles = self.turn.plain, self.turn.language.roles
        is_head = self.turn.gaps[at + 1] != " " or self.turn.lexicon.stop.issuperset(plain[at + 1 : at + 2])
        wishes = at > 1 and not roles.get(plain[at - 2], NOTHING).isdisjoint(_WISHING)
        return is_head and wishes and "indefinite" in roles.get(plain[at - 1], NOTHING)

    def _asks(self, at: int, form: str, leads: bool, end: int) -> bool:
        """Say whether a word that can be a verb is one here, and asks for something."""
        turn, roles = self.turn, self.turn.language.roles
        word, following = turn.plain[at], turn.plain[at + 1] if at + 1 < end else ""
        if form == "done":  # "I want it cancelled"
            before = turn.plain[max(at - 6, 0) : at]
            if not turn.lexicon.words["marking"].isdisjoint(before[-1:]):
                return "label" in self.actions
            return not following and any(not _WISHING.isdisjoint(roles.get(each, ())) for each in before)
        if word in turn.language.sorts and following[-1:].isdigit() and self._money.isdisjoint((at + 1, at + 2)):
            return not at and not turn.lexicon.stop.issuperset(turn.plain[2:end])  # "Order 88", or "order 2 lamps".
        if leads or (at and not _BEFORE_A_VERB.isdisjoint(roles.get(turn.plain[at - 1], ()))):
            return True
        return form == "ing" and following in turn.lexicon.stop and turn.lexicon.is_looking(word)

    def _note_verb(self, at: int, leads: bool, end: int) -> bool:
        """Note what a token asks for, if it is a verb that can ask for anything."""
        turn, language = self.turn, self.turn.language
        known = language.verbs.get(turn.plain[at]) or (leads and language.verbs.get(turn.plain[at].partition("-")[0]))
        if not known:
            if turn.plain[at] in turn.lexicon.words["looking"]:
                self.actions.add("read")
                return True
            if leads and "v" in turn.lexicon.entry(turn.plain[at]).parts[:1]:
                self.verbs.add(turn.stems[at])
            return False
        if not self._asks(at, known.form, leads, end):
            return False
        following = turn.plain[at + 1 : min(at + 6, end)]
        kinds = verb_kinds(language, known.lemma, following, len(following))
        deed = next(filter(None, map(language.deeds.get, following[:4])), None) if "light" in kinds else None
        sorts = NOTHING.union(*filter(None, map(language.sorts.get, following)))
        sorts |= {"money"} if "send" in kinds and not self._money.isdisjoint(range(at, at + 5)) else NOTHING
        kinds = deed or refined(kinds, sorts)  # "Make a payment" asks to pay.
        is_new = "create" in kinds and following and "indefinite" in language.roles.get(following[0], ())
        self.actions |= kinds - {"read", "open"} if is_new else kinds  # "Open a ticket" asks to see nothing.
        stem = turn.lexicon.stem(known.lemma)
        self.verbs.update((stem, *turn.lexicon.glossary.get(stem, ())))
        self.verb_places.add(at)
        return True

    def taught(self) -> tuple[int, set[int]] | None:
        """Give the one tool with the most of its learnt phrases' words here, and those words' places."""
        turn = self.turn
        said = {turn.stems[word.at]: word.at for word in self.words if word.at not in turn.quoted}
        places: dict[int, set[int]] = {}
        for stem in said.keys() & self.index.learnt.keys():
            for phrase, number in self.index.learnt[stem]:
                if phrase <= said.keys():
                    places.setdefault(number, set()).update(map(said.__getitem__, phrase))
        ranked = sorted(places.items(), key=lambda pair: -len(pair[1]))
        return None if not ranked or (ranked[1:] and len(ranked[1][1]) == len(ranked[0][1])) else ranked[0]

    @property
    def clause(self) -> range:
        """The tokens from its verb to the next comma or full stop."""
        gaps, end = self.turn.gaps, self.part.end
        return range(self.verb, next((at for at in range(self.verb + 2, end) if gaps[at][:1] in ",.;!?"), end))

    def touches(self, profile: Profile) -> bool:
        """Say whether it uses any of a tool's own words."""
        return any(profile.terms.get(word.pointer.entry.stem, 0.0) >= ARGUMENT for word in self.words)

    def asks_other_than(self, profile: Profile) -> bool:
        """Say whether it asks for a change, and not for one that a tool makes."""
        changing = self.actions - {"choose"}
        return bool(changing) and "read" not in changing and not any(map(profile.action.is_like, changing))

    def asks_how(self, profile: Profile) -> bool:
        """Say whether a tool's action comes only inside a question: "tell me how to cancel it"."""
        turn = self.turn
        acts = (word.at for word in self.words if any(map(profile.action.is_close, word.pointer.entry.actions)))
        return (first := next(acts, 0)) > self.verb and turn.has("how", Part(max(first - 3, self.verb), first))

    def says_name(self, profile: Profile) -> bool:
        """Say whether it has a word of a tool's name outside any value: "Elm House Hotel" has none."""
        number = self.index.numbers[profile.name]
        return any(not word.is_value and word.pointer.scores.get(number, 0.0) > 0.3 for word in self.words)

    def negates_verb(self, profile: Profile) -> bool:
        """Say whether the prohibition that opens it is of this tool's own verb, or of the tool by name."""
        verb = self.verb + self.turn.roles(self.verb)[1]  # Past "never" or "no need".
        if self.turn.has("knowing", Part(verb, verb + 1)):
            return False  # "I don't understand why…" forbids nothing.
        entries = [word.pointer.entry for word in self.words if word.at >= verb][:1]
        actions = self.index.shape(self.index.numbers[profile.name]).actions
        is_its_verb = any(each.stem in profile.terms or not actions.isdisjoint(each.actions) for each in entries)
        is_named = self.named is not None or self.taught() is not None
        return is_its_verb or is_named or any(map(profile.action.is_like, self.actions))

    def left_over(self, profile: Profile, filling: Filling, near: float = 0.2) -> list[int]:
        """List the telling tokens that are neither the tool's words, nor near them, nor in a value."""
        number, words = self.index.numbers[profile.name], self.turn.lexicon.words
        # "Order number 7", "the file called a.txt"
        has_id = any(slot.holds == "id" for slot, _ in filling.placed)
        labels = words["naming"] | words["numbering"] if has_id else words["naming"]
        return [
            at
            for at, entry, scores in [(word.at, word.pointer.entry, word.pointer.scores) for word in self.words]
            if at not in filling.taken
            and at not in self._money
            and not (self.turn.plain[at] in labels and not filling.taken.isdisjoint((at + 1, at + 2)))
            and self.turn.plain[at] != profile.name.lower()
            and self.turn.plain[at] not in self.turn.lexicon.correcting
            and profile.terms.get(entry.stem, 0.0) <= DEFINITION
            and scores.get(number, 0.0) < near
            and not self.turn.lexicon.is_looking(self.turn.plain[at])
            and not (at in self.verb_places and any(map(profile.action.is_like, entry.actions | self.actions)))
            and not any(map(profile.action.is_close, entry.actions))
        ]
