"""Turns steps into a plan: run them, or ask for what they lack."""

from typing import Any

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.values import exact
from stalwart_dialogue.reader.context import Context, Draft, Mention
from stalwart_dialogue.reader.index import Index, Profile
from stalwart_dialogue.reader.memory import listings, remember
from stalwart_dialogue.reader.plan import Outcome, Plan, Question, Selection, Step
from stalwart_dialogue.reader.slots import Slot
from stalwart_dialogue.wording import words_in

_MAX_OPTIONS_SHOWN = 10
_REASONS = {
    "negation": "the person said not to use {0}",
    "taken-back": "the person took the request back",
    "not-a-request": "the turn speaks of {0} without asking for it",
    "ambiguous": "the turn could mean {0}",
    "too-little-evidence": "too little in the turn points to {0}",
    "no-tool": "no tool covers the turn",
}


def missing_from(draft: Draft, profile: Profile) -> list[Slot]:
    """List the required slots that have no value yet."""
    return [slot for slot in profile.slots if slot.required and slot.name not in draft.values]


def arguments_of(values: dict[str, Any], profile: Profile) -> dict[str, Any]:
    """Nest slots' values as the schema does, in its order."""
    arguments: dict[str, Any] = {}
    for slot in profile.slots:
        if slot.name in values:
            inside = arguments
            for name in slot.path[:-1]:
                inside = inside.setdefault(name, {})
            inside[slot.path[-1]] = (
                values[slot.name].copy() if isinstance(values[slot.name], list) else values[slot.name]
            )
    return arguments


class Concluder:
    """Makes plans for one catalogue."""

    def __init__(self, catalogue: Catalogue, index: Index) -> None:
        self._catalogue, self._index, self._lexicon = catalogue, index, index.lexicon

    def plan(self, drafts: list[Draft], context: Context) -> Plan:
        """Give the plan for some steps, and bring the context up to date."""
        steps = list(map(self._step, drafts))
        doable = [draft for draft in drafts if draft.kind in ("tool", "compute")]
        if not doable:
            return self._nothing_to_do(drafts, steps, context)
        context.close()
        context.unread = []
        calls = [(draft, step) for draft, step in zip(drafts, steps, strict=True) if draft.kind == "tool"]
        for draft, step in calls:
            if step.selection.missing:
                return self._ask_for_value(draft, drafts, steps, context)
            validator = self._catalogue.validator(draft.tool)
            if not validator.is_valid(arguments := exact(step.selection.arguments)):
                failed = Draft(
                    "unread", "schema", draft.text, doubt=validator.explain(arguments), candidates=[draft.tool]
                )
                return self.plan([failed if each is draft else each for each in drafts], context)
        unread = [draft.text for draft in drafts if draft.kind == "unread"]
        doubt = next((draft.doubt for draft, _ in calls if draft.doubt), "")
        if unread or doubt:
            shown = [_shown(step) for step in steps if step.kind in ("tool", "compute")]
            template = self._lexicon.questions["partly" if unread else "confirm"]
            text = template.format(calls=self._listed(shown, "and"), unread=" … ".join(unread))
            question = Question(kind="confirm", text=text, tool=doable[0].tool or None)
            return self._ask(question, doubt or "part of the turn was not understood", drafts, steps, context)
        for at, (draft, _) in enumerate(calls):
            context.last = Draft("tool", draft.decided_by, "", draft.tool, draft.values)
            context.mentions = remember(context.mentions, Mention(draft.tool, draft.values, with_previous=at > 0))
        return Plan(outcome="run", steps=steps, reason="every step is complete", context=context.to_json())

    def _step(self, draft: Draft) -> Step:
        selection = Selection()
        if draft.kind == "tool":
            profile = self._index.profile(draft.tool)
            missing = [slot.name for slot in missing_from(draft, profile)]
            selection = Selection(draft.tool, arguments_of(draft.values, profile), missing)
        return Step(
            kind=draft.kind,
            decided_by=draft.decided_by,
            selection=selection,
            text=draft.text,
            candidates=draft.candidates,
            calculation=draft.calculation,
        )

    def _nothing_to_do(self, drafts: list[Draft], steps: list[Step], context: Context) -> Plan:
        # A turn that forbids anything must never reach a model as merely unread.
        first = next((draft for draft in drafts if draft.kind == "declined"), drafts[0])
        reason = first.doubt or _REASONS[first.decided_by].format(" or ".join(f"`{name}`" for name in first.candidates))
        outcome: Outcome = "declined" if first.kind == "declined" else "unread"
        if outcome == "declined":
            context.close()
            context.last, context.unread = None, []
        elif first.decided_by == "ambiguous" and len(drafts) == 1:
            shown = [" ".join(words_in(name)) for name in first.candidates]
            text = self._lexicon.questions["tool"].format(options=self._listed(shown, "or"))
            context.close()
            return self._ask(Question(kind="tool", text=text, options=first.candidates), reason, drafts, steps, context)
        elif context.question and context.question.kind == "confirm":
            context.close()  # Someone else answers this turn, so the next yes may be to them.
        else:
            for draft in (each for each in context.open if each.tool and self._index.profile(each.tool).changes):
                draft.doubt = draft.doubt or "something else has been spoken of since"
        return Plan(outcome=outcome, steps=steps, reason=reason, context=context.to_json())

    def _ask_for_value(self, draft: Draft, drafts: list[Draft], steps: list[Step], context: Context) -> Plan:
        profile = self._index.profile(draft.tool)
        slot = missing_from(draft, profile)[0]
        options = [value for value, _ in draft.options] or slot.allowed
        shown = list(map(str, options[:_MAX_OPTIONS_SHOWN])) + ["…"] * (len(options) > _MAX_OPTIONS_SHOWN)
        template = self._lexicon.questions["choice" if options else "value"]
        text = template.format(argument=" ".join(words_in(slot.name)) or slot.name, options=self._listed(shown, "or"))
        question = Question(kind="value", text=text, tool=draft.tool, argument=slot.name, options=list(options))
        chain = [] if draft.listed else self._chain(draft, profile, drafts)
        return self._ask(question, f"`{draft.tool}` needs `{slot.name}`", drafts, steps, context, chain)

    def _chain(self, draft: Draft, profile: Profile, drafts: list[Draft]) -> list[dict[str, Any]]:
        """Give a listing for each missing id, where there is one that can be called with what is known."""
        calls = []
        earlier = {each.tool: each.values for each in drafts[: drafts.index(draft)]}
        for slot in missing_from(draft, profile):
            for listing in sorted(listings(slot, profile, self._index), key=lambda each: each.name not in earlier):
                shared = {
                    each.name: each.converted(draft.values.get(each.name))
                    for each in listing.slots
                    if each.holds == "id"
                }
                values = earlier.get(listing.name) or {
                    name: value for name, value in shared.items() if value is not None
                }
                if all(each.name in values for each in listing.slots if each.required):
                    calls.append({"tool": listing.name, "arguments": arguments_of(values, listing)})
                    break
        return calls

    def _ask(
        self,
        question: Question,
        reason: str,
        drafts: list[Draft],
        steps: list[Step],
        context: Context,
        chain: list[dict[str, Any]] | None = None,
    ) -> Plan:
        context.open, context.question = drafts, question
        return Plan(
            outcome="ask", steps=steps, chain=chain or [], question=question, reason=reason, context=context.to_json()
        )

    def _listed(self, items: list[str], joiner: str) -> str:
        return f" {self._lexicon.questions[joiner]} ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def _shown(step: Step) -> str:
    if step.selection.tool is None:
        return f"“{step.text}”"
    return (
        f"{step.selection.tool}({', '.join(f'{name}={value!r}' for name, value in step.selection.arguments.items())})"
    )
