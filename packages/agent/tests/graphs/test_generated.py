"""A sample of what benchmarks/graphs/agreement.py runs."""

import runpy
from collections import Counter
from pathlib import Path

from stalwart_verify.graphs import RULES

trial = runpy.run_path(str(Path(__file__).with_name("generated_graphs.py")))["trial"]
#: A subgraph cut short, a jump into a join, a handler in a subgraph, a pause after a handler, an unmapped answer.
RARE = (157, 1213, 625, 306, 10196, 96)


def test_the_verifier_agrees_with_exhaustive_search_and_real_runs_and_every_witness_replays():
    counts = Counter()
    for seed in (*range(34), *RARE):
        found, wrong = trial(seed, conversations=seed % 5 == 0)
        assert not wrong
        counts += found
    assert counts.keys() == {*RULES, "certificates", "real calls"}
