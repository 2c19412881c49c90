"""Writes a way through a flow as a condition of the Rulebook. Where the two could differ, ours is the stricter."""

import ast
from collections.abc import Mapping
from decimal import Decimal
from typing import Literal, NoReturn, TypeAlias

from stalwart_agents.rules.colang.expressions import VARIES, constant, text_of, variable
from stalwart_agents.rules.colang.paths import Assumed, Either, Stale, Way
from stalwart_agents.rules.colang.program import ColangError, Program
from stalwart_agents.rules.conditions import tree
from stalwart_agents.rules.conditions.tree import Expr

TRUE = tree.Constant(True)
FALSE = tree.Constant(False)
_NULL = tree.Constant(None)
MAX_PARTS = 5000
_ORDERS: dict[type, Literal["<", "<=", ">", ">="]] = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_ARITHMETIC: dict[type, Literal["+", "-", "*", "/"]] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_OPPOSITES = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}
#: For each variable, the tests made of it so far, each with the line of the action that gave its value, or 0.
_Tests: TypeAlias = dict[str, frozenset[tuple[int, Expr]]]


def every(parts: list[Expr]) -> Expr:
    parts = [part for part in dict.fromkeys(parts) if part != TRUE]
    if FALSE in parts or any(_is_certain(part) and tree.Not(part) in parts for part in parts):
        return FALSE
    return tree.joined(tree.And, parts) if parts else TRUE


def some(parts: list[Expr]) -> Expr:
    parts = [part for part in dict.fromkeys(parts) if part != FALSE]
    # Whether a value is truthy is never in doubt, so such a test and its opposite cover everything.
    if TRUE in parts or any(_is_certain(part) and tree.Not(part) in parts for part in parts):
        return TRUE
    return tree.joined(tree.Or, parts) if parts else FALSE


def negated(part: Expr) -> Expr:
    if isinstance(part, tree.Constant):
        return tree.Constant(not part.value)
    return part.operand if isinstance(part, tree.Not) else tree.Not(part)


def _is_certain(part: Expr) -> bool:
    if isinstance(part, tree.Call) and part.function == "truthy":
        part = part.operands[0]
    match part:
        case tree.Call("has", (tree.HostFact(),)) | tree.Call("get", (tree.HostFact(), tree.Constant())):
            return True
    return False


class Writer:
    """For one tool. `arguments` gives the argument that each variable stands for; the rest are the host's facts.

    A `Stale` variable that the host does not give is None or, if the writer `remembers`, what it was.
    """

    def __init__(self, program: Program, arguments: Mapping[str, str], *, remembers: bool) -> None:
        self._remembers = remembers
        self._program = program
        self._arguments = arguments
        self._line = 0
        self._parts = 0
        self._stops = False

    def _fail(self, problem: str) -> NoReturn:
        raise self._program.unenforceable(problem, self._line)

    def way(self, way: Way, *, stops: bool) -> Expr:
        """Write a way to the action, or one on which a flow `stops` the turn."""
        self._stops = stops
        return self._way(way, {})

    def _way(self, way: Way, earlier: _Tests) -> Expr:
        earlier, parts = dict(earlier), []
        for step in way:
            self._parts += 1
            if self._parts > MAX_PARTS:
                self._fail("too many tests lead here: move the action to a simpler flow")
            parts.append(self._either(step, earlier) if isinstance(step, Either) else self._assumed(step, earlier))
        return every(parts)

    def _either(self, either: Either, earlier: _Tests) -> Expr:
        match either.ways:
            # Both ways of a test lead here, so all that is asked is that it can be worked out.
            case ((Assumed(condition, _, line),), (Assumed(other),)) if condition is other:
                self._line = abs(line)
                try:
                    test = self._truth(condition)
                except ColangError:
                    if line > 0 and not {variable(node) for node in ast.walk(condition)} <= {None, "config", "system"}:
                        raise
                    return TRUE  # A setting that changes nothing here, or a value that no test reads.
                return some([test, negated(test)])
        return some([self._way(way, earlier) for way in either.ways])

    def _assumed(self, step: Assumed, earlier: _Tests) -> Expr:
        """Write one test. The host has only a variable's latest value, so an older one may decide only to try again."""
        self._line = abs(step.line)
        test = self._truth(step.condition) if step.holds else negated(self._truth(step.condition))
        for node in ast.walk(step.condition):
            if (name := variable(node)) and isinstance(node, ast.Name):
                older = {each for origin, each in earlier.get(name, ()) if origin != node.lineno}
                if older - {test if self._stops else negated(test)}:
                    problem = f"`${name}` is tested before and after it is set, and the host has one value for it"
                    self._fail(f"{problem}: use two names")
                earlier[name] = earlier.get(name, frozenset()) | {(node.lineno, test)}
        return test

    def _truth(self, node: ast.expr) -> Expr:
        if (value := constant(node)) is not VARIES:
            return tree.Constant(bool(value))
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return negated(self._truth(operand))
            case ast.BoolOp(op, operands):
                tests = list(map(self._truth, operands))
                # Python raises at the first part that it cannot work out, where `and` and `or` would look further.
                result = tests[-1]
                for test in reversed(tests[:-1]):
                    if _is_certain(test) or _is_certain(negated(test)) or isinstance(test, tree.Constant):
                        result = (every if isinstance(op, ast.And) else some)([test, result])
                    else:
                        result = (
                            tree.Choice(test, result, FALSE)
                            if isinstance(op, ast.And)
                            else tree.Choice(test, TRUE, result)
                        )
                return result
            case ast.Compare(first, ops, others):
                return every(
                    [self._compare(op, *pair) for op, *pair in zip(ops, [first, *others], others, strict=False)]
                )
        return tree.Call("truthy", (self._value(node, flag=True),))

    def _compare(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> Expr:
        if type(op) in _OPPOSITES:
            return negated(self._compare(_OPPOSITES[type(op)](), left, right))
        if type(op) in _ORDERS:
            return tree.Compare(_ORDERS[type(op)], self._number(left), self._number(right))
        if isinstance(op, ast.In):
            if isinstance(right, ast.List):
                if self._program.version == "1.0":
                    self._fail("NeMo cannot work out a list in Colang 1.0: write `or`")
                return some([self._compare(ast.Eq(), left, item) for item in right.elts])
            return tree.Compare("in", self._value(left), self._value(right))
        if constant(left) is not VARIES:
            left, right = right, left
        fixed = constant(right)
        if fixed is not VARIES and (known := constant(left)) is not VARIES:
            return tree.Constant(known is fixed if isinstance(op, ast.Is) else known == fixed)
        if isinstance(op, ast.Is) and not (fixed is None or isinstance(fixed, bool)):
            self._fail("`is` takes None, True or False: write `==`")
        value = self._value(left, flag=isinstance(fixed, bool))
        is_null = tree.Compare("==", value, _NULL)
        if isinstance(value, tree.Call) and value.function == "get" and value.operands[1] == _NULL:
            is_null = tree.Not(tree.Call("has", value.operands[:1]))  # type: ignore[assignment]
        if fixed is None:
            return is_null
        numeric = isinstance(fixed, int | float) and not isinstance(fixed, bool)
        equal = tree.Compare("==", self._number(left) if numeric else value, self._value(right))
        return equal if fixed is VARIES else every([negated(is_null), equal])

    def _number(self, node: ast.expr) -> Expr:
        """Give a value that must be a number. Digits in an argument's text are one, as everywhere; in a fact's, not."""
        value = self._value(node)
        from_host = any(isinstance(part, tree.HostFact) for part in tree.walk(value))
        return tree.Call("numeric", (value,)) if from_host and not isinstance(node, ast.BinOp | ast.Call) else value

    def _value(self, node: ast.expr, *, flag: bool = False) -> Expr:
        if name := variable(node):
            if name in ("config", "system", "self", "event", "_"):
                self._fail(
                    f"`${name}` is known only to NeMo's runtime: test a variable that the host can give as a fact"
                )
            # The model chooses a call's arguments, so a flag never comes from one.
            source = (
                tree.Argument(self._arguments[name]) if name in self._arguments and not flag else tree.HostFact(name)
            )
            was = self._value(node.was, flag=flag) if isinstance(node, Stale) and self._remembers else _NULL
            return tree.Call("get", (source, was))
        match node:
            case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()) if (value := constant(node)) is not VARIES:
                return tree.Constant(Decimal(repr(value)) if isinstance(value, float) else value)
            case ast.Attribute(whole, name) if name not in dir(dict):
                return self._field(whole, name, flag=flag, optional=True)
            case ast.Subscript(whole, ast.Constant(str(name))):
                return self._field(whole, name, flag=flag, optional=False)
            case ast.Call(ast.Name("len"), [operand], []):
                return tree.Call("len", (self._value(operand),))
            case ast.Call(ast.Attribute(whole, "lower" | "upper" | "strip" as name), [], []):
                return tree.Call(name, (self._value(whole),))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return tree.Arithmetic(_ARITHMETIC[type(op)], self._number(left), self._number(right))
            case ast.Compare() | ast.UnaryOp(ast.Not()):
                return self._truth(node)
            case ast.BoolOp(op, [first, *rest]):
                later = self._value(ast.BoolOp(op, rest) if len(rest) > 1 else rest[0], flag=flag)
                own = self._value(first, flag=flag)
                return tree.Choice(self._truth(first), *((later, own) if isinstance(op, ast.And) else (own, later)))
        self._fail(f"a rule cannot work out `{text_of(node)[:60]}`: have the host give the answer as a fact")
        return None

    def _field(self, whole: ast.expr, name: str, *, flag: bool, optional: bool) -> Expr:
        """Read a field. As in NeMo, the whole must be there, and `.name` gives None for a field that is not."""
        match of := self._value(whole, flag=flag):
            case tree.Call("get", (path, _)) | tree.Choice(tree.Call("has"), tree.Call("get", (path, _)), tree.Field()):
                of = path
        if not isinstance(of, tree.HostFact | tree.Argument | tree.Field):
            self._fail(f"`{text_of(whole)[:60]}` has no field `{name}` here")
        field = tree.Field(of, name)
        return tree.Choice(tree.Call("has", (of,)), tree.Call("get", (field, _NULL)), field) if optional else field
