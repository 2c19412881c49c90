"""Runs in full the trials that the adapter's tests only sample. It stops at the first broken guarantee.

    python benchmarks/langgraph/guarantees.py [confirmations | crashes] [--runs 200] [--stores sqlite postgres]

It needs the adapter's test dependencies and pytest, and for `postgres` the server's programs.
"""

import argparse
import os
import runpy
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from itertools import count, product
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "packages/langgraph/tests/rig"))
os.environ["LANGSMITH_TRACING"] = "false"

import trials  # noqa: E402 - found through the path above


def confirmations(options):
    print("| Form | Runs | Confirmations, each delivered to its own call and run at most once |\n|---|---|---|")
    for form in ("agent", "agent async", "graph", "graph async"):
        asked = sum(trials.parallel_confirmations(form, seed) for seed in range(options.runs))
        print(f"| {form} | {options.runs} | {asked} |", flush=True)


def crashes(options):
    print(
        "| Store | Form | Durability | Then | Kills | Inside a tool | Steps in doubt |\n|---|---|---|---|---|---|---|"
    )
    ways = [("agent", "sync", True), ("agent", "async", False), ("graph", "sync", False), ("graph", "async", True)]
    with ExitStack() as stack:
        if "postgres" in options.stores:
            server = stack.enter_context(contextmanager(runpy.run_path(ROOT / "conftest.py")["postgres"].__wrapped__)())
        for store, (form, durability, resume) in product(options.stores, ways):
            kills = []
            for at in count():
                with tempfile.TemporaryDirectory() as folder:
                    storage = server.new_database() if store == "postgres" else f"sqlite:///{folder}/ledger.db"
                    if not (kill := trials.killed_worker(form, folder, storage, durability, at, resume=resume)):
                        break
                    kills.append(kill)
            inside, doubts = sum("inside" in where for where, _ in kills), sum(doubts for _, doubts in kills)
            then = "resume, roll back" if resume else "roll back"
            print(f"| {store} | {form} | {durability} | {then} | {len(kills)} | {inside} | {doubts} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Try the LangGraph adapter's guarantees.")
    parser.add_argument("trial", nargs="?", choices=["confirmations", "crashes"], help="default: both")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--stores", nargs="+", choices=["sqlite", "postgres"], default=["sqlite", "postgres"])
    given = parser.parse_args()
    for trial in (confirmations, crashes):
        if given.trial in (None, trial.__name__):
            trial(given)
