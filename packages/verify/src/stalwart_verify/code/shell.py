"""A function's arguments that reach a shell."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

from ast_grep_py import SgNode

from stalwart_verify.code import syntax
from stalwart_verify.code.flow import Source, trace
from stalwart_verify.code.guards import Tests
from stalwart_verify.code.names import Binding, start
from stalwart_verify.code.rules import Fault, listed
from stalwart_verify.code.syntax import arguments, function_of, inner, label, positional, receiver
from stalwart_verify.code.types import Types

# A comparison, such as one of the platform, is true somewhere.
_ON = ("true", "comparison_operator", "binary_expression", *syntax.STRINGS)
# Takes out everything but letters, digits and a few safe signs: `re.sub(r"[^\w.-]", "", x)`.
_STRIPS = re.compile(r"""\[\^(?:a-z|A-Z|0-9|\\[wd.-]|[_./@:-])+\]\+?(?:["']|/i?g\w*),\s*["'][_-]?["']""")
_QUOTED = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*+"|[^'"\\])*+""", re.DOTALL)


def injections(source: Source) -> Iterator[Fault]:
    taint = _Taint(source)
    for callee, call in source.calls:
        if listed(callee, "shells", "processes"):
            for command in _commands(source, callee, call):
                if argument := taint.argument_in(command):
                    problem = f"The argument `{argument.text()}` reaches a shell through `{callee}`."
                    yield Fault("shell-injection", call, problem)
                    break


def _commands(source: Source, callee: str, call: SgNode) -> list[SgNode]:
    """Give the expressions that a shell will read as its program."""
    options, given = source.options(call), positional(call)
    named = [options[name] for name in ("args", "cmd", "command") if name in options]
    if listed(callee, "shells"):
        return given[:1] or named
    if "shell" in options and any(each.kind() in _ON or each.text() == "1" for each in source.values(options["shell"])):
        return [each for each in given[:2] or named if each.kind() != "object"]
    words = [word for each in given or named for word in _words(source, each)]
    texts = [[text for text, _ in source.texts(word)] for word in words]
    in_shell = False  # Whether the last word that was no option named a shell.
    for index, each in enumerate(texts[:-1]):
        is_flag = index and any(listed(text, "shell_flags") for text in each)
        if is_flag and (in_shell or "shell" in words[index - 1].text().lower()):
            # A POSIX shell reads one word as its program; those of Windows read all the rest.
            return words[index + 1 : index + 2 if re.fullmatch("-[a-z]*c", each[0]) else None]
        is_option = all(text.startswith(("-", "/", "pipefail")) for text in each)
        in_shell = any(listed(text, "shell_programs") for text in each) or (in_shell and is_option)
    return []


def _words(source: Source, node: SgNode) -> list[SgNode]:
    """Spread a list of arguments."""
    values = source.values(inner(node)[0] if node.kind() in syntax.SPREADS else node)
    return [word for value in values if value.kind() in syntax.SEQUENCES for word in inner(value)] or [node]


class _Taint:
    """Finds the caller's arguments in an expression."""

    def __init__(self, source: Source, *, quoting_helps: bool = True) -> None:
        self.source = source
        self.quoting_helps = quoting_helps
        self.tests = Tests(source)
        self.types = Types(source)
        self.clean: set[SgNode] = set()
        self.nested: set[SgNode] = set()  # Texts that were read as part of a longer one.
        self.held: dict[SgNode, list[Binding]] = {}
        self.passes: dict[SgNode, bool] = {}
        self.given = cache(self._given)
        #: Each parameter that the search has come to, by its name where it is declared.
        self.entered: dict[SgNode, Binding] = {}

    def argument_in(self, node: SgNode) -> SgNode | None:
        return trace(node, self.inputs, self.is_argument, self.clean)

    def parameters(self, node: SgNode) -> list[Binding]:
        """Give the parameter that this name may still be, unless its type or a test makes it harmless."""
        if node.kind() not in syntax.NAMES or node in self.entered:
            return []
        return [each for each in self.bindings(node) if each.value is None and not self.types.is_harmless(each)]

    def bindings(self, node: SgNode) -> list[Binding]:
        """Give the values that a variable may hold, less those that have passed a test since."""
        if node not in self.held:
            tested = self.tests.passed_at(node)
            self.held[node] = [each for each in self.source.bindings(node) if start(each.target) > tested]
        return self.held[node]

    def is_argument(self, node: SgNode) -> bool:
        is_whole_text = self.quoting_helps and node not in self.nested
        if is_whole_text and any(self.unquoted.argument_in(each) for each in self.within_quotes(node)):
            return True
        return any(self.given(parameter) is None for parameter in self.parameters(node))

    def within_quotes(self, node: SgNode) -> Iterator[SgNode]:
        """Give what is put between quotation marks, where those that a quoting function adds undo or mean nothing."""
        before, parts = "", self.source.parts(node)[::-1]
        while parts:
            part = parts.pop()
            if isinstance(part, str):
                before += part.replace('\\"', '"').replace("\\'", "'")
            elif part.kind() not in syntax.CALLS and (nested := self.source.parts(part)):
                parts += nested[::-1]
                self.nested.add(part)
            elif _QUOTED.fullmatch(before):
                before = ""
            else:
                before = _QUOTED.sub("", before, count=1)[0]  # All that still matters is which mark is open.
                yield part

    @cached_property
    def unquoted(self) -> "_Taint":
        return _Taint(self.source, quoting_helps=False)

    @cached_property
    def callers(self) -> dict[str, list[SgNode]]:
        found = defaultdict(list)
        for _, call in self.source.calls:
            found[label(function_of(call))].append(call)
        return found

    @cached_property
    def mentions(self) -> Counter[str]:
        return Counter(re.findall(r"[\w$]+", self.source.text))

    def _given(self, parameter: Binding) -> list[SgNode] | None:
        """Give what this file passes for a parameter, or None if others can call the function too."""
        function = self.source.scope(parameter.target)
        name, parent = syntax.function_name(function), function.parent()
        if parent and parent.kind() == "arguments" and (call := parent.parent()):
            iterates = label(function_of(call)) in ("map", "forEach", "filter", "flatMap", "reduce")
            return receiver(call) if iterates else None
        calls = self.callers.get(name)
        if not calls or not self.is_private(name, function):
            return None
        names = [each for declaration in syntax.parameters(function) for each in syntax.declared(declaration)]
        index = names.index(parameter.target)
        if len(names) != len(syntax.parameters(function)) or re.match(r"\*|\.\.\.", parameter.statement.text()):
            return [each for call in calls for each in arguments(call)]
        keywords = [self.source.options(call).get(parameter.target.text()) for call in calls]
        spread = [each for call in calls for each in arguments(call) if each.kind() in syntax.SPREADS]
        return [*filter(None, keywords), *spread, *(each for call in calls for each in positional(call)[index:][:1])]

    def is_private(self, name: str, function: SgNode) -> bool:
        if self.mentions[name] > len(self.callers[name]) + 1:
            return False  # It is handed to something, or exported by name.
        around = {each.kind() for each in function.ancestors()[:3]}
        if self.source.language == "python":
            return name.startswith("_") and not name.endswith("__") and "decorated_definition" not in around
        if self.source.language == "go":
            return name[0].islower()
        return "export_statement" not in around and function.kind() != "method_definition"

    def inputs(self, node: SgNode) -> list[SgNode]:
        kind = node.kind()
        if node in self.entered:
            return self.given(self.entered[node]) or []
        if kind in syntax.NAMES:
            # By way of the parameter itself, so that its callers are searched once for all its uses.
            self.entered |= (parameters := {each.target: each for each in self.parameters(node)})
            return [*(each.value for each in self.bindings(node) if each.value), *parameters]
        if kind in syntax.CALLS:
            return self.call_inputs(node)
        if kind in syntax.MEMBERS or kind in syntax.SUBSCRIPTS:
            return self.member_inputs(node)
        if kind in syntax.CHOICES:
            return syntax.branches(node)
        if kind in syntax.PAIRS:
            return inner(node)[1:]
        if kind in syntax.FUNCTIONS or kind in ("comparison_operator", "not_operator"):
            return []
        return inner(node)[:1] if kind.endswith(("comprehension", "generator_expression")) else inner(node)

    def member_inputs(self, member: SgNode) -> list[SgNode]:
        name, owner, scope = label(member), inner(member)[0], self.source.scope(member)
        if name == "length" or self.tests.passed_at(member) >= 0:
            return []
        assigned = [e.value for e in self.source.bindings(member) if e.value and self.source.scope(e.value) == scope]
        held = self.bindings(owner) if name else []
        if held and all(each.value is None and self.types.is_harmless(each, name) for each in held):
            return assigned
        if name == "name" and held and all(each.value for each in held):  # Not what was written to that file.
            return assigned + [each.value for each in held if each.value and not each.adds]
        return [owner, *assigned]

    def call_inputs(self, call: SgNode) -> list[SgNode]:
        callee, given = self.source.callee(call), arguments(call)
        method = label(function_of(call))
        mapper = given[0] if method == "map" and given else None
        if mapper and mapper.kind() in syntax.FUNCTIONS:
            return _results(mapper)
        applied = self.source.name(mapper) if mapper else callee
        if listed(applied, "harmless") or (self.quoting_helps and listed(applied, "quoting")):
            return []
        if method in ("sub", "replace", "replaceAll") and _STRIPS.search(", ".join(map(SgNode.text, given[:2]))):
            return []
        if method in ("replace", "replaceAll", "ReplaceAll") and re.search(r"""'\\\\''|'\\?"'\\?"'""", call.text()):
            string = call.ancestors()[1]  # It is quoted by hand, if it is then put between quotation marks.
            if string.kind() not in syntax.STRINGS or call in self.within_quotes(string):
                return []
        if method == "Sprintf" and given and not re.search(r"%[^dft%]", given[0].text()) and "%" in given[0].text():
            return []
        if method == "get" and receiver(call):
            return receiver(call) + given[1:]  # A key only chooses among the table's values.
        own = callee in (method, f"self.{method}", f"?.{method}")
        if own and (function := self.source.functions.get(method)) and not self.returns_argument(function):
            return _results(function) if not self.quoting_helps else []
        return given + receiver(call)

    def returns_argument(self, function: SgNode) -> bool:
        if function not in self.passes:
            self.passes[function] = True  # For one that calls itself.
            results = _results(function)
            self.passes[function] = any(trace(each, self.inputs, self.parameters, set()) for each in results)
        return self.passes[function]


def _results(function: SgNode) -> list[SgNode]:
    body = function.field("body")
    if body is None or body.kind() not in syntax.BLOCKS:
        return [body] if body else []
    return [value for statement in body.find_all(kind="return_statement") for value in inner(statement)]
