"""Works a calculation out, or says why it cannot."""

from decimal import Context, Decimal
from fractions import Fraction
from itertools import islice
from typing import Any

from msgspec import Struct

from stalwart_agents.errors import StalwartError, UsageError
from stalwart_agents.language import Language, get_language
from stalwart_agents.rules.conditions import Expr, Undecidable, compile_value, unparse
from stalwart_agents.rules.conditions.tree import Arithmetic, Call, Name, walk
from stalwart_agents.values import Json, NotJsonError, as_number, exact
from stalwart_dialogue.compute.phrases import mean_of, read_phrase, words_of
from stalwart_dialogue.compute.totals import Total, nouns_in, read_total, rows_of, singular
from stalwart_dialogue.wording import words_in

MAX_CHARACTERS = 1_000
MAX_OPERATORS = 64
MAX_ROWS = 100_000
#: The significant digits kept of a quotient that does not end.
DIGITS = 28
_TOO_LONG = f"a calculation takes up to {MAX_CHARACTERS:,} characters and {MAX_OPERATORS} operators"
# Our trees read no fact, user or clock.
_NO_SCOPE: Any = None


class ComputeError(StalwartError):
    """A calculation was understood, and has no answer: the message says why."""


class Calculation(Struct, frozen=True, kw_only=True):
    """An answer, and the working that a person can check."""

    #: In the language of conditions: `17.5 / 100 * 240`.
    expression: str
    value: Decimal
    #: False where a quotient does not end, and was rounded.
    exact: bool = True
    currency: str | None = None

    def __str__(self) -> str:
        return f"{'' if self.exact else '≈ '}{self.value:f} {self.currency or ''}".rstrip()


def compute(text: str, *, language: str | Language = "en", over: Any = None, about: str = "") -> Calculation | None:
    """Work out a calculation put in words; give None if the text is not wholly one.

    `over` is a tool's result, for "the total of those", and `about` names what it lists. A calculation with no answer,
    or past a limit, raises `ComputeError`.
    """
    if not isinstance(text, str):
        raise UsageError(f"a calculation must be text, not {type(text).__name__}")
    language = language if isinstance(language, Language) else get_language(language)
    if len(text) > MAX_CHARACTERS or len(words_of(language).cut(text)) > 2 * MAX_OPERATORS + 1:
        raise ComputeError(_TOO_LONG)
    if phrase := read_phrase(text, language):
        # A square is written out as a product, so each doubles the operators inside it. A percentage takes up to three.
        operators = (part for part in walk(phrase[0]) if isinstance(part, Arithmetic))
        if next(islice(operators, 3 * MAX_OPERATORS, None), None):
            raise ComputeError(_TOO_LONG)
        return _worked_out(phrase[0], {}, phrase[1])
    total = read_total(text, language) if over is not None else None
    return _total(total, over, about, language) if total else None


def _total(total: Total, over: Any, about: str, language: Language) -> Calculation | None:
    key, rows = rows_of(over) or ("", None)
    if rows is None:
        return None
    if len(rows) > MAX_ROWS:
        raise ComputeError(f"a calculation takes up to {MAX_ROWS:,} rows")
    records = [row for row in rows if isinstance(row, dict)]
    fields = {field: nouns_in(field) for field in dict.fromkeys(str(field) for row in records for field in row)}
    nouns = total.nouns - nouns_in(f"{key} {about}")
    if total.operation == "len":
        counted = not nouns and (total.refers or total.nouns)
        return Calculation(expression="len(rows)", value=Decimal(len(rows))) if counted else None
    # Any other word may be a filter ("the unpaid ones"), and a total that ignored it would be wrong.
    named = [field for field, own in fields.items() if nouns <= own]
    if nouns and not named:
        return None
    field = _field(named, nouns, records, language) if records else "values"
    try:
        values = [as_number(exact(row.get(field) if isinstance(row, dict) else row)) for row in rows]
    except NotJsonError as error:
        raise ComputeError(f"a value of `{field}` {error}") from None
    if None in values:
        raise ComputeError(f"`{field}` is not a number in row {values.index(None) + 1}")
    column = Name("_".join(words_in(field)) or "values")
    tree = mean_of(column) if total.operation == "mean" else Call(total.operation, (column,))
    currencies = {str(row["currency"]).lower() for row in records if row.get("currency")}
    return _worked_out(tree, {column.name: list(values)}, currencies)


def _field(fields: list[str], nouns: frozenset[str], records: list[dict[str, Any]], language: Language) -> str:
    numeric = [
        field
        for field in fields
        if "id" not in words_in(field)
        and any(isinstance(row.get(field), int | float | Decimal | str) for row in records)
        if type(records[0].get(field)) in (float, int, Decimal) or as_number(records[0].get(field)) is not None
    ]
    amounts = frozenset(map(singular, words_of(language).amounts))
    wanted = [field for field in numeric if (nouns_in(field) == nouns if nouns else nouns_in(field) & amounts)]
    if len(found := wanted or numeric) != 1:
        raise ComputeError(f"say which field: {', '.join(found)}" if found else "the result holds no such numbers")
    return found[0]


def _worked_out(tree: Expr, names: dict[str, Json], currencies: set[str]) -> Calculation:
    if len(currencies) > 1:
        raise ComputeError(f"it mixes currencies ({', '.join(sorted(currencies)).upper()}), and no rate is known")
    try:
        ratio = Fraction(compile_value(tree, ())(names, _NO_SCOPE))
    except Undecidable as error:
        raise ComputeError(str(error)) from None
    # A quotient ends only if its denominator divides a power of ten.
    ends = pow(10, ratio.denominator.bit_length(), ratio.denominator) == 0
    digits = ratio.numerator.bit_length() + ratio.denominator.bit_length() if ends else DIGITS
    value = Context(prec=digits).divide(Decimal(ratio.numerator), Decimal(ratio.denominator))
    currency = min(currencies).upper() if currencies else None
    return Calculation(expression=unparse(tree), value=value, exact=ends, currency=currency)
