"""Each tool's own words, and the tools that each word of a turn points to."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from stalwart_agents.catalogue import Tool
from stalwart_agents.language import Action, action_of, get_language
from stalwart_dialogue.reader.lexicon import NOTHING, Entry, Lexicon
from stalwart_dialogue.reader.slots import Slot, slots_of
from stalwart_dialogue.reader.vocabulary import Vocabulary
from stalwart_dialogue.wording import words_in

# How much a word says of a tool, by where the tool has it.
NAME, SUMMARY, CHOICE, DESCRIPTION, ARGUMENT, ARGUMENT_NOTE, DEFINITION = 1.0, 0.7, 0.55, 0.5, 0.4, 0.25, 0.2
# How far a word stands for another: one that means the same, one that it is a kind of, one that defines it.
SAME, KIND, ABOUT, SORT = 0.95, 0.8, 0.35, 0.4
#: A word puts forward only its best tools, so that the cost of a turn does not grow with the catalogue.
MOST_PUT_FORWARD = 24
# The least score, and the least share of its best, for which a word puts a tool forward.
_FAINT, _FAR_BEHIND = 0.07, 0.3
# Classes of verb that need not change anything, and those that do not if the engine could only guess the tool's kind.
_HARMLESS = frozenset({"read", "wish", "none", "view", "carry", "choose"})
_VAGUE = frozenset({"light", "run", "create", "make"})
_MAX_DESCRIPTION = 2_000
# More reads than this that list the same things are told apart by other words than their verbs.
_MOST_LISTINGS = 2
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|\n\s*\n")


def _is_only_presumed(tool: Tool, summary: str, lexicon: Lexicon) -> bool:
    """Say whether a tool is a write only by inference, with no verb of change opening its name or description."""
    if tool.kind_source != "inferred":
        return False
    name = words_in(tool.name.rpartition(".")[2].rpartition("__")[2])
    named, told = (
        NOTHING.union(*(_verb_classes(word, lexicon) for word in words[:1])) for words in (name, words_in(summary))
    )
    if (named | told) - _HARMLESS - (_VAGUE if tool.notes else NOTHING):
        return False
    return bool(tool.notes) or "read" in told


def _verb_classes(word: str, lexicon: Lexicon) -> frozenset[str]:
    verbs = (
        (each, each.verbs.get(word) or each.verbs.get(word.removesuffix("s")))
        for each in (get_language("en"), lexicon.language)
    )
    return NOTHING.union(*(each.kinds.get(verb.lemma, NOTHING) for each, verb in verbs if verb))


class Profile:
    """A tool as the reader sees it."""

    def __init__(self, tool: Tool, lexicon: Lexicon) -> None:
        self.tool, self.name, self._lexicon = tool, tool.name, lexicon
        description = tool.description[:_MAX_DESCRIPTION].strip()
        self.summary = _SENTENCE_END.split(description, 1)[0]
        #: Whether it is known to change something; the engine also takes a tool of unclear purpose for a write.
        self.changes = tool.kind != "read" and not tool.fetches and not _is_only_presumed(tool, self.summary, lexicon)
        self.head_last = lexicon.language.head_last
        self.terms: dict[str, float] = {}
        properties = tool.schema.get("properties", {})
        schemas = [schema for schema in properties.values() if isinstance(schema, dict)]
        choices = (choice for argument in tool.arguments.values() for choice in argument.choices)
        named = [word for word in words_in(tool.name) if word not in lexicon.stop]
        defining = (stem for word in named for stem, firm in lexicon.entry(word).about.items() if firm > 0.9)
        for weight, stems in (
            (DEFINITION, list(defining)),
            (ARGUMENT_NOTE, lexicon.stems(" ".join(str(each.get("description", ""))[:200] for each in schemas))),
            (ARGUMENT, lexicon.stems(" ".join(properties))),
            (DESCRIPTION, lexicon.stems(description[len(self.summary) :])),
            (CHOICE, lexicon.stems(" ".join(choice for choice in choices if isinstance(choice, str)))),
            (SUMMARY, lexicon.stems(self.summary)),
            (NAME, list(map(lexicon.stem, named))),
            (NAME, [f"#{sort}" for word in named for sort in lexicon.language.sorts.get(word, ())]),
        ):
            self.terms.update(dict.fromkeys(stems, weight))
        #: The verbs that open its name and its summary.
        self.verbs = {
            lexicon.stem(word) for word in (*named[:1], *words_in(self.summary)[:1]) if _verb_classes(word, lexicon)
        }
        looking = [word for word in (*named[:1], *words_in(self.summary)[:1]) if lexicon.is_looking(word)]
        # "Check" is the verb of many a tool, and no part of "checking account".
        self.terms.update({lexicon.stem(word): ARGUMENT_NOTE for word in looking if len(named) > 1})
        if self.changes:
            # Its verb alone says less than what it acts on, and any verb of the same class says nearly as much.
            self.terms.update({verb: SUMMARY for verb in self.verbs if len(named) > 1})
            self.terms.update({f"!{kind}": SUMMARY for kind in self.action.kinds})

    @cached_property
    def action(self) -> Action:
        """The engine's view of what it does."""
        return action_of(self.name, self.tool.description)

    @cached_property
    def slots(self) -> list[Slot]:
        """Its arguments."""
        return slots_of(self.tool, self._lexicon)

    @cached_property
    def pairs(self) -> frozenset[tuple[str, str]]:
        """The stems that stand side by side in its name or its description."""
        texts = (self.name, self.tool.description[:_MAX_DESCRIPTION])
        return frozenset(pair for text in texts for pair in pairwise(self._lexicon.stems(text)))

    @cached_property
    def lists(self) -> bool:
        """Whether its name says that it gives many things rather than one."""
        words = words_in(self.name)
        return not self._lexicon.words["listing"].isdisjoint(words) or any(
            re.search("[^siu]s$", word) for word in words[1:]
        )

    @cached_property
    def things(self) -> list[Entry]:
        """The words of its name that say what it acts on."""
        return self.nouns(self.name.rpartition("__")[2])

    @cached_property
    def unclear_verb(self) -> str | None:
        """The stem of the verb that opens the name of a tool whose kind is a guess: `defrost_freezer`."""
        first, *rest = words_in(self.name) or [""]
        entry = self._lexicon.entry(first)
        is_verb = (
            rest and entry.parts[:1] in "v" and first not in self._lexicon.stop and not self._lexicon.is_looking(first)
        )
        return entry.stem if is_verb and self.tool.kind != "read" and self.tool.notes else None

    @cached_property
    def topic(self) -> list[str]:
        """What "it" stands for after a call: the thing that its first argument names, or else its own nouns."""
        named = [slot for slot in self.slots[:1] if slot.required and (slot.holds == "id" or slot.noun)]
        words = [word for slot in named for word in words_in(slot.name) if word not in ("id", "name")]
        stems = {each.stem for each in self.things}
        return words or [word for word in words_in(self.name) if self._lexicon.stem(word) in stems]

    def nouns(self, text: str) -> list[Entry]:
        """List the telling words of its name or summary, less the verb."""
        lexicon, words = self._lexicon, words_in(text)
        opens_with_verb = words[1:] and (lexicon.is_looking(words[0]) or lexicon.stem(words[0]) in self.verbs)
        entries = [lexicon.entry(word) for word in words[bool(opens_with_verb) :] if word not in lexicon.stop]
        verb = "" if opens_with_verb else lexicon.stem(self.action.words.partition(" ")[0])
        verbs = [
            each
            for each in entries
            if (each.actions and each.stem == verb) or ("read" in each.actions and each.parts[:1] != "n")
        ]
        return list({each.stem: each for each in [each for each in entries if each not in verbs] or entries}.values())


class Shape(NamedTuple):
    """What a turn is held against. Each stem has its share of the whole."""

    names: list[dict[str, float]]
    summary: dict[str, float]
    #: The classes of action that its name or its summary opens with.
    actions: frozenset[str]
    verbs: set[str]
    wordiness: float


class Pointer(Struct, eq=False, gc=False):
    """Where one word of a turn points."""

    entry: Entry
    #: The tools' stems that it stands for, and how firmly.
    stands_for: list[tuple[str, float]]
    #: Its score for every tool that it touches, and for the best few.
    scores: dict[int, float]
    best: list[tuple[int, float]]
    #: Those that tie with the best, and were left out only for being too many.
    crowd: frozenset[int]
    #: Whether it is a noun, or looks like a value; and how much it counts against a tool that lacks it.
    is_noun: bool
    is_code: bool
    burden: float


class Index:
    """A catalogue's words. Tools are numbered in the order of their names, so that their listing order is moot."""

    def __init__(self, tools: Iterable[Tool], lexicon: Lexicon, vocabulary: Vocabulary) -> None:
        self.lexicon = lexicon
        usable = sorted((tool for tool in tools if not tool.broken), key=lambda tool: tool.name)
        self.profiles = [Profile(tool, lexicon) for tool in usable]
        self.numbers = {profile.name: number for number, profile in enumerate(self.profiles)}
        #: Names that no one would type as an ordinary word.
        self.spelt = {name.lower(): number for name, number in self.numbers.items() if len(words_in(name)) > 1}
        self._tools_with: dict[str, dict[int, float]] = defaultdict(dict)
        #: Each learnt phrase and its tool, under one of its stems.
        self.learnt: dict[str, list[tuple[frozenset[str], int]]] = defaultdict(list)
        for number, profile in enumerate(self.profiles):
            for term, weight in profile.terms.items():
                self._tools_with[term][number] = weight
            for stems in filter(None, map(lexicon.phrase, vocabulary.tools.get(profile.name, ()))):
                self.learnt[min(stems)].append((stems, number))
        #: Words that a person may type in two halves: "round trip".
        self.compounds = {word for each in self.profiles for word in words_in(each.name) if len(word) > 5}
        self.compounds -= lexicon.words["looking"]
        self.halves = {word[:size] for word in self.compounds for size in range(1, len(word))}
        self.pointer = lru_cache(maxsize=8192)(self._pointer)
        self.shape = lru_cache(maxsize=None)(self._shape)
        self.twins = lru_cache(maxsize=None)(self._twins)
        self.telling = lru_cache(maxsize=None)(self._telling)

    def profile(self, name: str) -> Profile:
        """Give a tool's profile."""
        return self.profiles[self.numbers[name]]

    def nouns_of(self, profile: Profile) -> dict[str, float]:
        """Give the stems of what a tool acts on, each with its share of the name."""
        return self.shape(self.numbers[profile.name]).names[0]

    def named_with(self, term: str) -> list[int]:
        """List the tools that have a term in their name."""
        return [number for number, weight in self._tools_with.get(term, {}).items() if weight == NAME]

    def _twins(self, number: int) -> tuple[list[int], list[int]] | None:
        """Give the reads that list some things and any that gets one of them, if a tool is one of several such."""
        things = self.shape(number).names[0].keys()
        if not things or self.profiles[number].tool.kind != "read":
            return None
        reads = (each for each in self.named_with(min(things)) if self.profiles[each].tool.kind == "read")
        alike = [each for each in reads if self.shape(each).names[0].keys() == things]
        many = [each for each in alike if self.profiles[each].lists]
        single = [each for each in alike if each not in many]
        return (many, single) if len(alike) > 1 >= len(single) and len(many) <= _MOST_LISTINGS else None

    def _telling(self, term: str) -> float:
        """Say, from 0 to 1, how well a term tells this catalogue's tools apart."""
        count = len(self.profiles) + 4
        spread = max(1.0, sum(weight * weight for weight in self._tools_with.get(term, {}).values()))
        return math.log(1 + count / spread) / math.log(1 + count)

    def _pointer(self, word: str) -> Pointer:
        entry = self.lexicon.entry(word)
        if entry.stem not in self._tools_with:  # A tool named in English has the word in translation.
            translated = self.lexicon.glossary.get(entry.stem, {}).keys() & self._tools_with.keys()
            entry = entry._replace(stem=min(translated, default=entry.stem))
        sorts = {f"#{sort}": 1.0 for sort in self.lexicon.language.sorts.get(word, ())}
        sorts |= {f"!{kind}": SAME / SORT for kind in entry.actions}
        stands_for: dict[str, float] = {}
        tables = (sorts, SORT), (entry.about, ABOUT), (entry.kinds, KIND), (entry.same, SAME), ({entry.stem: 1.0}, 1.0)
        for table, trust in tables:
            for term in table.keys() & self._tools_with.keys():
                stands_for[term] = max(stands_for.get(term, 0.0), table[term] * trust)
        scores: dict[int, float] = {}
        for term, firm in stands_for.items():
            worth = firm * self.telling(term) * entry.rarity
            for number, weight in self._tools_with[term].items():
                if worth * weight > scores.get(number, 0.0):
                    scores[number] = worth * weight
        floor = max(_FAINT, _FAR_BEHIND * max(scores.values(), default=0.0))
        best = sorted([(-score, number) for number, score in scores.items() if score >= floor])
        is_noun, is_code = entry.parts[:1] in "n", not word[-1].isalpha() or "/" in word
        burden = entry.rarity * (1.0 if is_noun and self.lexicon.has_dictionary else 0.5)
        return Pointer(
            entry,
            list(stands_for.items()),
            scores,
            [(number, -score) for score, number in best[:MOST_PUT_FORWARD]],
            frozenset(number for score, number in best[MOST_PUT_FORWARD:] if score == best[0][0]),
            is_noun,
            is_code,
            burden,
        )

    def _shape(self, number: int) -> Shape:
        profile = self.profiles[number]

        def shares(entries: list[Entry]) -> dict[str, float]:
            weights = {each.stem: each.rarity * self.telling(each.stem) for each in entries}
            return {stem: weight / sum(weights.values()) for stem, weight in weights.items()}

        names = [shares(profile.things)]
        if "." in profile.name:  # What comes before the dot may be only a namespace.
            names.append(shares(profile.nouns(profile.name.rpartition(".")[2])))
        opening = NOTHING.union(*(self.lexicon.entry(word).actions for word in words_in(profile.summary)[:1]))
        actions = profile.action.kinds | opening | ({"read"} if profile.tool.kind == "read" else NOTHING)
        wordiness = math.log1p(sum(weight >= DESCRIPTION for weight in profile.terms.values())) - 2
        return Shape(names, shares(profile.nouns(profile.summary)), actions, profile.verbs, wordiness)
