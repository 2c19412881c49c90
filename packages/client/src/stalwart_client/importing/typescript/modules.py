"""Finds what a name means in a project's files, through their imports and exports. Nothing is run."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ast_grep_py import SgNode, SgRoot

from stalwart_agents.errors import CatalogueError, Location
from stalwart_agents.files import read_text
from stalwart_client.importing.definitions import Unusable
from stalwart_client.importing.typescript.syntax import Doc, documented, has, parts, value_of

SUFFIXES = (".ts", ".tsx", ".mts", ".cts")

_HOLDERS = ("ambient_declaration", "lexical_declaration", "variable_declaration", "expression_statement")
_WHOLE = "*"


class Declared(NamedTuple):
    node: SgNode
    doc: Doc
    scope: "Scope"


class _Link(NamedTuple):
    """A name in another file, or in this one where `source` is None."""

    source: str | None
    name: str


class Scope:
    """The names that a file, or a namespace in it, declares, imports and exports."""

    def __init__(self, file: Path, body: SgNode | None, outer: "Scope | None" = None) -> None:
        self.file, self.body, self.outer = file, body, outer
        self.declared: dict[str, list[Declared]] = defaultdict(list)
        self.namespaces: dict[str, Scope] = {}
        self.imports: dict[str, _Link] = {}
        self.exports: dict[str, _Link] = {}
        #: The files of `export * from`.
        self.passes_on: list[str] = []
        for statement, doc in documented(body):
            if statement.kind() == "import_statement":
                self._import(statement)
            elif statement.kind() == "export_statement":
                self._export(statement, doc)
            else:
                self._declare(statement, doc)

    def _declare(self, node: SgNode, doc: Doc) -> list[str]:
        if node.kind() in _HOLDERS:  # A comment is about the first of `const a = …, b = …` only.
            return [name for at, each in enumerate(parts(node)) for name in self._declare(each, Doc() if at else doc)]
        if (name := node.field("name")) is None:
            return []
        if node.kind() == "internal_module":
            self.namespaces[name.text()] = Scope(self.file, node.field("body"), self)
        else:
            self.declared[name.text()].append(Declared(node, doc, self))
        return [name.text()]

    def _import(self, statement: SgNode) -> None:
        for each in (
            inner for clause in parts(statement) if clause.kind() == "import_clause" for inner in parts(clause)
        ):
            if each.kind() == "identifier":
                self.imports[each.text()] = _Link(_source(statement), "default")
            else:
                self.imports |= _links(each, _source(statement))

    def _export(self, statement: SgNode, doc: Doc) -> None:
        source, default, value = _source(statement), has(statement, "default"), statement.field("value")
        if declaration := statement.field("declaration"):
            for name in self._declare(declaration, doc):
                self.exports["default" if default else name] = _Link(None, name)
        elif value:
            self.exports["default"] = _Link(None, value.text())
        elif source and has(statement, "*"):
            self.passes_on.append(source)
        else:
            for each in parts(statement):
                self.exports |= _links(each, source)

    def exported_as(self) -> dict[str, str]:
        """Give the exported name of each of its own declarations. A default export keeps its own."""
        own = [(link.name, name) for name, link in self.exports.items() if link.source is None]
        return {name: name if outside == "default" else outside for name, outside in reversed(own)}


def _source(statement: SgNode) -> str | None:
    source = statement.field("source")
    return source.text()[1:-1] if source else None


def _links(clause: SgNode, source: str | None) -> dict[str, _Link]:
    if clause.kind() in ("namespace_import", "namespace_export"):
        return {name.text(): _Link(source, _WHOLE) for name in parts(clause)}
    named = [(each.field("alias") or name, name) for each in parts(clause) if (name := each.field("name"))]
    return {alias.text(): _Link(source, name.text()) for alias, name in named}


class Project:
    """The files that have been needed so far, each parsed once."""

    def __init__(self) -> None:
        self._scopes: dict[Path, Scope] = {}
        self._imported = cache(self._find_file)
        self._passed_on = cache(self._index)
        self._aliases = cache(self._read_aliases)

    def scope(self, file: Path) -> Scope:
        if (key := file.resolve()) not in self._scopes:
            language = "tsx" if file.suffix.lower() == ".tsx" else "typescript"
            try:
                self._scopes[key] = Scope(file, SgRoot(read_text(file, CatalogueError), language).root())
            except RecursionError:
                raise CatalogueError("has namespaces nested too deeply: flatten them", Location(str(file))) from None
        return self._scopes[key]

    def find(self, scope: Scope, path: Sequence[str], kinds: Collection[str]) -> list[Declared]:
        """Give the declarations, of these kinds, that a dotted name means. An interface may have several."""
        return self._find(scope, _Link(None, path[0]), tuple(path[1:]), kinds, set())

    def _find(
        self, scope: Scope, link: _Link, rest: tuple[str, ...], kinds: Collection[str], seen: set[object]
    ) -> list[Declared]:
        if (scope, link, rest) in seen:
            return []
        seen.add((scope, link, rest))
        name = link.name
        if link.source is not None:
            if name == _WHOLE and rest:
                name, rest = rest[0], rest[1:]
            other = self._imported(scope.file.parent, link.source)
            if other and name not in other.exports:
                other = self._passed_on(other).get(name)
            return self._find(other, other.exports[name], rest, kinds, seen) if other else []
        if rest and name in scope.namespaces:
            return self._find(scope.namespaces[name], _Link(None, rest[0]), rest[1:], kinds, seen)
        if not rest and (found := [each for each in scope.declared.get(name, ()) if each.node.kind() in kinds]):
            return found
        if name in scope.imports:
            return self._find(scope, scope.imports[name], rest, kinds, seen)
        return self._find(scope.outer, link, rest, kinds, seen) if scope.outer else []

    def _index(self, scope: Scope) -> dict[str, Scope]:
        """Give the file behind each name that reaches this one by `export *`, at any remove."""
        files, seen = [scope], {scope}
        for each in files:
            for source in each.passes_on:
                if (other := self._imported(each.file.parent, source)) and other not in seen:
                    seen.add(other)
                    files.append(other)
        return {name: each for each in reversed(files) for name in each.exports}

    def _find_file(self, folder: Path, source: str) -> Scope | None:
        for base in [folder / source] if source.startswith(".") else self._aliased(folder.resolve(), source):
            # An import names the compiled file, the source, neither, or a folder.
            stem = base.with_suffix("") if base.suffix in (".js", ".jsx", ".mjs", ".cjs", *SUFFIXES) else base
            for file in (f"{start}{suffix}" for start in (stem, base / "index") for suffix in (*SUFFIXES, ".d.ts")):
                if os.path.isfile(file):  # noqa: PTH113 - `Path.is_file` raises on a name that is too long.
                    return self.scope(Path(os.path.normpath(file)))
        return None

    def _aliased(self, folder: Path, source: str) -> Iterator[Path]:
        for pattern, target in self._aliases(folder):
            start, star, end = pattern.partition("*")
            if (source.startswith(start) and source.endswith(end)) if star else source == pattern:
                yield Path(target.replace("*", source.removeprefix(start).removesuffix(end)))

    def _read_aliases(self, folder: Path) -> list[tuple[str, str]]:
        """Give the `paths` and `baseUrl` of the nearest tsconfig.json, as patterns with their targets."""
        if not (file := folder / "tsconfig.json").is_file():
            return [] if folder == folder.parent else self._aliases(folder.parent)
        # It is JSON with comments and trailing commas, which is to say an expression.
        tree = SgRoot(f"({read_text(file, CatalogueError)}\n)", "typescript").root()
        try:
            options: Any = value_of(parts(parts(tree)[0])[0]).get("compilerOptions", {})
            base = folder / options.get("baseUrl", ".")
            paths = options.get("paths", {}) | ({"*": ["*"]} if "baseUrl" in options else {})
            return [(pattern, str(base / target)) for pattern, targets in paths.items() for target in targets]
        except (Unusable, AttributeError, TypeError, IndexError):
            raise Unusable(f"{file} cannot be read: check its commas, brackets and `compilerOptions`") from None
