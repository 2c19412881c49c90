"""Every history at once, of any length, known only by what a rule can ask of it. Proofs range over this.

Each question that a rule asks is an unknown, and the axioms say only what surely holds between them.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import permutations
from math import inf

from stalwart_agents.rules.conditions import facts_in
from stalwart_agents.rules.rulebook import Fact, Names, Rule, Rulebook, Same, Selector
from stalwart_verify.sheets.answers import amount_of, holds
from stalwart_verify.sheets.calls import Call
from stalwart_verify.sheets.logic import Formula, Linear, compare, every, flag, implies, no, some, unknown
from stalwart_verify.sheets.opaque import Opaques
from stalwart_verify.sheets.solver import Assignment, solve
from stalwart_verify.sheets.tools import Tools, Voiders
from stalwart_verify.sheets.world import Slot, World

#: What a proof about a sheet takes for granted.
ASSUMPTIONS = (
    "The guardrail enforces its rules, every call goes through it, and its ledger has forgotten nothing.",
    "Each call has a session, and a session has one user throughout.",
    "No condition passes its limits of size or work.",
)

#: A rule, and the sheet whose facts it reads.
Placed = tuple[Rule, Rulebook]


def meaning(tools: Tools, rule: Rule, book: Rulebook) -> tuple[object, ...]:
    """Give all that settles which calls a rule covers."""
    read = {name for part in (rule.when, rule.unless) if part for name in facts_in(part, book.facts)}
    facts = tuple((book.facts[name], tools.voiders(book)[name]) for name in sorted(read))
    return rule.selector, rule.when, rule.unless, facts


class AnyHistory:
    """With `admitted_by`, only the histories in which each success came after what that sheet demands of it."""

    def __init__(self, tools: Tools, admitted_by: Rulebook | None = None) -> None:
        self.world, self.tools = World(), tools
        self.opaques = Opaques(self.world)
        #: For each success that a rule asks about, what must have come before it.
        self.prerequisites: dict[str, list[Formula]] = {}
        self._admitted_by = admitted_by
        self._is_closed = False
        self._found: list[Assignment] = []
        self._successes: dict[tuple[str, Same], str] = {}
        self._noes: dict[tuple[Sequence[str], frozenset[tuple[str, str]]], Formula] = {}
        #: Each result that a fact reads, as it stands for each set of tools that void it.
        self._readings: dict[str, dict[Voiders, Slot]] = {}
        self._barred: dict[str, None] = {}
        #: For each sheet and mark, the keys in `_markers` of the rules that give it.
        self._marks: dict[tuple[int, str], dict[object, None]] = {}
        self._markers: dict[object, tuple[Placed, Formula]] = {}
        self._totals: dict[object, tuple[Placed, Linear]] = {}

    def succeeded(self, call: Call, tools: Sequence[str], same: Same) -> Formula:
        return some(*(self._success(tool, tuple(sorted(same))) for tool in tools))

    def _success(self, tool: str, same: Same) -> Formula:
        if (tool, same) not in self._successes:
            name = self._successes[tool, same] = f"{tool!r} has succeeded{_with(same)}"
            self.prerequisites[name] = list(self._demanded(tool, same))
        return flag(self._successes[tool, same])

    def _demanded(self, tool: str, same: Same) -> Iterator[Formula]:
        book = self._admitted_by
        for rule in book.rules if book else ():
            always = not (rule.shadow or rule.when or rule.unless)
            if always and self.tools.selects(rule.selector, tool, self.tools.kinds(tool)) is True:
                # Our value was that call's, which was in turn the earlier call's.
                onward = tuple(
                    sorted((ours, end) for ours, theirs in same for start, end in rule.same if start == theirs)
                )
                for step in rule.after:
                    yield some(*(self._success(each, onward) for each in self.tools.named(step.tools)))

    def fact(self, call: Call, fact: Fact, same: Same, voiders: Voiders) -> Slot:
        tools = self.tools.named(fact.sources)
        # Which success counts, and what voids it, depends on each of these.
        how = f"first {fact.field}" if fact.first else "latest"
        name = f"{f'by {fact.by!r}, ' if fact.by else ''}the {how} of {list(tools)}{_with(same)}"
        readings = self._readings.setdefault(name, {})
        if voiders not in readings:
            readings[voiders] = self.world.slot(f"{name}, until drawn on ({len(readings) + 1})" if voiders else name)
        slot = readings[voiders]
        if fact.by and not same:
            self.world.axioms.append(slot.is_("object", "missing"))
            return slot
        found = self.succeeded(call, tools, same), call.gives(ours for ours, _ in same)
        self.world.axioms.append(implies(slot.present, *found))
        for step in fact.field:
            slot = slot.child(step)
        return slot

    def result(self, call: Call, tools: Sequence[str], same: Same) -> Slot:
        return self.world.slot(f"the result of {list(tools)}{_with(same)}")

    def answered_no(self, call: Call, tools: Sequence[str], same: Same) -> Formula:
        return self._noes.setdefault((tuple(tools), frozenset(same)), flag(f"{list(tools)} answered no{_with(same)}"))

    def denies(self, slot: Slot, tools: Sequence[str]) -> Formula:
        return flag(f"{slot.name} answers no")

    def happened(self, call: Call, tools: Sequence[str]) -> Formula:
        self._barred.update(dict.fromkeys(tools))
        return some(*map(_happened, tools))

    def marked(self, call: Call, rule: Rule, book: Rulebook) -> Formula:
        name = f"a call was marked by {rule.name!r} ({len(self._markers) + 1})"
        marked = self._markers.setdefault(meaning(self.tools, rule, book), ((rule, book), flag(name)))[1]
        for mark in rule.marks:
            self._marks.setdefault((id(book), mark), {})[meaning(self.tools, rule, book)] = None
        return marked

    def total(self, call: Call, rule: Rule, book: Rulebook) -> Linear:
        limit = rule.limit
        assert limit is not None
        name = f"the total under {rule.name!r} ({len(self._totals) + 1})"
        key = meaning(self.tools, rule, book), limit.sum, limit.scaled, frozenset(limit.per), limit.within
        total = self._totals.setdefault(key, ((rule, book), unknown(name)))[1]
        self.world.axioms.append(compare(total, ">=", 0))
        self.world.whole.update(() if limit.sum else total.factors)
        return total

    @property
    def awaited(self) -> set[str]:
        """The tools whose success some rule has asked about."""
        return {tool for tool, _ in self._successes}

    def never_ran(self, tools: Collection[str]) -> Formula:
        return every(*(no(flag(name)) for (tool, _), name in self._successes.items() if tool in tools))

    def close(self) -> list[Formula]:
        """Give every axiom but the `prerequisites`. No rule can be read after this."""
        if self._is_closed:
            return self.world.axioms
        self._is_closed = True
        for ((tool, same), name), ((other, fewer), weaker) in permutations(self._successes.items(), 2):
            if tool == other and set(fewer) < set(same):
                self.prerequisites[name].append(flag(weaker))
        axioms = self.world.axioms
        axioms += [
            implies(flag(name), tool not in self._barred or _happened(tool))
            for (tool, _), name in self._successes.items()
        ]
        # `diff` declares this: a no about another customer is no reason to refuse, so the latest no is about this one.
        for ((tools, loose), latest), ((others, keyed), own) in permutations(self._noes.items(), 2):
            if self._admitted_by is None and tools == others and loose < keyed:
                axioms.append(implies(latest, own))
        axioms += [*self._between_readings(), *self._between_marks(), *self._between_totals()]
        axioms += [*self.opaques.truths(), *self.tools.loadable]
        self.world.close()
        return axioms

    def is_impossible(self, *claims: Formula) -> bool:
        """Say whether z3 finds that no call and history make these hold."""
        if any(claim is False for claim in claims):
            return True
        axioms = self.close()
        order = [implies(flag(name), *before) for name, before in self.prerequisites.items()]
        # What met the axioms for an earlier question often answers this one too.
        if any(all(map(found.holds, (*claims, *axioms))) for found in self._found):
            return False
        found = solve([*axioms, *order, *claims], whole=self.world.whole)
        self._found += [found] if isinstance(found, Assignment) else []
        return found == "impossible"

    def _between_readings(self) -> Iterator[Formula]:
        """Say that a result which none of some tools has voided is the same to a fact that fewer of them void."""
        for readings in self._readings.values():
            for (more, frail), (fewer, lasting) in permutations(readings.items(), 2):
                if fewer < more:
                    yield implies(frail.present, frail.same_as(lasting, lambda of: of.children))

    def _between_marks(self) -> Iterator[Formula]:
        """Say which marks come with a call that `not_after` names, and which of another sheet's come with each mark."""
        for key, (placed, marked) in self._markers.items():
            (rule, book), selected = placed, self.tools.selected(placed[0].selector)
            if self._barred.keys() >= set(selected):
                yield implies(marked, some(*map(_happened, selected)))
            for tool in (tool for tool in selected if tool in self._barred):
                every_call = Selector(at=rule.at, actions=Names(at=rule.at, patterns=(tool,)))
                if _covered(self.tools, (Rule(at=rule.at, name=tool, selector=every_call), book), [placed]):
                    yield implies(_happened(tool), marked)
            sheets = {sheet for (sheet, _), keys in self._marks.items() if key in keys}
            for group in (keys for (sheet, _), keys in self._marks.items() if sheet not in sheets):
                if _covered(self.tools, placed, [self._markers[each][0] for each in group]):
                    yield implies(marked, some(*(self._markers[each][1] for each in group)))

    def _between_totals(self) -> Iterator[Formula]:
        """Say that a total is no more than one that counts the same calls and others, over as long and as widely."""
        for (placed, total), (other, wider) in permutations(self._totals.values(), 2):
            ours, theirs = placed[0].limit, other[0].limit
            assert ours is not None
            assert theirs is not None
            scales = [_scale(self.tools, rule) if ours.scaled != theirs.scaled else 1 for rule, _ in (placed, other)]
            if (
                ours.sum == theirs.sum
                and all(scales)
                and set(theirs.per) <= {*ours.per, *["user"] * ("session" in ours.per)}
                and (ours.within or inf) <= (theirs.within or inf)
                and _covered(self.tools, placed, [other], counted=True)
            ):
                yield compare(total * scales[0], "<=", wider * scales[1])


def _scale(tools: Tools, rule: Rule) -> int:
    """Give how many of its tools' own units a limit counts as one, or 0 if we cannot name one number."""
    assert rule.limit is not None
    scales = {tools.scale(name, rule.limit) for name in tools.selected(rule.selector)}
    return scales.pop() if len(scales) == 1 else 0


def _covered(tools: Tools, narrow: Placed, wide: Sequence[Placed], *, counted: bool = False) -> bool:
    """Say whether every earlier call that one rule covers, or with `counted` adds to its total, the others cover."""
    key = meaning(tools, *narrow), counted and narrow[0].limit, *(meaning(tools, *other) for other in wide)
    if key not in tools.covers:
        tools.covers[key] = key[0] in key[2:] or _covered_on_each_tool(tools, narrow, wide, counted=counted)
    return tools.covers[key]


def _covered_on_each_tool(tools: Tools, narrow: Placed, wide: Sequence[Placed], *, counted: bool) -> bool:
    rule, book = narrow
    for tool in tools.selected(rule.selector):
        # A result that no checked call accounts for bears the marks of every rule that names its tool.
        if not counted and all(tools.selects(other.selector, tool) is False for other, _ in wide):
            return False
        history = AnyHistory(tools)
        call = Call(history.world, tools, tool)
        call = call.past() if counted else call
        adds = amount_of(rule.limit, call)[0] if counted and rule.limit else True
        escapes = (holds(other, call, theirs, history).false for other, theirs in wide)
        if not history.is_impossible(every(adds, no(holds(rule, call, book, history).false), *escapes)):
            return False
    return True


def _happened(tool: str) -> Formula:
    return flag(f"{tool!r} may have happened")


def _with(same: Same) -> str:
    pairs = [f"the same {ours!r}" + (f" as {theirs!r}" if ours != theirs else "") for ours, theirs in sorted(same)]
    return f" with {' and '.join(pairs)}" if pairs else ""
