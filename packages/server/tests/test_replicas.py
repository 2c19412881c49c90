"""A small run of benchmarks/server/replicas.py: real processes on PostgreSQL, one of them killed."""

from pathlib import Path
from runpy import run_path

BENCHMARKS = Path(__file__).parents[3] / "benchmarks" / "server"


def test_killing_one_of_two_replicas_under_load_breaks_no_promise(new_storage, folder, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    run = run_path(str(BENCHMARKS / "replicas.py"))["run"]

    done, broken = run(new_storage("postgres"), folder, rounds=100, workers=8, seed=1)

    assert not any(broken.values()), broken
    assert all(done.values()), done
