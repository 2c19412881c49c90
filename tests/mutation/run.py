"""Mutation testing: puts one small fault at a time into the engine, and sees whether a test notices.

    python tests/mutation/run.py                                  # guardrails, rules and ledger
    python tests/mutation/run.py ledger.sql guardrails.facts:_freshest
    python tests/mutation/run.py rules -- packages/core/tests/conditions -k shorthand

Each mutant runs in a fork, against only the tests in which it would change a value, likeliest first. Results are kept
in .pytest_cache: a later run takes only changed functions, and survivors with the tests that they have yet to meet.
Tests on PostgreSQL are left out, and a process that a test starts is not mutated.

It fails if a survivor is not listed in survivors/, with the reason why it allows nothing.
"""

import argparse
import gc
import inspect
import os
import pickle
import pkgutil
import resource
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from hashlib import blake2s
from importlib import import_module
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol
from mutants import RAN, Mutant, Unit, units

HERE = Path(__file__).parent
TESTS = [str(HERE.parents[1] / "packages/core/tests" / name) for name in ("engine", "conditions", "colang")]


def find(parts: list[str]) -> list[Unit]:
    """Give every unit of the packages that these parts are in."""
    modules = []
    for top in dict.fromkeys(part.replace(":", ".").partition(".")[0] for part in parts):
        package = import_module(f"stalwart_agents.{top}")
        inner = pkgutil.walk_packages(getattr(package, "__path__", []), f"{package.__name__}.")
        for name in (package.__name__, *(each.name for each in inner)):
            with suppress(ImportError):  # A forwarder to another distribution.
                modules.append(import_module(name).__name__)
    return [unit for module in modules for unit in units(module)]


def read_survivors() -> dict[str, str]:
    """Give the survivors that have been read, each with the heading that it stands under."""
    known = {}
    for path in HERE.glob("survivors/*.txt"):
        for line in filter(None, path.read_text(encoding="utf-8").splitlines()):
            if line.startswith("# "):
                reason = line[2:].partition(":")[0]
            else:
                known[line] = reason
    return known


def passes(test: pytest.Item) -> bool:
    return not any(report.failed for report in runtestprotocol(test, log=False))


class Run:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        #: For each test: its seconds, the units that were watched while it ran, and what it saw of them.
        self.traces: dict[str, tuple[float, frozenset[str], set]] = {}
        #: For each mutant of each version of a unit: the test that killed it, or those that it has passed.
        self.results: dict[tuple[str, str], str | set[str]] = {}
        self.known = read_survivors()
        self.survivors: Counter[str] = Counter()
        self.sound: set[str] = set()
        self.made = 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            pytest.exit("the tests cannot be collected", 2)
        self.config, self.tests = session.config, {}
        for test in session.items:
            if "postgres" not in (*test.fixturenames, *test.name.replace("[", "-").rstrip("]").split("-")):
                source = test.nodeid + inspect.getsource(test.function)
                self.tests[blake2s(source.encode(), digest_size=5).hexdigest()] = test
        self.units = find(self.options.parts)
        modules = {unit.module for unit in self.units}
        self.caches = [each for module in modules for each in vars(module).values() if hasattr(each, "cache_clear")]
        state = session.config.cache.mkdir("mutants") / "state"
        if state.exists():
            self.traces, self.results = pickle.loads(state.read_bytes())
        try:
            self.trace()
            gc.freeze()
            starts = tuple(f"{part}{end}" for part in self.options.parts for end in ".: ")
            for unit in self.units:
                if f"{unit.name} ".startswith(starts):
                    self.mutate(unit)
        finally:
            state.write_bytes(pickle.dumps((self.traces, self.results)))
        return True

    def trace(self) -> None:
        """See what each test reaches. One test of each file runs anyway, so that no fork pays for lazy imports."""
        functions, seen = [unit for unit in self.units if not unit.constant], set()
        watched = frozenset(unit.digest for unit in functions)
        first = {test.path: key for key, test in reversed(self.tests.items())}.values()
        for unit in functions:
            unit.watch(seen)
        for key, test in self.tests.items():
            if key in first or key not in self.traces or not watched <= self.traces[key][1]:
                start = time.perf_counter(), time.process_time()
                if not passes(test):
                    pytest.exit(f"{test.nodeid} fails with no mutant", 2)
                # A test that waits for other processes is as slow as they are.
                seconds = max(time.process_time() - start[1], (time.perf_counter() - start[0]) / 20)
                self.traces[key] = seconds, watched, {sys.intern(repr(each)) for each in seen}
                seen.clear()
                for cached in self.caches:
                    cached.cache_clear()
        for unit in functions:
            unit.install(unit.node)

    def mutate(self, unit: Unit) -> None:
        self.built = [] if unit.constant else self.built_by(unit)
        names = {each.short for each in self.built or [unit]}
        users = {repr((each.digest, 0, RAN)) for each in self.units if names & each.names}
        for mutant in unit.mutants:
            self.made += 1
            passed = self.results.setdefault((unit.digest, mutant.name), set())
            if isinstance(passed, str):
                continue
            probes = users if unit.constant or self.built else {repr((unit.digest, *mutant.probe))}
            waiting = [key for key in self.tests if key not in passed and not probes.isdisjoint(self.traces[key][2])]
            chosen = self.choose(mutant, waiting) if self.options.again or mutant.name not in self.known else []
            if chosen and (killer := self.killer(unit, mutant, chosen)):
                # A test that fails for another reason would pass for a killer of everything.
                if killer not in self.sound and self.killer(unit, mutant._replace(old=None), [killer]):
                    pytest.exit(f"{self.tests[killer].nodeid} fails in a fork with no mutant", 2)
                self.sound.add(killer)
                self.results[unit.digest, mutant.name] = killer
            else:
                passed.update(chosen)
                self.survivors[self.known.get(mutant.name, "unread")] += 1
                if mutant.name not in self.known:
                    print(f"{mutant.name}\t(line {mutant.line}, {len(waiting) - len(chosen)} untried)", flush=True)

    def built_by(self, unit: Unit) -> list[Unit]:
        """Give the constants to make again for a function that runs only while its module is imported."""
        if any(repr((unit.digest, 0, RAN)) in seen for _, _, seen in self.traces.values()):
            return []
        own = [each for each in self.units if each.module is unit.module]
        callers = {unit.short, *(each.short for each in own if unit.short in each.names and not each.constant)}
        return [each for each in own if each.constant and callers & each.names]

    def choose(self, mutant: Mutant, waiting: list[str]) -> list[str]:
        """Put first the tests that killed neighbours, then one case of each test; stop when the time is spent."""
        unit, kills = mutant.name.partition(" ")[0], Counter()
        for (_, name), killer in self.results.items():
            if isinstance(killer, str) and name.startswith(unit.partition(":")[0]):
                kills[killer] += 1000 if name == mutant.name else 10 if name.startswith(unit) else 1
        cases, cost = Counter(), {}
        for key in sorted(waiting, key=lambda key: self.traces[key][0]):
            cases[self.tests[key].function] += 1
            rank = 1 if kills[key] else cases[self.tests[key].function]
            cost[key] = self.traces[key][0] * rank / (1 + 3 * kills[key])
        chosen, left = [], self.options.seconds
        for key in sorted(waiting, key=cost.__getitem__):
            if left > 0:
                chosen.append(key)
                left -= self.traces[key][0]
        return chosen

    def killer(self, unit: Unit, mutant: Mutant, keys: list[str]) -> str | None:
        """Give the first of these tests that fails, crashes or hangs with a mutant in place."""
        with tempfile.TemporaryDirectory() as folder:
            current = Path(folder, "current")
            if not (child := os.fork()):
                try:
                    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
                    self.config._tmp_path_factory._basetemp = Path(folder)
                    os.chdir(folder)
                    current.write_text(keys[0])
                    unit.mutate(mutant)
                    for constant in self.built:
                        constant.install(constant.node)
                    for key in keys:
                        current.write_text(key)
                        signal.setitimer(signal.ITIMER_VIRTUAL, 1 + 4 * self.traces[key][0])
                        signal.alarm(int(15 + 40 * self.traces[key][0]))
                        if not passes(self.tests[key]):
                            os._exit(1)
                    os._exit(0)
                finally:
                    os._exit(1)
            return current.read_text() if os.waitpid(child, 0)[1] else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["guardrails", "rules", "ledger"], help="what to mutate")
    parser.add_argument("--seconds", type=float, default=30, help="of tests for each mutant in this run")
    parser.add_argument("--again", action="store_true", help="also try the survivors that have been read")
    split = [*sys.argv, "--"].index("--")
    run = Run(parser.parse_args(sys.argv[1:split]))
    failure = pytest.main(["-qq", "--tb=no", "--assert=plain", *(sys.argv[split + 1 :] or TESTS)], plugins=[run])
    print(f"{run.made} mutants, {run.made - run.survivors.total()} killed; survivors: {dict(run.survivors)}")
    return failure or int("unread" in run.survivors or not run.made)


if __name__ == "__main__":
    sys.exit(main())
