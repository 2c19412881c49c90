"""Holds the Colang verifier to NeMo's own runtime, and says how much of NeMo's own Colang it decides.

    python benchmarks/verify/nemo_agreement.py [COUNT [FIRST_SEED]]

Half of the generated policies are 1.0 and half 2.x. Each SAT is replayed on the runtime, and each certificate is
checked. An UNSAT or a void verdict meets probes there: the conversation that a search over every action's results
finds, if any, and others that differ in one step from a conversation that pays. How often the same probes expose a
real SAT shows how much that is worth. A thousand policies take over a minute.
"""

import os
import runpy
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from stalwart_verify.colang import properties, verify

os.environ["NEMO_GUARDRAILS_NO_USAGE_STATS"] = "1"
TESTS = Path(__file__).parents[2] / "packages/verify/tests/colang"
generated, nemo = (SimpleNamespace(**runpy.run_path(TESTS / name)) for name in ("generated.py", "oracle.py"))
CONVERSATIONS = 4


def wheel():
    files, actions = list(nemo.PACKAGE.rglob("*.co")), {}
    for file in files:
        text = file.read_text(encoding="utf-8")
        for row in properties(text):
            status = verify(text, row["action"], row["variable"], profile="fast").status
            actions.setdefault((file, row["action"]), set()).add(status)
    worst = Counter(next(s for s in ("STALL", None, "SAT", "UNSAT") if s in each) for each in actions.values())
    print(f"{len(files)} files of the wheel parse; their {len(actions)} guarded actions: {dict(worst)}")


def agreement(count=1000, first=0):
    verdicts, wrong, stumbled = Counter(), [], []
    for seed in range(first, first + count):
        text = generated.policy(seed)
        result = verify(text, "pay", "auth", profile="proof")
        verdicts[result.status] += 1
        if not nemo.bears_out(text, result, generated, CONVERSATIONS) or (
            result.certificate and not result.certificate.check()
        ):
            wrong.append((seed, result.status))
        if result.status == "SAT" and seed % 20 < 2:
            stumbled.append(not nemo.bears_out(text, replace(result, status="UNSAT"), generated, CONVERSATIONS))
        if (done := verdicts.total()) % 500 == 0 or done == count:
            print(
                f"{done:,} policies: {dict(verdicts)}, {1 - verdicts['STALL'] / done:.1%} decided; NeMo disagrees on "
                f"{wrong or 'none'}; the probes find {sum(stumbled)} of {len(stumbled)} SATs",
                flush=True,
            )
    return int(bool(wrong))


if __name__ == "__main__":
    wheel()
    sys.exit(agreement(*map(int, sys.argv[1:])))
