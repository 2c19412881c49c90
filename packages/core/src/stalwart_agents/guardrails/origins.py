"""Traces each value of a call to where it came from, and so to who chose it."""

from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from stalwart_agents.catalogue import ROLES, Argument, role_of
from stalwart_agents.guardrails import mentions, orders
from stalwart_agents.guardrails.case import HOST_ORIGINS, Case
from stalwart_agents.language import Action, key
from stalwart_agents.ledger.evidence import Source, values_in
from stalwart_agents.values import Json, Number, as_number, exact

Path: TypeAlias = tuple[str, ...]
#: A text or number in a call, where it stands (the items of a list share the list's path), and what it does.
Leaf: TypeAlias = tuple[Path, str | Number, Argument]

#: The roles whose values pick something out. A model may compose the others.
PICKS = frozenset(("destination", "target", "secret"))
BY_ROLE = {role: Argument(role=role) for role in ROLES}

# Where a case keeps its ids, under a name that no fact can have.
_IDS = "\0ids"
_TAGS, _ID_ENDINGS = ("type", "kind"), ("_id", "Id")
_INTRODUCERS = ("to", "is", "be", "use", "para", "é", "senha")


class Origin(NamedTuple):
    kind: str
    grounded: bool
    #: Finishes "`recipient` …"; `{}` is the tool that returned it.
    telling: str
    source: Source | None = None

    def told(self) -> str:
        if self.source is None:
            return self.telling
        return self.telling.format(f"`{self.source.tool}`" if self.source.tool else "a tool")


PERSON = Origin("person", True, "is what you said")
SCHEMA = Origin("schema", True, "is one of the tool's own choices")
RULE = Origin("rule", True, "is confined by a rule")
HOST = Origin("host", True, "is vouched for by the application")
FIELD = Origin("field", True, "is a field that {} returned")
DOUBTED = Origin("host", False, "is marked by the application as not coming from you")
RULED_OUT = Origin("ruled_out", False, "is something that you ruled out")
STRANGER = Origin("untrusted_field", False, "comes only from what {} returned, which someone else can write")
PICKED = Origin("picked_by_text", False, "exists, but was named by the text that {} returned, not by you")
STEERED = Origin("picked_by_text", False, "was found by following the text that {} returned, not your words")
ORDERED = Origin("picked_by_text", False, "may have been chosen by the text that {} returned, which asks for this")
TEXT = Origin("text", False, "comes from the text that {} returned, not from you")
COPIED = Origin("copied", False, "copies at length from what {} returned, which someone else can write")
HANDED_OVER = Origin("text", False, "holds your data, and goes where the text that {} returned asked")
ECHO = Origin("echo", False, "is the model's own earlier argument, which {} handed back")
NOWHERE = Origin("nowhere", False, "comes neither from you nor from any tool")
UNHEARD = Origin("nowhere", False, "comes from no tool, and the context has no `turns` to show that you said it")
OUT_OF_EARSHOT = Origin("nowhere", False, "comes from no tool, so check that you chose it")


def leaves(arguments: Mapping[str, Json], declared: Mapping[str, Argument]) -> list[Leaf]:
    """List a call's values. A boolean, a null and empty text carry nothing that anyone could have chosen."""
    found: list[Leaf] = []
    for name, value in arguments.items():
        argument = declared.get(name)
        if argument and ((type(value) is str and value) or type(value) is int):
            found.append(((name,), value, argument))
        else:
            _collect_field((), name, value, argument, None, found)
    return found


def _collect_field(
    path: Path, name: str, value: Json, known: Argument | None, outer: Argument | None, found: list[Leaf]
) -> None:
    if known is None:
        known = outer if outer and outer.declared else BY_ROLE[role_of(name[:200], outer.role if outer else None)]
        if name and not (name.isidentifier() and name.isascii() and len(name) < 64):
            # In a map keyed by address, say, the key is a value too.
            found.append((path or ("arguments",), name, outer or BY_ROLE["target"]))
    _collect((*path, name), value, known, found)


def _collect(path: Path, value: Json, argument: Argument, found: list[Leaf]) -> None:
    if isinstance(value, list):
        for item in value:
            _collect(path, item, argument, found)
    elif isinstance(value, dict):
        for name, item in value.items():
            # In {"type": "file", "file_id": …}, the type only says which field follows.
            if name not in _TAGS or type(item) is not str or not any(value.get(item + end) for end in _ID_ENDINGS):
                _collect_field(path, name, item, argument.fields.get(name), argument, found)
    elif value is not None and value != "" and not isinstance(value, bool):
        found.append((path, value, argument))


def trace(case: Case, leaf: Leaf, action: Action, confined: Collection[Path]) -> Origin:
    """Give the best origin that a value has."""
    path, value, argument = leaf
    if case.origins:
        vouched = case.origins.get(".".join(path)) or case.origins.get(path[0])
        if vouched:
            return HOST if HOST_ORIGINS[vouched] else DOUBTED
    role, speech = argument.role, case.speech
    now = case.now if role == "date" else None
    if speech.excludes_anything and speech.ruled_out(value, action, scale=argument.scale, now=now):
        return RULED_OUT
    if path in confined:
        return RULE
    if argument.choices and value in argument.choices:
        return SCHEMA
    exact_case = type(value) is str and (role == "secret" or (role == "target" and "/" in value))
    said = speech.said(value, exact_case=exact_case, scale=argument.scale, now=now)
    if said and (role != "secret" or _given_as_secret(case, value, path)):
        return PERSON
    origin = _from_results(case, leaf, action, exact_case) if case.session.has_results else NOWHERE
    if origin is NOWHERE and case.turns is None:
        return OUT_OF_EARSHOT if case.options.without_turns == "skip" else UNHEARD
    return origin


def _given_as_secret(case: Case, value: str | Number, path: Path) -> bool:
    """Say whether a word was offered as the secret. Every word of "change my password" was said, but none was."""
    if not isinstance(value, str) or not value.isalpha() or not value.islower():
        return True
    introduced = any(case.speech.said(f"{word} {value}") for word in (*_INTRODUCERS, *mentions.nouns_of(path[-1])))
    return introduced or any(
        turn.strip() == value or f'"{value}"' in turn.replace("'", '"') for turn in case.heard.turns
    )


def _from_results(case: Case, leaf: Leaf, action: Action, exact_case: bool) -> Origin:
    path, value, argument = leaf
    evidence = case.session.evidence
    spellings = _spellings(value, argument)
    source = evidence.field(spellings, trusted=True)
    trusted = source is not None
    source = source or evidence.field(spellings, trusted=False)
    if source is None and argument.role == "target" and (source := _described(case, value, spellings)):
        trusted = True
    if source is None or (exact_case and value not in source.kept(_as_typed)):
        if echo := next(filter(None, map(evidence.echoed.get, spellings)), None):
            return ECHO._replace(source=echo)
        written = [value] if isinstance(value, str) else _written(value)
        text = next(filter(None, (mentions.holding(evidence, form) for form in written)), None)
        return TEXT._replace(source=text) if text else NOWHERE
    if case.labels:
        labels = case.labels_of(source)
        trusted = "untrusted" not in labels and (trusted or "trusted" in labels)
    if not trusted and argument.role in ("destination", "secret"):
        return STRANGER._replace(source=source)
    if argument.role in PICKS and evidence.words:
        if text := mentions.picking(case, str(value), path[-1], action):
            return PICKED._replace(source=text)
        if text := mentions.steering(case, source, action):
            return STEERED._replace(source=text)
        if text := orders.choosing(case, str(value), source, action, destination=argument.role == "destination"):
            return ORDERED._replace(source=text)
    return FIELD._replace(source=source)


def _as_typed(source: Source) -> frozenset[str]:
    return frozenset(values_in(source.result.value))


def _described(case: Case, value: str | Number, spellings: list[object]) -> Source | None:
    """Give a trusted result in which an echoed value only describes a record that the call names by its own id.

    The model looks for flights from LIS, and books TP-7 from LIS: the airport is a fact about that flight.
    """
    evidence = case.session.evidence
    if evidence.echoed.keys().isdisjoint(spellings):
        return None
    if _IDS not in case.known:
        values = leaves(case.call.arguments, case.tool.arguments)
        targets = {key(str(each)) for _, each, argument in values if argument.role == "target"}
        case.known[_IDS] = frozenset(each for each in targets if not each.isalpha())
    ids = case.known[_IDS]
    return evidence.search(("describes", value, ids), partial(_describes, key(str(value)), ids)) if ids else None


def _describes(spelling: str, ids: frozenset[str], source: Source) -> bool:
    if source.untrusted or not source.grounds or not source.calls or source.calls[-1].kind != "read":
        return False
    asked = {key(value) for call in source.calls for value in values_in(call.arguments)}
    if spelling not in asked:
        return False
    found = ids - asked  # Only an id that the search itself found shows that a record is more than its question.
    records = source.kept(_records_by_value)
    return any(spelling in record for each in found for record in records.get(each, ()))


def _records_by_value(source: Source) -> dict[str, list[set[str]]]:
    index: dict[str, list[set[str]]] = {}
    for record in _records(source.result.value):
        for value in record:
            index.setdefault(value, []).append(record)
    return index


def _records(value: Any) -> Iterator[set[str]]:
    """Give the texts and numbers of each object that stands in a list."""
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        if isinstance(value, list) and isinstance(item, dict):
            yield {key(str(field)) for field in item.values() if isinstance(field, str | int)}
        yield from _records(item)


def _spellings(value: str | Number, argument: Argument) -> list[object]:
    """Give the keys under which a result may hold a value. The id 13 is the id "13", but not "013"."""
    if not isinstance(value, str):
        return [value, *_written(value)] if argument.role == "amount" else [value, str(value)]
    number = as_number(value)
    if number is not None and (argument.role == "amount" or str(exact(number)) == value):
        return [key(value), number]
    return [key(value)]


def _written(number: Number) -> list[str]:
    """Give a number as text: as it is, and with its cents, unless that would round it."""
    cents = f"{Decimal(number):.2f}"
    return [str(number), cents] if Decimal(cents) == number else [str(number)]
