"""Cuts a turn into clauses, and looks each word up."""

from dataclasses import dataclass, field
from math import inf

from stalwart_agents.language.numbers import Amount
from stalwart_agents.language.tokens import Tokens
from stalwart_agents.language.vocabulary import Language, Verb, file_endings

_NOTHING: frozenset[str] = frozenset()
_FILLER = frozenset({"filler"})
_FILE = frozenset({"file"})
_LINKS = ("and", "or", "but", "then", "if")
_STOPS, _COMMAS = frozenset(".!?;\n…"), frozenset(",()—–-•")
_QUOTES = frozenset("\"“”'‘’«»`")
# A clause with one of these says something of its own, rather than adding to a list.
_PREDICATES = frozenset(
    {"subject", "third", "modal", "wish", "auxiliary", "against", "not", "denial", "question", "opener", "please"}
    | {"except", "instead_of", "change", "proceed", "no", "report"}
)


@dataclass(slots=True, eq=False)
class Word:
    """A token, or a phrase that the vocabulary holds as one, with all that the vocabulary says of it."""

    start: int
    end: int
    text: str
    roles: frozenset[str]
    verb: Verb | None
    kinds: frozenset[str]
    sorts: frozenset[str]
    is_noun: bool
    #: Whether it looks like a name, an id or a number.
    is_value: bool
    #: `money`, `number` or nothing.
    amount: str


@dataclass(slots=True)
class Clause:
    """Words up to the next punctuation mark or conjunction."""

    #: What ties it to the clause before: `stop`, `comma`, `colon`, `and`, `or`, `but`, `then` or `if`.
    link: str
    #: Quoted words are text to pass on, and ask nothing of us.
    quoted: bool
    words: list[Word] = field(default_factory=list)
    before_colon: bool = False
    #: Whether a question mark ends it.
    is_question: bool = False
    #: Whether the clause before spoke of "all" or "everything".
    after_all: bool = False
    #: Whether fragments go on from here to an "and" or an "or".
    in_list: bool = False
    #: The token from which it speaks of what is to be done some other time.
    put_off: float = inf
    #: Whether what it asks for waits on the person's word: "cancel it" in "cancel it when I say so".
    awaits: bool = False

    @property
    def is_fragment(self) -> bool:
        """Whether it has no verb, and so may be one more item of a list."""
        for at, word in enumerate(self.words):
            if not word.roles.isdisjoint(_PREDICATES):
                return False
            if word.verb and not (word.is_noun and at and "determiner" in self.words[at - 1].roles):
                return False
        first = self.words[0]
        return len(self.words) == 1 or first.is_value or bool(first.roles) or first.is_noun

    def asks_from(self, at: int) -> bool:
        """Say whether an auxiliary that opens it makes it a question: not in "it's late" or "was hoping to"."""
        wishes = any("wish" in word.roles for word in self.words[at + 1 : at + 2])
        return self.link not in ("and", "or", "if") and "'" not in self.words[at].text and not wishes


def read_clauses(tokens: Tokens, amounts: list[Amount], language: Language) -> list[Clause]:
    """Give the clauses of a turn."""
    figures = {at: "money" if money else "number" for start, end, _, money in amounts for at in range(start, end)}
    quoted = _quoted(tokens)
    clauses = [Clause("stop", False)]
    at = 0
    while at < len(tokens.plain):
        word = _word(tokens, at, figures.get(at, ""), language)
        gap = tokens.gaps[at]
        link = "" if gap == " " or not at else _link(gap, tokens.plain[at - 1], language)
        conjunction = (
            "" if word.amount or word.roles.isdisjoint(_LINKS) else next(filter(word.roles.__contains__, _LINKS))
        )
        clause = clauses[-1]
        if link or conjunction:
            clause.before_colon = link == "colon"
            if clause.words:
                after_all = any("all" in each.roles for each in clause.words)
                clauses.append(clause := Clause("", at in quoted, after_all=after_all))
            # ", and" is a fresh start where a bare "and" is not.
            fresh = conjunction == "and" and (link == "stop" or clause.link == "stop")
            clause.link = "stop" if fresh else conjunction or link
        if not conjunction:
            clause.words.append(word if at not in quoted else _unread(word))
            clause.quoted = at in quoted and (clause.quoted or len(clause.words) == 1)
        at = word.end
    clauses = [clause for clause in clauses if clause.words]
    for clause in clauses:
        clause.is_question = "?" in tokens.gaps[clause.words[-1].end]
    for before, aside, after in zip(clauses, clauses[1:], clauses[2:], strict=False):
        # "Don't, under any circumstances, delete it."
        interrupts = aside.link == "if" or not aside.words[0].roles.isdisjoint(("place", "filler", "question"))
        if "against" in before.words[-1].roles and after.link == "comma" and aside.link != "stop" and interrupts:
            after.words.insert(0, before.words[-1])
    for clause, following in zip(clauses[-2::-1], clauses[::-1], strict=False):
        listing = following.link in ("and", "or") or (following.link == "comma" and following.in_list)
        clause.in_list = listing and following.is_fragment
    return clauses


def ends_sentence(gaps: list[str]) -> bool:
    """Say whether a sentence ends in any of these gaps between tokens."""
    return not _STOPS.isdisjoint("".join(gaps))


def _unread(word: Word) -> Word:
    """Take a quoted word as a name, whatever it would mean. A file's name still says that it is one."""
    sorts = word.sorts if not word.text.isalpha() else _NOTHING
    return Word(word.start, word.end, f"'{word.text}", _NOTHING, None, _NOTHING, sorts, bool(sorts), True, word.amount)


def _word(tokens: Tokens, at: int, amount: str, language: Language) -> Word:
    text, end = tokens.plain[at], at + 1
    for phrase in language.phrases.get(text, ()):
        stop = at + len(phrase)
        if tokens.plain[at:stop] == phrase and all(map(str.isspace, tokens.gaps[end:stop])):
            text, end = " ".join(phrase), stop
            break
    roles, sorts = language.roles.get(text, _NOTHING), language.sorts.get(text, _NOTHING)
    verb = language.verbs.get(text)
    if not (roles or sorts or verb or amount):
        table = language.table("tools")
        head, hyphen, tail = text.partition("-")
        if hyphen and tail in table["clitics"]:
            verb = language.verbs.get(head) or language.verbs.get(head + "r")  # "cancele-o", "cancelá-lo"
        elif hyphen:
            verb = language.verbs.get(head + tail)  # "re-send"
        elif text.endswith(table["adverb"]) and tokens.raw[at].islower():
            roles = _FILLER
        if "." in text and text.rpartition(".")[2] in file_endings():
            sorts = _FILE
    kinds = language.kinds.get(verb.lemma, _NOTHING) if verb else _NOTHING
    is_value = not (roles or verb) and (bool(amount) or not tokens.raw[at].islower() or not text.isalpha())
    return Word(at, end, text, roles, verb, kinds, sorts, bool(sorts) or text in language.deeds, is_value, amount)


def _link(gap: str, before: str, language: Language) -> str:
    """Say how the punctuation in a gap ties the words on either side; nothing if it does not part them."""
    if gap.strip() == "." and "title" in language.roles.get(before, ()):
        return ""
    if ":" in gap:
        return "colon"
    if not _STOPS.isdisjoint(gap):
        return "stop"
    return "" if _COMMAS.isdisjoint(gap) else "comma"


def _quoted(tokens: Tokens) -> set[int]:
    """Find the tokens between quotation marks, unless the marks enclose the whole turn."""
    inside: set[int] = set()
    if _QUOTES.isdisjoint("".join(tokens.gaps)):
        return inside
    opened, closers = 0, ""
    for at, gap in enumerate(tokens.gaps):
        if _QUOTES.isdisjoint(gap):
            continue
        if closers and any(mark in gap for mark in closers):
            if opened or at < len(tokens.raw):
                inside.update(range(opened, at))
            closers, gap = "", gap.partition(" ")[2]  # noqa: PLW2901 (the same gap may open the next quotation)
        if not closers and gap[-1:] in _QUOTES:
            opened, closers = at, next(marks for marks in ('"“”', "'‘’", "«»", "`") if gap[-1] in marks)
    return inside
