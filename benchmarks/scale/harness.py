"""Times a feature through one interface, at its usual size and at ten times that, each in a process of its own.

A case is a generator that takes the scale (1 or 10) and a scratch folder, sets up, and yields the operation to time.
The operation checks its own answer. The time is the least of five batches, after one operation to warm up. The memory
is the peak resident size of what serves the interface: a command or server that the case started, or else the case.
A case misses its target if ten times the size costs over half as much again as the job grows.
"""

import argparse
import subprocess
import sys
import sysconfig
import threading
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import psutil

Operation: TypeAlias = Callable[[], object]
Setup: TypeAlias = Callable[[int, Path], Iterator[Operation]]

BATCHES = 5
BATCH_SECONDS = 0.05
SLACK = 1.5


@dataclass(frozen=True)
class Case:
    feature: str
    interface: str
    usual: str
    #: How many times larger the job is at scale 10: 10 to read ten times the input, 1 to look one thing up in it.
    grows: float
    setup: Callable[[int, Path], AbstractContextManager[Operation]]


CASES: list[Case] = []


def case(feature: str, interface: str, usual: str, *, grows: float = 10) -> Callable[[Setup], None]:
    return lambda setup: CASES.append(Case(feature, interface, usual, grows, contextmanager(setup)))


def command(folder: Path, *arguments: object, exits: int = 0) -> Operation:
    """Give the operation that runs `stalwart` in a folder, start-up included."""

    def run() -> None:
        line = [Path(sysconfig.get_path("scripts"), "stalwart"), *map(str, arguments)]
        done = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode == exits, done.stdout[-500:] + done.stderr

    return run


def peak_megabytes(operation: Operation, *, library: bool) -> float:
    """Run the operation for a batch's time, and watch the memory. Watching costs time, so this run is not timed."""
    me, done = psutil.Process(), threading.Event()
    own, started = [me.memory_info().rss], [0]

    def watch() -> None:
        while not done.wait(0.002):
            own.append(me.memory_info().rss)
            with suppress(psutil.NoSuchProcess):
                started.append(sum(child.memory_info().rss for child in me.children(recursive=True)))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    until = timeit.default_timer() + BATCH_SECONDS
    while timeit.default_timer() < until:
        operation()
    done.set()
    watcher.join()
    return (max(own) if library else max(started) or max(own)) / 1e6


def measure(index: int, scale: int) -> tuple[float, float]:
    with TemporaryDirectory() as folder, CASES[index].setup(scale, Path(folder)) as operation:
        megabytes = peak_megabytes(operation, library=CASES[index].interface.startswith("library"))
        timer = timeit.Timer(operation, "import gc; gc.enable()")
        number = max(1, int(BATCH_SECONDS / timer.timeit(1)))
        return min(timer.repeat(BATCHES, number)) / number, megabytes


def spoken(seconds: float) -> str:
    size, unit = next((each for each in ((1, "s"), (1e-3, "ms")) if seconds >= each[0]), (1e-6, "µs"))
    return f"{seconds / size:.{int(seconds / size < 10)}f} {unit}"


def main() -> None:
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("only", nargs="?", default="", help="run only the cases whose feature or interface holds this")
    only, missed = parser.parse_args().only, False
    print("| Feature | Through | Usual size | Time | At 10x | MB | At 10x |\n|---|---|---|---|---|---|---|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for index, each in enumerate(CASES):
            if only in f"{each.feature} {each.interface}":
                (time, memory), (later, more) = (fresh.submit(measure, index, scale).result() for scale in (1, 10))
                slow = later / time > each.grows * SLACK
                missed |= slow
                times = f"{spoken(time)} | {spoken(later)}{': **missed**' if slow else ''}"
                print(f"| {each.feature} | {each.interface} | {each.usual} | {times} | {memory:.0f} | {more:.0f} |")
                sys.stdout.flush()
    sys.exit(missed)
