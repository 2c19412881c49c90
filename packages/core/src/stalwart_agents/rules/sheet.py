"""Reads a YAML rule sheet into a Rulebook. Whatever would leave a rule protecting nothing is an error."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from decimal import Decimal
from typing import Any

from stalwart_agents.catalogue import KINDS, Catalogue
from stalwart_agents.files import Node
from stalwart_agents.rules.conditions import read_condition
from stalwart_agents.rules.rulebook import (
    GROUNDS,
    Fact,
    Limit,
    Names,
    NotAfter,
    Rule,
    Rulebook,
    Same,
    Selector,
    SheetTest,
    Step,
)
from stalwart_agents.values import Number

FORMAT = 1
SHEET_WORDS = ("version", "facts", "rules", "tests")
SELECTORS = ("action", "kind", "server", "having")
EFFECTS = (
    *("allow", "never", "requires", "requires_confirmation", "approver"),
    *("after", "not_after", "limit", "budget", "marks", "expires"),
)
RULE_WORDS = (
    "id",
    *SELECTORS,
    "except",
    "when",
    "unless",
    *EFFECTS,
    "ground",
    "repeatable",
    "same",
    "reason",
    "shadow",
)
FACT_WORDS = ("from", "field", "same", "first", "by")
LIMIT_WORDS = ("calls", "sum", "at_most", "per", "within", "scaled")
_TEST_CONTEXT = ("turns", "results", "facts", "user", "now", "usage", "labels", "origins", "language")
TEST_WORDS = ("name", "call", "history", "context", *_TEST_CONTEXT, "expect", "rule")

_MEANT = {
    **dict.fromkeys(("tool", "tools", "function"), "action"),
    **dict.fromkeys(("deny", "refuse", "block", "forbid"), "never"),
    **dict.fromkeys(("confirm", "ask"), "requires_confirmation"),
    **dict.fromkeys(("if", "condition", "conditions"), "when"),
    **dict.fromkeys(("message", "description"), "reason"),
    "name": "id",
}
_RESERVED = ("facts", "now", "session", "arguments", "result")
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(s|sec|second|m|min|minute|h|hr|hour|d|day|w|week)s?")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}

#: Gives the arguments of the tools that a selector picks, which settle how `<argument>_<test>` splits.
ArgumentsOf = Callable[[Selector], Collection[str] | None]


class WithColang(Node):
    """A sheet, which may have no rules, and the name and text of a Colang policy that is in force beside it."""

    __slots__ = ("colang",)

    def __init__(self, sheet: Node, file: str, text: str) -> None:
        super().__init__(sheet.value, sheet.at, sheet.error)
        self.colang = file, text


def read_sheet(sheet: Node, arguments_of: ArgumentsOf = lambda _: None, catalogue: Catalogue | None = None) -> Rulebook:
    """Read a sheet: a mapping with `rules`, or the list of rules alone."""
    if sheet.value is None:
        sheet.fail("the sheet is empty: write `rules: []` if it is meant to have no rules")
    parts = {"rules": sheet} if isinstance(sheet.value, list) else sheet.mapping("a rule sheet", SHEET_WORDS)
    if "version" in parts and parts["version"].number("`version`") != FORMAT:
        parts["version"].fail(f"this release reads version {FORMAT} of the rule sheet: upgrade Stalwart")
    facts = parts["facts"].mapping("`facts`") if "facts" in parts else {}
    rules = [_rule(node, arguments_of, facts) for node in parts["rules"].items()] if "rules" in parts else []
    if isinstance(sheet, WithColang):
        from stalwart_agents.rules.colang.rulebook import read_colang  # Only a Colang policy pays for this import.

        rules += read_colang(*sheet.colang, catalogue)
    tests = parts["tests"].items() if "tests" in parts else []
    return Rulebook(
        rules=_named_apart(rules, sheet),
        facts={name: _fact(name, node) for name, node in facts.items()},
        tests=tuple(_test(node, number) for number, node in enumerate(tests, 1)),
    )


def _rule(node: Node, arguments_of: ArgumentsOf, facts: Collection[str]) -> Rule:
    words = node.mapping("a rule", RULE_WORDS, _MEANT)
    selector = _selector(node, words)
    fields: dict[str, Any] = {word: _READERS[word](words[word], f"`{word}`") for word in words if word in _READERS}
    for word in ("when", "unless"):
        if word in words:
            fields[word] = read_condition(words[word], arguments_of(selector), facts)
    if "after" in words:
        fields["after"] = _after(words["after"], facts)
    for name in fields.get("requires", ()):
        if re.search(r"[<>=]", name) or ("." in name and name.partition(".")[0] in facts):
            words["requires"].fail(f"`requires` takes names of facts: write `never: true` with `unless: {name}`")
    effects = [effect for effect in EFFECTS if fields.get(effect)]
    if fields.get("allow") is False:
        words["allow"].fail(
            "`allow: false` could mean two things: write `never: true` or `requires_confirmation: true`"
        )
    if not effects:
        node.fail(f"this rule does nothing: give it one of {', '.join(EFFECTS)}")
    if "allow" in effects and "never" in effects:
        words["never"].fail("a rule cannot both `allow` and `never`: make two rules, each with its own `when`")
    for word, needs in (("ground", "allow"), ("repeatable", "allow"), ("same", "after")):
        if word in words and needs not in effects:
            words[word].fail(f"`{word}` means nothing without `{needs}` in the same rule")
    # A rule is reported when it stops a call, so one that also allows is named after its restriction.
    effect = next((effect for effect in effects if effect not in ("allow", "expires")), effects[0])
    name = words["id"].text("`id`") if "id" in words else f"{_label(selector)}:{effect}"
    if "id" in words and ":" in name:
        words["id"].fail("an `id` cannot hold `:`, which marks the names that we make")
    return Rule(at=node.at, name=name, selector=selector, **fields)


def _selector(rule: Node, words: dict[str, Node]) -> Selector:
    if not any(word in words for word in SELECTORS):
        rule.fail(
            'this rule names no tool: give it `action`, `kind`, `server` or `having` (`action: "*"` is every tool)'
        )
    if "kind" in words:
        words["kind"].texts("`kind`")
    return Selector(
        at=rule.at,
        actions=_names(words["action"], "`action`") if "action" in words else None,
        kinds=tuple(item.choice("`kind`", KINDS) for item in words["kind"].items()) if "kind" in words else (),
        servers=_words(words["server"], "`server`") if "server" in words else (),
        having=_words(words["having"], "`having`") if "having" in words else (),
        excepted=_names(words["except"], "`except`") if "except" in words else None,
    )


def _label(selector: Selector) -> str:
    if selector.actions:
        return ",".join(selector.actions.patterns)
    parts = {"kind": selector.kinds, "server": selector.servers, "having": selector.having}
    return " ".join(f"{word}={','.join(values)}" for word, values in parts.items() if values)


def _named_apart(rules: list[Rule], sheet: Node) -> tuple[Rule, ...]:
    seen: Counter[str] = Counter()
    named = []
    for rule in rules:
        seen[rule.name] += 1
        if seen[rule.name] > 1 and ":" not in rule.name:
            raise sheet.error(f"another rule has the id `{rule.name}`: give each its own", rule.at)
        named.append(rule if seen[rule.name] == 1 else replace(rule, name=f"{rule.name}#{seen[rule.name]}"))
    return tuple(named)


def _words(node: Node, what: str) -> tuple[str, ...]:
    """Read a name, or a list of names. An alias in a list gives a list in a list."""
    names = tuple(name for item in node.items() or [node] for name in item.texts(what))
    for name in names:
        if "," in name:
            node.fail(f"this would be one name, comma and all: write [{name}]")
    return names


def _names(node: Node, what: str) -> Names:
    return Names(at=node.at, patterns=_words(node, what))


def _same(node: Node, what: str) -> Same:
    if isinstance(node.value, dict) and node.value:
        return tuple((ours, theirs.text(what)) for ours, theirs in node.value.items())
    return tuple((name, name) for name in _words(node, what))


def _duration(node: Node, what: str) -> int:
    if node.text(what).endswith("M"):
        node.fail(f"{what} could be minutes or months here: write `m` for minutes, or a number of days such as 30d")
    match = _DURATION.fullmatch(node.text(what).strip().lower())
    seconds = int(Decimal(match[1]) * _SECONDS[match[2][0]]) if match and not match[0].endswith("ms") else 0
    if seconds < 1:
        node.fail(f"{what} must be a length of time with its unit, such as 90s, 15m, 24h or 7d")
    return seconds


def _amount(node: Node, what: str) -> Number:
    number = node.number(what)
    if number < 0:
        node.fail(f"{what} cannot be negative")
    return number


def _after(node: Node, facts: Collection[str]) -> tuple[Step, ...]:
    if not node.items():
        node.fail("`after` is empty: name the tools that must run first, or remove it")
    return tuple(_step(item, facts) for item in node.items())


def _step(node: Node, facts: Collection[str]) -> Step:
    if isinstance(node.value, list) and len(node.value) > 1:
        node.fail("a list in `after` could mean all of these or any: give each as a step, or write `{any_of: [...]}`")
    if not isinstance(node.value, dict):
        return Step(at=node.at, tools=_names(node, "a step of `after`"))
    words = node.mapping("a step of `after`", ("action", "any_of", "when"))
    if ("action" in words) == ("any_of" in words):
        node.fail("a step of `after` names its tool with `action`, or its choice of tools with `any_of`")
    tools = _names(words.get("action") or words["any_of"], "a step of `after`")
    test = read_condition(words["when"], facts={*facts, "result"}) if "when" in words else None
    return Step(at=node.at, tools=tools, test=test)


def _not_after(node: Node, what: str) -> NotAfter:
    tools: list[str] = []
    marks: list[str] = []
    for item in node.items():
        if isinstance(item.value, dict):
            for mark in item.mapping(f"an entry of {what}", ("mark",)).values():
                marks += _words(mark, "`mark`")
        else:
            tools += _words(item, what)
    if not tools and not marks:
        node.fail(f"{what} is empty: name a tool or a `{{mark: name}}`, or remove it")
    return NotAfter(at=node.at, tools=Names(at=node.at, patterns=tuple(tools)) if tools else None, marks=tuple(marks))


def _limit(node: Node, what: str) -> Limit:
    words = node.mapping(what, LIMIT_WORDS, {"max": "at_most", "count": "calls", "window": "within"})
    if {"calls", "sum", "at_most"} & words.keys() not in ({"calls"}, {"sum", "at_most"}):
        node.fail(f"{what} is either `{{calls: 3}}` or `{{sum: amount, at_most: 500}}`; for both, write two rules")
    if "calls" in words and (calls := words["calls"].number("`calls`")) != int(calls):
        words["calls"].fail("`calls` must be a whole number")
    return Limit(
        at=node.at,
        sum=words["sum"].text("`sum`") if "sum" in words else None,
        at_most=_amount(words.get("calls") or words["at_most"], "a limit"),
        per=_words(words["per"], "`per`") if "per" in words else ("session",),
        within=_duration(words["within"], "`within`") if "within" in words else None,
        scaled="scaled" in words and words["scaled"].flag("`scaled`"),
    )


def _budget(node: Node, what: str) -> tuple[tuple[str, Number], ...]:
    if not isinstance(node.value, dict) or not node.value:
        node.fail(f"{what} is empty or names no measure: write, say, `{{tokens: 50000}}`")
    return tuple((name, _amount(most, f"the budget for `{name}`")) for name, most in node.mapping(what).items())


_READERS: dict[str, Callable[[Node, str], object]] = {
    "allow": Node.flag,
    "never": Node.flag,
    "requires_confirmation": Node.flag,
    "repeatable": Node.flag,
    "shadow": Node.flag,
    "requires": _words,
    "marks": _words,
    "approver": Node.text,
    "reason": lambda node, what: " ".join(node.text(what).split()),
    "ground": lambda node, what: node.choice(what, GROUNDS),
    "expires": _duration,
    "same": _same,
    "not_after": _not_after,
    "limit": _limit,
    "budget": _budget,
}


def _fact(name: str, node: Node) -> Fact:
    if not name.isidentifier() or name in _RESERVED:
        raise node.error(f"a condition could not name a fact called `{name}`: choose another word", node.key_at)
    words = node.mapping(f"the fact `{name}`", FACT_WORDS) if isinstance(node.value, dict) else {}
    if "from" not in words:
        node.fail(f"the fact `{name}` needs `from`, as in `{{from: TOOL}}`; read a host's own fact as facts.{name}")
    if "by" in words and "same" in words:
        words["by"].fail("a fact has `same` (one value for this call) or `by` (a table), not both")
    if "by" in words and len(words["by"].items()) != 1:
        words["by"].fail("`by` takes one argument")
    return Fact(
        at=node.at,
        name=name,
        sources=_names(words["from"], "`from`"),
        field=tuple(words["field"].text("`field`").split(".")) if "field" in words else (),
        same=_same(words["same"], "`same`") if "same" in words else (),
        first="first" in words and words["first"].flag("`first`"),
        by=words["by"].items()[0].text("`by`") if "by" in words else None,
    )


def _test(node: Node, number: int) -> SheetTest:
    words = node.mapping("a test", TEST_WORDS)
    for word in ("call", "expect"):
        if word not in words:
            node.fail(f"a test needs `{word}`, as in `{{call: {{tool: …, arguments: {{…}}}}, expect: confirm}}`")
    history = []
    for earlier in words["history"].items() if "history" in words else []:
        step = earlier.mapping("an entry of `history`", ("call", "result", "outcome"))
        if "call" not in step:
            earlier.fail("an entry of `history` needs `call`, and may have `result` or `outcome`")
        if "outcome" in step:
            step["outcome"].choice("`outcome`", ("ran", "failed", "unknown"))
        history.append({word: value.plain() for word, value in step.items()})
    given = words["context"].mapping("`context`", (*_TEST_CONTEXT, "session")) if "context" in words else {}
    context = given | {word: words[word] for word in _TEST_CONTEXT if word in words}
    return SheetTest(
        at=node.at,
        name=words["name"].text("`name`") if "name" in words else f"test {number}",
        call=words["call"].plain(),
        history=tuple(history),
        context={word: value.plain() for word, value in context.items()},
        expect=words["expect"].choice("`expect`", ("allow", "confirm", "refuse")),
        rule=words["rule"].text("`rule`") if "rule" in words else None,
    )
