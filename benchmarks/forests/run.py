"""Puts the same queries about forests to Stalwart, to Veritas and to a HiGHS MILP.

    python benchmarks/forests/run.py [--models cancer digits] [--sizes small] [--peers veritas highs] [--seed 1]

Targets: we decide every query that a peer decides, never disagree, and take at most half of Veritas's time.
Times are CPU seconds, and an undecided query counts as the whole limit. Ours are shown twice: for the search with the
check of its counterexample, as the peers' are, and with reading the model from its file again for every query.
Most of a run is the peers' time limits. HiGHS is asked only where it is named, since it adds some minutes.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import defaultdict
from itertools import product
from pathlib import Path

os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

from peers import ask_highs, ask_veritas, goals
from queries import MODELS, SIZES, Query, draw, fit
from skl2onnx import to_onnx

from stalwart_verify.forests import Progress, verify_forest


def ask_stalwart(file: Path, query: Query, seconds: float) -> tuple[str, float, float]:
    """Give the answer, the time of the search, and the time of the whole call."""
    marks = [time.process_time()]

    def watch(progress: Progress) -> None:
        if not progress.nodes:
            marks.append(time.process_time())
        if time.process_time() - marks[0] > seconds:
            raise TimeoutError

    asked = {"features": list(query.property["region"]), "properties": [query.property]}
    try:
        status: str = verify_forest(file, asked, progress=watch).records[0]["status"]
    except TimeoutError:
        status = "undecided"
    whole, search = (time.process_time() - mark for mark in marks)
    return ("undecided", seconds, seconds) if status == "undecided" or whole > seconds else (status, search, whole)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS)[:4])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--peers", nargs="*", choices=["veritas", "highs"], default=["veritas"])
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=3, help="the limit for one query")
    parser.add_argument("--focal", type=float, default=0.2, help="for Veritas: 0.2 did best of 0.2, 0.5 and 0.8")
    options = parser.parse_args()
    answers: dict[str, list[tuple[str, float]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for name, size in product(options.models, options.sizes):
            (model, rows), file = fit(name, size, options.seed), Path(folder, "model.onnx")
            file.write_bytes(to_onnx(model, rows[:1]).SerializeToString())
            for query in draw(model, rows, options.seed):
                status, search, whole = ask_stalwart(file, query, options.seconds)
                answers["stalwart"].append((status, search))
                answers["stalwart, with reading"].append((status, whole))
                if "veritas" in options.peers:
                    answers["veritas"].append(ask_veritas(goals(model, query), options.seconds, options.focal))
                if "highs" in options.peers:
                    answers["highs"].append(ask_highs(goals(model, query), options.seconds))
                last = ("{} {:9} {:.3f}".format(who, *answers[who][-1]) for who in ["stalwart", *options.peers])
                print(f"{name:14} {size:5} {query.property['id']:13}", *last, sep="  ", flush=True)

    ours, totals = [status for status, _ in answers["stalwart"]], {}
    behind = disagree = 0
    for who, own in answers.items():
        totals[who] = sum(seconds for _, seconds in own)
        decided = [(at, status) for at, (status, _) in enumerate(own) if status != "undecided"]
        behind += sum(ours[at] == "undecided" for at, _ in decided)
        disagree += sum(ours[at] not in (status, "undecided") for at, status in decided)
        shared = sum(answers["stalwart"][at][1] for at, _ in decided), sum(own[at][1] for at, _ in decided)
        print(f"{who:23} decided {len(decided)} of {len(own)} in {totals[who]:.1f} s", end="")
        print("; on those it decided, we took {:.1f} s and it {:.1f} s".format(*shared) * (who in options.peers))
    print(f"{ours.count('holds')} hold. Decided by a peer and not by us: {behind}. Disagreements: {disagree}.")
    return int(bool(behind or disagree or totals["stalwart"] > totals.get("veritas", float("inf")) / 2))


if __name__ == "__main__":
    sys.exit(main())
