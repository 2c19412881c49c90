"""Puts formulas to z3. Its budget counts work and not time, so that an undecided question is repeatable."""

import threading
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from typing import Any, Literal, TypeAlias

from stalwart_verify.sheets.logic import Choice, Form, Formula, Gate, Is, Linear, Sign

BUDGET = 30_000_000

_OPERATORS = {(-1,): "<", (-1, 0): "<=", (0,): "=", (-1, 1): "distinct", (0, 1): ">=", (1,): ">"}
# A context takes ten times as long to make as a small question takes to answer, and threads cannot share one.
_local = threading.local()


class Assignment:
    """A value for every unknown."""

    def __init__(self, values: dict[str, Fraction]) -> None:
        self._values = values
        self._gates: dict[Gate, bool] = {}

    def choice(self, choice: Choice) -> str:
        return choice.values[int(self._values.get(choice.name, 0))]

    def number(self, linear: Linear) -> Fraction:
        return linear.constant + sum(self._values.get(name, 0) * factor for name, factor in linear.factors.items())

    def holds(self, formula: Formula) -> bool:
        if isinstance(formula, Is):
            return self.choice(formula.choice) in formula.values
        if isinstance(formula, Sign):
            difference = self.number(Linear(-formula.bound, dict(formula.form)))
            return (difference > 0) - (difference < 0) in formula.signs
        if isinstance(formula, Gate):
            if formula not in self._gates:
                self._gates[formula] = (all if formula.is_all else any)(map(self.holds, formula.parts))
            return self._gates[formula]
        return formula


Answer: TypeAlias = Assignment | Literal["impossible", "unknown"]


def solve(required: Iterable[Formula], wished: Sequence[Formula] = (), *, whole: Collection[str] = ()) -> Answer:
    """Satisfy all that is required and, earliest first, what can be had of the wishes. `whole` names integers."""
    import z3  # type: ignore[import-untyped]  # Colang's users never pay for this import.

    required = list(required)
    if any(formula is False for formula in required):
        return "impossible"
    script = _Script(whole)
    wishes = [formula for formula in wished if not isinstance(formula, bool)]
    if not hasattr(_local, "context"):
        _local.context = z3.Context()
    solver = z3.SimpleSolver(ctx=_local.context)
    solver.set("rlimit", BUDGET)
    solver.from_string(script.text(required, wishes))
    switches = [z3.Bool(f"w{number}", _local.context) for number in range(len(wishes))]

    def check(numbers: Collection[int]) -> Any:
        # `Solver.check` spends longer casting its assumptions than z3 does on them.
        assumed = (z3.Ast * len(numbers))(*(switches[number].ast for number in numbers))
        return z3.CheckSatResult(z3.Z3_solver_check_assumptions(solver.ctx.ref(), solver.solver, len(numbers), assumed))

    kept, dropped = list(range(len(wishes))), []
    if kept and check([]) == z3.unsat:
        return "impossible"
    while (answer := check(kept)) == z3.unsat:
        in_the_way = [int(wish.decl().name()[1:]) for wish in solver.unsat_core()]
        if not in_the_way:
            return "impossible"
        kept.remove(max(in_the_way))
        dropped.append(max(in_the_way))
    if answer != z3.sat:
        return "unknown"
    model = solver.model()
    # z3 blames more wishes than it needs to, so some of those that were dropped can be had after all.
    for number in sorted(dropped):
        if check([*kept, number]) == z3.sat:
            model, kept = solver.model(), [*kept, number]
    return script.read(model)


class _Script:
    """SMT-LIB text, which z3 reads far faster than its Python classes build terms. No user's text goes into it."""

    def __init__(self, whole: Collection[str]) -> None:
        self._declarations: list[str] = []
        self._bindings: list[str] = []
        self._whole = whole
        self._symbols: dict[str, str] = {}
        self._terms: dict[int, tuple[Formula, str]] = {}

    def text(self, required: Sequence[Formula], wishes: Sequence[Formula]) -> str:
        """Write a script in which wish `n` holds if `wn` does."""
        terms = [*map(self.term, required), *(f"(=> w{n} {self.term(wish)})" for n, wish in enumerate(wishes))]
        switches = "".join(f"(declare-const w{n} Bool)" for n in range(len(wishes)))
        body = f"{''.join(self._bindings)}(and true {' '.join(terms)}){')' * len(self._bindings)}"
        return f"{''.join(self._declarations)}{switches}(assert {body})"

    def term(self, formula: Formula) -> str:
        if id(formula) not in self._terms:
            self._terms[id(formula)] = formula, self._term(formula)
        return self._terms[id(formula)][1]

    def _term(self, formula: Formula) -> str:
        if isinstance(formula, Is):
            symbol, values = self._choice(formula.choice), formula.choice.values
            tests = [f"(= {symbol} #x{n:04x})" for n, value in enumerate(values) if value in formula.values]
            return f"(or {' '.join(tests)})"
        if isinstance(formula, Sign):
            return f"({_OPERATORS[tuple(sorted(formula.signs))]} {self._sum(formula.form)} {_real(formula.bound)})"
        if isinstance(formula, Gate):
            body = " ".join(map(self.term, formula.parts))
            name = f"g{len(self._bindings)}"
            self._bindings.append(f"(let (({name} ({'and' if formula.is_all else 'or'} {body})))")
            return name
        return str(formula).lower()

    def _choice(self, choice: Choice) -> str:
        if choice.name not in self._symbols:
            symbol = self._declare(choice.name, "(_ BitVec 16)")
            self._declarations.append(f"(assert (bvult {symbol} #x{len(choice.values):04x}))")
        return self._symbols[choice.name]

    def _sum(self, form: Form) -> str:
        terms = []
        for name, factor in form:
            symbol = self._symbols.get(name) or self._declare(name, "Int" if name in self._whole else "Real")
            term = f"(to_real {symbol})" if name in self._whole else symbol
            terms.append(term if factor == 1 else f"(* {_real(factor)} {term})")
        return terms[0] if len(terms) == 1 else f"(+ {' '.join(terms)})"

    def _declare(self, name: str, sort: str) -> str:
        symbol = self._symbols[name] = f"v{len(self._symbols)}"
        self._declarations.append(f"(declare-const {symbol} {sort})")
        return symbol

    def read(self, model: Any) -> Assignment:
        names = {symbol: name for name, symbol in self._symbols.items()}
        found = ((names.get(each.name()), each) for each in model.decls())
        return Assignment({name: Fraction(model[each].as_string()) for name, each in found if name})


def _real(number: Fraction) -> str:
    size = f"(/ {abs(number.numerator)}.0 {number.denominator}.0)"
    return f"(- {size})" if number < 0 else size
