"""A rule sheet as it is proved: its text, its Rulebook, and the real guardrail that it makes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from stalwart_agents import Guardrail
from stalwart_agents.catalogue import Catalogue
from stalwart_agents.errors import RuleSheetError
from stalwart_agents.files import Node, parse_yaml
from stalwart_agents.rules.rulebook import Rule, Rulebook
from stalwart_agents.rules.sheet import read_sheet
from stalwart_verify.sheets.editing import written


@dataclass(frozen=True, eq=False)
class Sheet:
    """With a catalogue, every name in it is checked as a guardrail would check it."""

    text: str
    file: str
    catalogue: Catalogue | None = None
    _rails: dict[Catalogue, Guardrail] = field(default_factory=dict, repr=False)
    _last: list["Sheet"] = field(default_factory=list, repr=False)

    @cached_property
    def node(self) -> Node:
        return parse_yaml(self.text, self.file, RuleSheetError)

    @cached_property
    def book(self) -> Rulebook:
        return self.rail(self.catalogue).policy.book if self.catalogue else read_sheet(self.node)

    def rail(self, catalogue: Catalogue) -> Guardrail:
        """Give a guardrail that logs nothing, forgets nothing, and takes its time from each context."""
        if catalogue not in self._rails:
            self._rails[catalogue] = Guardrail(
                catalogue, self.node, record=False, on_fail={"refuse": "refrain"}, without_turns="skip", clock=float
            )
        return self._rails[catalogue]

    def rewritten(self, text: str) -> "Sheet":
        """Give another text's sheet. The last is kept, since a fix is read once to show a fault and once to mend it."""
        if not (self._last and self._last[0].text == text):
            self._last[:] = [Sheet(text, self.file, self.catalogue)]
        return self._last[0]

    def book_with(self, rule: Mapping[str, object]) -> Rulebook:
        """Give the Rulebook with one more rule. It is read beside only what it can name, as a sheet may be long."""
        facts = _lowered(self.node)["facts"].plain() if self.book.facts else {}
        rules = [*(self.words_of(each) for each in self.book.rules if each.marks), rule]
        part = self.rewritten(written({"facts": facts, "rules": rules}))
        return replace(self.book, rules=(*self.book.rules, part.book.rules[-1]))

    def number_of(self, rule: Rule) -> int:
        return next(number for number, each in enumerate(self.book.rules) if each is rule)

    def words_of(self, rule: Rule) -> dict[str, object]:
        """Give a rule as it is written."""
        rules = self.node if isinstance(self.node.value, list) else _lowered(self.node)["rules"]
        return {word: node.plain() for word, node in _lowered(rules.items()[self.number_of(rule)]).items()}


def _lowered(node: Node) -> dict[str, Node]:
    return {word.strip().lower(): value for word, value in node.value.items()}
