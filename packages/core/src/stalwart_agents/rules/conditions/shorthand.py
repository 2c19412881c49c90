"""Reads a `when:` or an `unless:`, whose `<argument>_<test>` keys stand for expressions."""

import re
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

from stalwart_agents.files import COMMA_CURE, Node
from stalwart_agents.rules.conditions import operations as ops
from stalwart_agents.rules.conditions import tree
from stalwart_agents.rules.conditions.doubt import Unfit
from stalwart_agents.rules.conditions.parser import MAX_NESTING, WORDS, call_of, field_of, read_expression
from stalwart_agents.rules.conditions.printer import is_word
from stalwart_agents.rules.conditions.tree import Expr
from stalwart_agents.values import exact

#: Builds a test from its subject and the key's value.
Build: TypeAlias = Callable[[Expr, Node], Expr]


def read_condition(node: Node, arguments: Collection[str] | None = None, facts: Collection[str] = ()) -> Expr:
    """Read an expression, a mapping of shorthands, or a list of either. All the parts must hold.

    `arguments`, where they are known, settle whether `sign_in` is an argument or a test of `sign`.
    `facts` are the declared ones, which a shorthand must not mistake for text.
    """
    if node.value in (None, "", [], {}):
        node.fail("this condition is empty: write one, or remove the key")
    if isinstance(node.value, list):
        return tree.joined(tree.And, [read_condition(item, arguments, facts) for item in node.value])
    if isinstance(node.value, dict):
        for value in node.value.values():
            for item in value.items():
                _reject_fact(item, facts)
        return tree.joined(tree.And, [_shorthand(key, value, arguments or ()) for key, value in node.value.items()])
    return read_expression(node)


def _reject_fact(node: Node, facts: Collection[str]) -> None:
    path = re.fullmatch(r"(\w+)(\.\w+)*", node.value) if isinstance(node.value, str) else None
    if path and path[1] in facts:
        node.fail(
            f"a shorthand would take `{node.value}` as plain text, though `{path[1]}` is a fact: write an expression, "
            f'as in `x == {node.value}` for the fact or `x == "{node.value}"` for the text'
        )


def _shorthand(key: str, value: Node, arguments: Collection[str]) -> Expr:
    # The longest test first, so that `to_not_in` is no test of `to_not`.
    ends = [
        end
        for end in range(max(1, len(key) - _LONGEST - 1), len(key))
        if key[end] == "_" and key[end + 1 :].lower() in TESTS
    ]
    splits = [(key[:end], key[end + 1 :].lower()) for end in ends] + [(key, "")]
    path, test = next((split for split in reversed(splits) if split[0] in arguments), splits[0])
    if (
        key in ("any", "any_of", "or", "not", "all", "all_of", "and")
        and key not in arguments
        and isinstance(value.value, list | dict)
    ):
        cure = "write an expression, as in `amount > 200 or not urgent`"
        raise value.error(f"all the shorthands of a mapping must hold, and there is no `{key}`: {cure}", value.key_at)
    if not test and isinstance(value.value, dict):
        raise value.error(f"`{key}` needs its test in the key: write `{key}_at_most:` or `{key}.field:`", value.key_at)
    return TESTS[test or "is"](_subject(path, value, arguments), value)


def _subject(path: str, value: Node, arguments: Collection[str]) -> Expr:
    at = value.key_at
    first, *steps = [path] if path in arguments else re.sub(r"\[(-?[0-9]{1,9})\]", r".[\1", path).split(".")
    if len(steps) > MAX_NESTING or not (
        path in arguments or all(re.fullmatch(r"[\w$@-]+|\[-?\d+", s) for s in [first, *steps])
    ):
        cure = "write `<argument>_<test>: value`, and put quotes around an expression that holds `: `"
        raise value.error(f"`{path[:60]}` is not an argument's name: {cure}", at)
    reserved = first.lower() in WORDS or (first in ("arguments", "facts") and not steps)
    shadowed = first in ("now", "arguments") and first in arguments
    subject: Expr = (
        tree.Name(first, at=at) if is_word(first) and not reserved and not shadowed else tree.Argument(first, at=at)
    )
    for step in steps:
        if re.fullmatch(r"\[-?[0-9]+", step):
            subject = tree.Index(subject, tree.Constant(int(step[1:]), at=at), at=at)
        else:
            subject = field_of(subject, step, at)
    return subject


def _constant(node: Node) -> Expr:
    if isinstance(node.value, list):
        return tree.ListOf(tuple(map(_constant, node.value)), at=node.at)
    if isinstance(node.value, dict):
        return tree.Table(tuple(node.value), tuple(map(_constant, node.value.values())), at=node.at)
    if node.value is None and node.typed == "":
        node.fail(
            f"a value is missing here: write one, or `null`; put quotes around one that starts with #; {COMMA_CURE}"
        )
    if isinstance(node.value, str) and re.fullmatch(r"facts\.\w+|session\.user", node.value):
        node.fail(
            f"a shorthand would take `{node.value}` as plain text: write an expression, as in `x == {node.value}`"
        )
    return tree.Constant(node.value, at=node.at)


def _choices(node: Node) -> list[Node]:
    if not node.items():
        node.fail("this test has nothing to look for: give a value or a list")
    for choice in node.items():
        if choice.value is None:
            choice.fail("a choice cannot be null or empty: test for that with `<argument>_missing: true`")
    return node.items()


def _text(node: Node) -> Expr:
    _constant(node)
    return tree.Constant(node.text("what this test looks for"), at=node.at)


def _bound(node: Node) -> Expr:
    """Read a number, a time, or `now`."""
    if node.value == "now":
        return tree.Name("now", at=node.at)
    try:
        is_number = ops.sort_of(bound := ops.quantity(node.value)) == ops.NUMBER
    except Unfit:
        node.fail(
            "this must be a number in plain digits (1250.50) or an ISO 8601 time (2025-03-01); "
            "to compare with another value, write an expression, as in `amount <= order.total`"
        )
    return tree.Constant(exact(bound) if is_number else node.value, at=node.at)


def _ordered(op: Any) -> Build:
    return lambda subject, node: tree.Compare(op, subject, _bound(node), at=subject.at)


def _between(subject: Expr, node: Node) -> Expr:
    if len(node.items()) != 2:
        node.fail("`between` takes the lowest and the highest value, as in [1, 10]")
    low, high = node.items()
    test = tree.joined(tree.And, [_ordered(">=")(subject, low), _ordered("<=")(subject, high)])
    try:
        if "now" not in (low.value, high.value) and ops.binary(">")(low.value, high.value):
            node.fail("nothing lies between these: put the lowest first")
    except Unfit:
        node.fail("`between` takes two numbers or two times")
    return test


def _reject_comma(node: Node) -> None:
    if isinstance(node.value, str) and "," in node.value:
        node.fail(f'this would be one value, comma and all: write [{node.value}], or ["{node.value}"] for one')


def _equals(subject: Expr, node: Node) -> Expr:
    if node.bare and "," in str(node.value):
        node.fail(f'this would be one value, comma and all: use `in` with [{node.value}], or write "{node.value}"')
    return tree.Compare("==", subject, _constant(node), at=subject.at)


def _contains(subject: Expr, node: Node) -> Expr:
    if node.bare:
        _reject_comma(node)
    return tree.joined(tree.Or, [tree.Compare("in", _constant(x), subject, at=subject.at) for x in _choices(node)])


def _against(function: str, read: Callable[[Node], Expr] = _text) -> Build:
    def build(subject: Expr, node: Node) -> Expr:
        choices = tree.ListOf(tuple(map(read, _choices(node))), at=node.at)
        test = call_of(function, [subject, choices], subject.at, node.error)
        if function != "matches":
            _reject_comma(node)
        return test

    return build


def _whether(function: str) -> Build:
    def build(subject: Expr, node: Node) -> Expr:
        test = call_of(function, [subject], subject.at, node.error)
        return test if node.flag("this test") else tree.Not(test, at=subject.at)

    return build


def _negated(build: Build) -> Build:
    def negated(subject: Expr, node: Node) -> Expr:
        test = build(subject, node)
        return test.operand if isinstance(test, tree.Not) else tree.Not(test, at=subject.at)

    return negated


def _of_length(build: Build) -> Build:
    return lambda subject, node: build(tree.Call("len", (subject,), at=subject.at), node)


def _table() -> dict[str, Build]:
    sizes = {
        "over": _ordered(">"),
        "under": _ordered("<"),
        "at_least": _ordered(">="),
        "at_most": _ordered("<="),
        "between": _between,
        "is": _equals,
    }
    tests = {
        **sizes,
        "above": sizes["over"],
        "after": sizes["over"],
        "below": sizes["under"],
        "before": sizes["under"],
        "equals": _equals,
        "in": _against("one_of", _constant),
        "contains": _contains,
        "matches": _against("matches"),
        "starts_with": _against("startswith"),
        "ends_with": _against("endswith"),
        **dict.fromkeys(("like", "glob"), _against("glob")),
        **dict.fromkeys(("domain", "domain_in"), _against("domain_in")),
        **dict.fromkeys(("host", "host_in"), _against("host_in")),
        **dict.fromkeys(("within", "inside", "in_folder"), _against("within")),
        "present": _whether("has"),
        "select_only": _whether("select_only"),
    }
    opposites = {"not": "is", "is_not": "is", "missing": "present", "outside": "within"}
    opposites |= {"domain_not_in": "domain_in", "host_not_in": "host_in"} | {f"not_{name}": name for name in tests}
    lengths = {f"{word}_{name}": _of_length(build) for word in ("count", "length") for name, build in sizes.items()}
    return tests | lengths | {name: _negated(tests[opposite]) for name, opposite in opposites.items()}


TESTS = _table()
_LONGEST = max(map(len, TESTS))
