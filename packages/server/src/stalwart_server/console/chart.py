"""Lays counts out as stacked bars."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import count
from typing import NamedTuple


class Period(NamedTuple):
    title: str
    bars: int
    #: The hours in one bar, and how its start is written.
    hours: int
    label: str

    def first_hour(self, now: float) -> int:
        return (int(now // 3600) // self.hours - self.bars + 1) * self.hours


PERIODS = {
    "day": Period("24 hours", 24, 1, "%H:%M"),
    "week": Period("7 days", 28, 6, "%b %d %H:%M"),
    "month": Period("30 days", 30, 24, "%b %d"),
    "year": Period("Year", 53, 168, "%b %d"),
}


class Chart:
    """`counts` gives the number of a bar, a decision, and how many times it was made."""

    def __init__(self, period: Period, first_hour: int, counts: Iterable[tuple[int, str, int]]) -> None:
        starts = (datetime.fromtimestamp((first_hour + bar * period.hours) * 3600, UTC) for bar in range(period.bars))
        self.bars = [(f"{start:{period.label}}", Counter[str]()) for start in starts]
        self.totals = Counter[str]()
        for bar, decision, times in counts:
            # A worker whose clock runs ahead has its decisions in the last bar.
            self.bars[min(bar, period.bars - 1)][1][decision] += times
            self.totals[decision] += times
        tallest = max(bar.total() for _, bar in self.bars)
        #: A round number at or above the tallest bar, whose half is whole.
        self.top = next(top for power in count() for step in (2, 4, 6, 8, 10) if (top := step * 10**power) >= tallest)
