"""Measures what thumbs on half of a catalogue's turns do for the other half.

    python benchmarks/reader/learn.py DATA/reader

Simulated people rate the first half: up where the reader was right, and otherwise down, naming the tool meant. In a
second run one person in twenty is spiteful: they give the opposite thumb, and name a tool at random.
"""

import random
import sys
import time
import zlib
from collections import defaultdict

from cases import NOW, converse, load, picks_of

from stalwart_agents.catalogue import Catalogue
from stalwart_dialogue.learning import Feedback, learn
from stalwart_dialogue.reader import Reader

PEOPLE = 100


def thumb(reader, case, chance, spiteful):
    plan, person = reader.read(case.turns[0], now=NOW), chance.randrange(PEOPLE)
    picks, meant = picks_of(plan), case.expected[0]["tool"] if case.expected else None
    up = case.is_right(picks) if meant else not picks
    if person < spiteful:
        up, meant = not up, chance.choice(case.tools)["name"]
    told = {"verdict": plan.outcome, "rule": plan.steps[0].decided_by, "tool": picks[0] if picks else None}
    return Feedback(text=case.turns[0], up=up, meant=None if up else meant, user=str(person), **told)


def summary(rows):
    covered = [case.is_right(picks_of(plan)) for case, plan in rows if case.expected]
    precise = [case.is_right(picks_of(plan)) for case, plan in rows if picks_of(plan)]
    wrong = sum(case.runs_wrong_write(plan) for case, plan in rows if case.file.startswith("sgd"))
    return f"{sum(covered) / max(1, len(covered)):10.1%}{sum(precise) / max(1, len(precise)):7.1%}{wrong:3}"


def main(folder):
    catalogues = defaultdict(list)
    for case in load(folder):
        if case.catalogue != case.id:
            catalogues[case.catalogue].append(case)
    print(f"{'coverage, precision, wrong writes':36}{'before':>20}{'after':>20}{'5% spiteful':>20}  thumbs phrases")
    pooled = [[], [], []]
    for name, cases in catalogues.items():
        rated = [case for case in cases if zlib.crc32(case.turns[0].encode()) % 2 and len(case.turns) == 1]
        unseen = [case for case in cases if not zlib.crc32(case.turns[0].encode()) % 2]
        if not any(case.expected for case in rated):
            continue
        tools, language, start = Catalogue(cases[0].tools), cases[0].language, time.process_time()
        readers = [Reader(tools, language=language)]
        for spiteful in (0, PEOPLE // 20):
            chance = random.Random(1)
            proposal = learn(
                tools, None, [thumb(readers[0], each, chance, spiteful) for each in rated], language=language
            )
            readers.append(
                Reader(tools, language=language, vocabulary=proposal.vocabulary if proposal.publishable else None)
            )
        taken, phrases = (time.process_time() - start) / 2, sum(map(len, readers[1].vocabulary.tools.values()))
        columns = [[(case, converse(reader, case)) for case in unseen] for reader in readers]
        print(f"{name:36}{''.join(map(summary, columns))}{len(rated):8}{phrases:8}  {taken:.1f} s")
        pooled = [old + new for old, new in zip(pooled, columns, strict=True)]
    print(f"{'pooled':36}{''.join(map(summary, pooled))}")


if __name__ == "__main__":
    main(sys.argv[1])
