"""What a forest's verification and a search around records give. Each record is plain JSON."""

from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, NoReturn, TypeAlias, TypedDict, TypeVar

Status: TypeAlias = Literal["holds", "violated", "undecided"]
#: Every feature by name, with None for a missing value.
Input: TypeAlias = dict[str, float | None]


class Record(TypedDict):
    id: str
    status: Status
    reason: str
    #: One whole input, or two for `monotone` and `fair`.
    counterexample: list[Input] | None
    #: The model's own answer to each of those: the output in question, or the label.
    outputs: list[float | int | str] | None
    #: How much of the budget was used.
    nodes: int


class Violation(TypedDict):
    """A box in which every input breaks the property."""

    #: Each feature's range, ends included and None if open; or None for a missing value.
    region: dict[str, list[float | None] | None]
    #: The features that may be missing as well as in their range.
    or_missing: list[str]
    #: For `monotone` and `fair`, the range of the second input's feature.
    changed_to: list[float | None] | None
    cells: int
    counterexample: list[Input]
    outputs: list[float | int | str]


class SearchRecord(Record):
    #: The record's `id`, or its place in the list.
    anchor: str | int
    #: No two overlap.
    boxes: list[Violation]
    #: Whether every cell was accounted for.
    complete: bool
    #: The cells that were to be searched, those in `boxes`, and those that are within rounding of the limit.
    cells: int
    violating_cells: int
    borderline_cells: int


class Progress(NamedTuple):
    """Sent when a property is started, and now and then while it is searched."""

    id: str
    done: int
    total: int
    nodes: int


_Record = TypeVar("_Record", bound=Record)


@dataclass(frozen=True)
class ForestResult(Generic[_Record]):
    records: list[_Record]
    #: What `holds` takes for granted, in sentences.
    assumptions: tuple[str, ...]

    @property
    def all_hold(self) -> bool:
        return all(record["status"] == "holds" for record in self.records)

    def __bool__(self) -> NoReturn:
        raise TypeError("a result has no truth value: read `result.all_hold` or `result.records`")
