"""A TypeScript project as a source of tools: its exported functions that are tagged `@read` or `@write`."""

import re
from contextlib import suppress
from decimal import Decimal
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from ast_grep_py import SgNode

from stalwart_agents.errors import CatalogueError, Location
from stalwart_agents.files import StrPath, read_text
from stalwart_client.importing.definitions import Schema, Unusable
from stalwart_client.importing.source import Skipped, Source, SourceTool
from stalwart_client.importing.typescript.algebra import NOTHING, constant
from stalwart_client.importing.typescript.modules import SUFFIXES, Declared, Project, Scope
from stalwart_client.importing.typescript.syntax import Doc, documented, field, is_doc, line_of, parts, value_of
from stalwart_client.importing.typescript.types import Context, Types, admits_undefined, limits_in, with_doc
from stalwart_verify.code.files import source_files

__all__ = ["SUFFIXES", "read_typescript"]

_TAGGED = re.compile(r"@(?:read|write)\b", re.IGNORECASE)
_LINE_TAG = re.compile(r"/[/*]+\s*@(?:read|write)\b", re.IGNORECASE)
_FLAGS = {"sendsout": "sends_out", "sends_out": "sends_out", "untrusted": "untrusted"}
#: The tags whose loss, by a slip in spelling, would leave a tool less guarded.
_GUARDING = ("sendsOut", "untrusted")
#: How like one of them a slip is. One letter off is over this; `@trusted` and `@untested` are not.
_ALIKE = 0.88
_ODD_TAG = re.compile(r"(?<!\S)@([A-Za-z_-]{1,20})")
_MISPLACED = "a tag counts only in a /** comment */ just above a named, exported function: move it there"


def read_typescript(path: StrPath) -> Source:
    """Give the tools of a folder, or of one file. It is parsed and never run, so nothing here can call them."""
    project = Project()
    types, source = Types(project), Source([])
    for file in _files(Path(path)):
        if _TAGGED.search(read_text(file, CatalogueError)):
            _read_file(project.scope(file), types, source)
    if not source.tools and not source.skipped:
        problem = (
            "has no tools: tag exported TypeScript functions with /** @read */ or /** @write */, or name a .py file"
        )
        raise CatalogueError(problem, Location(str(path)))
    source.notes.extend(types.algebra.shared.notes())
    return source


def _files(path: Path) -> list[Path]:
    """Give the files that the code checks read too: no tests, packages, declarations or build output."""

    def fail(error: OSError) -> None:
        raise CatalogueError(f"cannot be read ({error.strerror}): check its permissions", Location(str(error.filename)))

    return [file for file in source_files(path, fail) if file.suffix.lower() in SUFFIXES] if path.is_dir() else [path]


def _is_tagged(doc: Doc) -> bool:
    return any(tag in ("read", "write") for tag, _ in doc.tags)


def _read_file(scope: Scope, types: Types, source: Source) -> None:
    exported, seen = scope.exported_as(), set()
    for name, declarations in scope.declared.items():
        tagged = [each for each in declarations if _is_tagged(each.doc)]
        seen |= {each.doc.line for each in tagged}
        for declared in tagged[:1]:
            at = Location(str(scope.file), line_of(declared.node))
            try:
                if name not in exported:
                    raise Unusable("it is tagged but not exported: export it")
                if len(tagged) > 1:
                    raise Unusable("several of its overloads are tagged, and a tool has one signature: tag one")
                definition = {"name": exported[name], "description": declared.doc.description}
                schema = {"inputSchema": _schema(declared, types)}
                source.tools.append(SourceTool(definition=definition | schema, words=_words(declared.doc), at=at))
            except Unusable as cause:
                source.skipped.append(Skipped(name, str(cause), at))
            except RecursionError:
                source.skipped.append(Skipped(name, "its types are nested too deeply: write them out plainly", at))
    for comment in scope.body.find_all(kind="comment") if scope.body else ():
        is_tag = _is_tagged(Doc.of(comment)) if is_doc(comment) else _LINE_TAG.match(comment.text())
        if is_tag and line_of(comment) not in seen:
            source.skipped.append(Skipped("a tag", _MISPLACED, Location(str(scope.file), line_of(comment))))


def _words(doc: Doc) -> dict[str, Any]:
    tags = dict(doc.tags)
    prose = (doc.text, *(text for _, text in doc.tags))
    for tag in (*sorted(tags.keys() - _FLAGS), *(odd for text in prose for odd in _ODD_TAG.findall(text))):
        if meant := [word for word in _GUARDING if SequenceMatcher(None, tag.lower(), word.lower()).ratio() > _ALIKE]:
            raise Unusable(f"its `@{tag}` is no tag as it is written: did you mean `@{meant[0]}`?")
    if limits := limits_in(doc):
        raise Unusable(f"its `@{limits[0]}` limits nothing there: move it to the comment of the field that it limits")
    words: dict[str, Any] = {"writes": "write" in tags} | {word: True for tag, word in _FLAGS.items() if tag in tags}
    if "undo" in tags:
        if not (named := re.match(r"(?:\{@link\s+|`)?([\w$]+)", tags["undo"])):
            raise Unusable("its `@undo` names nothing: follow it with the function that undoes it")
        words["undo"] = named[1]
    return words


def _schema(declared: Declared, types: Types) -> Schema:
    function = declared.node.field("value") or declared.node
    parameters = function.field("parameters")
    if parameters is None:
        raise Unusable("it is not a function with its parameters in brackets: write `function name(a: string)`")
    if parameters.find(kind="ERROR") or any(each.kind() == "ERROR" for each in function.children()):
        raise Unusable("it has a syntax error: mend it")
    types.begin_tool()
    context = types.bind(function, declared.scope, [])
    given = [(each, doc) for each, doc in documented(parameters) if field(each, "pattern").text() != "this"]
    whole = types.algebra.extended(
        [_arguments(each, doc, types, context, len(given) == 1) for each, doc in given], both=True
    )
    described = declared.doc.parameters()
    properties = {}
    for name, schema in whole["properties"].items():
        if schema != NOTHING:
            properties[name] = schema | ({"description": described[name]} if described.get(name) else {})
        elif name in whole["required"]:
            raise Unusable(f"JSON cannot hold a value for `{name}`: make it optional, or take a plain value")
    return types.algebra.shared.standalone(whole | {"properties": properties})


def _arguments(parameter: SgNode, doc: Doc, types: Types, context: Context, alone: bool) -> Schema:
    """Give the arguments that a parameter stands for: its fields if it is destructured or alone, or else itself."""
    pattern, written = field(parameter, "pattern"), parameter.field("type")
    name, default = pattern.text().removeprefix("..."), _default(parameter.field("value"))
    if written:
        schema = types.schema(written, context)
    elif isinstance(default.get("default"), str | int | Decimal):
        schema = {"type": constant(default["default"])["type"]}
    else:
        raise Unusable(f"its parameter `{name:.40}` has no type: give it one")
    optional = parameter.kind() == "optional_parameter" or parameter.field("value") or admits_undefined(written)
    shape = types.algebra.resolved(schema)
    if shape.get("properties") and (alone or pattern.kind() == "object_pattern"):
        fields = dict(shape["properties"])
        for each in parts(pattern):
            if (left := each.field("left")) and fields.get(left.text(), NOTHING) != NOTHING:
                fields[left.text()] = fields[left.text()] | _default(each.field("right"))
        return shape | {"properties": fields}
    if pattern.kind() not in ("identifier", "rest_pattern"):
        raise Unusable(f"its parameter `{name:.40}` has no name, and is not one object: name it")
    required = [] if optional or pattern.kind() == "rest_pattern" else [name]
    own = schema if schema == NOTHING else with_doc(schema, doc) | default
    return {"type": "object", "properties": {name: own}, "required": required}


def _default(value: SgNode | None) -> Schema:
    with suppress(Unusable):
        return {"default": value_of(value)} if value else {}
    return {}
