"""Infers what each argument does in a call. In doubt it is a target, which must always be grounded.

The words are in `data/roles.txt`.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import dropwhile, takewhile
from typing import NamedTuple

from stalwart_agents.catalogue.fields import Field, Inner
from stalwart_agents.catalogue.tool import Argument, Role
from stalwart_agents.catalogue.vocabulary import MAX_NAME, first_sentence, lists, name_words, sentences, singular, terms

#: Fields deeper than this, as in a recursive schema, take their role from `role_of`.
MAX_LEVELS = 6

_V = lists("roles")
_CREATING = lists("flows")["creating"]
_BY_HEAD: tuple[Role, ...] = ("secret", "destination", "date", "target", "amount", "text")
_WHOLE_PHRASES = _V["date"] | _V["destination"]
_SCALES = (100, 1000, 1_000_000)
_UNIT_WORDS = {singular(phrase.rpartition("_")[2]) for scale in _SCALES for phrase in _V[f"described_{scale}"]}
_FORMATS: dict[str, Role] = {
    **dict.fromkeys(("email", "idn-email", "uri", "url", "iri", "hostname", "ipv4", "ipv6"), "destination"),
    **dict.fromkeys(("date", "date-time", "time", "duration"), "date"),
    "password": "secret",
    "uuid": "target",
}


class _Setting(NamedTuple):
    """What the tool and a field's neighbours say about the field."""

    reads: bool = False
    #: The words of the tool's name, or of the object that holds the field.
    subject: frozenset[str] = frozenset()
    #: Whether the fields beside it make up a postal address.
    postal: bool = False
    #: Whether a field beside it is an id, which then picks the record in its place.
    identified: bool = False


def role_of(name: str, inherited: Role | None = None) -> Role:
    """Give the role of a field that no schema names, from its name and the role of what holds it."""
    return _role_of(name[:MAX_NAME], inherited)


@lru_cache(maxsize=4096)
def _role_of(name: str, inherited: Role | None) -> Role:
    words = name_words(name)
    return _inherit(_by_name(words, _Setting()), words, inherited)


def infer_arguments(
    words: Sequence[str], description: str, fields: Mapping[str, Field], inner: Inner, *, reads: bool
) -> dict[str, Argument]:
    """Give every argument of a tool its role, choices and unit."""
    subject = frozenset(map(singular, words))
    tool_scale = _described_scale(description, ignoring=_V["returning"])
    # Both are by the identity of a type's fields, or a type that recurs twice at each level would explode.
    flat: dict[tuple[int, Role | None], dict[str, Argument]] = {}
    nested: dict[tuple[int, Role | None, int], dict[str, Argument]] = {}

    def alone(named: Mapping[str, Field], holder: Role | None) -> dict[str, Argument]:
        heads = {singular(word) for field in named.values() for word in field.words}
        postal = holder == "destination" or not _V["postal_context"].isdisjoint(subject | (heads - _V["people"]))
        setting = _Setting(reads, subject, postal, not _V["identifiers"].isdisjoint(heads))
        arguments = {}
        for name, field in named.items():
            role = _role(field, setting, holder)
            scale = _scale(field, tool_scale) if role == "amount" else 1
            arguments[name] = Argument(role=role, choices=field.choices, scale=scale)
        return arguments

    def level(named: Mapping[str, Field], holder: Role | None, depth: int) -> dict[str, Argument]:
        key = id(named), holder
        if (arguments := nested.get((*key, depth))) is None:
            arguments = nested[*key, depth] = dict(flat.get(key) or flat.setdefault(key, alone(named, holder)))
            for name, field in named.items():
                if field.objects and depth < MAX_LEVELS:
                    own = arguments[name]
                    inside = level(inner(field), own.role, depth + 1)
                    arguments[name] = Argument(role=own.role, choices=own.choices, scale=own.scale, fields=inside)
        return arguments

    return level(fields, None, 1)


def _role(field: Field, setting: _Setting, holder: Role | None) -> Role:
    if field.types == {"boolean"}:
        return "text"
    named = _by_name(field.words, setting)
    if field.types and field.types <= {"integer", "number"}:
        return _of_number(field, named, holder)
    if named == "secret" or field.format not in _FORMATS:
        role = _weigh(field, named, setting)
    else:
        role = named if named == "destination" and field.format == "uuid" else _FORMATS[field.format]
    return _inherit(role, field.words, holder)


def _weigh(field: Field, named: Role | None, setting: _Setting) -> Role | None:
    """Let a description make a role stricter, or give one to a name that has none."""
    bare_to = field.words in (("to",), ("para",))
    if named not in (None, "target", "text") and not bare_to:
        return named
    phrase = _noun_phrase(field.description) if field.description else ()
    sort = bool(phrase) and singular(phrase[-1]) in _V["sorts"]
    if named and not (sort or bare_to):
        return named
    described = _by_name(phrase, setting._replace(subject=frozenset())) if phrase else None
    if bare_to:
        return described if described == "date" or "currency" in phrase else named
    if named:
        return described if described in ("destination", "secret", "target") else named
    if described is None and field.words and field.words[-1] in _V["date_ends"]:
        return "date"
    # "The message to delete" picks one; only words about content make an unknown name free text.
    return None if described == "text" and _V["composed"].isdisjoint(phrase) else described


def _of_number(field: Field, named: Role | None, holder: Role | None) -> Role:
    words = field.words
    if not words:
        return "amount"
    if _is_count(words):
        return "amount"
    if named in ("date", "amount"):
        return named
    # `guests: 2` counts them; `phone: 5550100` does not.
    plural = singular(words[-1]) != words[-1] and singular(words[-1]) not in _V["identifiers"]
    opening = [word for word in first_sentence(field.description)[:5] if word not in ("the", "a")]
    if opening[:2] == ["how", "many"] or (opening[:2] == ["number", "of"] and plural):
        return "amount"
    if not {"id", "ids", "identifier"}.isdisjoint(opening):
        return named if named in ("destination", "secret") else "target"
    if plural:
        return "amount"
    if named in ("secret", "destination", "target"):
        return named
    if words[-1] in _V["records"] or words[-1] in ("of", "to"):  # `issue: 42`, `duplicate_of: 42`
        return "target"
    if words[-1] in _V["generic"] and holder in ("destination", "secret"):
        return holder
    return "date" if _by_name(_noun_phrase(field.description), _Setting()) == "date" else "amount"


def _is_count(words: Sequence[str]) -> bool:
    counted = words[0] in _V["counting"] or "_".join(words[:2]) in _V["counting"]
    return counted and singular(words[-1]) not in _V["identifiers"] and singular(words[-1]) not in _V["date"]


def _inherit(role: Role | None, words: Sequence[str], holder: Role | None) -> Role:
    if holder == "secret" or (holder == "destination" and role in (None, "target")):
        return holder
    if role is None and holder and all(singular(word) in _V["generic"] for word in words):
        return holder if words else "target"
    # Not the holder's role: an unknown field in a `body` may well pick a record.
    return role or "target"


@lru_cache(maxsize=4096)
def _by_name(name: tuple[str, ...], setting: _Setting) -> Role | None:
    if name[:2] == ("number", "of") or name[:1] == ("num",):
        return "amount" if singular(name[-1]) != name[-1] else "target"
    # The head of `amount_in_cents` or `user_to_invite` comes before the preposition.
    words = [*name[:1], *takewhile(lambda word: word not in _V["prepositions"], name[1:])]
    if "_".join(name[-2:]) in _WHOLE_PHRASES:
        words = list(name)
    elif name[-1:] == ("to",) and len(name) > 1:  # `reply_to`, `assigned_to`; but `date_to`, `valid_to`
        return "date" if name[0] in _V["date"] or name[0] == "valid" else "destination"
    words = [singular(word) for word in words]
    while len(words) > 1 and words[-1] in _V["generic"] and words[-1] not in ("type", "kind", "item"):
        words.pop()
    if not words:
        return None
    head, before = words[-1], words[:-1]
    pair = "_".join(words[-2:])
    if head == "token" and not _V["not_secret"].isdisjoint(before):
        return "target"
    for role in _BY_HEAD:
        if before and pair in _V[role]:
            return role
    if head in _V["identifiers"] or head in _V["names"] or head in _V["people"]:
        return _of_reference(head, before, setting)
    if head in _V["postal"] and (setting.postal or not _V["postal_context"].isdisjoint(before)):
        return "destination"
    if head in _V["searches"]:
        return "text" if setting.reads and "sql" not in before else "target"
    if head in _V["places"]:
        return "text" if setting.reads or not _V["events"].isdisjoint({*setting.subject, *before}) else "target"
    if head in ("destination", "dest", "destino"):
        return "target" if not _V["moved_things"].isdisjoint(setting.subject) else "destination"
    if words[0] == "data" and before:  # Portuguese puts the head first: `data_entrega`.
        return "date" if head in _V["dated"] else None
    found = next((role for role in _BY_HEAD if head in _V[role]), None)
    if found == "text" and _picks(head, setting):
        return "target"
    if found is None and before and words[0] in _V["heads_first"]:
        return next((role for role in _BY_HEAD if words[0] in _V[role]), None)
    return found


def _of_reference(head: str, before: list[str], setting: _Setting) -> Role:
    """Give the role of an id, a name or a person, from what it belongs to."""
    owner = [*before, head] if head in _V["people"] else before
    if not _V["giver"].isdisjoint(before):
        return "target"
    if not _V["receiving"].isdisjoint(before[:1]) and before != ["refund"]:
        return "target" if not _V["target"].isdisjoint(before) else "destination"
    # `email_id` and `address_id` pick a record; `channel_id` and `phone_number` say where to.
    if owner and (owner[-1] in _V["destination"] or "_".join(owner[-2:]) in _V["destination"]):
        return "target" if owner[-1] in ("email", "mail", "webhook", "link") else "destination"
    if owner and owner[-1] in _V["people"] - {"owner"} and not _V["giving"].isdisjoint(setting.subject):
        granting = "add" not in setting.subject or not _V["memberships"].isdisjoint(setting.subject)
        return "destination" if granting else "target"
    if head == "code" and before[-1:] in (["currency"], ["language"]):
        return "text"
    if head in _V["names"] and _V["named_targets"].isdisjoint({*before, *setting.subject}):
        made = not _CREATING.isdisjoint(setting.subject) and set(before) <= setting.subject | {"display"}
        # In `add_song_to_playlist` or `create_page_in_space`, the name may be that of what exists.
        if "new" in before or (made and setting.subject.isdisjoint(("to", "in", "from", "start", "open"))):
            return "text"
    return "target"


def _picks(head: str, setting: _Setting) -> bool:
    """Say whether words such as a title choose the record: `delete_note(title)`, `remove_label(label)`."""
    if setting.reads or _V["picking"].isdisjoint(setting.subject) or not _CREATING.isdisjoint(setting.subject):
        return False
    booked = "book" in setting.subject and not _V["events"].isdisjoint(setting.subject)
    return head in setting.subject or (head in _V["titles"] and not setting.identified and not booked)


def _noun_phrase(description: str) -> tuple[str, ...]:
    """Give the words that a description opens with: `email address` of "The email address of the user"."""
    words = dropwhile(_V["determiners"].__contains__, first_sentence(description)[:12])
    return tuple(takewhile(lambda word: word not in _V["phrase_ends"] and word not in ",:|", words))[:4]


def _scale(field: Field, tool_scale: int) -> int:
    named = terms(field.words)
    for scale in _SCALES:
        if not _V[f"units_{scale}"].isdisjoint(named) and "per" not in named:
            return scale
    if "(cents)" in field.description.lower():
        return 100
    own = _described_scale(field.description)
    return own if own > 1 or _V["money"].isdisjoint(named) else tool_scale


def _described_scale(description: str, ignoring: frozenset[str] = frozenset()) -> int:
    for sentence in sentences(description):
        if ignoring.isdisjoint(sentence) and not _UNIT_WORDS.isdisjoint(map(singular, sentence)):
            said = terms(list(takewhile(lambda word: word not in ("not", "nao"), sentence)))
            for scale in _SCALES:
                if not _V[f"described_{scale}"].isdisjoint(said):
                    return scale
    return 1
