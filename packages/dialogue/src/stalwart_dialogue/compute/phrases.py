"""Reads a calculation that holds its own numbers into the engine's tree."""

import re
from decimal import Decimal
from functools import cache
from typing import Literal, TypeAlias

from stalwart_agents.language import Language
from stalwart_agents.language.numbers import number_words, read_amounts
from stalwart_agents.language.tokens import fold, tokenise, unaccented
from stalwart_agents.language.vocabulary import listed
from stalwart_agents.rules.conditions import Expr
from stalwart_agents.rules.conditions.tree import Arithmetic, Call, Constant, ListOf, Negative
from stalwart_agents.values import EXACT
from stalwart_dialogue.wording import by_word, data, file_of

Symbol: TypeAlias = str | Expr

AGGREGATES = ("sum", "mean", "max", "min", "len")
_SIGNS = {"×": "*", "÷": "/", "−": "-"}
_VERBS: dict[str, Literal["+", "-", "*", "/"]] = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
# A date, or a number such as 555-1234 or ORD-7, is no sum.
_NO_SUM = re.compile(r"[0-9]/[0-9]+/[0-9]|[a-z]-[0-9]|[0-9]-[0-9]+-[0-9]|[0-9]{3}-[0-9]{4}|[\^=<>!&|\[\]{}]\s*[0-9(]")


class Words:
    """The words of one language that bear on calculations."""

    def __init__(self, language: Language) -> None:
        table = data("compute", file_of(language))
        self.operators = by_word(table["operators"])
        self.padding, self.labels, self.references = (
            frozenset(listed(table[name])) for name in ("padding", "labels", "references")
        )
        self.amounts = listed(table["amounts"])
        self.sequels = listed(table["sequels"])
        #: Finds a question for an operand: "20 is what percent of 50", "10% of what is 5".
        self.backwards = re.compile(rf"[0-9][^0-9]*\b(?:{'|'.join(listed(table['unknowns']))})\b[^0-9]*[0-9]")
        phrases = "|".join(map(re.escape, sorted(self.operators, key=len, reverse=True)))
        self.pattern = re.compile(rf"((?<![^\W\d])(?:{phrases})(?![^\W\d])|[+*/×÷−%()]|(?<![^\W\d])-)")

    def cut(self, text: str) -> list[str]:
        """Cut text into what lies between operators (even places) and the operators (odd places)."""
        pieces = self.pattern.split(" ".join(map(unaccented, fold(text).split())))
        pieces[1::2] = (self.operators.get(piece) or _SIGNS.get(piece, piece) for piece in pieces[1::2])
        return pieces


words_of = cache(Words)


class _NotArithmetic(Exception):
    pass


def read_phrase(text: str, language: Language) -> tuple[Expr, set[str]] | None:
    """Give the tree of a calculation and the currencies that it names; None unless every word is accounted for."""
    words, currencies = words_of(language), number_words(language).currencies
    if _NO_SUM.search(text.lower()) or words.backwards.search(unaccented(text.lower())):
        return None
    symbols: list[Symbol] = []
    named: set[str] = set()
    pieces = words.cut(text)
    for at, piece in enumerate(pieces):
        if at % 2:
            symbols += ("then", "/") if piece == "shared" else (piece,)
            continue
        tokens = tokenise(piece, ())
        rest = dict(enumerate(tokens.plain))
        for start, end, value, _ in read_amounts(tokens, language):
            symbols.append(Constant(EXACT.divide(Decimal(value.numerator), value.denominator)))
            for word in map(rest.pop, range(start, end)):
                mark = word.strip("0123456789.,")
                if mark in currencies:
                    named.add(currencies[mark])
                elif mark != word and mark and value == Decimal(re.sub("[^0-9.]", "", word.partition(mark)[0]) or 0):
                    return None  # "5kg": units are not converted.
        named.update(currencies[word] for word in rest.values() if word in currencies)
        if not all(word in words.padding or word in words.labels or word in currencies for word in rest.values()):
            return None
        if "discount" in rest.values() or "desconto" in rest.values():
            symbols.append("discount")
        goes_on = tokens.plain[-1:] and tokens.plain[-1] in words.sequels
        if (goes_on or "," in tokens.gaps[-1]) and pieces[at + 1 : at + 2] in (["*"], ["/"], ["squared"]):
            symbols.append("then")
    try:
        return _Parser(symbols).whole(), named
    except _NotArithmetic:
        return None


def mean_of(values: Expr) -> Expr:
    """Give the tree of an average."""
    return Arithmetic("/", Call("sum", (values,)), Call("len", (values,)))


class _Parser:
    """Recursive descent, with the usual precedence. A percentage that is added or taken away is of what came before."""

    def __init__(self, symbols: list[Symbol]) -> None:
        self.left = symbols[::-1]
        self.shares: set[int] = set()

    def take(self, *wanted: str) -> str:
        found = self.left[-1] if self.left else ""
        if isinstance(found, str) and found in wanted:
            self.left.pop()
            return found
        return ""

    def whole(self) -> Expr:
        while self.take("by", "of", "from"):  # "I want to know…"
            pass
        tree = self.sum()
        while self.take("then"):  # "2 plus 3, times 4": all so far is the left operand.
            self.left.append(tree)
            tree = self.sum()
        bare = tree.operand if isinstance(tree, Negative) else tree
        if self.left or isinstance(bare, Constant) or id(bare) in self.shares:
            raise _NotArithmetic
        return tree

    def combine(self, op: Literal["+", "-", "*", "/"], left: Expr, right: Expr) -> Expr:
        if op in "+-" and id(right) in self.shares and id(left) not in self.shares:
            op = "-" if self.take("discount") else op
            return Arithmetic("*", left, Arithmetic(op, Constant(1), right))
        return Arithmetic(op, left, right)

    def sum(self) -> Expr:
        tree = self.product()
        while sign := self.take("+", "-"):
            tree = self.combine("+" if sign == "+" else "-", tree, self.product())
        return tree

    def product(self) -> Expr:
        tree = self.factor()
        while sign := self.take("*", "/"):
            tree = Arithmetic("*" if sign == "*" else "/", tree, self.factor())
        return tree

    def factor(self) -> Expr:
        if self.take("-"):
            return Negative(self.factor())
        if word := self.take("half", "double"):
            return Arithmetic("/" if word == "half" else "*", self.factor(), Constant(2))
        if word := self.take(*_VERBS):
            first = self.product()
            if self.take("by", "of", "from") not in ("of", "from") and word == "subtract":
                raise _NotArithmetic  # "Subtract 10 by 3" may go either way.
            second = self.product()
            return self.combine(_VERBS[word], *((second, first) if word in ("add", "subtract") else (first, second)))
        if word := self.take("sum", "mean", "max", "min"):
            self.take("of")
            items = [self.product()]
            while self.left and isinstance(self.left[-1], Constant):
                items.append(self.product())
            if len(items) < 2:
                raise _NotArithmetic
            return mean_of(ListOf(tuple(items))) if word == "mean" else Call(word, (ListOf(tuple(items)),))
        tree = self.atom()
        if self.take("squared"):
            return Arithmetic("*", tree, tree)
        return self.share(tree) if self.take("%") else tree

    def share(self, percent: Expr) -> Expr:
        share = Arithmetic("/", percent, Constant(100))
        if self.take("off"):
            self.take("of")
            return Arithmetic("*", self.factor(), Arithmetic("-", Constant(1), share))
        if self.left[-2:] == ["of", "discount"]:
            self.left.pop()
        # In "15% de imposto sobre 200" the first "de" leads only to a label.
        while self.take("of"):
            if self.left and (isinstance(self.left[-1], Constant) or self.left[-1] == "("):
                return Arithmetic("*", share, self.factor())
        self.shares.add(id(share))
        return share

    def atom(self) -> Expr:
        if self.take("("):
            tree = self.sum()
            if self.take(")"):
                return tree
        elif self.left and not isinstance(number := self.left.pop(), str):
            return number
        raise _NotArithmetic
