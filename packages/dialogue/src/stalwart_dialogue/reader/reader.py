"""The reader: a turn and its context in, a plan and the next context out."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.errors import UsageError, did_you_mean
from stalwart_agents.language import Language, get_language
from stalwart_dialogue.compute import ComputeError, compute
from stalwart_dialogue.compute.totals import read_total
from stalwart_dialogue.reader import follow_ups, memory
from stalwart_dialogue.reader.conclude import Concluder, missing_from
from stalwart_dialogue.reader.context import Context, Draft, Mention
from stalwart_dialogue.reader.fill import fill
from stalwart_dialogue.reader.index import Index, Profile
from stalwart_dialogue.reader.instructions import Choice, Reading
from stalwart_dialogue.reader.lexicon import lexicon_of
from stalwart_dialogue.reader.placement import REVERSING
from stalwart_dialogue.reader.plan import Plan, checked_plan
from stalwart_dialogue.reader.vocabulary import Vocabulary

MAX_TURN = 4_000
MAX_STEPS = 50
MAX_OPTIONS = 200
_MOST_WORDS_IN_A_SUM = 4
_TIGHT_SUM, _SUM_OR_ID = re.compile(r"[0-9][+*×÷][0-9]"), re.compile(r"[0-9][-+*/×÷][0-9]")


class Reader:
    """Reads turns against one catalogue, with no model. It keeps no conversation, so threads may share it.

    `catalogue` is a `Catalogue`, or anything that one is made from.
    """

    def __init__(
        self, catalogue: object, *, language: str | Language = "en", vocabulary: Vocabulary | None = None
    ) -> None:
        if not isinstance(vocabulary, Vocabulary | None):
            raise UsageError("`vocabulary` must be a `Vocabulary`: make one with `Vocabulary({tool: [phrase, ...]})`")
        self.catalogue = catalogue if isinstance(catalogue, Catalogue) else Catalogue(catalogue)
        self.language = language if isinstance(language, Language) else get_language(language)
        self.vocabulary = vocabulary or Vocabulary()
        self.index = Index(self.catalogue.tools.values(), lexicon_of(self.language), self.vocabulary)
        self._conclude = Concluder(self.catalogue, self.index).plan

    def read(self, turn: str, context: Mapping[str, Any] | None = None, *, now: datetime | None = None) -> Plan:
        """Give the plan for a turn. `context` is the last plan's, and `now` settles days such as "tomorrow".

        The same arguments always give the same plan, and none of them is changed.
        """
        if not isinstance(turn, str):
            raise UsageError(f"a turn must be text, not {type(turn).__name__}")
        if not isinstance(now, datetime | None):
            raise UsageError(f"`now` must be a datetime, not {type(now).__name__}")
        state = self._restore(context)
        if len(turn) > MAX_TURN:
            doubt = f"the turn is longer than {MAX_TURN:,} characters"
            return self._conclude([Draft("unread", "too-long", "", doubt=doubt)], state)
        spoken_of = [each.tool for each in state.mentions] + [each.tool for each in state.open if each.tool]
        topic = self.index.profile(spoken_of[-1]).topic if spoken_of else []
        reading = Reading(turn.encode(errors="replace").decode().removeprefix("\ufeff"), self.index, now, topic)
        drafts = self._answer(reading, state) if state.question else None
        drafts = drafts or self._afresh(reading, state)
        if len(drafts) > MAX_STEPS:
            drafts = [Draft("unread", "too-long", "", doubt=f"the turn asks for more than {MAX_STEPS} steps")]
        return self._conclude(drafts, state)

    def answered(self, plan: Plan, results: Iterable[Mapping[str, Any]]) -> Plan:
        """Take what a plan's calls or its `chain` returned, each `{"tool", "arguments", "result"}`; give what is left.

        A reported call is not in the new plan. Its result serves later turns: "that order", "the total of those".
        """
        state = self._restore(checked_plan(plan).context)
        reported = list(map(self._mention, results if isinstance(results, Iterable) else [results]))
        for at, mention in enumerate(reported):
            state.mentions = memory.remember(state.mentions, replace(mention, with_previous=at > 0))
        done = [(mention.tool, mention.arguments) for mention in reported]
        if plan.outcome == "ask" and state.open:
            drafts = [draft for draft in state.open if (draft.tool, draft.values) not in done]
            for draft in drafts:
                if draft.kind == "tool":
                    self._look_up(draft, reported, is_listing=True)
                elif draft.kind == "compute" and not draft.calculation:
                    draft.calculation = self._calculate(draft.text, reported, draft).calculation
            if drafts:
                return self._conclude(drafts, state)
        steps = []
        for step in plan.steps:
            if (call := (step.selection.tool, step.selection.arguments)) in done:
                done.remove(call)
            elif step.kind == "compute" and not step.calculation and reported:
                draft = self._calculate(step.text, reported, Draft("unread", "no-tool", step.text))
                if draft.kind != "compute":
                    return self._conclude([draft], state)
                steps.append(replace(step, calculation=draft.calculation))
            else:
                steps.append(step)
        return replace(plan, steps=steps, context=state.to_json())

    def confirmed(self, plan: Plan) -> Plan:
        """Give the plan that a yes to this one's `confirm` question would, for a host that asks in its own way."""
        state = self._restore(checked_plan(plan).context)
        if not (state.question and state.question.kind == "confirm"):
            raise UsageError("`confirmed` takes a plan whose question is of the kind `confirm`")
        return self._conclude(_confirmed(state.open), state)

    def _restore(self, context: Mapping[str, Any] | None) -> Context:
        """Read a context, less whatever speaks of a tool that this catalogue lacks."""
        state, known = Context.from_json(context), self.index.numbers
        named = [name for draft in state.open for name in ([draft.tool] if draft.kind == "tool" else draft.candidates)]
        if not state.open or not all(name in known for name in named):
            state.close()
        state.last = state.last if state.last and state.last.tool in known else None
        state.mentions = [mention for mention in state.mentions if mention.tool in known]
        return state

    def _mention(self, result: Mapping[str, Any]) -> Mention:
        if not isinstance(result, Mapping) or "result" not in result or not isinstance(result.get("tool"), str):
            raise UsageError("`results` must be a list of mappings, each with `tool`, `arguments` and `result`")
        if (name := result["tool"]) not in self.index.numbers:
            raise UsageError(
                f"unknown tool `{name}`: {did_you_mean(name, self.index.numbers, 'report only its calls')}"
            )
        profile = self.index.profile(name)
        return Mention(
            name, memory.plain_arguments(result.get("arguments")), memory.returned(result["result"], profile)
        )

    def _afresh(self, reading: Reading, state: Context) -> list[Draft]:
        """Read a turn that answers no question."""
        turn, choices = reading.turn, reading.choices
        if turn.is_negative and follow_ups.takes_back(reading):
            return [Draft("declined", "taken-back", turn.text)]
        # "Actually, make it $30" has the words of other tools, but no verb of theirs.
        leans = not choices[0].sure or (
            turn.opens_with("correcting") and not choices[0].candidates[0].evidence.own_verb
        )
        if leans and _has_tight_sum(choices[0]):  # "2+2" would pass for another order's id.
            leans = self._calculate(turn.text, [], Draft("unread", "no-tool", "")).decided_by == "no-tool"
        if len(choices) == 1 and leans and (drafts := self._leaning(reading, state)):
            return drafts
        drafts = []
        for choice in choices:
            drafts += self._instruction(reading, choice, drafts, state)
        # Only a turn that asked for something unclear is worth completing; one that forbade or only asked about is not.
        unclear = len(drafts) == 1 and drafts[0].decided_by in ("no-tool", "too-little-evidence", "ambiguous")
        state.unread = [*state.unread[-1:], turn.text] if unclear else []
        return drafts

    def _instruction(self, reading: Reading, choice: Choice, before: list[Draft], state: Context) -> list[Draft]:
        turn, part = reading.turn, choice.request.part
        text = turn.text_of(part)
        after_a_call = any(draft.kind == "tool" for draft in before)
        total = read_total(text, self.language) if after_a_call or state.mentions else None
        if total and after_a_call and not choice.sure:
            return [Draft("compute", "total", text)]
        numbers = len(turn.amounts) + _has_tight_sum(choice)
        if (total and (total.refers or not choice.sure)) or (
            numbers and not choice.sure and len(choice.request.words) < _MOST_WORDS_IN_A_SUM + 2 * numbers
        ):
            unchanged = Draft("unread", "no-tool", text)
            if (worked := self._calculate(text, state.mentions, unchanged)) is not unchanged:
                return [worked]
        drafts = reading.drafts(choice)
        if (
            drafts[0].kind == "tool"
            and (before or state.mentions)
            and (choice.request.points or turn.has("pointing", part))
        ):
            earlier = [
                Mention(each.tool, each.values, with_previous=at > 0) for at, each in enumerate(before) if each.tool
            ]
            for draft in drafts:
                # "List my orders and cancel the lamp one" points at a result that is yet to come.
                self._look_up(draft, earlier or state.mentions, is_listing=False)
        return drafts

    def _leaning(self, reading: Reading, state: Context) -> list[Draft] | None:
        """Read a turn that names no tool together with the one before."""
        if state.unread and len(text := "\n".join([*state.unread, reading.turn.text])) < MAX_TURN:
            joined = Reading(text, self.index, reading.now)
            choice = joined.choose(joined.turn.whole)
            if choice.sure and reading.request(reading.turn.whole).opening != "against":
                drafts = joined.drafts(choice)
                doubt = "it was read from two turns" if choice.profile.changes else ""
                return [replace(draft, doubt=doubt) if draft.kind == "tool" else draft for draft in drafts]
        return follow_ups.corrected(reading, state, self.index.profile(state.last.tool)) if state.last else None

    def _calculate(self, text: str, mentions: list[Mention], otherwise: Draft) -> Draft:
        source = mentions[-1] if mentions else Mention("")
        try:
            calculation = compute(text, language=self.language, over=source.result, about=source.tool)
        except ComputeError as error:
            return Draft("unread", "compute-limit", text, doubt=f"it cannot be calculated: {error}")
        return Draft("compute", "arithmetic", text, calculation=calculation) if calculation else otherwise

    def _look_up(self, draft: Draft, mentions: list[Mention], *, is_listing: bool) -> None:
        """Fill what a step lacks from earlier calls, where they leave one possible value; else keep the options."""
        profile, lexicon = self.index.profile(draft.tool), self.index.lexicon
        draft.listed = draft.listed or is_listing
        for at, slot in enumerate(missing_from(draft, profile)):
            # An amount or a text that was given once is not thereby meant again.
            if slot.holds != "id" and (slot.argument.role != "target" or slot.numeric):
                continue
            found = memory.recalled(slot, profile, mentions, self.index)
            places = [lexicon.ordinal_stems[hint] for hint in draft.hints if hint in lexicon.ordinal_stems]
            matched = [found[n] for n in memory.matching([label for _, label in found], draft.hints)]
            if len(places) == 1 == len(draft.hints) and len(found) > 1 and places[0] <= len(found):
                matched = [found[places[0] - (places[0] > 0)]]
                # "My last order" may be the newest, wherever the listing puts it.
                draft.doubt = draft.doubt or (
                    "the listing's order was assumed" if is_listing and profile.changes else ""
                )
            if matched and all(value == matched[0][0] for value, _ in matched):
                draft.values = {**draft.values, slot.name: matched[0][0]}
                if profile.changes and not is_listing and not memory.recalled(slot, profile, mentions[-1:], self.index):
                    draft.doubt = draft.doubt or "something else has been spoken of since"
                if not is_listing and self._may_take_back(profile, mentions[-1]):
                    draft.doubt = draft.doubt or "the turn may only take the last request back"
                draft.decided_by = "listing" if is_listing else "reference"
            elif not at and (is_listing or len(matched) > 1):
                draft.options, draft.listed = (matched or found)[:MAX_OPTIONS], True

    def _may_take_back(self, profile: Profile, last: Mention) -> bool:
        """After a refund on an order, "cancel that" is not about the order."""
        return not REVERSING.isdisjoint(profile.action.kinds) and self.index.profile(last.tool).changes

    def _answer(self, reading: Reading, state: Context) -> list[Draft] | None:
        """Read a turn as the answer to the open question; None if it is something else."""
        question, drafts, turn = state.question, state.open, reading.turn
        assert question is not None
        waiting = [draft for draft in drafts if draft.kind == "tool"]
        draft = next((each for each in waiting if missing_from(each, self.index.profile(each.tool))), None)
        profile = self.index.profile((draft or waiting[-1]).tool) if waiting else None
        slot = missing_from(draft, profile)[0] if draft and profile else None
        if follow_ups.takes_back(reading) or (follow_ups.says_only(reading, "no") and not (slot and slot.switch)):
            return [Draft("declined", "taken-back", turn.text)]
        if question.kind == "confirm" and follow_ups.says_only(reading, "yes"):
            return _confirmed(drafts)
        if question.kind == "tool":
            return self._which_tool(reading, drafts[0])
        if profile is None:
            return None
        draft = draft or waiting[-1]
        request = reading.request(turn.whole)
        if (
            slot
            and slot.holds == "text"
            and not turn.quotations
            and (turn.is_negative or self._changes_subject(reading, draft, True))
        ):
            # A message may read like anything, so only the person can say whether this is it.
            draft.values, draft.doubt = (
                {**draft.values, slot.name: turn.text.strip()},
                "the answer may be a new request",
            )
            return drafts
        if reading.forbids(profile, request):
            return [Draft("declined", "negation", turn.text, candidates=[profile.name])]
        if self._changes_subject(reading, draft, slot is not None):
            return None
        place = (
            follow_ups.picked_option(reading, [label for _, label in draft.options], profile) if draft.options else None
        )
        if slot and place is not None:
            changed = [replace(draft, values={**draft.values, slot.name: draft.options[place][0]}, decided_by="answer")]
        elif len(waiting) > 1 and not slot:
            return None  # Which of the calls a correction is for cannot be told.
        elif not (changed := follow_ups.amended(reading, draft, profile, slot) or []):
            if request.opening in ("question", "whether", "order") and not request.touches(profile):
                return None
            return drafts
        others = (self.index.profile(each.tool) for each in waiting if each is not draft)
        if request.opening == "order" and request.verbs & profile.verbs and any(each.changes for each in others):
            # A whole request may be meant in place of all that waits.
            changed = [replace(each, doubt=each.doubt or "the answer may be a new request") for each in changed]
        changed = [replace(each, options=[]) if slot and slot.name in each.values else each for each in changed]
        return [new for old in drafts for new in (changed if old is draft else [old])]

    def _changes_subject(self, reading: Reading, draft: Draft, lacks_value: bool) -> bool:
        """Say whether a turn is a request for another tool, or for several."""
        sure = [choice for choice in reading.choices if choice.sure and choice.profile.name != draft.tool]
        if not sure or any(choice.sure and choice.profile.name == draft.tool for choice in reading.choices):
            return bool(sure)
        # "Please check the airport" is still an answer, though another tool knows a word of it.
        request, evidence = sure[0].request, sure[0].candidates[0].evidence
        if not lacks_value or sure[0].candidates[0].settled_by or request.opening in ("question", "whether", "against"):
            return True
        is_named = evidence.name > 0.4 and request.says_name(sure[0].profile)
        return bool(is_named and (evidence.own_verb or evidence.same_action or "read" in request.actions))

    def _which_tool(self, reading: Reading, unclear: Draft) -> list[Draft] | None:
        profiles = [self.index.profile(name) for name in unclear.candidates]
        place = follow_ups.picked_option(reading, [list(profile.terms) for profile in profiles])
        if place is not None:
            first = Reading(unclear.text, self.index, reading.now)
            profile, whole = profiles[place], first.turn.whole
            filling = fill(profile, first.turn, whole, first.spans, first.now)
            return first.drafts_for(profile, first.request(whole), filling, "answer")
        return None


def _has_tight_sum(choice: Choice) -> bool:
    """Say whether an operator stands between digits, with no spaces. "12/03" is a division only in a question."""
    turn = choice.request.turn
    is_asked = choice.request.opening == "question" and not turn.opens_with("correcting")
    return bool((_SUM_OR_ID if is_asked else _TIGHT_SUM).search(turn.text))


def _confirmed(drafts: list[Draft]) -> list[Draft]:
    return [replace(each, doubt="", decided_by="confirmed") for each in drafts if each.kind != "unread"]
