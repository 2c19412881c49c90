"""Weighs the evidence for each tool, against the others and against none.

Each kind of evidence has a name and a fixed weight, in `data/evidence.toml`. No weight belongs to a word or a tool.
"""

import math
from collections.abc import Collection
from operator import attrgetter, mul
from typing import NamedTuple

from stalwart_dialogue.reader.fill import Filling
from stalwart_dialogue.reader.index import ARGUMENT, CHOICE, MOST_PUT_FORWARD, NAME, SUMMARY, Profile
from stalwart_dialogue.reader.request import Request, Word
from stalwart_dialogue.wording import data

_FINALISTS, _SEMIFINALISTS = 3, 16
# A tool that scores under this share of the leader's is not weighed.
_IN_THE_RUNNING = 0.65
# The share of its score that a write loses in the running, where the turn asks for no change.
_UNASKED = 0.1
# Nothing is weighed where the leader scores under the first, and no other tool where its odds are under the second.
_FAINT, _OUT_OF_REACH = 0.25, -0.5
_CERTAIN = 20.0
# For each word of a learnt phrase: how far the other words may favour a rival, and how many may be strange to it.
_TAUGHT_LEAD, _TAUGHT_STRANGE = 0.15, 1.0
_INFO = frozenset({"info"})


class Wording(NamedTuple):
    """The evidence in a turn's words for one tool."""

    #: What the turn's words score for it: its own words, those and their synonyms, looser relatives, and the best word.
    own_words: float
    with_synonyms: float
    near_words: float
    best_word: float
    #: How far it is behind the tool that scores most.
    behind: float
    #: The share of its name's nouns that were said; whether that is all of them, or none even loosely.
    name: float
    whole_name: float
    no_name: float
    #: The share of its description's first sentence that was said, and the greater of that and its name's.
    summary: float
    name_or_summary: float
    #: The share of the turn that it accounts for, and the weight of the rest.
    explained: float
    unexplained: float
    #: How well it accounts for what the turn's verb acts on, and whether it knows nothing of some part of that.
    object: float
    foreign_object: float
    #: A word of its name comes with a stranger, while another is missing: "bus ticket", for `buy_event_ticket`.
    other_thing: float
    #: Neighbouring words that are neighbours in its own text; one of its arguments' listed values.
    pairs: float
    choice: float
    #: The turn's verb is its own, of its class, or of a class near it; or it is a write and the verb is of another.
    own_verb: float
    same_action: float
    like_action: float
    other_action: float
    #: The turn asks only to read and it is a write; or to change and it is a read; or for nothing and it is a write.
    read_for_write: float
    write_for_read: float
    unasked_write: float
    #: It is a write that the turn's verbs do not ask for, and a read on the same things is in the running.
    unasked_beside_read: float
    #: Its name was said whole, with a verb that suits it; and besides, nothing else was said.
    by_name: float
    by_name_alone: float
    #: How many words it has, since more words meet more turns by chance.
    wordiness: float
    #: It has only a name, so less of any turn can be accounted for.
    undescribed: float
    undescribed_name: float
    #: How few tools there are.
    few_tools: float
    base: float


class Fit(NamedTuple):
    """The evidence for the leading tool once its arguments are filled."""

    #: Its log-odds against all the others and none, and against the runner-up alone.
    odds: float
    lead: float
    #: As in `Wording`. These count again, since they tell a near miss from a hit.
    with_synonyms: float
    few_tools: float
    #: How concrete the most concrete of its own words in the turn is: "hotel" says more than "option".
    concrete: float
    #: Required arguments with no value, in a question that should have held them and in any other turn.
    missing_from_question: float
    missing: float
    no_arguments: float
    #: It is a write that lacks values, for each noun of its name: the more particular, the more should have been said.
    missing_from_write: float
    #: These overlap, and should not count in full: its name with a verb of its class, and its odds in a question.
    name_and_action: float
    odds_in_question: float
    #: It is a read, named whole, and the runner-up is a write on the same things; how far the runner-up is named.
    beside_write: float
    rival_name: float
    base: float


_TABLE = data("reader", "evidence")
_WORDING = [_TABLE["wording"].get(name, 0.0) for name in Wording._fields]
_FIT = [_TABLE["fit"].get(name, 0.0) for name in Fit._fields]
#: The least confidence at which a tool is picked.
THRESHOLD: float = _TABLE["threshold"]


class Candidate(NamedTuple):
    """A tool that a part of a turn may be asking for."""

    profile: Profile
    evidence: Wording
    #: Its log-odds against no tool at all.
    odds: float
    #: The rule that settles it outright, if any does.
    settled_by: str = ""

    @property
    def decided_by(self) -> str:
        """Name the strongest ground for it."""
        if self.settled_by:
            return self.settled_by
        if self.evidence.by_name:
            return "head-parts"
        if self.evidence.name > 0.4:
            return "name"
        return "description" if self.evidence.own_words > self.evidence.with_synonyms / 2 else "related-words"


def candidates_for(request: Request) -> list[Candidate]:
    """List the few tools that a request most likely asks for, best first."""
    index = request.index
    if request.named is not None:
        return [Candidate(index.profiles[request.named], _weigh(request, request.named, 0.0, ()), _CERTAIN, "named")]
    scores: dict[int, float] = {}
    so_far = scores.get
    for word in request.words:
        weight = word.weight
        for number, score in word.pointer.best:
            scores[number] = so_far(number, 0.0) + score * weight
    if crowded := [word for word in request.words if word.pointer.crowd]:
        _add_crowds(scores, crowded)
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    if request.opposite:
        ranked = [number for number in ranked[:_SEMIFINALISTS] if not request.opposes(index.profiles[number])]
    if not ranked or scores[ranked[0]] < _FAINT:
        return []
    least, profiles = scores[ranked[0]] * _IN_THE_RUNNING, index.profiles
    finalists = [number for number in ranked[:_SEMIFINALISTS] if scores[number] > least]
    if finalists[_FINALISTS:] and not request.changing:  # Many writes may share a read's nouns.
        finalists.sort(key=lambda number: scores[number] * (profiles[number].changes * _UNASKED - 1))
    finalists = _one_or_many(request, finalists[:_FINALISTS])
    reads = [number for number in finalists if profiles[number].tool.kind == "read"]
    readable = {stem for number in reads for stem in index.shape(number).names[0] if stem in request.stands_for}
    most = max([so_far(number, least) for number in finalists])
    found = []  # Odds are rounded, so that the order in which a set was summed breaks no tie.
    for number in finalists:
        evidence = _weigh(request, number, 1 - so_far(number, least) / most, readable)
        found.append(Candidate(profiles[number], evidence, round(sum(map(mul, _WORDING, evidence)), 9)))
        if found[0].odds < _OUT_OF_REACH and not found[0].evidence.name:
            break
    return sorted(found, key=attrgetter("odds"), reverse=True) if found[1:] else found


def _add_crowds(scores: dict[int, float], crowded: list[Word]) -> None:
    """Let words that many tools have count together: in a large catalogue each of a tool's words is in many others."""
    shared, *others = sorted((word.pointer.crowd for word in crowded), key=len)
    for crowd in others:
        shared = shared & crowd or shared
    if len(shared) <= MOST_PUT_FORWARD:
        scores.update(dict.fromkeys(sorted(shared.difference(scores)), 0.0))
    for word in crowded:
        for number in word.pointer.crowd.intersection(scores):
            scores[number] += word.pointer.scores[number] * word.weight


def taught_first(request: Request, number: int, places: set[int], others: list[Candidate]) -> list[Candidate]:
    """Put first the tool whose learnt phrase was said, unless the rest of the request speaks against it."""
    profile = request.index.profiles[number]
    rest = [word for word in request.words if word.at not in places]
    strange = sum(word.burden for word in rest if number not in word.pointer.scores)
    # "Cancel my haul" is not `list_orders`, whatever a haul is.
    if (
        request.verb not in places
        and request.verb in request.verb_places
        and request.asks_other_than(profile)
        and (profile.tool.kind == "read" or profile.changes)
    ):
        return []
    for rival in (each for each in others if each.profile is not profile):
        theirs = request.index.numbers[rival.profile.name]
        lead = sum(
            word.weight * (word.pointer.scores.get(theirs, 0.0) - word.pointer.scores.get(number, 0.0)) for word in rest
        )
        if lead > _TAUGHT_LEAD * len(places):
            return []
    if strange > _TAUGHT_STRANGE * len(places):
        return []
    return [Candidate(profile, _weigh(request, number, 0.0, ()), _CERTAIN, "vocabulary")]


def _one_or_many(request: Request, finalists: list[int]) -> list[int]:
    """Between `get_order` and `list_orders`, let the noun decide: "order 7" and "my order", against "my orders"."""
    index, turn = request.index, request.turn
    for many, single in filter(None, map(index.twins, finalists)):
        if nouns := [word.at for word in request.words if word.pointer.entry.stem in index.shape(many[0]).names[0]]:
            has_id = any(character.isdigit() for character in "".join(turn.plain[nouns[-1] + 1 : nouns[-1] + 2]))
            is_plural = any(turn.plain[at].endswith("s") for at in nouns)
            by_verb = [each for each in many if not request.verbs.isdisjoint(index.profiles[each].verbs)]
            winners = single or many
            if (is_plural or (by_verb and turn.has("listing", request.part))) and not has_id:
                # "Show my orders" gives `search_orders` nothing to search for.
                is_bare = not turn.figures and all(word.at in (*nouns, request.verb) for word in request.words)
                ready = [each for each in many if not any(slot.required for slot in index.profiles[each].slots)]
                winners = (by_verb or ready or many) if is_bare else many
            places = (winners if number in (*many, *single) else [number] for number in finalists)
            return list(dict.fromkeys(number for place in places for number in place))
    return finalists


def _weigh(request: Request, number: int, behind: float, readable: Collection[str]) -> Wording:
    profile, shape = request.index.profiles[number], request.index.shape(number)
    terms, stands_for = profile.terms, request.stands_for
    own = akin = near = best = explained = unexplained = 0.0
    choice = beside_stranger = False
    stranger_at = -2
    for word in request.words:
        at, burden = word.at, word.burden
        if number not in word.pointer.scores:
            unexplained += burden
            stranger_at = at if burden > 0.4 else -2
            continue
        score = word.pointer.scores[number] * word.weight
        if score > best:
            best = score
        if (place := terms.get(word.pointer.entry.stem, 0.0)) >= ARGUMENT:
            own += score
            explained += burden
            choice = choice or place == CHOICE
            beside_stranger = beside_stranger or (place == NAME and stranger_at == at - 1)
        elif score > 0.3:
            akin += score
            explained += burden
        else:
            near += score
            explained += burden * score / 0.3
            unexplained += burden * (1 - score / 0.3)
            stranger_at = at if burden > 0.4 and score < 0.1 else -2
    name = loose_name = summary = 0.0
    for shares in shape.names:
        exactly = loosely = 0.0
        for stem in shares:
            if firm := stands_for.get(stem):
                loosely += shares[stem] * firm
                exactly += shares[stem] * (firm >= 0.7)
        name, loose_name = max(name, exactly), max(loose_name, loosely)
    for stem in shape.summary.keys() & stands_for.keys():
        summary += shape.summary[stem] * stands_for[stem]
    objects = [
        1.0 if terms.get(each.entry.stem, 0.0) >= SUMMARY else min(1.0, 3 * each.scores.get(number, 0.0))
        for each in request.objects
    ] or [0.5]
    asked, changes, undescribed = request.actions, profile.changes, not shape.summary
    changing = bool(request.changing)
    same = changing and (
        not request.changing.isdisjoint(shape.actions) or any(map(profile.action.is_close, request.changing))
    )
    like = changes and not same and any(map(profile.action.is_like, asked))
    beside_read = changes and not shape.names[0].keys().isdisjoint(readable)
    unexplained = math.log1p(unexplained)
    by_name = name > 0.99 and (same or like if changes else "read" in asked or same or not asked)
    return Wording(
        math.log1p(own),
        math.log1p(own + akin),
        math.log1p(near),
        best,
        behind,
        name,
        name > 0.99,
        loose_name < 0.1,
        summary,
        max(loose_name, summary),
        explained / (explained + math.expm1(unexplained) + 0.2),
        unexplained,
        max(objects),
        min(objects) < 0.1,
        beside_stranger and name < 0.99,
        min(2, len(profile.pairs.intersection(request.pairs))),
        choice,
        not request.verbs.isdisjoint(shape.verbs),
        same,
        like,
        changes and changing and not (same or like),
        changes and "read" in asked and not same,
        profile.tool.kind == "read" and changing and not same and "read" not in asked,
        changes and not asked,
        beside_read and not same,
        by_name,
        by_name and unexplained < 0.3,
        shape.wordiness,
        undescribed,
        undescribed * name,
        len(request.index.profiles) ** -0.5,
        1.0,
    )


def fit_of(request: Request, rivals: list[Candidate], missing: int) -> Fit:
    """Give the evidence for the first of some candidates, which lacks so many required values."""
    profile, evidence, odds, _ = rivals[0]
    is_question = request.opening in ("question", "whether")
    entries = [word.pointer.entry for word in request.words]
    against_all = odds - math.log(1 + sum([math.exp(each.odds) for each in rivals[1:]]))
    nouns = request.index.nouns_of(profile)
    rival = rivals[1] if rivals[1:] else None
    is_beside = rival and rival.profile.changes and not nouns.keys().isdisjoint(request.index.nouns_of(rival.profile))
    return Fit(
        against_all,
        min(4.0, odds - rivals[1].odds) if rivals[1:] else 4.0,
        evidence.with_synonyms,
        evidence.few_tools,
        max([each.concrete for each in entries if profile.terms.get(each.stem, 0.0) > ARGUMENT] or [0.0]),
        min(2, missing) * is_question,
        min(2, missing) * (not is_question),
        not profile.slots,
        min(2, missing) * profile.changes * len(nouns),
        evidence.same_action * evidence.name,
        is_question * against_all,
        bool(evidence.whole_name and is_beside and not profile.changes),
        rival.evidence.name**2 if rival else 0.0,
        1.0,
    )


def may_be_plain(candidate: Candidate) -> bool:
    """Say whether the evidence leaves `is_plain` any chance."""
    profile, evidence, _, _ = candidate
    return bool(evidence.by_name or (profile.changes and evidence.same_action and profile.slots))


def is_plain(request: Request, rivals: list[Candidate], filling: Filling) -> bool:
    """Say whether a request is just the leading tool's name, a verb that suits it, and values."""
    profile, evidence, _, _ = rivals[0]
    if not evidence.by_name:
        return _is_verb_and_values(request, rivals, filling)
    if any(span.kind not in ("code", "name") or not profile.slots for span in filling.unused):
        return False
    # "The status of order 7" asks only for the order, and what follows a whole request is comment.
    is_whole = filling.firm and not count_missing(profile, filling)
    # "The lamp order" says which record, and a listing will have to bear that out.
    lacks_id = [
        each for each in profile.slots if each.holds == "id" and each.required and each.name not in filling.values
    ]
    records = {stem for slot in lacks_id for stem in slot.named}
    for at in request.left_over(profile, filling, math.inf):
        following = request.turn.stems[at + 1 : at + 2]
        is_before_noun = any(profile.terms.get(stem) == NAME or stem in records for stem in following)
        if lacks_id and at > request.verb and (is_before_noun or (request.points and at < request.verb + 3)):
            continue
        if not is_whole or (at in request.clause and request.turn.language.sorts.get(request.turn.plain[at]) != _INFO):
            return False
    # Someone who says "rent a car", and nothing of which or when, may first want to see what there is.
    if profile.changes and len(rivals) > 1 and count_missing(profile, filling) > 2:
        return False
    others = (
        each.evidence for each in rivals[1:] if each.evidence.own_verb or not (evidence.own_verb and profile.changes)
    )
    return not any(each.by_name and each.own_words > evidence.own_words - 0.2 for each in others)


def _is_verb_and_values(request: Request, rivals: list[Candidate], filling: Filling) -> bool:
    """Say whether a request is a verb that only the leading tool has, and its values: "restart nginx".

    After the tool's very own verb, one value may be missing: "charge order 7".
    """
    profile, evidence, odds, _ = rivals[0]
    if (
        not (profile.changes and evidence.same_action and filling.placed)
        or filling.unused
        or count_missing(profile, filling) > (evidence.own_verb and filling.firm > 0)
    ):
        return False
    entry, plain = request.turn.lexicon.entry, request.turn.plain
    if any(
        span.kind == "words" and (entry(plain[span.start]).parts or not request.turn.lexicon.has_dictionary)
        for _, span in filling.placed
    ):
        return False  # "Send flowers" names no recipient.
    is_rivalled = any(
        each.evidence.own_verb >= evidence.own_verb and each.evidence.same_action and each.odds > odds - 1
        for each in rivals[1:]
    )
    return not is_rivalled and not request.left_over(profile, filling, math.inf)


def count_missing(profile: Profile, filling: Filling) -> int:
    """Count the required arguments that have no value."""
    return sum(slot.required and slot.name not in filling.values for slot in profile.slots)


def confidence(fit: Fit) -> float:
    """Give the chance, from 0 to 1, that the leading tool is the one meant."""
    return 1 / (1 + math.exp(-max(-_CERTAIN, sum(map(mul, _FIT, fit)))))
