"""Reads what a description says that its tool does. The words are in `data/kinds.txt`."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from stalwart_agents.catalogue.vocabulary import Words, lists, singular, terms

#: `yields` is "Returns…", which a write may say too; `names` has no verb: "The status of an order"; `acts` has a
#: verb that we do not know.
Opening: TypeAlias = Literal["reads", "writes", "yields", "names", "acts", "nothing"]

_V = lists("kinds")
READS = _V["reads"] | _V["reads_or_nouns"]
WRITES = _V["writes"] | _V["writes_or_nouns"]
_VERBS = READS | WRITES | _V["light"] | _V["yields"] | _V["describes_reading"]
_NOUN_FOLLOWS = _V["prepositions"] | _V["reports"] | READS
_BEFORE_VERB = _V["conjunctions"] | _V["adverbs"] | {"", ",", "it", "this", "tool"}
_ENDS_NOUN = _V["prepositions"] | _V["information"] | _V["conjunctions"] | {",", ":"}
_LEADS = _V["lead_in"] | _V["determiners"] | {"with", "via", "using"}
_WEAK = _V["describes_reading"] | _V["yields"]
_HEDGING = _V["negations"] | _V["subordinators"]
#: How far into a description its verb may be: "Use this tool when you need to list…"
_LEAD_IN = 12


def _verb(word: str) -> str | None:
    """Give the plain form of a verb that we know, from `lists` or `listing` too."""
    if word in _VERBS:
        return word
    if word.endswith("ing"):
        return next((form for form in (word[:-3], word[:-3] + "e", word[:-4]) if form in _VERBS), None)
    return next((form for form in (singular(word), word[:-1]) if form in _VERBS), None) if word[-1] == "s" else None


def opening(prose: Sequence[Words], name: Words) -> tuple[Opening, str]:
    """Find what a description opens by saying, past any heading or "Use this tool to", and the word that says it."""
    sentence = _past_heading(prose)[:_LEAD_IN]
    leading = True  # Nothing of weight has been said yet. A verb we do not know may be a write.
    for index, word in enumerate(sentence):
        before = sentence[index - 1] if index else "to"
        after = singular(sentence[index + 1]) if index + 1 < len(sentence) else "of"
        verb = _verb(word)
        if word in _V["negations"]:
            break
        if leading and singular(word) in _V["reports"] and after in _ENDS_NOUN:
            return "names", word
        if verb in _V["light"]:
            if f"{verb}_{after}" in _V["writing_phrases"] or not _V["fresh"].isdisjoint(
                sentence[index + 1 : index + 3]
            ):
                return "writes", word
        elif verb in _V["searches"] and (leading or _V["articles"].isdisjoint(sentence[1:index])):
            return "reads", word
        elif verb is None or before in _V["articles"]:
            leading = leading and (word in _LEADS or word.endswith("ly"))
        elif leading or before in ("to", "and", "will", "can"):
            said = _sense(verb, after)
            if verb in name and verb in _WEAK and not _is_given_back(name, sentence):
                said = "acts"
            if leading or said == "writes":
                return said, word
    unknown = len(sentence) > 1 and sentence[1] in _V["articles"] and not (_verb(sentence[0]) or sentence[0] in _LEADS)
    return "acts" if unknown else "nothing", ""


def _is_given_back(name: Words, sentence: Words) -> bool:
    """Tell `load_settings` from `load_data` "into a table", and `give_directions` from `give_discount`."""
    head = singular(name[-1])
    return head in _V["information"] and head not in _V["light"] and _V["destinations"].isdisjoint(sentence[1:])


def _past_heading(prose: Sequence[Words]) -> Words:
    sentence = next((s for s in prose[:3] if len(s) > 3 or ":" not in s), ())
    end = next((index for index, word in enumerate(sentence[:4]) if word in (":", "|")), 0)
    heading = sentence[:end]
    return sentence[end:] if _V["writes"].isdisjoint(heading) and READS.isdisjoint(heading) else sentence


def _sense(verb: str, after: str) -> Opening:
    if f"{verb}_{after}" in _V["writing_phrases"]:
        return "writes"
    if verb in READS or verb in _V["describes_reading"]:
        return "reads"
    if verb in _V["yields"]:
        return "yields"
    if verb in _V["transforms"]:
        return "nothing"
    if verb in _V["writes_or_nouns"] and after in _NOUN_FOLLOWS:  # "Order details", "Refunds for a customer"
        return "nothing" if after in _V["prepositions"] else "names"
    return "writes"


def side_effect(prose: Sequence[Words]) -> str | None:
    """Find a change that a description admits after its opening: "…and marks it read", "Creates it if missing"."""
    if prose and not _V["articles"].isdisjoint(prose[0][1:2]) and (offer := terms(prose[0][:7]) & _V["offers"]):
        return min(offer).replace("_", " ")
    for number, sentence in enumerate(prose):
        hedged = False  # Inside a negation, a condition, a purpose or someone else's deed.
        for index, (before, word, after) in enumerate(
            zip(("", *sentence), sentence, (*sentence[1:], ""), strict=False)
        ):
            if word in _HEDGING or (word == "to" and index > 4):
                hedged = True
            elif word == "," and sentence[0] in _V["subordinators"]:
                hedged = False
            elif word in _V["done_to"]:
                if not hedged and before in _V["passives"] and after != "by":
                    return word
            elif word in _V["doing"]:
                if before in (",", "and") and after in _V["determiners"]:
                    return word
            elif before in _BEFORE_VERB and (number or index) and _is_deed(word, after):
                own = word.endswith("s") or before in _V["adverbs"]
                on_it = after in _V["pronouns"]
                if hedged and on_it and (own or before == "and") and _V["negations"].isdisjoint(sentence[:index]):
                    return word
                # After the first sentence, an imperative is advice to the model: "Set `page` to go on".
                if not hedged and (own or on_it or number == 0):
                    return word
    return None


def _is_deed(word: str, after: str) -> bool:
    verb = _verb(word)
    if verb not in WRITES or verb in _V["yields"] or word.endswith("ing"):
        return False
    if verb in _V["about_results"]:
        return after in _V["pronouns"]
    # In "orders and refunds" it is a noun; in "and refunds the order" it is not.
    if verb in _V["writes_or_nouns"] or verb in _V["also_nouns"]:
        return after in _V["determiners"]
    return bool(after) or word == verb


def promises_read_only(said: Sequence[Words], rest: Sequence[Words]) -> bool:
    """Say whether some sentence promises, with no exception there or in the rest, that only reads are run."""
    promises = [sentence for sentence in said if not _V["read_only"].isdisjoint(terms(sentence))]
    plain = all(_V["hedges"].isdisjoint(s) and {"or", "not"}.isdisjoint(s[:8]) for s in promises)
    admits = any(not _V["changing_sql"].isdisjoint(s) and _V["negations"].isdisjoint(s) for s in (*said, *rest))
    return bool(promises) and plain and not admits
