"""What each name in one file stands for: where a variable gets its values, and which module a callee is from."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from ast_grep_py import SgNode, SgRoot

from stalwart_agents.errors import InputError
from stalwart_verify.code import syntax
from stalwart_verify.code.rules import LONGEST, listed
from stalwart_verify.code.syntax import arguments, bare, function_of, inner, label, receiver

_SETTINGS = {*syntax.SETTINGS, "as_pattern", "jsx_attribute"}
#: The kinds of node that the checks start from.
_WANTED = _SETTINGS.union(syntax.CALLS, syntax.IMPORTS, syntax.FUNCTIONS, syntax.TYPES, ["export_statement", "ERROR"])
_GROWING = {"append", "extend", "insert", "push", "unshift", "update", "write", "WriteString"}
_KEEP_WHOLE = {*syntax.DEFAULTS, "as_pattern"}
#: How many aliases, or levels of a text, are followed; and how many of the values that one expression may have.
DEPTH, WIDTH = 12, 64
#: How many bindings may be looked at for each node of a file, so that the work grows no faster than the file.
_STEPS = 50


class Binding(NamedTuple):
    """One place where a variable gets a value."""

    target: SgNode
    #: None for a parameter.
    value: SgNode | None
    #: The assignment, or the parameter.
    statement: SgNode
    #: It adds to the value, as `+=` and `append` do.
    adds: bool = False

    @property
    def is_whole(self) -> bool:
        """Whether the variable gets the whole value, and not one of its members."""
        parent = self.target.parent()
        is_loop = self.statement.kind().startswith(("for_", "range_"))
        return not (is_loop or (parent and parent.kind().endswith("pattern") and parent.kind() not in _KEEP_WHOLE))


def start(node: SgNode) -> int:
    return node.range().start.index


def _end(binding: Binding) -> int:
    return (binding.value or binding.target).range().end.index


class Names:
    """A parsed file."""

    def __init__(self, text: str, language: str) -> None:
        self.text = text
        self.language = language
        self.root = SgRoot(text, language).root()
        self._nodes = [(kind, node) for node in self.root.find_all(pattern="$_") if (kind := node.kind()) in _WANTED]
        self._budget = _STEPS * max(len(self._nodes), 1000)
        self._names: dict[SgNode, str] = {}
        self._scoped: dict[str, dict[SgNode, list[Binding]]] = {}

    def nodes(self, kinds: Iterable[str]) -> list[SgNode]:
        wanted = set(kinds)
        return [node for kind, node in self._nodes if kind in wanted]

    def broken(self) -> SgNode | None:
        """Give the first place where the parser skipped something, or made up something that was missing."""
        made_up = [each for each in self.root.find_all(regex="^$") if each != self.root and each.kind() != ";"]
        return next((each for each in self.nodes(["ERROR"]) + made_up if not _is_grammar_gap(each)), None)

    @cached_property
    def imports(self) -> dict[str, str]:
        return dict(pair for node in self.nodes(syntax.IMPORTS) for pair in syntax.imported(node))

    @cached_property
    def calls(self) -> list[tuple[str, SgNode]]:
        return [(self.callee(call), call) for call in self.nodes(syntax.CALLS)]

    @cached_property
    def functions(self) -> dict[str, SgNode]:
        return {syntax.function_name(function): function for function in self.nodes(syntax.FUNCTIONS)}

    @cached_property
    def _sides(self) -> list[tuple[SgNode, SgNode, SgNode]]:
        return [(*pair, node) for node in self.nodes(_SETTINGS) for pair in syntax.sides(node)]

    def scope(self, node: SgNode) -> SgNode:
        return next((each for each in node.ancestors() if each.kind() in syntax.FUNCTIONS), self.root)

    @cached_property
    def _assigned(self) -> dict[str, list[Binding]]:
        found: dict[str, list[Binding]] = defaultdict(list)
        for target, value, node in self._sides:
            kind = node.kind()
            if kind in syntax.ASSIGNMENTS or kind == "as_pattern":
                adds = kind.startswith("augmented") or (kind == "assignment_statement" and syntax.operator(node) != "=")
                if target.kind() in syntax.SUBSCRIPTS:
                    found[inner(target)[0].text()].append(Binding(target, value, node, adds=True))
                for name in [target] if target.kind() in syntax.MEMBERS else syntax.declared(target):
                    found[name.text()].append(Binding(name, value, node, adds))
        for call in self.nodes(syntax.CALLS):
            if label(function_of(call)) in _GROWING:
                for owner in receiver(call):
                    found[owner.text()] += [Binding(owner, each, call, adds=True) for each in arguments(call)]
        for function in self.nodes(syntax.FUNCTIONS):
            for parameter in syntax.parameters(function):
                for name in syntax.declared(parameter):
                    found[name.text()].append(Binding(name, None, parameter))
        return found

    def _by_scope(self, name: str) -> dict[SgNode, list[Binding]]:
        if name not in self._scoped:
            scopes = self._scoped[name] = defaultdict(list)
            for binding in sorted(self._assigned.get(name, ()), key=_end):
                scopes[self.scope(binding.target)].append(binding)
        return self._scoped[name]

    def bindings(self, use: SgNode) -> Iterator[Binding]:
        """Give the bindings whose value a variable may hold here, the latest first."""
        for binding in self._bindings(use):
            self._budget -= 1
            if self._budget < 0:
                raise InputError(f"gives `{use.text()[:LONGEST]}` too many values to follow: split it up")
            yield binding

    def _bindings(self, use: SgNode) -> Iterator[Binding]:
        name = use.text()
        scopes = self._by_scope(name)
        if not scopes:
            return
        around = use.ancestors()
        own = True
        for scope in (each for each in around if each.kind() in syntax.FUNCTIONS or each == self.root):
            found = scopes.get(scope, [])
            before = bisect_right(found, start(use), key=_end) if own else len(found)
            own = False
            if before < len(found) and (loops := [each for each in around if each.kind() in syntax.LOOPS]):
                later = found[before : bisect_right(found, loops[-1].range().end.index, key=_end)]
                yield from (binding for binding in later if binding.adds)
            if any(each.kind().endswith(("comprehension", "generator_expression")) for each in around):
                clauses = [b for b in found[before:][:WIDTH] if b.statement.kind() == "for_in_clause"]
                if clauses := [binding for binding in clauses if binding.statement.parent() in around]:
                    yield from clauses
                    return
            for index in reversed(range(before)):
                binding = found[index]
                block = next(each for each in binding.target.ancestors() if each.kind() in syntax.BLOCKS)
                certain = block in around
                if certain or not (_is_local(binding) or _is_cut_off(binding, around)):
                    yield binding
                if certain and not binding.adds:
                    return
        if name.startswith(("self.", "this.")):  # Another method may have set it.
            owner = _class_of(use)
            yield from (each for each in self._assigned[name] if _class_of(each.target) == owner)

    def callee(self, call: SgNode) -> str:
        return self.name(function_of(call))

    def name(self, node: SgNode, depth: int = 0) -> str:
        """Give an expression's full name, through imports and aliases: `requests.Session().get`."""
        if node not in self._names:
            self._names[node] = self._name(bare(node), depth + 1)[-LONGEST:] if depth < DEPTH else "?"
        return self._names[node]

    def _name(self, node: SgNode, depth: int) -> str:
        kind = node.kind()
        if kind in syntax.MEMBERS:
            children = inner(node)
            return f"{self.name(children[0], depth)}.{children[-1].text()}"
        if kind in syntax.CALLS:
            function = self.name(function_of(node), depth)
            if function in syntax.LOADERS and arguments(node):
                return label(arguments(node)[0]).removeprefix("node:")
            if function.endswith(("promisify", "functools.partial")) and arguments(node):
                return self.name(arguments(node)[0], depth)
            return f"{function}()"
        if kind not in syntax.NAMES:
            return "import" if kind == "import" else "?"
        text = node.text()
        binding = next(self.bindings(node), None) if text in self._assigned else None
        if binding is None:
            starred = self.imports.get("*", "") + text
            return starred if listed(starred, "shells", "processes") else self.imports.get(text, text)
        if binding.value is None or binding.adds:
            return text
        parent = binding.target.parent()
        name = self.name(binding.value, depth)
        if parent and parent.kind() in ("object_pattern", "pair_pattern"):
            return f"{name}.{label(parent.field('key') or binding.target)}"
        # What an unknown function returns is better known by the variable's own name.
        known = name.partition(".")[0].removesuffix("()")
        return name if known in self._modules or known in ("console", "process", "print") else text

    @cached_property
    def _modules(self) -> set[str]:
        required = re.findall(r"""(?:require|import|import_module|__import__)\(\s*["'](?:node:)?([^"'.]+)""", self.text)
        return {*required, *(name.partition(".")[0] for name in self.imports.values())}


def _class_of(node: SgNode) -> SgNode | None:
    return next((each for each in node.ancestors() if each.kind().startswith("class")), None)


def _is_grammar_gap(error: SgNode) -> bool:
    """Know what is valid but beyond the parser, and holds no code: `<out T>`, `export type *`, `{a as null}`."""
    places = {each.kind() for each in (error.parent(), error.prev()) if each}
    in_type = places & {"type_parameters", "type_parameter", "type_alias_declaration", "export_clause"}
    if "export_statement" in places and error.text() == "type":
        return True
    return bool(in_type and re.fullmatch(r"[\w <>,]+", error.text()))


def _is_cut_off(binding: Binding, around: list[SgNode]) -> bool:
    """Say whether it stands in a branch of an `if` from which the use, with these nodes around it, is not reached."""
    for branch, statement in pairwise(binding.target.ancestors()):
        if branch in around:
            break
        if branch == statement.field("consequence"):
            in_other_branch = statement in around and not any(each.kind() in syntax.LOOPS for each in around)
            if in_other_branch or syntax.last_statement(branch).kind() == "return_statement":
                return True
    return False


def _is_local(binding: Binding) -> bool:
    """Say whether it declares a variable that ends with its block."""
    parent = binding.statement.parent()
    kind = binding.statement.kind()
    return kind in ("short_var_declaration", "var_spec") or bool(parent and parent.kind() == "lexical_declaration")
