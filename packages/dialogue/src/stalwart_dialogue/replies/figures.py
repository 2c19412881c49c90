"""Holds the values that a sentence states to those of the writes that it speaks of."""

import re
from collections.abc import Hashable, Iterable
from datetime import date, time
from fractions import Fraction
from functools import cached_property
from itertools import combinations, pairwise
from operator import ne

from stalwart_agents.language import key, words
from stalwart_agents.language.actions import stem
from stalwart_agents.language.numbers import number_words
from stalwart_agents.language.tokens import Tokens
from stalwart_agents.values import as_number
from stalwart_dialogue.prose.values import Stated, held, is_held, is_written_as
from stalwart_dialogue.replies.calls import Call
from stalwart_dialogue.replies.grammar import Grammar
from stalwart_dialogue.replies.matching import Session, bare

_LETTERS, _DIGITS = re.compile(r"[^\W\d]+"), re.compile(r"[0-9]+")
_MOST_COMBINED = 40


class Figures:
    """The values of one conversation.

    A value that one of the writes was sent or returned is right. One that only the rest of the conversation holds (the
    old rent, the card's last digits) may stand beside it, but not in its place. Any other is wrong.
    """

    def __init__(self, session: Session, grammar: Grammar, shown: Iterable[Stated], today: date | None) -> None:
        self._session, self._grammar, self._today = session, grammar, today
        self._shown = list(shown)

    def misstates(self, tokens: Tokens, values: list[Stated], calls: list[Call], *, firmly: bool) -> bool:
        """Say whether any value is wrong. `firmly`, the sentence tells of these very calls, and of nothing else."""
        values = [each for value in values if (each := self._weighed(value, tokens, calls))]
        foreign = [value for value in values if not self._own(value, calls)]
        for value in foreign:
            if not self._known(value):
                return True
            if firmly and self._displaces(value, values, calls):
                return True
        wrong_name = firmly and self._wrong_name(tokens, calls)
        return wrong_name or self._wrong_currency(values, calls) or self._wrong_code(tokens, calls, firmly)

    def elsewhere(self, values: list[Stated], calls: list[Call]) -> bool:
        """Say whether a sentence names things, and none of these calls' own."""
        named = [value for value in values if value.sort in ("identifier", "amount", "date")]
        return bool(named) and not all(self._own(value, calls) for value in named)

    def _weighed(self, value: Stated, tokens: Tokens, calls: list[Call]) -> Stated | None:
        """Leave out what the calls have no say in, such as "3 steps"; and take a number that is a sum for one."""
        plain, grammar = tokens.plain, self._grammar
        if value.sort == "relative":
            dated = any(type(each) is date for call in calls for each in call.sent)
            assert isinstance(value.key, tuple)
            if not dated or value.key[0] == "months" or value.key == ("days", 0):
                return None
            if value.key[0] != "days":
                return value
            return value._replace(key=date.fromordinal(self._today.toordinal() + value.key[1])) if self._today else None
        if value.sort == "time" and not any(isinstance(each, time) for c in calls for each in c.sent | c.returned):
            return None  # Opening hours, say.
        if value.sort != "number":
            return None if value.key in self._session.tool_names else value
        written = plain[value.start]
        after = plain[value.end : value.end + 2] if not tokens.gaps[value.end].strip() else []
        if after and after[0] not in grammar.language.roles and after[0] not in grammar.marks:
            return value if any(stem(after[0]) in _counted(call) for call in calls) else None
        ranged = len(after) == 2 and after[0] in grammar.words["range"] and after[1].isdecimal() and len(after[1]) < 3
        if (
            ranged
            or tokens.gaps[value.end].lstrip().startswith(":")
            or not written.replace(",", "").replace(".", "").isdecimal()
        ):
            return None
        before = plain[value.start - 1] if value.start else ""
        is_sum = before in grammar.words["of"] or before in grammar.participles or before in grammar.own_past
        return value._replace(sort="amount") if is_sum and not 1900 <= float(str(value.key)) <= 2100 else value

    def _own(self, value: Stated, calls: list[Call]) -> bool:
        if any(is_held(value, call.sent) or is_held(value, call.returned) for call in calls):
            return True
        if value.sort != "amount":
            return False
        sums = [amount for call in calls for amount in _amounts(call)]
        if len(sums) > 1 and value.key == sum(sums):
            return True
        # Where no sum was sent, the reply may work one out: a refund from prices, a difference between two.
        return not sums and (any(value.key in call.totals for call in calls) or value.key in self._worked_out)

    def _known(self, value: Stated) -> bool:
        return self._anywhere(value) or (value.sort == "amount" and value.key in self._worked_out)

    def _anywhere(self, value: Stated) -> bool:
        calls = reversed(self._session.calls)
        return is_held(value, self._said) or any(is_held(value, c.sent) or is_held(value, c.returned) for c in calls)

    def _displaces(self, value: Stated, values: list[Stated], calls: list[Call]) -> bool:
        """Say whether a value stands where the calls have one of its form, which the sentence does not state."""
        form = _form(value.key) if value.sort != "number" else None
        if form is None or any(_form(other.key) == form and self._own(other, calls) for other in values):
            return False
        if value.sort == "amount":
            return any(_amounts(call) or ("field", "amount") in call.returned for call in calls)
        if value.sort == "identifier":
            return any(_form(key(str(leaf.value))) == form for call in calls for leaf in call.leaves)
        dated = (leaf for call in calls for leaf in call.leaves if leaf.argument.role == "date")
        return any(_form(each) == form for leaf in dated for each in held(str(leaf.value), self._session.language))

    def _wrong_currency(self, values: list[Stated], calls: list[Call]) -> bool:
        named = {value.currency for value in values if value.currency and self._own(value, calls)}
        if not named:
            return False
        codes = set(number_words(self._session.language).currencies.values())
        own = {code for call in calls for code in codes if code in call.sent or code in call.returned}
        return bool(own) and not all(any(is_written_as(each, code) for code in own) for each in named)

    def _wrong_code(self, tokens: Tokens, calls: list[Call], firmly: bool) -> bool:
        """Find an identifier with no digit that nothing held: `in-backticks`, or a locator with a letter changed."""
        for at, word in enumerate(tokens.raw):
            quoted = firmly and tokens.gaps[at].endswith("`") and tokens.gaps[at + 1].startswith("`")
            if not (quoted or (word.isupper() and word.isalpha() and 5 <= len(word) <= 10)):
                continue
            code = tokens.plain[at]
            if code in self._session.tool_names or self._session.holds(bare(word), "code"):
                continue
            if quoted or any(_is_slip(code, own) for call in calls for own in call.sent | call.returned):
                return True
        return False

    def _wrong_name(self, tokens: Tokens, calls: list[Call]) -> bool:
        """Say whether something went "to Bob", where the calls send to people by name and none is Bob."""
        sent = [str(leaf.value) for call in calls for leaf in call.leaves if leaf.argument.role == "destination"]
        names = {word for name in sent if name.istitle() and name.replace(" ", "").isalpha() for word in words(name)}
        if not names or not names.isdisjoint(words(" ".join(tokens.raw))):
            return False
        return any(
            before in self._grammar.words["towards"]
            and name.istitle()
            and name.isalpha()
            and not any(plain in call.sent or plain in call.returned or plain in call.own_words for call in calls)
            for before, name, plain in zip(tokens.plain, tokens.raw[1:], tokens.plain[1:], strict=False)
        )

    @cached_property
    def _said(self) -> set[Hashable]:
        return {each for turn in self._session.turns for each in held(turn, self._session.language)}

    @cached_property
    def _worked_out(self) -> set[Hashable]:
        """The total of the known amounts that the reply shows, and the sum and difference of any two."""
        shown = {v.key: None for v in self._shown if v.sort == "amount" and self._anywhere(v)}
        amounts = [each for each in shown if isinstance(each, int | Fraction)][:_MOST_COMBINED]
        pairs = (result for one, other in combinations(amounts, 2) for result in (one + other, abs(one - other)))
        return {*pairs, sum(amounts)} - set(amounts) if len(amounts) > 1 else set()


def _is_slip(code: str, own: Hashable) -> bool:
    return (
        isinstance(own, str) and len(own) == len(code) and (sum(map(ne, code, own)) == 1 or sorted(own) == sorted(code))
    )


def _amounts(call: Call) -> list[Fraction]:
    sums = ((as_number(leaf.value), leaf.argument) for leaf in call.leaves if leaf.argument.role == "amount")
    return [abs(Fraction(number)) / argument.scale for number, argument in sums if number is not None]


def _counted(call: Call) -> set[str]:
    """Give the stems of what a call's numbers count: an argument's name, or the word after a figure in its text."""
    found: set[str] = set()
    for name, value, _ in call.leaves:
        if not isinstance(value, str):
            found.update(map(stem, words(name.replace("_", " "))))
        elif len(value) < 100:
            parts = words(value)
            found.update(stem(word) for figure, word in pairwise(parts) if figure.isdecimal())
    return found


def _form(value: Hashable) -> str | None:
    """Give what two values share if one could be put for the other: two order numbers, two days."""
    if isinstance(value, str):
        if "@" in value:
            return "@"
        return _DIGITS.sub("9", _LETTERS.sub("a", value)) + ("+" if len(value) > 4 and value.isdecimal() else "")
    if isinstance(value, int | Fraction):
        return "amount"
    if isinstance(value, time):
        return "time"
    return "day" if isinstance(value, date) or (isinstance(value, tuple) and value[0] != "part") else None
