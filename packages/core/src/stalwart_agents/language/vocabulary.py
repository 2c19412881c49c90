"""The languages we read. Each one's words live in `data/`, and are loaded when first needed."""

from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from stalwart_agents.errors import UsageError
from stalwart_agents.language.tokens import unaccented

Form: TypeAlias = Literal["base", "ing", "done"]


@cache
def data(name: str) -> dict[str, Any]:
    """Read one of the files in `data/`."""
    import tomllib  # A program that only checks reads never pays for this import.

    return tomllib.loads((Path(__file__).parent / "data" / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def file_endings() -> frozenset[str]:
    """Give the endings that make a token the name of a file."""
    return frozenset(data("endings")["files"].split())


def listed(text: str) -> list[str]:
    """Read a list of the data files: spaces part its entries, and `_` joins the words of a phrase."""
    if text.isascii():
        return [entry.replace("_", " ") for entry in text.split()]
    return [" ".join(map(unaccented, entry.split("_"))) for entry in text.split()]


def _by_word(table: dict[str, str]) -> dict[str, frozenset[str]]:
    """Turn lists of words by class into the classes of each word."""
    classes: dict[str, frozenset[str]] = {}
    for name, entries in table.items():
        for word in listed(entries):
            classes[word] = classes.get(word, frozenset()) | {name}
    return classes


class Verb(NamedTuple):
    """One form of a verb: `base` can give an order, `ing` is a gerund and `done` a past participle."""

    lemma: str
    form: Form


class Language:
    """The words and conventions of one language. Get one from `get_language`."""

    def __init__(self, code: str, file: str, *, day_first: bool) -> None:
        self.code = code
        #: Whether 03/04 is the third of April.
        self.day_first = day_first
        self._file = file

    def __repr__(self) -> str:
        return f"get_language({self.code!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return get_language, (self.code,)

    def table(self, name: str) -> dict[str, Any]:
        """Give one section of the language's file."""
        section: dict[str, Any] = data(self._file)[name]
        return section

    @cached_property
    def head_last(self) -> bool:
        """Whether a compound ends with the noun that it is about."""
        return bool(self.table("tools")["head_last"])

    @cached_property
    def roles(self) -> dict[str, frozenset[str]]:
        """The parts that each grammar word or phrase can play."""
        return _by_word(self.table("grammar"))

    @cached_property
    def delegation(self) -> dict[str, frozenset[str]]:
        """The words with which a person hands the choice of action to a text."""
        return self._sets("delegation")

    @cached_property
    def plans(self) -> dict[str, frozenset[str]]:
        """The words with which a person says what they mean to have done, and that it can wait."""
        return self._sets("plans")

    def _sets(self, table: str) -> dict[str, frozenset[str]]:
        return {name: frozenset(listed(entries)) for name, entries in self.table(table).items()}

    @cached_property
    def kinds(self) -> dict[str, frozenset[str]]:
        """The kinds of action that each verb names, by its dictionary form and any particle ("call off")."""
        return _by_word(self.table("verbs"))

    @cached_property
    def particles(self) -> dict[str, list[str]]:
        """The words that change each verb's meaning when they follow it."""
        found: dict[str, list[str]] = {}
        for lemma, _, particle in (entry.partition(" ") for entry in self.kinds):
            if particle:
                found.setdefault(lemma, []).append(particle)
        return found

    @cached_property
    def verbs(self) -> dict[str, Verb]:
        """Every form of every verb."""
        endings, forms = self.table("endings"), {}
        lemmas = {
            entry.partition("_")[0]: None for entries in self.table("verbs").values() for entry in entries.split()
        }
        ending_of = {
            lemma: next(end for at in range(len(lemma) + 2) if (end := f"^{lemma}"[at:]) in endings) for lemma in lemmas
        }
        form: Form
        for form in ("done", "ing", "base"):  # Where two forms are spelt alike, the later one is kept.
            for lemma in lemmas:
                ending = ending_of[lemma]
                root, verb = lemma.removesuffix(ending.lstrip("^")), Verb(unaccented(lemma), form)
                for suffix in endings[ending][form]:
                    forms[unaccented(root + suffix.replace("=", root[-1:]))] = verb
        return forms

    @cached_property
    def sorts(self) -> dict[str, frozenset[str]]:
        """The sorts of thing that each noun names, singular or plural."""
        return self._with_plurals(_by_word(self.table("nouns")))

    @cached_property
    def deeds(self) -> dict[str, frozenset[str]]:
        """The kinds of action that each noun names: "payment", "cancellation"."""
        return self._with_plurals(_by_word(self.table("deeds")))

    def _with_plurals(self, nouns: dict[str, frozenset[str]]) -> dict[str, frozenset[str]]:
        rules = self.table("plurals").items()
        return {
            noun.removesuffix(ending) + plural: classes
            for noun, classes in nouns.items()
            for ending, plural in rules
            if noun.endswith(ending)
        } | nouns

    @cached_property
    def phrases(self) -> dict[str, list[list[str]]]:
        """The grammar's and the nouns' phrases by their first word, longest first."""
        found: dict[str, list[list[str]]] = {}
        entries = (entry.split() for entry in {*self.roles, *self.sorts, *self.deeds} if " " in entry)
        for phrase in sorted(entries, key=len, reverse=True):
            found.setdefault(phrase[0], []).append(phrase)
        return found

    @cached_property
    def starters(self) -> frozenset[str]:
        """The words that we know can open a sentence."""
        return frozenset({*self.roles, *self.phrases, *self.verbs})


_LANGUAGES = {
    "en": Language("en", "en", day_first=False),
    "en-us": Language("en-US", "en", day_first=False),
    "en-gb": Language("en-GB", "en", day_first=True),
    "pt-br": Language("pt-BR", "pt-BR", day_first=True),
}
_LANGUAGES["pt"] = _LANGUAGES["pt-br"]

#: One language for each vocabulary. A tool may be named in either, whatever its users speak.
VOCABULARIES = (_LANGUAGES["en"], _LANGUAGES["pt-br"])


def get_language(code: str) -> Language:
    """Give the language with this code, in any letter case; an unknown code raises `UsageError`."""
    language = _LANGUAGES.get(code.strip().lower().replace("_", "-")) if isinstance(code, str) else None
    if language is None:
        raise UsageError(f"unknown language {code!r}: use `en`, `en-US`, `en-GB` or `pt-BR`")
    return language
