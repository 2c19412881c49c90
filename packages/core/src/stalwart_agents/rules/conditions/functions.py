"""The functions of the language, in one table that the parser, the compiler and the checker all read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import partial, reduce
from typing import Any

from stalwart_agents.rules.conditions import addresses, folders, patterns, sql
from stalwart_agents.rules.conditions import operations as ops
from stalwart_agents.rules.conditions.doubt import MAX_STEPS, TOO_MUCH_WORK, Unfit, unanimous
from stalwart_agents.rules.conditions.operations import DURATION, FLAG, LIST, NUMBER, OBJECT, TEXT, TIME
from stalwart_agents.values import NotJsonError, canonical, exact


@dataclass(frozen=True)
class Function:
    #: How it is written, for errors.
    usage: str
    #: None where the compiler decides which operands to evaluate.
    run: Callable[..., Any] | None
    #: The sorts that its first operand may have, and the sort of its result; empty where any will do.
    takes: tuple[str, ...] = ()
    gives: str = ""
    #: The fewest and the most operands.
    arity: tuple[int, int] = (1, 1)
    #: Reads the second operand for `run`; once, when the sheet loads, if it is a constant.
    prepare: Callable[[Any], Any] | None = None
    #: Whether the second operand has to be a constant.
    fixed: bool = False
    #: For a test, the work of one value against one choice.
    steps: int = 0


def _several(value: Any) -> list[Any]:
    return value if type(value) is list else [value]


def _test(
    usage: str,
    passes: Callable[[Any, Any], bool],
    read: Callable[[str], Any] | None,
    steps: int,
    *,
    fixed: bool = False,
) -> Function:
    """Make a test of a value, or of each item of a list, against one choice or a list of them."""

    def prepare(choices: Any) -> list[Any]:
        return [read(ops.text(choice)) for choice in _several(choices)] if read else _several(choices)

    def run(value: Any, choices: Sequence[Any]) -> bool:
        if type(value) is not list:
            return passes(value, choices)
        if steps * len(value) * len(choices) > MAX_STEPS:
            raise Unfit(TOO_MUCH_WORK)
        return unanimous((passes(item, choices) for item in value), "has items that pass and items that do not")

    return Function(usage, run, (TEXT, LIST) if read else (), FLAG, (2, 2), prepare, fixed, steps)


def _length(value: Any) -> int:
    if type(value) not in (str, list, dict):
        raise ops.wrong(value, "a list, an object or text")
    return len(value)


def _numeric(value: Any) -> Any:
    if type(value) is str:
        raise ops.wrong(value, NUMBER)
    return ops.number(value)


def _sum(values: Any) -> Any:
    amounts = [value if type(value) is timedelta else ops.number(value) for value in ops.listed(values)]
    return reduce(partial(ops.calculate, "+"), amounts) if amounts else 0


def _in_order(values: Any) -> list[Any]:
    items = ops.listed(values)
    return sorted(ops.alike(item, items[0])[0] for item in items)


def _extreme(end: int, *operands: Any) -> Any:
    ordered = _in_order(operands[0] if len(operands) == 1 else list(operands))
    if not ordered:
        raise Unfit("is empty")
    return ordered[end]


def _set(values: Any) -> list[Any]:
    """Give each distinct item once, in a fixed order, so that equal sets are equal lists."""
    items = ops.listed(values)
    sorts = set(map(ops.sort_of, items))
    if len(sorts) > 1 or ops.NULL in sorts:
        raise Unfit("has a null, or items of different sorts")
    if sorts <= {TEXT, FLAG}:
        return sorted(set(items))
    if not sorts & {LIST, OBJECT}:
        return sorted(set(map(ops.quantity, items)))
    try:
        return [item for _, item in sorted({canonical(exact(item)): item for item in items}.items())]
    except (NotJsonError, UnicodeEncodeError):
        raise Unfit("has items that cannot be told apart") from None


def _zip(*lists: Any) -> list[list[Any]]:
    # Python would drop the extra items, and they would go unchecked.
    if len({len(ops.listed(items)) for items in lists}) > 1:
        raise Unfit("is not as long as the list that it is paired with")
    return [list(row) for row in zip(*lists, strict=True)]


def _fields(value: Any) -> dict[str, Any]:
    # Not a table fact: its rows are only those that happen to have been looked up.
    if type(value) is not dict:
        raise ops.wrong(value, OBJECT)
    return value


def _zone(name: Any) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        if ops.text(name).startswith(("+", "-")):
            return datetime.strptime(name, "%z").tzinfo or UTC
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise Unfit('is not a time zone: write it as "Europe/London" or "-05:00"') from None


def _calendar(name: str, read: Callable[[datetime], Any], gives: str) -> Function:
    def run(value: Any, zone: tzinfo = UTC) -> Any:
        try:
            return read(ops.moment(value, zone).astimezone(zone))
        except OverflowError:
            raise Unfit("is not a time in the calendar") from None

    return Function(f'{name}(x) or {name}(x, "Europe/London")', run, (TEXT, TIME), gives, (1, 2), _zone)


def _duration(unit: str) -> Function:
    one = timedelta(**{unit: 1})
    return Function(f"{unit}(2)", lambda count: ops.calculate("*", one, ops.number(count)), (NUMBER, TEXT), DURATION)


def _select_only(value: Any) -> bool:
    if sum(_SQL_STEPS + 10 * len(ops.text(query)) for query in _several(value)) > MAX_STEPS:
        raise Unfit(TOO_MUCH_WORK)
    return unanimous(map(sql.select_only, _several(value)), "has items that pass and items that do not")


_ANY_NUMBER = (1, 100)
_SQL_STEPS = 5000

FUNCTIONS = {
    "has": Function("has(order.note)", None, gives=FLAG),
    "get": Function("get(order.note, default)", None, arity=(2, 2)),
    "all": Function("all(x > 0 for x in items)", None, (LIST,), FLAG),
    "any": Function("any(x > 0 for x in items)", None, (LIST,), FLAG),
    "len": Function("len(items)", _length, (TEXT, LIST, OBJECT), NUMBER),
    "sum": Function("sum(x.price for x in items)", _sum, (LIST,)),
    "min": Function("min(items) or min(a, b)", partial(_extreme, 0), arity=_ANY_NUMBER),
    "max": Function("max(items) or max(a, b)", partial(_extreme, -1), arity=_ANY_NUMBER),
    "abs": Function("abs(x)", lambda x: _extreme(-1, x, ops.negative(x)), (NUMBER, TEXT, DURATION)),
    "count": Function(
        "count(items, x)",
        lambda items, x: sum(ops.equal(x, item) for item in ops.listed(items)),
        (LIST,),
        NUMBER,
        (2, 2),
    ),
    "set": Function("set(items)", _set, (LIST,), LIST),
    "zip": Function("zip(old, new)", _zip, (LIST,), LIST, (2, 100)),
    "keys": Function("keys(object)", lambda x: list(_fields(x)), (OBJECT,), LIST),
    "values": Function("values(object)", lambda x: list(_fields(x).values()), (OBJECT,), LIST),
    "items": Function("items(object)", lambda x: [list(pair) for pair in _fields(x).items()], (OBJECT,), LIST),
    "truthy": Function("truthy(x)", bool, gives=FLAG),
    "numeric": Function("numeric(x)", _numeric, (NUMBER,), NUMBER),
    "lower": Function("lower(text)", lambda x: ops.text(x).lower(), (TEXT,), TEXT),
    "upper": Function("upper(text)", lambda x: ops.text(x).upper(), (TEXT,), TEXT),
    "strip": Function("strip(text)", lambda x: ops.text(x).strip(), (TEXT,), TEXT),
    "domain": Function("domain(address)", addresses.domain, (TEXT,), TEXT),
    "host": Function("host(url)", addresses.host, (TEXT,), TEXT),
    "time": _calendar("time", lambda time: time.astimezone(UTC), TIME),
    "date": _calendar("date", lambda time: time.date().isoformat(), TEXT),
    "weekday": _calendar("weekday", datetime.weekday, NUMBER),
    "hour": _calendar("hour", lambda time: time.hour, NUMBER),
    **{unit: _duration(unit) for unit in ("seconds", "minutes", "hours", "days", "weeks")},
    "one_of": _test('one_of(x, ["a", "b"])', ops.member, None, 1),
    "startswith": _test('startswith(x, "a")', lambda x, starts: ops.text(x).startswith(tuple(starts)), str, 1),
    "endswith": _test('endswith(x, "z")', lambda x, ends: ops.text(x).endswith(tuple(ends)), str, 1),
    "glob": _test('glob(x, "docs/**")', patterns.matches, patterns.read_glob, 10, fixed=True),
    "matches": _test('matches(x, "INV-[0-9]+")', patterns.matches, patterns.read_regex, 10, fixed=True),
    "domain_in": _test('domain_in(address, "acme.com")', addresses.domain_in, addresses.host_pattern, 10),
    "host_in": _test('host_in(url, "acme.com")', addresses.host_in, addresses.host_pattern, 10),
    "within": _test('within(path, "/srv/data")', folders.within, folders.read_folder, 10),
    "select_only": Function("select_only(sql)", _select_only, (TEXT, LIST), FLAG, steps=_SQL_STEPS),
}

ALIASES = {"distinct": "set", "starts_with": "startswith", "ends_with": "endswith", "like": "glob", "inside": "within"}
