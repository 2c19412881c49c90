"""Requests to start from: one made of a tool's own words, and those that the team gives."""

import re
from typing import NamedTuple

from stalwart_agents.language import Language, get_language
from stalwart_agents.language.tokens import unaccented
from stalwart_agents.language.vocabulary import listed
from stalwart_dialogue.reader.index import Profile
from stalwart_dialogue.reader.lexicon import Lexicon, lexicon_of
from stalwart_dialogue.reader.turn import Turn
from stalwart_dialogue.wording import data, file_of, words_in

_AN_ID = "4411"


class Request(NamedTuple):
    """A request, and its halves. One that gives no order ("where is my parcel?") has none."""

    said: str
    #: The verb, in its dictionary form.
    verb: str = ""
    thing: str = ""


def given(text: str, lexicon: Lexicon) -> Request:
    """Cut a request in two after its verb."""
    turn = Turn(text, lexicon)
    opening, at = turn.opening(0, len(turn.raw))
    if opening != "order" or len(turn.parts) > 1:
        return Request(text)
    verb = lexicon.language.verbs.get(turn.plain[at])
    rest = turn.gaps[at + 1] + turn.typed(at + 1, len(turn.raw)) + turn.gaps[-1]
    return Request(text, verb.lemma if verb else turn.plain[at], rest.strip().rstrip(".?!"))


def own(profile: Profile, lexicon: Lexicon) -> Request | None:
    """Make a request of a tool's name; None if it has no verb, or cannot be put into the language."""
    language, table = lexicon.language, data("wordings", file_of(lexicon.language))
    name = words_in(re.split(r"__|/", profile.name)[-1])
    verb = unaccented(profile.action.words)
    if (not profile.changes and not profile.action.kinds - {"read"}) or profile.tool.kind == "read":
        english = lexicon_of(get_language("en"))
        is_verb = name[1:] and (name[0] == "get" or lexicon.is_looking(name[0]) or english.is_looking(name[0]))
        verb, nouns = listed(table["verbs"][0])[0], name[bool(is_verb) :]
    elif (verb in name and name[:1] != [verb]) or verb.split()[0] in name:
        nouns = [word for word in name if word not in verb.split()]
    else:
        verb, nouns = "".join(name[:1]), name[1:]
    if not language.head_last:
        verb, nouns = _in_portuguese(verb, nouns, language)
    # The first word of `tire_pressure` could be a verb, but nothing says that it is one.
    may_be_verb = (profile.unclear_verb or profile.changes) and "v" in lexicon.entry(verb).parts
    if not (verb and nouns and (verb.split()[0] in language.verbs or may_be_verb)):
        return None
    has_id = not profile.lists and any(slot.holds == "id" and slot.required for slot in profile.slots)
    is_new = not profile.action.kinds.isdisjoint(("create", "add", "book", "buy", "send"))
    article = table["indefinite" if is_new and not profile.lists else "article"]
    is_one = has_id and not is_new
    words = [*nouns, _AN_ID] if is_one else nouns if nouns[0] in lexicon.stop else [article, *nouns]
    thing = re.sub("^a (?=[aeio])", "an ", " ".join(words).strip()) if language.head_last else " ".join(words).strip()
    return Request(f"{verb} {thing}", verb, thing)


def _in_portuguese(verb: str, nouns: list[str], language: Language) -> tuple[str, list[str]]:
    """Translate an English name word by word; give no nouns if the glossary lacks one."""
    glossary, english = data("reader", "pt-BR")["glossary"], lexicon_of(get_language("en"))
    verbs = (language.verbs.get(word) for word in listed(glossary.get(verb, verb)))
    verb = next((each.lemma for each in verbs if each and each.form == "base"), "")
    found = [glossary.get(noun) or glossary.get(noun.removesuffix("s"), "") for noun in nouns]
    if all(found):
        words = [each.split()[0] for each in reversed(found)]
        if nouns and nouns[-1] not in glossary:
            words[0] = re.sub("ãos$", "ões", words[0] + "s")
        return verb, " de ".join(words).split()
    is_english = all(english.entry(noun).parts or noun in english.stop for noun in nouns)
    return verb, [] if is_english and not all(noun in language.sorts for noun in nouns) else nouns
