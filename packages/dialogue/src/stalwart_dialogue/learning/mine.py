"""Finds the phrases that several people have used for one tool, and for no other."""

from collections import Counter, defaultdict
from itertools import pairwise

from stalwart_dialogue.learning.cases import Case
from stalwart_dialogue.learning.checks import Judge, picks
from stalwart_dialogue.learning.names import value_places
from stalwart_dialogue.reader.instructions import Reading
from stalwart_dialogue.reader.request import Request

#: A phrase needs this many people behind it, in this many different turns.
MIN_PEOPLE, MIN_TURNS = 3, 3
#: The least share of the turns with a phrase that must mean its tool.
MIN_SHARE = 0.9
# A word is taken for a value if it stands as one in this share of its turns.
_VALUE_SHARE = 0.5


def phrases_for(judge: Judge) -> dict[str, list[str]]:
    """List, for each tool, the words and pairs of words that would bring it turns that it now misses."""
    cases = [case for case in judge.cases if case.means is not None]
    holding: dict[str, set[int]] = defaultdict(set)
    as_value: Counter[str] = Counter()
    spellings: dict[frozenset[str], Counter[str]] = defaultdict(Counter)
    for number, case in enumerate(cases):
        reading = Reading(case.text, judge.reader.index, None)
        turn, values = reading.turn, value_places(reading)
        request = reading.request(turn.whole)
        places = sorted({word.at for word in request.words})
        as_value.update({turn.stems[at] for at in values.intersection(places)})
        for at in places:
            holding[turn.stems[at]].add(number)
        if case.means and picks(judge.before(case.text)) != {case.means}:
            private = judge.private_stems(case.text)
            usable = [
                at
                for at in places
                if at not in values and turn.stems[at] not in private and turn.plain[at] not in turn.lexicon.stop
            ]
            alone = [at for at in usable if not _is_shared_verb(at, request, case.means)]
            for group in (*zip(alone), *pairwise(usable)):
                spellings[frozenset(turn.stems[at] for at in group)][
                    " ".join(turn.raw[at].lower() for at in group)
                ] += 1
    found: dict[str, list[str]] = defaultdict(list)
    learnt: set[str] = set()
    for stems in sorted(spellings, key=len):
        if not learnt.isdisjoint(stems) or any(as_value[stem] >= _VALUE_SHARE * len(holding[stem]) for stem in stems):
            continue
        using = [cases[number] for number in set.intersection(*(holding[stem] for stem in stems))]
        if (tool := _agreed_tool(using)) and not judge.is_private(phrase := spellings[stems].most_common(1)[0][0]):
            found[tool].append(phrase)
            learnt |= stems if len(stems) == 1 else set()
    return found


def _is_shared_verb(at: int, request: Request, tool: str) -> bool:
    """Say whether a word is a verb that asks as well for other tools, whatever those who rated it used it for."""
    word, index = request.turn.plain[at], request.index
    if at != request.verb or at not in request.verb_places:
        return False
    others = set(index.pointer(word).scores) - {index.numbers[tool]}
    return index.lexicon.is_looking(word) or any(request.turn.stems[at] in index.profiles[n].verbs for n in others)


def _agreed_tool(using: list[Case]) -> str | None:
    """Give the tool that enough people, in enough turns, meant by a phrase."""
    tool, count = Counter(case.means for case in using).most_common(1)[0]
    people = {person for case in using if case.means == tool for person in case.people}
    return tool if len(people) >= MIN_PEOPLE and count >= max(MIN_TURNS, MIN_SHARE * len(using)) else None
