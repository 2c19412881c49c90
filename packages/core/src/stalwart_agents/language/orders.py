"""Finds a plain order or wish in a skimmed turn, looking only at its own clause.

It is asked only of turns that negate nothing, so one order that surely asks for the action settles the matter.
"""

import re
from functools import cache
from typing import NamedTuple

from stalwart_agents.language.actions import Action, refinements
from stalwart_agents.language.meaning import NOTHING
from stalwart_agents.language.objects import FILE, NUMBER, SUM, WISH, Order, Phrase, nouns_of, order_of, read_phrase
from stalwart_agents.language.signs import any_of, plain, runs_of, signs_of
from stalwart_agents.language.skim import Skim
from stalwart_agents.language.tokens import unaccented
from stalwart_agents.language.vocabulary import Language, file_endings, listed

_LINKS = frozenset(("and", "or", "but", "then", "if"))
_WORD = r"[\w#@$£€/][\w@$/%-]*+(?:[.,:']\w[\w@/-]*+)*"
# A word, an id or an e-mail address: nothing that could be a file, or two words.
_SIMPLE = r"(?:[\w#@][\w-]*+|[\w.+-]++@[\w.-]+\.(?:com|org|net|br))"
# Punctuation that surely ends a clause.
_END = r"([.,;:!?)]+ | \(| [-–—;] | \0;| $)?"
_QUOTE = re.compile(r"""["“”‘«»`'](?<!\w')""").search
_QUOTED = re.compile(r""" (?:"([^"]*)"|“([^"“”]*)”|'([^']*)'|`([^`]*)`)(?=[ .,;:!?])""")
_NAME = re.compile(r"[\w/@-]+(?:\.[\w/@-]+)+").fullmatch
_FIGURE = re.compile(
    r"([$£€]?)[1-9](?:[0-9]{0,2}(?:,[0-9]{3}(?:\.[0-9]{2})?|\.[0-9]{3},[0-9]{2})|[0-9]{0,17}(?:[.,][0-9]{1,2})?)"
)


class Lead(NamedTuple):
    """A verb that may ask for an action."""

    is_noun: bool
    #: If it asks for the action whatever its object, the words that could still change its meaning.
    sure_without: frozenset[bytes] | None = None


class Orders:
    """How one language gives a plain order."""

    def __init__(self, language: Language) -> None:
        self._language, self._nouns, self._signs = language, nouns_of(language), signs_of(language)
        signs, table = self._signs, {name: unaccented(text) for name, text in language.table("orders").items()}
        titles = "".join(rf"(?<!\b{re.escape(title)}\. )" for title in signs.with_role("title"))
        ands, thens, pleases = ("|".join(map(signs.alone, listed(table[name]))) for name in ("and", "then", "please"))
        fillers = any_of(listed(table["fillers"]))
        self._find = re.compile(
            rf" (?:({ands}) |(?:{thens}) |(?<=^ )|(?<=[,;!?] )|(?=(?:{pleases}) )|(?<=[^.]\. ){titles}|(?<=[:—] )())"
            rf"(?:(?:({pleases})|({table['asking']})|{fillers}) )*(?:{table['wishing']}|([a-z]+))(?=[.,;:!?]* )"
        ).search
        # The reader takes an adverb for a filler, which no table of ours shows.
        ends = rf"(?<!{language.table('tools')['adverb']})(?=[.,;:!?)]* )"
        self._start = re.compile(rf"(?: {_FIGURE.pattern}{ends})?((?: {_SIMPLE}{ends}){{0,5}}){_END}").match
        self._clause = re.compile(rf"((?: {_WORD}{ends}){{0,25}}){_END}").match
        self._of = tuple(f" {word} " for word in signs.with_role("of"))
        #: Words that can carry a mood over "and" or a colon, and words that can show a verb to be a noun.
        self._moods = signs.telling(signs.with_role("question", "report", "auxiliary"))
        self._reports = signs.telling(signs.with_role("report"))
        self._noun_signs = signs.telling(signs.with_role("auxiliary", "happened", "denial"))
        self._labels = self._noun_signs | runs_of(signs.with_role("label"))
        #: For each action, what the verbs met so far can do for it.
        self._leads: dict[Action, dict[str, Lead | None]] = {}

    def ask_for(self, action: Action, skim: Skim) -> bool:
        """Say whether a clause of the skimmed turns surely asks for the action."""
        text = skim.spaced
        text = (text.lower() if text.isascii() else plain(text)).replace("\n", " ; ")
        last = len(text)
        if ('"' in text or "'" in text or "`" in text or not text.isascii()) and _QUOTE(text):
            text = _QUOTED.sub(self._unquoted, text)
            last = quote.start() if (quote := _QUOTE(text)) else len(text)
        leads = self._leads.get(action) or self._leads.setdefault(action, {WISH: _WISHING})
        found = self._find(text)
        while found and (end := found.end()) <= last:
            joined, colon, please, asking, verb = found.groups()
            if verb is None:
                verb = WISH
            elif verb not in leads and verb in self._language.verbs:
                leads[verb] = self._weigh(verb, action)
            lead = leads.get(verb)
            if lead and not please and (joined or colon is not None):
                moods = self._moods if joined else self._reports
                if not moods.isdisjoint(skim.runs) and not moods.isdisjoint(runs_of([text[: found.start()]])):
                    lead = None
            if lead:
                may_be_noun = lead.is_noun and not (please or asking)
                if may_be_noun and joined and text.startswith(self._of, end):
                    pass  # "my calendar and email from Bob"
                elif (
                    lead.sure_without is not None
                    and lead.sure_without.isdisjoint(skim.runs)
                    and (
                        not may_be_noun
                        or (not joined and text[end : end + 2].strip().isalnum() and self._labels.isdisjoint(skim.runs))
                    )
                ) or self._object_fits(action, verb, may_be_noun, skim, text, end):
                    return True
            found = self._find(text, end)
        return False

    def _weigh(self, word: str, action: Action) -> Lead | None:
        language = self._language
        lemma, form = language.verbs[word]
        if form != "base" or language.roles.get(word, NOTHING) - {"deed", "causative", "proceed", "particle"}:
            return None
        kinds, particles = language.kinds.get(lemma, NOTHING), language.particles.get(lemma, ())
        is_noun = word in language.sorts or word in language.deeds
        if not kinds.isdisjoint(refinements()):
            return Lead(is_noun)
        if kinds.isdisjoint(action.asked_by):
            return Lead(is_noun) if particles else None
        if not any(action.is_close(kind) and action.answers(kind, frozenset({"?"})) for kind in kinds):
            return Lead(is_noun)
        seconds = (phrase[1] for phrase in language.phrases.get(word, ()))
        return Lead(is_noun, runs_of((*particles, *seconds, *self._signs.myself)))

    def _object_fits(self, action: Action, verb: str, may_be_noun: bool, skim: Skim, text: str, at: int) -> bool:
        """Try the first words after a verb, and only then the rest of its clause."""
        start = self._start(text, at)
        sign, first, end = start.groups() if start else (None, "", None)
        words = tuple(map(self._nouns.known, first.split()))
        if sign is not None:
            words = (SUM if sign else NUMBER, *words)
        order = order_of(action, self._language, verb, words, end is not None)
        if order and (not may_be_noun or self._is_verb(order, skim)) and order.holds_beside(skim.runs, self._nouns):
            return True
        clause = None if end or (order and order.phrase.whole) else self._clause(text, at)
        phrase = clause and self._read_clause(verb, clause, skim)
        if not phrase:
            return False
        order = Order(action, phrase)
        return (not may_be_noun or self._is_verb(order, skim)) and order.holds_beside(skim.runs, self._nouns)

    def _is_verb(self, order: Order, skim: Skim) -> bool:
        known = order.phrase.is_verb
        return self._noun_signs.isdisjoint(skim.runs) if known is None else known

    def _read_clause(self, verb: str, clause: re.Match[str], skim: Skim) -> Phrase | None:
        """Read a whole object, unless the reader might cut it into other words."""
        words = clause[1].split()
        for at, word in enumerate(words):
            if word.isalpha():
                continue
            ending = word.rpartition(".")[2]
            runs_on = ending != word and ending in self._language.starters and word not in skim.text  # "the file.Then"
            if figure := _FIGURE.fullmatch(word):
                words[at] = SUM if figure[1] else NUMBER
            elif "," in word or (":" in word and not word[0].isdecimal()) or runs_on:
                return None
            elif ending != word and ending in file_endings():
                words[at] = FILE
        return read_phrase(self._language, verb, tuple(map(self._nouns.known, words)), clause[2] is not None)

    def _unquoted(self, quotation: re.Match[str]) -> str:
        """Blank out a quotation that can neither end a clause nor hide a file's name."""
        text, roles = quotation[quotation.lastindex or 0], self._language.roles
        if _NAME(text):
            return f" {text}"
        words = text.split(" ")
        simple = all(word.isalnum() and _LINKS.isdisjoint(roles.get(word, ())) for word in words)
        return " _" * len(words) if simple else quotation[0]


_WISHING = Lead(False)

orders_of = cache(Orders)
