"""Infers where a tool sends data, and whose words it brings back. The words are in `data/flows.txt`."""

from collections.abc import Mapping
from itertools import takewhile

from stalwart_agents.catalogue.fields import Field
from stalwart_agents.catalogue.prose import READS, WRITES
from stalwart_agents.catalogue.tool import Argument
from stalwart_agents.catalogue.vocabulary import Words, lists, name_words, singular, terms

_V = lists("flows")
_KINDS = lists("kinds")
_WRITES = WRITES | _V["creating"]
# What follows these says how a thing is found, not what comes back: `find_user_by_email`.
_QUALIFIERS = {"by", "for", "with", "in", "to", "por", "para"}


def address_argument(words: Words, fields: Mapping[str, Field]) -> str | None:
    """Name the argument, if there is one, that holds an address which the tool will request."""
    for name, field in fields.items():
        if field.closed or not field.words or (field.types and field.types.isdisjoint(("string", "object"))):
            continue
        head = singular(field.words[-1])
        linked = head in _V["addresses"] or "url" in field.words or field.format in ("uri", "url", "iri")
        if head == "site" or "id" in field.words:
            linked = "url" in field.description[:40].lower() and "id" not in field.words
        elif head in ("address", "source", "page", "target", "location", "resource", "input"):
            linked = linked or "url" in field.description[:40].lower()
        if linked and _V["linked_records"].isdisjoint(field.words):
            return name
        if head in _V["hosts"] and not _V["probes"].isdisjoint(words):
            return name
    return None


def carries_payload(fields: Mapping[str, Field]) -> bool:
    """Say whether a request could do more than fetch."""
    return any(
        f.words and f.words[-1] in _V["payloads"] and not f.closed and "boolean" not in f.types for f in fields.values()
    )


def sends(words: Words, sentence: Words, arguments: Mapping[str, Argument], fields: Mapping[str, Field]) -> str | None:
    """Give the evidence, if there is any, that a write reaches someone else."""
    verb = _verb(words)
    opening = singular(sentence[0]) if sentence else ""
    if verb in _V["sending"] and (verb != "post" or {"create", "update"}.isdisjoint(sentence[:3])):
        return f"its name says `{verb}`"
    if words and singular(words[-1]) in _V["kept_things"]:
        return None
    if opening in _V["sending"] and (
        opening in _KINDS["writes"] or not _KINDS["determiners"].isdisjoint(sentence[1:2])
    ):
        return f"its description says `{sentence[0]}`"
    named = terms(words)
    if (verb if verb not in ("", "post") else opening) in _V["creating"] and (things := named & _V["sent_things"]):
        return f"it makes a {min(things).replace('_', ' ')}"
    heads = {singular(word) for field in fields.values() for word in field.words}
    if verb in _V["transfers"] and not _V["money"].isdisjoint(named | heads):
        return "it transfers money"
    if verb not in ("delete", "remove", "cancel"):
        for name, argument in arguments.items():
            if _names_recipient(name, argument):
                return f"`{name}` names who receives it"
    address = address_argument(words, fields)
    return address and f"it is given an address in `{address}`"


def _verb(words: Words) -> str:
    """Find the surest writing verb, so that `email_delete` is not an e-mail and `send_delete_notice` is."""
    if words and words[0] in READS and _KINDS["conjunctions"].isdisjoint(words):
        return ""
    sure = next((word for word in words if word in _KINDS["writes"]), None)
    return sure or next((word for word in words[:-1] or words if word in _WRITES), "")


def _names_recipient(name: str, argument: Argument) -> bool:
    named = argument.role == "destination" and not _V["recipients"].isdisjoint(map(singular, name_words(name)))
    return named or any(
        field.role == "destination" and singular(inner.lower()) in _V["recipients"]
        for inner, field in argument.fields.items()
    )


def searches_web(words: Words, sentence: Words) -> bool:
    """Say whether a read hands its query to a public search engine."""
    named, said = terms(words), terms(sentence[:12])
    if "websearch" in named:
        return True
    if _V["searches"].isdisjoint(named | said) or not _V["not_web"].isdisjoint(named):
        return False
    own = not _V["records"].isdisjoint(named)
    return not own and (
        not _V["web"].isdisjoint(named) or (not _V["web"].isdisjoint(said) and _V["not_web"].isdisjoint(said))
    )


def is_untrusted(words: Words, sentence: Words, fields: Mapping[str, Field]) -> bool:
    """Say whether strangers can write what a tool returns."""
    words, sentence = _without_issuing(words), _without_issuing(sentence)
    subject = [*words[:2], *takewhile(lambda word: word not in _QUALIFIERS, words[2:])]
    if len(words) > 2 and words[1] in _QUALIFIERS:
        subject = list(words)
    named = terms(_without_addresses(subject))
    if subject and singular(subject[-1]) in _V["record_heads"] and "browser" not in named:
        return False
    strangers = named & _V["untrusted"]
    if strangers == {"file"} and "list" in named:
        return _V["folders"].isdisjoint({*sentence, *(word for field in fields.values() for word in field.words)})
    if strangers - ({"code"} if named & _V["records"] else set()):
        return True
    if named & _V["records"]:
        # `read_channel` returns messages, where `list_channels` returns the directory.
        return "channel" in subject and not {"message", "history"}.isdisjoint(terms(sentence) | (named & {"history"}))
    said = terms(_without_addresses(sentence))
    if said & _V["untrusted"]:
        return True
    return not _V["searches"].isdisjoint(named) and _V["records"].isdisjoint(said)


def _without_issuing(words: Words) -> Words:
    """Drop the `issue` of "issue a full refund": a verb, and not something that anyone can file."""
    opens = len(words) > 1 and singular(words[0]) == "issue"
    return words[1:] if opens and singular(words[1]) in _V["issued"] else words


def _without_addresses(words: Words) -> Words:
    """Drop the `email` of `user_email`, `by email` and "name, email and phone": an address, and not a message."""
    bare = ["", *(word for word in words if word not in (",", "and")), ""]
    return [
        word
        for before, word, after in zip(bare, bare[1:], bare[2:], strict=False)
        if word != "email" or not (before in _V["owners"] or before == "by" or {before, after} & _V["particulars"])
    ]


def is_public(words: Words) -> bool:
    """Say whether a read returns only what anyone could know."""
    named = {singular(word) for word in words}
    named = {"think" if "think" in word else word for word in named}
    return not named.isdisjoint(_V["public"]) or (bool(named - {"get", "text", "data"}) and named <= _V["public_names"])
