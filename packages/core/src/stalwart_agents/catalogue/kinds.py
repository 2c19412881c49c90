"""Tells a read from a write by a tool's name, description and arguments.

A tool is a read only when something says so and nothing says otherwise. The words are in `data/kinds.txt`.
"""

from collections.abc import Mapping
from typing import NamedTuple

from stalwart_agents.catalogue.fields import Field
from stalwart_agents.catalogue.prose import READS, WRITES, Opening, opening, promises_read_only, side_effect
from stalwart_agents.catalogue.vocabulary import Words, first_sentence, lists, name_words, sentences, singular, terms

_V = lists("kinds")
_RECORDS = lists("flows")["records"]
_NOUN_VERBS = _V["writes_or_nouns"] - _RECORDS
_ACTS = WRITES | _V["light"]


class Finding(NamedTuple):
    """Whether a tool changes anything, and the evidence."""

    reads: bool
    reason: str
    #: A write only for want of evidence, so that an annotation may settle it.
    guessed: bool = False


def classify(words: Words, description: str, fields: Mapping[str, Field]) -> Finding:
    """Say whether a tool, given the words of its name, only reads."""
    prose = sentences(description)
    sentence = prose[0] if prose else ()
    opens, verb = opening(prose, words)
    if _is_sum_or_thought(words, fields):
        return Finding(True, "it only computes")
    if _converts(words, sentence, fields):
        finding = Finding(True, "it only converts a value")
    else:
        finding = _writing_name(words, opens) or _reading_name(words, opens) or _no_verb(words, opens, sentence, fields)
    if not finding.reads and not finding.guessed:
        return finding
    if effect := (verb if opens == "writes" else side_effect(prose)):
        return Finding(False, f"its description says `{effect}`")
    if reason := _writing_argument(fields):
        return Finding(False, reason)
    if program := program_argument(words, sentence, fields):
        if promises_read_only([words, *prose[:2], first_sentence(fields[program].description)], prose):
            return Finding(True, "it runs only read-only queries")
        return Finding(False, f"it runs whatever `{program}` holds", guessed=_V["runs"].isdisjoint(words))
    return finding


def _says(reads: bool, phrase: str, *, guessed: bool = False) -> Finding:
    return Finding(reads, f"its name says `{phrase.replace('_', ' ')}`", guessed)


def _reader(words: Words) -> int | None:
    return next(
        (index for index, word in enumerate(words) if word in READS or (index == 0 and word in _V["questions"])), None
    )


def _writing_name(words: Words, opens: Opening) -> Finding | None:
    """Find a word in the name that can only be a write's verb."""
    reader = _reader(words)
    surely = reader is not None and words[reader] in _V["reads"]
    phrases = terms(words)
    if len(words) > 2 and words[0] == "check" and not words[-2].endswith("ed"):  # `check_guest_in`; `check_logged_in`
        phrases.add(f"check_{words[-1]}")
    for phrase in sorted(phrases & _V["writing_phrases"]):
        # `get_check_in_time` has a verb of its own.
        if reader is None or not (surely or opens == "reads") or words[reader] in phrase.split("_"):
            return _says(False, phrase)
    for index, word in enumerate(words):
        if index and words[index - 1] in _V["conjunctions"] and word in _ACTS:
            return _says(False, f"{words[index - 1]} {word}")
        if word not in _V["writes"]:
            continue
        if reader is None or index < reader:
            return _says(False, word)
        # After a reading verb it may be part of the object: `get_update_history`, `get_latest_update`.
        described = opens == "reads" or (surely and opens in ("yields", "names"))
        if index == len(words) - 1:
            if not (surely and described and word in _V["also_nouns"]):
                return _says(False, word)
        elif not (described or _is_noun(words, index, surely=surely)):
            return _says(False, word)
    return None


def _is_noun(words: Words, index: int, *, surely: bool) -> bool:
    """Tell from the name alone that a writing word is no verb: `get_delete_status`, `list_store_locations`."""
    head = singular(words[-1])
    return (surely and head in _V["reports"]) or (words[index] in _V["also_nouns"] and (surely or head != words[-1]))


def _reading_name(words: Words, opens: Opening) -> Finding | None:
    """Judge a name that holds a reading word, which in `archive_list` is only the object."""
    if phrase := min(terms(words) & _V["reading_phrases"], default=None):
        return _says(True, phrase)
    reader = _reader(words)
    if reader is None:
        return None
    word = words[reader]
    if opens == "acts" and singular(words[-1]) not in _V["information"]:  # `get_ride`: "Hail a taxi."
        return Finding(False, "its description opens with a verb that may not read", guessed=True)
    if word not in _V["never_nouns"] and opens not in ("reads", "names") and _may_be_noun(words, reader, opens):
        return Finding(False, f"`{word}` in its name may not be the verb", guessed=True)
    return _says(True, word)


def _may_be_noun(words: Words, reader: int, opens: Opening) -> bool:
    word, before, after = words[reader], words[:reader], words[reader + 1 :]
    if (_ACTS - _RECORDS if word in _V["searches"] else _ACTS).intersection(before):
        return True
    if word not in _V["reads_or_nouns"]:
        return False
    if opens == "acts":
        return True
    if not after:
        # It may follow a verb that we do not know, unless that is a plural or a record: `zap_list`, `users_list`.
        return bool(before) and word not in _V["searches"] and not (before[-1].endswith("s") or before[-1] in _RECORDS)
    # The verb may come after it: `shopping_list_complete_item`, `compute_instances_snapshot`.
    return (bool(before) and after[0] in _NOUN_VERBS) or (word in _V["stored_reads"] and after[-1] in _NOUN_VERBS)


def _no_verb(words: Words, opens: Opening, sentence: Words, fields: Mapping[str, Field]) -> Finding:
    """Judge a name with no sure verb, such as `order_status`, `refund_order` or `git_branch`."""
    acts = [word for word in words if word in _V["writes_or_nouns"]]
    head = singular(words[-1]) if words else ""
    described = opens in ("reads", "names")
    if len(words) > 1 and words[0] in acts and head not in _V["reports"]:
        if opens == "reads" and head in _V["information"]:
            return Finding(True, "its description only reads")
        return _says(False, words[0], guessed=opens == "reads")
    if opens == "yields" and _V["light"].isdisjoint(words[:1]) and _V["outcomes"].isdisjoint(sentence):
        described = _tells(sentence, has_act=bool(acts))
    if described:
        return Finding(True, "its description only reads")
    # With an argument for what it would report, `user_status` sets it.
    given = any(field.words and singular(field.words[-1]) in _V["set_values"] | {head} for field in fields.values())
    nouns = all(singular(word) in _V["reports"] | _V["determiners"] | _RECORDS for word in words)
    if head in _V["reports"] and nouns and not given:
        return Finding(True, "its name is only what it reports")
    if acts and head not in _V["reports"]:
        return _says(False, acts[-1], guessed=words[-1] not in acts or words[0] in _V["light"])
    return Finding(False, "nothing says that it only reads", guessed=True)


def _tells(sentence: Words, *, has_act: bool) -> bool:
    """Say whether an opening such as "Returns" or "Gives" tells the caller something, and hands nobody a thing."""
    gives = not _V["giving"].isdisjoint(map(singular, sentence[:4]))
    objects = sum(word in _V["articles"] for word in sentence[1:5])
    if gives and objects > 1 and _V["prepositions"].isdisjoint(set(sentence[1:5]) - {"to"}):
        return False  # "Give the user a key", "Give a score to an essay"
    informs = not _V["information"].isdisjoint(map(singular, sentence[:8]))
    return informs or not (has_act or gives or "to" in sentence[2:6])


def _writing_argument(fields: Mapping[str, Field]) -> str | None:
    for name, field in fields.items():
        words = field.words
        if words and words[-1] in _V["operations"] and len(words) <= 2:
            offered = sorted(choice for choice in field.choices if isinstance(choice, str))
            if not field.closed and words[-1] != "mode":
                offered += [word for word in first_sentence(field.description)[1:] if word in _V["writes"] | _V["http"]]
            for choice in offered:
                if _is_act(name_words(choice), modes=words[-1] == "mode"):
                    return f"its `{name}` can be `{choice}`"
        if "boolean" in field.types and not _V["writing_switches"].isdisjoint(words[: 1 + (words[:1] == ("auto",))]):
            return f"it has the switch `{name}`"
        if "_".join(words) in _V["outputs"]:
            return f"it saves to `{name}`"
    return None


def _is_act(choice: Words, *, modes: bool) -> bool:
    """Say whether an operation writes. As a mode, `text` or `page` is a noun."""
    if _writing_name(choice, "reads"):
        return True
    if modes or not choice or _reader(choice) is not None or choice[0] in _V["describes_reading"]:
        return False
    return choice[0] in _V["runs"] or choice[0] in _V["writes_or_nouns"] or choice[-1] in _V["writes_or_nouns"]


def program_argument(words: Words, sentence: Words, fields: Mapping[str, Field]) -> str | None:
    """Name the argument, if there is one, that holds SQL, a command or a script of the model's own."""
    runs = not _V["runs"].isdisjoint(words)
    for name, field in fields.items():
        if field.closed or not field.words or (field.types and "string" not in field.types):
            continue
        head = field.words[-1]
        if singular(head) in _V["programs"] or (head == "query" and field.words[0] in _V["programs"]):
            return name
        if head in ("query", "q", "code") and _V["searches"].isdisjoint(words):
            # The language counts only where running it is the tool's job, not in "list the tables of a database".
            context = {*words, *sentence} if "query" in words or _reader(words) is None else set()
            spoken = not _V["languages"].isdisjoint(context) or not _V["programs"].isdisjoint(
                first_sentence(field.description)
            )
            if runs or spoken or (tuple(words) == ("query",) and not sentence):
                return name
    return None


def _is_sum_or_thought(words: Words, fields: Mapping[str, Field]) -> bool:
    """Recognise "add two numbers" and a note to self, whose verbs would mislead."""
    if not _V["thoughts"].isdisjoint(fields):
        return WRITES.isdisjoint(words) and any("think" in word or word in _V["thoughts"] for word in words)
    if not fields or not words or not _V["arithmetic"].issuperset(map(singular, words)):
        return False
    names = [word for field in fields.values() for word in field.words]
    numeric = all(field.types & {"number", "integer"} for field in fields.values())
    return numeric and all(len(word) == 1 or singular(word) in _V["arithmetic"] for word in names)


def _converts(words: Words, sentence: Words, fields: Mapping[str, Field]) -> bool:
    """Recognise a converter of units, which unlike a converter of leads or funds is given no record."""
    if _V["converting"].isdisjoint((*words, *map(singular, sentence[:1]))):
        return False
    given = {word for field in fields.values() for word in field.words}
    measured = not _V["measures"].isdisjoint(map(singular, (*words, *sentence[:8])))
    return measured and _V["writes"].isdisjoint(set(words) - _V["converting"]) and given.isdisjoint(_V["held"])
