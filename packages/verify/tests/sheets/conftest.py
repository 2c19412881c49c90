"""Sheets from a few lines, and a generator of sheets, calls and histories."""

import random
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

import pytest

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.errors import RuleSheetError
from stalwart_verify.sheets import Sheet
from stalwart_verify.sheets.editing import written
from stalwart_verify.sheets.samples import NOW
from stalwart_verify.sheets.scenario import Move, Scenario

FACTS = {"order": {"from": "get_order", "same": ["order_id"]}, "me": {"from": "find_user", "first": True}}
TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def listed(tools):
    return [
        {"name": name, "inputSchema": {"properties": properties, "required": [*properties][:2]}}
        for name, properties in tools.items()
    ]


@pytest.fixture(scope="session")
def catalogue_of():
    """Make a catalogue from each tool's arguments, of which the first two are required."""
    return lambda kinds=None, **tools: Catalogue(listed(tools), kinds)


@pytest.fixture(scope="session")
def bank(catalogue_of):
    return catalogue_of(
        {"verify_identity": "read", "send_statement": "sends_out"},
        verify_identity={"customer_id": TEXT},
        get_order={"order_id": TEXT},
        find_user={"email": TEXT},
        read_salaries={},
        issue_refund={"order_id": TEXT, "amount": NUMBER, "currency": TEXT, "items": {"type": "array"}},
        send_statement={"customer_id": TEXT, "to": {"type": "string", "format": "email"}, "body": TEXT},
        close_account={"account_id": {"type": "string", "pattern": "^A-[0-9]{4}$"}},
    )


@pytest.fixture(scope="session")
def sheet_of():
    def make(*rules, tools=None):
        facts = {name: fact for name, fact in FACTS.items() if any(f"{name}." in rule for rule in rules)}
        lines = "".join(f"\n  - {rule}" for rule in rules) or " []"
        return Sheet(f"facts: {written(facts)}\nrules:{lines}\n", "rules.yaml", tools)

    return make


@dataclass
class Generator:
    random: random.Random

    CATALOGUE = Catalogue(
        [
            {"name": name, "inputSchema": {"properties": dict.fromkeys(["order_id", "amount", "to", "note"], True)}}
            for name in ("pay", "pay_later", "send", "verify", "get_order", "find_user")
        ],
        {"pay": "write", "pay_later": {"kind": "write", "units": {"amount": 10}}, "send": "sends_out"}
        | dict.fromkeys(["verify", "get_order", "find_user"], "read"),
    )
    NUMBERS = (0, 1, 5, 10, Decimal("10.5"), 20, -3)
    TEXTS = (
        *("a", "a", "A", "A", " a", "b", "B ", "", "10", " 10", "10.0", "no", "2030-01-07"),
        *("a@acme.com", "b@x.acme.com", "/srv/a/f", "/srv/b", "/SRV/b", "d/e"),
    )
    MODELLED = (
        *("amount", "amount", "note", "to", "facts.tier", "facts.cap", "order.total", "me", "session.user"),
        *("amount + facts.cap", "amount * 2", "amount / 4 - 1", "-amount", "get(note, 5)", "order.lines[0]"),
        *('{"a": 5, "b": 10}[note]', "(amount if has(to) else 1)", "note.x"),
    )
    OPAQUE = ("len(note)", "lower(note)", "amount % 10", "amount * facts.cap", "sum(note)", "domain(to)")
    TESTS = (
        *('domain_in(to, ["acme.com"])', 'domain_in(to, ["*.acme.com"])', 'domain_in(to, ["acme.com", "*.acme.com"])'),
        *('within(to, "/srv")', 'within(to, "/srv/a")', 'glob(to, "d/**")', 'glob(to, "d/e*")', 'startswith(to, "/")'),
        *('startswith(to, "/srv")', "to in facts.cap", "any(x > 5 for x in note)", 'one_of(note, ["a", "b"])'),
        *('lower(note) == "a"', 'strip(to) != "A"'),
        *('one_of(note, ["a"])', '"a" in note', '"a" in order.total', 'startswith(me, "A")', 'endswith(note, "a")'),
    )

    def value(self, depth=0):
        pick = self.random.choice
        if depth < 2 and self.random.random() < 0.2:
            return pick([[self.value(2)], [self.value(2), self.value(2)], [], {"x": self.value(2)}])
        return pick([*self.NUMBERS, *self.NUMBERS, *self.TEXTS, True, False, None])

    def condition(self, opaque=True, depth=0):
        pick, roll = self.random.choice, self.random.random()
        if depth < 2 and roll < 0.3:
            one, other = (self.condition(opaque, depth + 1) for _ in range(2))
            return pick([f"({one} and {other})", f"({one} or {other})", f"not ({one})"])
        if opaque and roll < 0.5:
            return pick(self.TESTS)
        term = pick([*self.MODELLED, *(self.OPAQUE if opaque else ())])
        path = pick(["note", "note.x", "facts.tier", "order.total", "order.lines[0]", "me", "session.user"])
        return pick(
            [
                *[f"{term} {pick(['<', '<=', '>', '>=', '=='])} {pick(self.NUMBERS)}"] * 4,
                f"{path} {pick(['==', '!='])} {written(pick([*self.TEXTS, None, True]), as_json=True)}",
                f"{term} {pick(['<', '>=', '=='] if opaque else ['<', '>='])} {pick(self.MODELLED)}",
                f'{path} in ["a", {pick(["10", "facts.tier", "null"])}]',
                f'{pick(["note", "to"])} {pick(["==", "!="])} "{pick("aA")}"',
                f'get({pick(["note", "facts.tier"])}, "{pick(["a", "A", " a"])}") == "{pick("aA")}"',
                f'(to if has(note) else facts.tier) in ["{pick("aA")}", facts.cap]',
                f"has({path})",
                "facts.tier",
                "now - hours(12) > note",
            ]
        )

    def rule(self, opaque=True):
        pick = self.random.choice
        wider = [{"action": "pay*"}, {"kind": "write"}, {"action": ["pay", "send"]}]
        rule = dict(
            pick([*[{"action": "pay"}] * 4, *wider, {"kind": "write", "except": pick(["send", "pay_*", "pay"])}])
        )
        for word in ("when", "unless"):
            if self.random.random() < 0.4:
                rule[word] = self.condition(opaque)
        per = pick([["session"], ["user"], ["order_id"], ["session", "order_id"]])
        total = {"sum": "amount", "at_most": pick([10, 20]), "scaled": pick([True, False])}
        limit = pick([{"calls": pick([1, 2])}, total]) | {"per": per}
        step = pick(["verify", {"action": "verify", "when": "result.fine"}, {"any_of": ["verify", "get_order"]}])
        return rule | pick(
            [
                *[{"allow": True}] * 3,
                {"allow": True, "ground": pick(["targets", "none"])},
                {"allow": True, "repeatable": True},
                *[{"never": True, "when": self.condition(opaque)}] * 2,
                {"requires": [pick(["tier", "me", "order"])]},
                {"requires_confirmation": True},
                {"approver": pick(["boss", "auditor"])},
                {"after": [step]} | pick([{}, {"same": ["order_id"]}]),
                {"not_after": [pick(["send", "get_order", {"mark": "private"}])]},
                {"action": pick(["get_order", "send"]), "marks": "private"},
                *[{"limit": limit | pick([{}, {"within": "1h"}, {"within": "3h"}])}] * 2,
                {"budget": {"tokens": pick([5, 10])}},
                {"never": True, "shadow": True},
            ]
        )

    def sheet(self, rules):
        """Give the sheet, or None if the engine rejects it."""
        lines = "".join(f"\n  - {written(rule)}" for rule in rules) or " []"
        sheet = Sheet(f"facts: {written(FACTS)}\nrules:{lines}\n", "rules.yaml", self.CATALOGUE)
        try:
            return sheet if sheet.book else None
        except RuleSheetError:
            return None

    def rules(self, opaque=True):
        while not self.sheet(rules := [self.rule(opaque) for _ in range(self.random.randint(1, 4))]):
            pass
        return rules

    def mutated(self, rules):
        while True:
            changed, at = [dict(rule) for rule in rules], self.random.randrange(len(rules))
            word = self.random.choice([*changed[at], "when", "unless"])
            match self.random.randrange(4):
                case 0:
                    del changed[at]
                case 1:
                    changed.append(self.rule())
                case 2:
                    changed[at].pop(word, None)
                case _:
                    others = (self.rule() for _ in range(60))
                    changed[at] |= next(({word: other[word]} for other in others if word in other), {})
            if changed != rules and self.sheet(changed):
                return changed

    def move(self, tool, hours_ago):
        pick, roll = self.random.choice, self.random.random
        arguments = {name: self.value() for name in ("to", "note") if roll() < 0.8}
        arguments |= {"order_id": pick(["o-1", "o-1", "o-2"])} if roll() < 0.95 else {}
        # An earlier amount that is no number leaves a total in doubt, which only a change of rules brings about.
        amount = self.value() if not hours_ago and roll() < 0.3 else pick([1, 5, 10, "10", Decimal("10.5")])
        context = {
            "session": "s" if not hours_ago or roll() < 0.8 else "earlier",
            "user": "u",
            "now": (NOW - timedelta(hours=hours_ago)).isoformat(),
            "facts": {name: pick([True, self.value()]) for name in ("tier", "cap") if roll() < 0.8},
            "usage": {"tokens": pick([5, 5, 10, "10", 11])},
        }
        result = {
            "verify": pick([False, *({"fine": each} for each in (True, True, False, "yes"))]),
            "get_order": {"total": self.value(), "lines": [self.value(2)]},
            "find_user": pick(["a", "A", "u", 10, "no", True]),
        }
        return Move(tool, arguments | {"amount": amount}, context, result.get(tool, "done"))

    def scenario(self):
        """Writes come before reads, so that no fact is voided."""
        writes = self.random.choices(["pay", "pay", "pay_later", "send"], k=self.random.randint(0, 2))
        reads = self.random.choices(["verify", "get_order", "get_order", "find_user"], k=self.random.randint(0, 4))
        tools = [*writes, *reads]
        history = tuple(self.move(tool, (len(tools) - at) / 2) for at, tool in enumerate(tools))
        return Scenario(self.CATALOGUE, history, self.move("pay", 0))


@pytest.fixture(scope="session")
def generator():
    return lambda seed: Generator(random.Random(seed))
