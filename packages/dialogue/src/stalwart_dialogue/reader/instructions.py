"""Reads a turn on its own, as new instructions."""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from stalwart_agents.language import Speech
from stalwart_dialogue.reader.choose import (
    THRESHOLD,
    Candidate,
    candidates_for,
    confidence,
    count_missing,
    fit_of,
    is_plain,
    may_be_plain,
    taught_first,
)
from stalwart_dialogue.reader.context import Draft
from stalwart_dialogue.reader.doubts import NOT_ASKED, Doubts
from stalwart_dialogue.reader.fill import Filling, fill
from stalwart_dialogue.reader.index import Index, Profile
from stalwart_dialogue.reader.request import Request
from stalwart_dialogue.reader.spans import Span, find_spans
from stalwart_dialogue.reader.turn import Part, Turn

# The least log-odds at which a tool is listed as a candidate, is filled, and is put to the person as an option.
_HOPELESS, _WORTH_FILLING, _PLAUSIBLE = -1.5, -0.2, 1.0
_KNOWN_OBJECT = 0.5


class Choice(NamedTuple):
    """The leading tool for a part of a turn. It is picked only if `sure`."""

    request: Request
    candidates: list[Candidate]
    filling: Filling
    confidence: float

    @property
    def sure(self) -> bool:
        return self.confidence >= THRESHOLD

    @property
    def profile(self) -> Profile:
        return self.candidates[0].profile


def _argument_words(profile: Profile) -> set[str]:
    named = {stem for slot in profile.slots if slot.holds != "id" for stem in slot.named}
    return named - {each.stem for each in profile.things}


class Reading:
    """One turn, held against one catalogue."""

    def __init__(self, text: str, index: Index, now: datetime | None, topic: Sequence[str] = ()) -> None:
        self._topic = topic
        self.turn, self.index, self.now = Turn(text, index.lexicon), index, now
        self._requests: dict[tuple[int, int], Request] = {}
        self._choices: dict[tuple[int, int], Choice] = {}
        self._was_taught = False

    @cached_property
    def spans(self) -> list[Span]:
        """The turn's possible values."""
        return find_spans(self.turn)

    def request(self, part: Part) -> Request:
        """Weigh a part's words."""
        if part[:2] not in self._requests:
            self._requests[part[:2]] = Request(self.turn, part, self.index, self._topic_of(part))
        return self._requests[part[:2]]

    def _topic_of(self, part: Part) -> Sequence[str]:
        """Give the noun of the instruction before a part or, for the first, those of the last call."""
        if part.start and self.turn.has("pronouns", part):
            before = self.request(next(each for each in reversed(self.turn.parts) if each.start < part.start))
            return [self.turn.plain[word.at] for word in before.words if word.pointer in before.objects][-1:]
        return () if part.start else self._topic

    def choose(self, part: Part) -> Choice:
        """Find the leading tool for a part, fill it, and say how sure that is."""
        if part[:2] not in self._choices:
            choice = self._choose(self.request(part))
            if choice.request.points and not choice.sure:  # "It" may be something from longer ago.
                choice = max(choice, self._choose(Request(self.turn, part, self.index)), key=lambda each: each.sure)
            self._choices[part[:2]] = self._taught(choice) if self.index.learnt else choice
        return self._choices[part[:2]]

    def _taught(self, choice: Choice) -> Choice:
        """Let a learnt phrase choose, where the tools' own words chose nothing or something else."""
        request = choice.request
        if request.named is not None or not (taught := request.taught()):
            return choice
        profile = self.index.profiles[taught[0]]
        if (choice.sure and choice.profile is profile) or not (
            first := taught_first(request, *taught, choice.candidates)
        ):
            return choice
        self._was_taught = True
        return Choice(
            request, first, fill(profile, self.turn, request.part, self.spans, self.now, naming=taught[1]), 1.0
        )

    def _choose(self, request: Request) -> Choice:
        candidates = candidates_for(request)
        if request.opening == "whether":  # A read may answer "did you cancel it?".
            reads = [each for each in candidates if not self._only_speaks_of(each.profile, request)]
            candidates = reads if reads and reads[0].odds > _PLAUSIBLE else candidates
        if not candidates:
            return Choice(request, candidates, Filling(), 0.0)
        profile, evidence, odds, settled_by = candidates[0]
        # Filling costs the most, so it is spared where no argument could change the outcome.
        chance = confidence(fit_of(request, candidates, 0)) if odds >= _WORTH_FILLING else 0.0
        if not (profile.slots or profile.changes if chance >= THRESHOLD else may_be_plain(candidates[0])):
            return Choice(request, candidates, Filling(), chance)
        filling = fill(profile, self.turn, request.part, self.spans, self.now)
        if is_plain(request, candidates, filling):
            chance = 1.0
        elif chance and (missing := count_missing(profile, filling)):
            chance = confidence(fit_of(request, candidates, missing))
        if profile.changes and not (evidence.same_action or evidence.like_action or evidence.own_verb or settled_by):
            # With no verb of its kind, a write is allowed a third of the doubt; and "close it" never means `merge`.
            chance = 0.0 if evidence.other_action and request.verb in request.verb_places else chance**3
        elif profile.changes and not (evidence.name or settled_by) and evidence.object < _KNOWN_OBJECT:
            # Only its verb was said, and of something else; but with no dictionary, even a synonym looks foreign.
            chance **= 1 + 2 * self.turn.lexicon.has_dictionary
        return Choice(request, candidates, filling, chance)

    @cached_property
    def choices(self) -> list[Choice]:
        """One choice for each instruction in the turn."""
        parts = self.turn.parts
        asking = [part for part in parts if self.turn.opening(part.start, part.end)[0] != "none"] if parts[1:] else []
        if len(asking) < 2:
            return [self.choose(self.turn.whole)]
        groups: list[Part] = []
        leader: Choice | None = None
        for part in parts:
            choice = found if (found := self.choose(part)).sure else None
            if not groups or (leader and self._stands_apart(part, choice, leader)):
                groups.append(part)
                leader = choice or leader
            elif choice and not leader and self._is_unrelated(groups[-1], choice.profile, part.joined):
                groups.append(part)
                leader = choice
            else:
                groups[-1] = groups[-1]._replace(end=part.end)
                leader = leader or choice
        return list(map(self.choose, groups))

    def _stands_apart(self, part: Part, choice: Choice | None, leader: Choice) -> bool:
        """Say whether a part is a new instruction, rather than more about the one before."""
        if choice is None:
            return self._is_unrelated(part, leader.profile, part.joined)
        if choice.profile is not leader.profile or "against" in (choice.request.opening, leader.request.opening):
            return True
        theirs = leader.filling.values
        return any(theirs.get(name, value) != value for name, value in choice.filling.values.items())

    def _is_unrelated(self, part: Part, profile: Profile, joined: bool) -> bool:
        """Say whether a part asks for something that this tool plainly does not do."""
        request = self.request(part)
        stems = {word.pointer.entry.stem for word in request.words}
        if request.opening == "order" and request.asks_other_than(profile) and (joined or profile.changes):
            # "…and set its colour to red" may be about an argument.
            return stems.isdisjoint(profile.terms.keys() if not profile.changes else _argument_words(profile))
        number = self.index.numbers[profile.name]
        if request.opening in ("order", "question") and joined and request.objects:
            return not any(number in word.pointer.scores for word in request.words if word.burden)
        return False

    def drafts(self, choice: Choice) -> list[Draft]:
        """Turn a choice into steps: one, or one for each value of a list."""
        request, filling = choice.request, choice.filling
        text = self.turn.text_of(request.part)
        names = [each.profile.name for each in choice.candidates if each.odds > _HOPELESS]
        is_about = names and (choice.sure or choice.candidates[0].odds > 0)
        if is_about and self.forbids(choice.profile, request):
            return [Draft("declined", "negation", text, candidates=names[:1])]
        if is_about and self._only_speaks_of(choice.profile, request):
            return [Draft("unread", "not-a-request", text, candidates=names[:1])]
        if not choice.sure:
            close = [
                each for each in choice.candidates if each.odds > max(_PLAUSIBLE, choice.candidates[0].odds - math.e)
            ]
            if len(close) > 1:
                return [Draft("unread", "ambiguous", text, candidates=names[: len(close)])]
            return [Draft("unread", "too-little-evidence" if names else "no-tool", text, candidates=names)]
        return self.drafts_for(choice.profile, request, filling, choice.candidates[0].decided_by)

    def drafts_for(self, profile: Profile, request: Request, filling: Filling, decided_by: str) -> list[Draft]:
        """Give the steps that call a tool."""
        turn, text = self.turn, self.turn.text_of(request.part)
        hints = self.hints(profile, request, filling)
        doubt = self.doubt(profile, request, filling)
        if profile.changes and not doubt and decided_by == "named":
            doubt = "the turn may take it back" if turn.is_negative else ""
        elif profile.changes and not doubt and self._answer(profile, request) != "asked":
            doubt = NOT_ASKED
        repeats = ({**filling.values, name: value} for name, value in filling.repeats)
        return [
            Draft("tool", decided_by, text, profile.name, values, doubt, hints) for values in (filling.values, *repeats)
        ]

    def hints(self, profile: Profile, request: Request, filling: Filling) -> list[str]:
        """List the words that may say which record is meant."""
        if all(slot.name in filling.values or not slot.required for slot in profile.slots):
            return []
        unused = (at for span in filling.unused for at in range(span.start, span.end))
        others = (at for at in request.clause if self.turn.plain[at] in self.turn.lexicon.words["another"])
        left_over = (at for at in request.left_over(profile, filling, near=math.inf) if at in request.clause)
        return [self.turn.stems[at] for at in sorted({*left_over, *unused, *others})]

    def doubt(self, profile: Profile, request: Request, filling: Filling, *, is_answer: bool = False) -> str:
        """Say why a write may not be just what the person meant; nothing if it is."""
        if self._was_taught and profile.tool.kind != "read":
            return "the reading rests on a learnt phrase"  # So no thumb can teach us to run a write.
        if not profile.changes:
            # It may be a write for all we know, so where its own verb is used, that must be as an order.
            is_spoken_of = profile.unclear_verb in self.turn.stems and not Doubts(profile, request, filling).is_ordered
            return NOT_ASKED if is_spoken_of and not is_answer else ""
        inner = (part for part in self.turn.parts if request.part.start < part.start < request.part.end)
        if any(self.request(part).asks_other_than(profile) for part in inner):
            return "the turn also asks for something else"
        doubts = Doubts(profile, request, filling)
        return doubts.of_answer() if is_answer else doubts.of_request()

    def _answer(self, profile: Profile, request: Request) -> str:
        """Ask the engine whether the person asked for a tool's action, in this part and in the turn as a whole."""
        whole = self.turn.speech.asked_for(profile.action)
        if request.part[:2] == self.turn.whole[:2] or whole == "forbade":
            return whole
        speech = Speech(self.turn.language)
        speech.hear(self.turn.text_of(request.part))
        own = speech.asked_for(profile.action)
        return own if own != "asked" else whole

    def forbids(self, profile: Profile, request: Request) -> bool:
        """Say whether a part tells us not to use a tool."""
        if not self.turn.is_negative:
            return False
        if request.opening == "against" and (request.part.start or self._answer(profile, request) != "asked"):
            return request.negates_verb(profile)
        return self._answer(profile, request) == "forbade"

    def _only_speaks_of(self, profile: Profile, request: Request) -> bool:
        """Say whether a part asks about a write, or reports one, rather than asking for it."""
        if profile.tool.kind == "read":
            return False
        if request.opening not in ("question", "whether", "none"):
            return profile.changes and request.asks_how(profile)
        turn, own = self.turn, profile.action
        if not profile.changes:  # "Did you defrost it?" is no order, though we do not know the verb.
            about = request.opening == "whether" and not turn.lexicon.words["people"].isdisjoint(
                turn.plain[request.verb + 1 : request.verb + 2]
            )
            return about and any(turn.stems[word.at] == turn.lexicon.stem(own.words) for word in request.words)
        spoken = (each.at for each in request.words if any(map(own.is_close, each.pointer.entry.actions)))
        forms = {verb.form for at in spoken if (verb := turn.language.verbs.get(turn.plain[at]))}
        return (request.opening != "none" or forms == {"done"}) and self._answer(profile, request) != "asked"
