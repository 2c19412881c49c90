"""What kind of action a tool performs, and which requests ask for it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from stalwart_agents.language.tokens import unaccented
from stalwart_agents.language.vocabulary import VOCABULARIES, Language, data

_NAME_WORD = re.compile(r"[A-ZÀ-Þ]+(?![a-zß-ÿ])|[A-ZÀ-Þ]?[a-zß-ÿ]+")
_NAMESPACE = re.compile(r"__|[./:]")
_FIGURES = re.compile(r"[0-9]+")
_FULL_STOP = re.compile(r"[.\n](?:\s|$)")
_ENDING = re.compile(r"(?:ing|ed|ar|er|ir|es|e|a|s)$")
_NOTHING: frozenset[str] = frozenset()


def stem(word: str) -> str:
    """Name the kind of a verb that we do not know, alike for its common forms."""
    root = _ENDING.sub("", word) if 4 < len(word) < 40 else word[:40]
    return "~" + (root[:-1] if root[-2:-1] == root[-1:] else root.removesuffix("e"))


@cache
def related(table: str, name: str) -> frozenset[str]:
    """Give one row of a table in `data/actions.toml`."""
    return frozenset(data("actions")[table].get(name, "").split())


@cache
def refinements() -> frozenset[str]:
    """Give the kinds of verb whose meaning depends on their object."""
    return related("kinds", "grammatical").union(row.split()[0] for row in data("actions")["refined"])


@lru_cache(maxsize=4096)
def refined(kinds: frozenset[str], sorts: frozenset[str]) -> frozenset[str]:
    """Let a verb's object settle what it means: to send money is to pay."""
    found: set[str] = set()
    for kind in kinds:
        found |= _NOTHING.union(*(related("refined", f"{kind} {sort}") for sort in sorts)) or (
            related("refined", kind) or {kind}
        )
    return frozenset(found)


@dataclass(frozen=True, eq=False)
class Action:
    """The kind of action that a tool performs. `action_of` gives like tools the same one, and all it has learnt."""

    #: Its verb classes, such as `pay` or `delete`.
    kinds: frozenset[str]
    #: The sorts of thing that it acts on, such as `file`; empty if its name does not say.
    sorts: frozenset[str]
    #: The verb to finish "you did not ask to…" with.
    words: str

    def _row(self, table: str) -> frozenset[str]:
        return _NOTHING.union(*(related(table, kind) for kind in self.kinds))

    @cached_property
    def _close(self) -> frozenset[str]:
        return self.kinds | self._row("same")

    @cached_property
    def _opposed(self) -> frozenset[str]:
        return self._row("opposed") - self.kinds

    @cached_property
    def _loose(self) -> frozenset[str]:
        return self._close | self._row("also")

    @cached_property
    def _own_sorts(self) -> frozenset[str]:
        return (self.sorts - related("sorts", "vague")) or self.sorts or self._row("about")

    @cached_property
    def _near_sorts(self) -> frozenset[str]:
        rows = [*self._own_sorts, *(f"{kind} {sort}" for kind in self.kinds for sort in self._own_sorts)]
        return self._own_sorts.union(*(related("near", row) for row in rows))

    @cached_property
    def _parts(self) -> frozenset[str]:
        rows = (f"{kind} {sort}" for kind in self.kinds for sort in self._own_sorts)
        return self._own_sorts.union(*(related("parts", row) for row in rows))

    @cached_property
    def asked_by(self) -> frozenset[str]:
        """Every kind of request that can bear on this action."""
        return self._loose | self._row("with_object")

    def is_close(self, kind: str) -> bool:
        """Say whether a kind of request is this action by another name, so that to forbid one forbids the other."""
        return kind in self._close

    def is_like(self, kind: str) -> bool:
        """Say whether a kind of request can ask for this action without naming its object."""
        return kind in self._loose

    def answers(self, kind: str, sorts: frozenset[str], *, wanted: bool = True) -> bool:
        """Say whether a request of this kind, about things of these sorts, speaks of this action."""
        if wanted and kind in self._opposed:
            return False
        if kind in self._close and (kind in related("kinds", "specific") or kind.startswith("~")):
            return True
        guarded = self._own_sorts & related("sorts", "guarded")
        if guarded and (wanted or sorts):
            return kind in self.asked_by and not guarded.isdisjoint(sorts)
        if kind in self._loose:
            # "Invite Bob" may ask to add him somewhere, but not to add just anything.
            sorts = sorts if kind in self._close else sorts or related("about", kind)
            named = sorts - related("sorts", "vague")
            return not named or not self._own_sorts or not self._near_sorts.isdisjoint(sorts)
        return kind in self.asked_by and not self._parts.isdisjoint(sorts)

    @cached_property
    def _cues(self) -> frozenset[str]:
        found: set[str] = set()
        for language in VOCABULARIES:
            lemmas = {
                lemma
                for lemma, kinds in language.kinds.items()
                if not self._close.isdisjoint(refined(kinds, self.sorts))
            }
            found.update(word for word, verb in language.verbs.items() if verb.lemma in lemmas and verb.form != "done")
        return frozenset(found)

    def cued_by(self, words: Iterable[str]) -> bool:
        """Say whether these lower-case words hold a verb of this action, in either language."""
        distinct = set(words)
        if not self._cues.isdisjoint(distinct):
            return True
        if not self._cues.isdisjoint(unaccented(word) for word in distinct if not word.isascii()):
            return True
        stems = tuple(kind[1:] for kind in self.kinds if kind.startswith("~"))
        return bool(stems) and any(stem(word) in self.kinds for word in distinct if word.startswith(stems))


_shared = lru_cache(maxsize=4096)(Action)


def as_write(action: Action, name: str) -> Action:
    """Give the action of a tool that changes something. One named like a read, `get_ride`, obtains that thing."""
    if action.kinds != {"read"}:
        return action
    deeds = (language.deeds.get(word, _NOTHING) for word in _words(name)[-1:] for language in VOCABULARIES)
    kinds = _NOTHING.union(*deeds) or _NOTHING.union(*(related("obtained", sort) for sort in action.sorts))
    return _shared(kinds, action.sorts, min(kinds)) if kinds else action


def action_of(name: str, description: str) -> Action:
    """Tell what a tool does from its name, or failing that from the verb that opens its description."""
    # Figures part words, and say nothing else.
    return _action_of(_FIGURES.sub("0", name[-300:]), _FIGURES.sub("0", description[:300]))


@lru_cache(maxsize=4096)
def _action_of(name: str, description: str) -> Action:
    action = _read_tool(name, description)
    return _shared(action.kinds, action.sorts, action.words)


def _read_tool(name: str, description: str) -> Action:
    segments = [_words(segment) for segment in _NAMESPACE.split(name)]
    sentence = _words(_FULL_STOP.split(description.strip(), 1)[0])[:12]
    # A namespace says whose tool it is, unless the last part is a bare verb: `orders.cancel`.
    named = segments[-1] if len(segments[-1]) > 1 else [word for segment in segments[-2:] for word in segment]
    language = prose = VOCABULARIES[0]
    # A tool that is plainly in the first language is spared the loading of the others.
    if not (named and _known(named, language) == len(named) and _described(sentence or named, language)):
        language = max(VOCABULARIES, key=lambda each: _known(named, each) * 10 + _known(sentence[:3], each))
        prose = max((language, *VOCABULARIES), key=lambda each: _known(sentence, each))
    described = _described(sentence, prose)
    action = _named(named, language, described) or _named([w for s in segments for w in s], language, described)
    unknown = [word for word in named if not _known([word], language)]
    # An unknown word may be a product's name, but it is the verb if the description opens with it.
    verbs = [word for word in unknown if sentence and stem(word) == stem(sentence[0])]
    if action and not (verbs and verbs[0] == named[0]):
        return action if action.sorts or not described else Action(action.kinds, described.sorts, action.words)
    verbs = verbs or unknown or named[:1]
    stems = frozenset(map(stem, verbs))
    if described:
        return Action(described.kinds | stems, _sorts(named, language) or described.sorts, described.words)
    return Action(stems, _sorts(named, language), verbs[0] if verbs else "do")


def _words(text: str) -> list[str]:
    words = " ".join(_NAME_WORD.findall(text.replace("-mail", "mail"))).lower()
    return words.split() if words.isascii() else [unaccented(word) for word in words.split()]


def _known(words: list[str], language: Language) -> int:
    return sum(word in language.verbs or word in language.sorts or word in language.roles for word in words)


def _sorts(words: list[str], language: Language) -> frozenset[str]:
    found: set[str] = set()
    at = 0
    while at < len(words):
        pair = language.sorts.get(" ".join(words[at : at + 2]))
        found |= pair or language.sorts.get(words[at], _NOTHING)
        at += 2 if pair else 1
    return frozenset(found)


def _described(sentence: list[str], language: Language) -> Action | None:
    """Read "Sends a parcel to…" or "Use this tool to send a parcel…"."""
    skipped = language.table("tools")["preamble"].split()
    for at, word in enumerate(sentence):
        if word not in skipped:
            forms = (word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y")
            verb = next((form for form in forms if form in language.verbs), None)
            rest = sentence[at + 1 :]
            end = next((n for n, each in enumerate(rest) if "aside" in language.roles.get(each, ())), len(rest))
            # "Returns the…" speaks of the function's result.
            return _action([verb, *rest[:end]], 0, language) if verb and word not in ("returns", "retorna") else None
    return None


def _named(words: list[str], language: Language, described: Action | None) -> Action | None:
    """Find the verb in a name. In `order_cancel` and `email_send` the first word could be one, but is the object."""
    if not set(language.table("tools")["broad"].split()).isdisjoint(words) and "message" not in _sorts(words, language):
        return Action(related("kinds", "broad"), _sorts(words, language), "change")
    end = next((at for at, word in enumerate(words) if at and "place" in language.roles.get(word, ())), len(words))
    verbs = [
        at for at, word in enumerate(words[:end]) if word in language.verbs and language.verbs[word].form == "base"
    ]
    if not verbs:
        deed = next((word for word in reversed(words) if word in language.deeds), None)
        # An unknown word before it may be the verb: `dispute_payment` pays nothing.
        if deed and not described and (words[0] == deed or _known(words[:1], language)):
            return Action(kinds := language.deeds[deed], _sorts(words, language), min(kinds))
        return None
    at = min(
        verbs,
        key=lambda at: (
            words[at] in language.sorts,
            not described or described.words != language.verbs[words[at]].lemma,
        ),
    )
    action = _action(words, at, language)
    if action and described and (words[at] in language.sorts or words[at] in language.table("tools")["vague"].split()):
        # The "verb" may be a noun (`order_tool`) or an HTTP method, so the description has its say.
        kinds = action.kinds | (described.kinds - {"read"})
        verb = action.words if kinds == action.kinds else described.words
        return Action(kinds, action.sorts or described.sorts, verb)
    return action


def _action(words: list[str], at: int, language: Language) -> Action | None:
    """Give the action of the verb at `at`, with the other words as its object."""
    lemma = language.verbs[words[at]].lemma
    rest = words[:at] + words[at + 1 :]
    lemma = next((f"{lemma} {word}" for word in language.particles.get(lemma, ()) if word in rest), lemma)
    kinds = language.kinds.get(lemma, _NOTHING)
    for joiner, other in zip(words[at + 1 :], words[at + 2 :], strict=False):
        if not {"and", "or"}.isdisjoint(language.roles.get(joiner, ())) and other in language.verbs:
            kinds |= language.kinds.get(language.verbs[other].lemma, _NOTHING)
    end = next((n for n, word in enumerate(rest) if n > at and "place" in language.roles.get(word, ())), len(rest))
    nouns = [word for word in rest[:end] if word in language.sorts or word in language.deeds]
    head = nouns[-1 if language.head_last else 0] if nouns else ""
    kinds = refined(kinds, language.sorts.get(head, _NOTHING))
    if head in language.deeds and "light" in kinds:
        kinds = with_deed(kinds, language.deeds[head])
        lemma = min(language.deeds[head]) if kinds == language.deeds[head] else lemma
    kinds -= related("kinds", "grammatical")
    # A request to read must not unlock a tool that also changes something.
    kinds = kinds - {"read"} or kinds
    if kinds == {"pay"} and "pay" not in language.kinds.get(lemma, ()):
        lemma = "pay"
    return Action(kinds, _sorts(rest, language), lemma) if kinds else None


def with_deed(kinds: frozenset[str], deed: frozenset[str]) -> frozenset[str]:
    """Give the kinds of a light verb with its noun. "Create a payment" only pays; "create a comment" also creates."""
    return deed if deed & related("kinds", "overriding") else deed | (kinds & related("kinds", "making"))
