"""Finds the phrases that several people have used for one tool, and for no other."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from stalwart_dialogue.learning.cases import Case
from stalwart_dialogue.personal import Scanner
from stalwart_dialogue.reader import Reader
from stalwart_dialogue.reader.instructions import Reading

#: A phrase needs this many people behind it, in this many different turns.
MIN_PEOPLE, MIN_TURNS = 3, 2
#: The least share of the turns with a phrase that must mean its tool.
MIN_SHARE = 0.8
_NAMED = frozenset({"person", "place", "email", "id", "text", "query", "path", "url"})

Stems = tuple[str, ...]


def phrases_for(reader: Reader, cases: list[Case], scanner: Scanner) -> dict[str, list[str]]:
    """List each tool's new phrases."""
    readings = [
        (case, Reading(scanner.mask(case.text), reader.index, None)) for case in cases if case.means is not None
    ]
    values = Counter(reading.turn.stems[at] for case, reading in readings for at in _values(reading, case))
    uses: dict[Stems, list[Case]] = defaultdict(list)
    spelt: dict[Stems, Counter[str]] = defaultdict(Counter)
    for case, reading in readings:
        for stems, text in dict(_phrases(reading)).items():
            uses[stems].append(case)
            spelt[stems][text] += 1
    found: dict[str, list[str]] = defaultdict(list)
    for stems, using in uses.items():
        tool = Counter(case.means for case in using).most_common(1)[0][0]
        backing = [case for case in using if case.means == tool]
        people = {person for case in backing for person in case.people}
        if not tool or len(people) < MIN_PEOPLE or len(backing) < max(MIN_TURNS, MIN_SHARE * len(using)):
            continue
        if not any(values[stem] for stem in stems):
            found[tool].append(spelt[stems].most_common(1)[0][0])
    return found


def _phrases(reading: Reading) -> Iterator[tuple[Stems, str]]:
    """Give each telling word of a turn, and each pair of neighbours among them."""
    turn = reading.turn
    places = sorted({word.at for word in reading.request(turn.whole).words if not word.is_value})
    for group in (*zip(places), *pairwise(places)):
        yield tuple(turn.stems[at] for at in group), " ".join(turn.raw[at].lower() for at in group)


def _values(reading: Reading, case: Case) -> set[int]:
    """Give the tokens that may name someone or something."""
    return {at for span in reading.spans for at in range(span.start, span.end)}
