"""What one function's text says: the names that it uses, what it runs, and where it sends the run."""

import ast
import linecache
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dis import Instruction, get_instructions, hasname
from functools import cached_property, lru_cache
from importlib.util import resolve_name
from types import CodeType, FunctionType, ModuleType

#: The last part of the id of the node from which a router of unknown ways leads to every node beside it.
ANY = "__any__"

_INVOKES = {"invoke", "ainvoke", "batch", "abatch", "stream", "astream"}
_INVOKES |= {"stream_events", "astream_events", "astream_log", "batch_as_completed", "abatch_as_completed"}
_RUNS = {*_INVOKES, "transform", "atransform", "run", "arun", "_run", "_arun", "func", "coroutine"}
#: These calls only tell a model of tools, and these attributes only describe one.
TELLS = {"bind_tools", "with_structured_output", "convert_to_openai_tool", "render_text_description"}
_DESCRIBES = {"name", "description", "args_schema", "keys", "__name__", "__doc__"}
#: On a plain container, these calls matter only if what they give does.
_LOOKS = {"get", "items", "values", "len"}

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Code:
    """A function. Where its source cannot be found, it is taken to use all its names in every way."""

    def __init__(self, function: FunctionType, given: Mapping[str, object] | None = None) -> None:
        self.function = function
        code = function.__code__
        text = "".join(linecache.getlines(code.co_filename, function.__globals__))
        steps = list(_instructions(code))
        compiled = {step.argval for step in steps if step.opcode in hasname}
        far = (step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
        defaults = zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1], strict=False)
        #: What its names stand for, from outside it.
        self._values = {name: function.__globals__[name] for name in far if name in function.__globals__}
        self._values |= {**closure_of(function), **dict(defaults), **(function.__kwdefaults__ or {}), **(given or {})}
        #: The modules that it imports as it runs, and what it takes from them.
        self.imports = _imports(steps, function.__globals__.get("__package__"))
        # Several lambdas may share a line, and the file may have changed since it was imported.
        self._trees = [tree for tree in _definitions(text).get(code.co_firstlineno, ()) if compiled <= _written(tree)]
        self._nodes = [node for tree in self._trees for node in ast.walk(tree)]
        self._calls = [node for node in self._nodes if isinstance(node, ast.Call)]
        self._parameters = {node.arg for node in self._nodes if isinstance(node, ast.arg)} - {"self", "cls"}
        self._bound: dict[str, list[ast.expr]] = defaultdict(list)
        for target, value in _bindings(self._nodes):
            for node in ast.walk(target):
                if isinstance(node, ast.Name) and node.id != "self":
                    self._bound[node.id].append(value)
        #: The names that it uses for more than describing a tool; and those of them that are no variable of its own.
        self.used = compiled | {*code.co_freevars, *code.co_varnames}
        #: The names of what it only looks into.
        self.looked = set[str]()
        if self._trees:
            told = {node for call in self._calls if _callee(call) in TELLS for node in ast.walk(call)}
            calls = [call for call in self._calls if call not in told]
            self.used = self._sources([*self._trees, *(call for call in calls if _callee(call) not in _LOOKS)])
            self.looked = self._sources(call for call in calls if _callee(call) in _LOOKS) - self.used
        self.names = (self.used & compiled).union(compiled & TELLS, self.looked & _LOOKS, *self.imports.values())
        if "getattr" in self.names:
            self.names |= _texts(self._nodes)

    def values(self, names: Iterable[str]) -> Iterator[object]:
        return map(self._values.get, sorted(names))

    @cached_property
    def _run(self) -> list[set[str]]:
        run = [node.value for node in self._nodes if isinstance(node, ast.Attribute) and node.attr in _RUNS]
        run += [call.func for call in self._calls if self._is_looked_up(call)]
        return [names for each in run if (names := self._sources([each], models=False))]

    @property
    def receivers(self) -> list[set[str]] | None:
        """For each thing that it runs, the names from which that comes; None if it may run whatever it is given."""
        if not self._trees:
            return None if self.names & _RUNS else []
        return None if any(names & self._parameters for names in self._run) else self._run

    @property
    def works_names_out(self) -> bool:
        """Whether it runs code whose name, or whose text, is known only then."""
        for call in self._calls:
            match call.func:
                case ast.Name("eval" | "exec" | "globals" | "__import__" | "import_module"):
                    return True
                case ast.Attribute(attr="import_module"):
                    return True
                case ast.Name("getattr" | "vars" as name) if not _texts(call.args[1:2]):
                    # What comes out of a module is code, wherever it is passed.
                    if any(name in names for names in self._run) or any(map(self._is_module, call.args[:1])):
                        return True
        tables = (node for node in self._nodes if isinstance(node, ast.Attribute))
        return any(node.attr in ("modules", "__dict__") and self._is_module(node.value) for node in tables)

    def _is_module(self, node: ast.expr) -> bool:
        """Say whether a name is that of `sys`, or of a module that may hold tools."""
        module = self._values.get(getattr(node, "id", ""))
        if not isinstance(module, ModuleType):
            return False
        return module is sys or module.__name__.partition(".")[0] not in sys.stdlib_module_names

    def dispatches(self, *, anyhow: bool) -> bool:
        """Say whether it hands a model's calls to something that it is given; or that it looks up `anyhow`."""
        for call in self._calls:
            looked_up = self._is_looked_up(call)
            if (looked_up or _callee(call) in _RUNS) and "tool_calls" in self._sources([*call.args, *call.keywords]):
                given = self._sources([call.func], models=False) & (self._parameters - self._values.keys())
                if given or (anyhow and looked_up):
                    return True
        return anyhow and "call_tool" in self.names

    def invokes_nothing(self, attributes: Callable[[str], Iterable[object]]) -> bool:
        """Say whether it invokes a variable, or an attribute of `self`, that is still None."""
        for call in self._calls:
            match call.func:
                case ast.Attribute(value=ast.Name(id=name), attr=verb) if verb in _INVOKES:
                    if name not in self._parameters | self._bound.keys() and self._values.get(name, name) is None:
                        return True
                case ast.Attribute(value=ast.Attribute(value=ast.Name(id="self"), attr=name), attr=verb):
                    if verb in _INVOKES and any(each is None for each in attributes(name)):
                        return True
        return False

    @property
    def only_hands_off(self) -> bool:
        """Whether it makes a `Command` that names a node, and neither calls nor changes anything of consequence."""
        parts = (node for node in self._nodes if isinstance(node, ast.Attribute | ast.Subscript))
        if any(isinstance(node, ast.Global | ast.Nonlocal | ast.AugAssign) for node in self._nodes) or not all(
            isinstance(node.ctx, ast.Load) for node in parts
        ):
            return False
        return any(keyword.arg == "goto" for call in self._calls for keyword in call.keywords) and all(
            _callee(call) in ("Command", "Send", "ToolMessage", "AIMessage", "HumanMessage") for call in self._calls
        )

    def answers(self) -> Iterator[str]:
        """Give the nodes that it may name as a router."""
        if not self._trees:
            yield ANY
        for tree in self._trees:
            returns = (node.value for node in ast.walk(tree) if isinstance(node, ast.Return))
            for answer in [tree.body] if isinstance(tree, ast.Lambda) else returns:
                yield from self._ways(answer)

    def jumps(self, *, out: bool) -> Iterator[str]:
        """Give the nodes that its `Command`s and `Send`s name: in its own graph, or `out` in the one around that."""
        if not self._trees and self.names & ({"PARENT"} if out else {"Command", "Send"}):
            yield ANY
        for call in self._calls:
            given = {keyword.arg: keyword.value for keyword in call.keywords}
            if _callee(call) == "Command" and None in given:
                yield ANY
            elif "goto" in given and ("graph" in given if out else getattr(given.get("graph"), "attr", 0) != "PARENT"):
                yield from self._ways(given["goto"])
            elif _callee(call) == "Send" and not (out or "PARENT" in self.names):
                yield from self._ways(call)

    def _ways(self, node: ast.expr | None, seen: frozenset[str] = frozenset()) -> Iterator[str]:
        match node:
            case ast.Constant(value=str(name)):
                yield name
            case ast.IfExp():
                yield from (*self._ways(node.body, seen), *self._ways(node.orelse, seen))
            case ast.List() | ast.Tuple():
                yield from (way for each in node.elts for way in self._ways(each, seen))
            case ast.ListComp():
                yield from self._ways(node.elt, seen)
            case ast.Call() if _callee(node) == "Send":
                named = (keyword.value for keyword in node.keywords if keyword.arg == "node")
                yield from self._ways(next(iter(node.args), None) or next(named, None), seen)
            case ast.Name(id=name) if name in self._bound and name not in seen | self._parameters:
                # Only a local that is plainly assigned has no other value.
                plain = [each.value for each in self._nodes if isinstance(each, ast.Assign) and _sets(each, name)]
                yield from (way for each in plain for way in self._ways(each, seen | {name}))
                yield from [ANY] * (len(plain) < len(self._bound[name]))
            case ast.Name(id=name) if name not in seen | self._parameters:
                # A global that is not written in capitals may have changed by the time that it runs.
                (value,) = self.values([name])
                fixed = name.isupper() or name in self.function.__code__.co_freevars
                yield value if fixed and type(value) is str else ANY
            case _:
                yield ANY

    def _binds_tools(self, call: ast.Call) -> bool:
        helper = self._values.get(getattr(call.func, "id", ""))
        return isinstance(helper, FunctionType) and not TELLS.isdisjoint(helper.__code__.co_names)

    def _is_looked_up(self, call: ast.Call) -> bool:
        return isinstance(call.func, ast.Subscript | ast.Call) or getattr(call.func, "id", None) in self._bound

    def _sources(self, roots: Iterable[ast.AST], *, models: bool = True) -> set[str]:
        """Give the names that flow into some code, with or without `models` that are told of tools.

        A local counts, with what it was given, only where it is used.
        """
        waiting, names = list(roots), set[str]()
        for node in waiting:
            match node:
                case ast.Call() if _callee(node) in TELLS:
                    waiting += [node.func] * models
                case ast.Call() if _callee(node) == "len" or (not models and self._binds_tools(node)):
                    pass
                case ast.Call(func=ast.Attribute(value=held, attr="get")) | ast.Subscript(value=held) if not models:
                    waiting.append(held)  # The key is not what comes out.
                case ast.Attribute(attr=name):
                    names.add(name)
                    waiting += [node.value] * (name not in _DESCRIBES)
                case ast.Name(id=name) if name not in names:
                    names.add(name)
                    waiting += self._bound.get(name, ())
                case ast.Constant(value="tool_calls"):
                    names.add("tool_calls")
                case ast.Assign(targets=[ast.Name()]) | ast.comprehension() | ast.Compare():
                    pass  # The calls in these are roots of their own.
                case ast.For():
                    waiting += [*node.body, *node.orelse]
                case _:
                    waiting += ast.iter_child_nodes(node)
        return names


def closure_of(function: FunctionType) -> dict[str, object]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It is not bound yet.
            found[name] = cell.cell_contents
    return found


def _bindings(nodes: Iterable[ast.AST]) -> Iterator[tuple[ast.expr, ast.expr]]:
    for node in nodes:
        match node:
            case ast.Assign():
                yield from ((target, node.value) for target in node.targets)
            case ast.AnnAssign() | ast.AugAssign() | ast.NamedExpr() if node.value:
                yield node.target, node.value
            case ast.For() | ast.AsyncFor() | ast.comprehension():
                yield node.target, node.iter
            case ast.withitem(optional_vars=ast.expr() as target):
                yield target, node.context_expr
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name() as target)) as call):  # `tools.append(…)`
                yield from ((target, argument) for argument in call.args)


def _sets(assignment: ast.Assign, name: str) -> bool:
    return any(getattr(target, "id", None) == name for target in assignment.targets)


def _callee(call: ast.Call) -> str | None:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", None)


def _texts(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def _imports(steps: list[Instruction], package: str | None) -> dict[str, set[str]]:
    """Give each module's full name, with all the names that are taken from it."""
    taken: dict[str, set[str]] = defaultdict(set)
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            with suppress(ImportError):  # It would fail as it runs, too.
                taken[resolve_name("." * level.argval + step.argval, package)].update(names.argval or ())
    return taken


def _instructions(code: CodeType) -> Iterator[Instruction]:
    yield from (step for step in get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _written(tree: ast.AST) -> set[str]:
    """Give every name in some code, and those that compiling adds."""
    words = (getattr(node, key, None) for node in ast.walk(tree) for key in ("id", "attr", "name", "module"))
    return {word for word in words if isinstance(word, str)} | {"", "__name__", "__module__", "__qualname__", "__doc__"}


@lru_cache(maxsize=64)
def _definitions(text: str) -> dict[int, list[_Definition]]:
    """Give a file's functions by the line that their code objects name."""
    found = defaultdict(list)
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, _Definition):
                found[min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))].append(node)
    return found
