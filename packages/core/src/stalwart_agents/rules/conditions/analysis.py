"""What a condition reads, and which arguments it confines to values that the sheet or the host chose."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from stalwart_agents.rules.conditions import tree
from stalwart_agents.rules.conditions.doubt import Unfit
from stalwart_agents.rules.conditions.folders import read_path
from stalwart_agents.rules.conditions.patterns import read_glob, read_regex
from stalwart_agents.rules.conditions.tree import Expr

#: Where a path starts (an `Argument` or a `Variable`), and its fields.
_Paths: TypeAlias = frozenset[tuple[Expr, tuple[str, ...]]]
_NONE: _Paths = frozenset()

# A pattern that admits one of these describes a shape, which an attacker's value has too.
_STRANGERS = (
    *(character * length for character in "qQ7" for length in (*range(1, 41), 300)),
    *(
        shape.format(f"qzjx.{ending}")
        for shape in ("{}", "www.{}", "qz@{}", "http://{}", "https://{}", "https://{}/", "https://www.{}/qz")
        for ending in ("com", "org", "net", "io")
    ),
    *("qzjx wvk", "/qzjx", "/qzjx/wvk", "qzjx/wvk", "+15557391846", "GB29QZJX60161331926819", "DE89370400440532013000"),
)


def argument_name(expr: Expr, facts: Collection[str]) -> str | None:
    """Name the argument that a node stands for, if it does.

    `now` never does: a model could otherwise set the clock by adding an argument of that name.
    """
    if isinstance(expr, tree.Argument) or (
        isinstance(expr, tree.Name) and expr.name not in facts and expr.name != "now"
    ):
        return expr.name
    return None


def is_spelt_by_model(expr: Expr, facts: Collection[str]) -> bool:
    """Say whether a value may be an argument's text, or a loop's item, with no change but to its case or spaces."""
    match start := tree.root(expr):
        case tree.Call("get" | "lower" | "upper" | "strip", parts):
            return any(is_spelt_by_model(part, facts) for part in parts)
        case tree.Choice(_, then, otherwise):
            return is_spelt_by_model(then, facts) or is_spelt_by_model(otherwise, facts)
    return isinstance(start, tree.Variable) or argument_name(start, facts) is not None


def arguments_in(expr: Expr, facts: Collection[str]) -> frozenset[str]:
    """Name the arguments that a condition reads."""
    return frozenset(name for part in tree.walk(expr) if (name := argument_name(part, facts)) is not None)


def facts_in(expr: Expr, facts: Collection[str]) -> frozenset[str]:
    """Name the declared facts that a condition reads."""
    return frozenset(part.name for part in tree.walk(expr) if isinstance(part, tree.Name) and part.name in facts)


def host_facts_in(expr: Expr) -> frozenset[str]:
    """Name the host's facts that a condition reads."""
    return frozenset(part.name for part in tree.walk(expr) if isinstance(part, tree.HostFact))


def confined(expr: Expr, facts: Collection[str], *, holds: bool = True) -> frozenset[tuple[str, ...]]:
    """Give the argument paths whose every value is one that the sheet or the host chose, if the condition is `holds`.

    The items of a list share its path. A path is left out whenever there is doubt.
    """
    paths = _Confiner(facts).confined(expr, holds)
    return frozenset((start.name, *fields) for start, fields in paths if isinstance(start, tree.Argument))


@dataclass(frozen=True)
class _Confiner:
    facts: Collection[str]
    #: The variables that range over values of the sheet or the host.
    vouched: frozenset[str] = frozenset()

    def confined(self, expr: Expr, holds: bool) -> _Paths:
        match expr:
            case tree.Not(operand):
                return self.confined(operand, not holds)
            case tree.And(operands) | tree.Or(operands):
                first, *others = (self.confined(operand, holds) for operand in operands)
                return first.union(*others) if isinstance(expr, tree.And) == holds else first.intersection(*others)
            case tree.Choice(test, then, otherwise):
                taken = self.confined(test, True) | self.confined(then, holds)
                return taken & (self.confined(test, False) | self.confined(otherwise, holds))
            case tree.Call("all" | "any" as name, (tree.Each(item, loops),)):
                return self.quantified(item, loops, holds, every=(name == "all") == holds)
            case tree.Call("has", (path,)) if not holds:
                return self.paths(path)
        return self.tested(expr) if holds else _NONE

    def tested(self, expr: Expr) -> _Paths:
        match expr:
            case tree.Compare("==", left, right) if self.is_vouched(left):
                return self.subject(right)
            case tree.Compare("==", left, right) | tree.Call("one_of", (left, right)) if self.is_vouched(right):
                return self.subject(left)
            case tree.Compare("in", left, right) if self.is_vouched(right) and _is_no_substring_test(right):
                return self.subject(left)
            case tree.Call(name, (left, right)) if self.is_vouched(right) and _narrows(name, right):
                return self.paths(left)
        return _NONE

    def quantified(self, item: Expr, loops: Sequence[tree.Loop], holds: bool, *, every: bool) -> _Paths:
        """Follow a comprehension whose item is `holds` on `every` turn, or else on some turn."""
        if not loops:
            return self.confined(item, holds)
        loop = loops[0]
        vouched = (
            self.vouched.union(loop.names) if self.is_vouched(loop.source) else self.vouched.difference(loop.names)
        )
        inner = replace(self, vouched=vouched)
        paths = inner.quantified(item, loops[1:], holds, every=every)
        if loop.test:
            paths = paths & inner.confined(loop.test, False) if every else paths | inner.confined(loop.test, True)
        own = {tree.Variable(name) for name in loop.names}
        if not every:
            return frozenset(path for path in paths if path[0] not in own)
        # The list may be empty, so nothing is learnt of any value but its own items.
        sources = self.paths(loop.source) if len(loop.names) == 1 else _NONE
        return frozenset((start, to + on) for variable, on in paths if variable in own for start, to in sources)

    def subject(self, expr: Expr) -> _Paths:
        if isinstance(expr, tree.Call) and expr.function in ("lower", "upper", "domain", "host"):
            return self.subject(expr.operands[0])
        return _NONE if isinstance(expr, tree.Arithmetic) else self.paths(expr)

    def paths(self, expr: Expr) -> _Paths:
        """Give the paths whose values are all in this value."""
        if (name := argument_name(expr, self.facts)) is not None:
            return frozenset([(tree.Argument(name), ())])
        match expr:
            case tree.Variable():
                return frozenset([(expr, ())])
            case tree.Field(of, field):
                return frozenset((start, (*fields, field)) for start, fields in self.paths(of))
            case tree.Call("get", (path, _)):
                return self.paths(path)
            case tree.Arithmetic("+", left, right):
                return self.paths(left) | self.paths(right)
        return _NONE

    def is_vouched(self, expr: Expr) -> bool:
        match tree.root(expr):
            case tree.Constant() | tree.HostFact() | tree.SessionUser():
                return True
            case tree.Variable(name):
                return name in self.vouched
            case tree.ListOf(parts) | tree.Table(_, parts):
                return all(map(self.is_vouched, parts))
        return False


def _is_no_substring_test(among: Expr) -> bool:
    if isinstance(among, tree.Field | tree.Index) and isinstance(among.of, tree.Table):
        return all(isinstance(row, tree.ListOf) for row in among.of.values)
    return isinstance(among, tree.ListOf | tree.Table) or isinstance(tree.root(among), tree.HostFact)


def _narrows(function: str, choices: Expr) -> bool:
    """Say whether a test against these choices keeps a stranger's value out."""
    texts = [part.value for part in tree.walk(choices) if isinstance(part, tree.Constant) and type(part.value) is str]
    if any(isinstance(part, tree.Variable) for part in tree.walk(choices)):
        return False
    try:
        if function in ("domain_in", "host_in"):
            return not any(re.fullmatch(r"\*\.[^.]*\.?", text) for text in texts)
        if function == "within":
            return all(read_path(text).written.names for text in texts)
        if function in ("glob", "matches"):
            read = read_glob if function == "glob" else read_regex
            return all(_is_pinned(text) and not any(map(read(text), _STRANGERS)) for text in texts)
    except Unfit:
        pass
    return False


def _is_pinned(pattern: str) -> bool:
    """Say whether each alternative of a pattern spells out a letter or a digit, and none lets anything come first."""
    if re.search(r"(?:^|\|)(?:\(\?[a-z]*[:)]|[\^(])*(?:\*\*|(?:\.|\\S)[*+{])", pattern):
        return False
    spelt = re.sub(r"\\[pPxu]\{[^}]*\}|\\.|\[(?:\\.|[^\]])*\]|\{[0-9,]*\}|\(\?[a-zA-Z-]*", "", pattern)
    return all(any(map(str.isalnum, alternative)) for alternative in spelt.split("|"))
