"""Holds the graph verifier to exhaustive search on generated LangGraph graphs, and replays every witness.

    python benchmarks/graphs/agreement.py [FIRST LAST]      seeds 0 to 2,000 where not given

Every certificate is checked too. Every tenth graph also holds a random conversation, with its own nodes and guards, in
which nothing may go wrong that the verifier did not find.
"""

import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

os.environ["LANGSMITH_TRACING"] = "false"
sys.path.insert(0, str(Path(__file__).parents[2] / "packages/agent/tests/graphs"))

from generated_graphs import trial


def main(first=0, last=2_000):
    seeds = range(first, last)
    counts, wrong = Counter(), []
    with ProcessPoolExecutor() as pool:
        for found, faults in pool.map(trial, seeds, [seed % 10 == 0 for seed in seeds], chunksize=10):
            counts += found
            wrong += faults
    findings = sum(number for name, number in counts.items() if name.startswith("QG"))
    print(*wrong, f"{len(seeds)} graphs, {findings} findings, {len(wrong)} disagreements or failed replays", sep="\n")
    print(dict(sorted(counts.items())))
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
