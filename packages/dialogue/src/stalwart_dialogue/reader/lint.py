"""Finds what in a catalogue would keep the reader from serving it well."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.language import Language, get_language
from stalwart_dialogue.reader.index import SUMMARY, Index
from stalwart_dialogue.reader.lexicon import lexicon_of
from stalwart_dialogue.reader.vocabulary import Vocabulary
from stalwart_dialogue.wording import words_in


class Lint(NamedTuple):
    """One thing to mend. `str(lint)` is its message."""

    rule: Literal["no-undo", "indistinct", "grammar-name"]
    tools: tuple[str, ...]
    message: str

    def __str__(self) -> str:
        return self.message


def lint(catalogue: object, *, language: str | Language = "en", vocabulary: Vocabulary | None = None) -> list[Lint]:
    """List writes with no undo, tools that the reader cannot tell apart, and names that it takes for grammar."""
    tools = (catalogue if isinstance(catalogue, Catalogue) else Catalogue(catalogue)).tools.values()
    lexicon = lexicon_of(language if isinstance(language, Language) else get_language(language))
    index, learnt = Index(tools, lexicon, Vocabulary()), vocabulary or Vocabulary()
    return [*_no_undo(index), *_indistinct(index, learnt), *_grammar_names(index, learnt)]


def _no_undo(index: Index) -> Iterator[Lint]:
    undoes = {profile.tool.undo for profile in index.profiles}
    for tool in (profile.tool for profile in index.profiles):
        if tool.kind != "read" and not (tool.undo or tool.fetches or tool.name in undoes):
            message = f"`{tool.name}` is a write with no undo, so a failed run leaves it done: declare its `undo`"
            yield Lint("no-undo", (tool.name,), message)


def _indistinct(index: Index, vocabulary: Vocabulary) -> Iterator[Lint]:
    """Group tools of one action whose names, and summaries, say nothing that the others' do not."""
    groups = defaultdict(list)
    for profile in index.profiles:
        nouns = frozenset(each.stem for each in (*profile.things, *profile.nouns(profile.summary)))
        learnt = frozenset(
            stem for each in vocabulary.tools.get(profile.name, ()) for stem in index.lexicon.stems(each)
        )
        action = frozenset({"read"}) if profile.tool.kind == "read" else profile.action.kinds
        groups[action, profile.lists, nouns | learnt].append(profile.name)
    for names in groups.values():
        if len(names) > 1:
            shown = " and ".join(f"`{name}`" for name in names)
            message = f"{shown} have the same telling words: say in each name, or its first sentence, how it differs"
            yield Lint("indistinct", tuple(names), message)


def _grammar_names(index: Index, vocabulary: Vocabulary) -> Iterator[Lint]:
    for profile in index.profiles:
        if index.lexicon.stop.issuperset(words_in(profile.name)) and not vocabulary.tools.get(profile.name):
            described = any(weight == SUMMARY for weight in profile.terms.values())
            effect = "only its description can lead to it" if described else "no turn can reach it"
            message = f"the reader takes the name `{profile.name}` for grammar, so {effect}: name what it acts on"
            yield Lint("grammar-name", (profile.name,), message)
