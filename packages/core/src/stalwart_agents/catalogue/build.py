"""Makes a `Tool` of a definition: what was declared stands, and the rest is inferred."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from stalwart_agents.catalogue import flows
from stalwart_agents.catalogue.fields import Field, fields_of, inner_fields, with_nested
from stalwart_agents.catalogue.kinds import Finding, classify, program_argument
from stalwart_agents.catalogue.roles import infer_arguments, role_of
from stalwart_agents.catalogue.schemas import Schema, alternatives
from stalwart_agents.catalogue.sources import Definition, own_name
from stalwart_agents.catalogue.tool import Argument, Kind, KindBy, Role, Tool
from stalwart_agents.catalogue.vocabulary import first_sentence, name_words
from stalwart_agents.catalogue.words import Declaration
from stalwart_agents.errors import CatalogueError, did_you_mean

_KIND_WORDS = ("kind", "writes", "sends_out")


class _Judged(NamedTuple):
    finding: Finding
    source: str
    note: str | None = None


def build(definition: Definition, declarations: Sequence[Declaration]) -> Tool:
    """Build a tool. Of its declarations, a later one overrides an earlier one word by word."""
    words, sentence = name_words(own_name(definition)), first_sentence(definition.description)
    schema = definition.schema
    fields = fields_of(alternatives(schema, schema), schema)
    declarations = [_applicable(declaration, definition, fields) for declaration in declarations]
    said = {word: value for declaration in declarations for word, value in declaration.values.items()}
    decider = next((d for d in reversed(declarations) if any(word in d.values for word in _KIND_WORDS)), None)

    inner = inner_fields(schema)
    reach = with_nested(fields, inner)
    finding, source, note = _with_hint(classify(words, definition.description, reach), definition.read_only)
    address = flows.address_argument(words, reach if finding.reads else fields)
    reads = finding.reads if decider is None else _declared_kind(decider.values, finding.reads, False) == "read"
    arguments = infer_arguments(words, definition.description, fields, inner, reads=reads)
    if finding.reads:
        sending = address and f"it requests the address in `{address}`"
    else:
        sending = flows.sends(words, sentence, arguments, fields)
    kind: Kind = "sends_out" if sending else "read" if finding.reads else "write"
    reason = sending or finding.reason

    if decider is not None:
        kind = _declared_kind(decider.values, finding.reads, bool(sending))
        doubted = (
            kind == "read"
            and not (finding.reads or finding.guessed)
            and (decider.shared or decider.source == "assistant")
        )
        note = f"it is declared a read, but {finding.reason}" if doubted else None
        source, reason = decider.source, "declared"
    kind_by = decider.values.get("kind") if decider else None
    only_fetches = bool(address) and not said.get("writes", not finding.reads) and not flows.carries_payload(reach)
    searches = kind != "write" and (reads or finding.reads) and flows.searches_web(words, sentence)
    searches = said.get("searches_web", searches)
    outside = searches or bool(address)
    untrusted = outside or flows.is_untrusted(words, sentence, fields)
    untrusted = untrusted or program_argument(words, sentence, fields) in ("command", "cmd", "script", "code")
    public = searches or only_fetches or (kind == "read" and flows.is_public(words))
    return Tool(
        name=definition.name,
        description=definition.description,
        schema=schema,
        server=said.get("server", definition.server),
        kind=kind,
        kind_source=source,
        kind_reason=reason,
        kind_by=kind_by if isinstance(kind_by, KindBy) else None,
        untrusted=said.get("untrusted", untrusted),
        private=said.get("private", not public),
        searches_web=searches and kind == "read",
        fetches=kind == "sends_out" and said.get("fetches", only_fetches),
        undo=said.get("undo"),
        undo_with=said.get("undo_with", {}),
        failed_when=said.get("failed_when"),
        arguments=_with_declared(arguments, declarations, definition),
        broken=definition.broken,
        notes=(note,) if note else (),
        function=definition.function,
    )


def _with_hint(finding: Finding, read_only: bool | None) -> _Judged:
    """Weigh an annotation as evidence: it settles a guess, and in a conflict the tool is a write."""
    if read_only is None:
        note = f"it is taken for a write because {finding.reason}: declare its kind" if finding.guessed else None
        return _Judged(finding, "inferred", note)
    hinted = Finding(read_only, f"it is annotated as {'read-only' if read_only else 'not read-only'}")
    if finding.guessed or finding.reads == read_only:
        return _Judged(hinted, "annotation")
    note = f"{hinted.reason}, but {finding.reason}, so it is taken for a write: declare its kind"
    return _Judged(finding, "inferred", note) if read_only else _Judged(hinted, "annotation", note)


def _declared_kind(said: Mapping[str, Any], reads: bool, sends: bool) -> Kind:
    """Give the kind that words declare. `writes` and `sends_out` each leave the other to inference."""
    kind: Kind | KindBy | None = said.get("kind")
    if isinstance(kind, KindBy):
        return "sends_out" if sends or "sends_out" in kind.kinds.values() else "write"
    if kind is not None:
        return kind
    # A fetch that is said not to write still sends out; a "send" that is said not to write was misread.
    if said.get("sends_out", sends and (reads or said.get("writes", True))):
        return "sends_out"
    return "write" if said.get("writes", not reads) else "read"


def _applicable(declaration: Declaration, definition: Definition, fields: Mapping[str, Field]) -> Declaration:
    """Check the argument that a kind depends on. Under a glob, a tool without it is a plain write."""
    by = declaration.values.get("kind")
    if not isinstance(by, KindBy) or definition.broken:
        return declaration
    node = declaration.nodes["kind"]
    field = fields.get(by.argument)
    if field is None and declaration.shared:
        return declaration._replace(values={**declaration.values, "kind": "write"})
    if field is None and definition.schema.get("additionalProperties") is False:
        node.fail(f"`{definition.name}` has no argument `{by.argument}`: {_nearest(by.argument, fields)}")
    if field is not None and field.closed and not declaration.shared:
        offered = sorted(choice for choice in field.choices if isinstance(choice, str))
        for value in by.kinds:
            if value not in offered:
                node.fail(f"`{by.argument}` is never the text `{value}`: {_nearest(value, offered)}")
    return declaration


def _with_declared(
    arguments: dict[str, Argument], declarations: Sequence[Declaration], definition: Definition
) -> dict[str, Argument]:
    changes = [
        (declaration, word, path, value)
        for word in ("units", "roles")
        for declaration in declarations
        for path, value in declaration.values.get(word, {}).items()
    ]
    # Outer paths first, so that a role for `order.note` survives one for `order`.
    for declaration, word, path, value in sorted(changes, key=lambda change: change[2].count(".")):
        steps = [path] if path in arguments else path.replace("[]", "").split(".")
        known = _unknown_step(definition.schema, steps)
        if known is None:
            arguments = _changed(arguments, steps, word, value, None)
        elif not (declaration.shared or definition.broken):
            step, names = known
            at = next(node for key, node in declaration.nodes[word].mapping(word).items() if key.strip() == path).key_at
            raise CatalogueError(f"`{definition.name}` has no argument `{path}`: {_nearest(step, names)}", at)
    return arguments


def _unknown_step(root: Schema, steps: Sequence[str]) -> tuple[str, list[str]] | None:
    """Find the step of a path that the schema does not name, with the names that it has there."""
    objects: Sequence[Schema] = [part for part in alternatives(root, root) if "properties" in part]
    may_hold_fields = True
    for step in steps:
        if not objects and may_hold_fields:
            return None  # An object whose fields are free.
        fields = fields_of(objects, root)
        if step not in fields:
            return step, list(fields)
        objects, types = fields[step].objects, fields[step].types
        may_hold_fields = not types or "object" in types
    return None


def _changed(
    arguments: Mapping[str, Argument], steps: Sequence[str], word: str, value: Any, holder: Role | None
) -> dict[str, Argument]:
    argument = arguments.get(steps[0]) or Argument(role=role_of(steps[0], holder))
    if len(steps) > 1:
        argument = replace(argument, fields=_changed(argument.fields, steps[1:], word, value, argument.role))
    elif word == "units":
        argument = replace(argument, scale=value, role=argument.role if argument.declared else "amount")
    else:
        argument = _all_as(argument, value, {})
    return {**arguments, steps[0]: argument}


def _all_as(argument: Argument, role: Role, done: dict[int, Argument]) -> Argument:
    if id(argument) not in done:
        inside = {name: _all_as(field, role, done) for name, field in argument.fields.items()}
        done[id(argument)] = replace(argument, role=role, declared=True, fields=inside)
    return done[id(argument)]


def _nearest(name: str, known: Sequence[str] | Mapping[str, object]) -> str:
    return did_you_mean(name, known, "it has " + (", ".join(list(known)[:20]) or "none"))
