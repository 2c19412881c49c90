"""`stalwart forest`: proves properties of a tree ensemble, or searches around records for inputs that break them."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stalwart_agents.cli.commands import Parser
from stalwart_agents.cli.output import counted, say, say_json, tell

if TYPE_CHECKING:
    from stalwart_verify.forests import ForestResult, Progress, Record, SearchRecord

_ABOUT = (
    "Prove each property of a random forest or of boosted trees (exit 0), or show an input that breaks one (exit 1).\n"
    "It exits with 2 where it can do neither."
)
_BOXES_SHOWN = 3
_SECONDS_BETWEEN_NEWS = 2


def main(argv: list[str]) -> int:
    parser = Parser("stalwart forest", _ABOUT, example="stalwart forest model.onnx properties.json")
    parser.add_argument("model", metavar="MODEL", help="an ONNX-ML file, or Treelite's JSON")
    parser.add_argument("properties", metavar="PROPERTIES", help="the properties; with --anchors, the search")
    parser.add_argument("--anchors", metavar="RECORDS", help="search around these records, in JSON or CSV")
    parser.add_argument("--budget", type=int, metavar="NODES", help="how far to search each property before giving up")
    parser.add_argument("--max-boxes", type=int, metavar="N", help="the most boxes to list around one record")
    parser.add_json()
    options = parser.parse_args(argv)
    if options.max_boxes is not None and not options.anchors:
        parser.error("--max-boxes needs --anchors")
    from stalwart_verify import forests  # `--help` needs neither numpy nor the time to load it.

    files, common = (options.model, options.properties), {"budget": options.budget, "progress": _News()}
    result: ForestResult[Any] = (
        forests.enumerate_counterexamples(*files, options.anchors, max_boxes=options.max_boxes, **common)
        if options.anchors
        else forests.verify_forest(*files, **common)
    )
    statuses = Counter(record["status"] for record in result.records)
    if options.json:
        say_json({"records": result.records, "assumptions": result.assumptions})
    else:
        for record in result.records:
            _say_search(record) if options.anchors else _say_record(record, record["id"])
        say()
        say(f"{statuses['holds']:,} proved, {statuses['violated']:,} violated, {statuses['undecided']:,} undecided.")
        if statuses["holds"]:
            say("A proof takes for granted:")
            for sentence in result.assumptions:
                say(f"  {sentence}")
    return 1 if statuses["violated"] else 2 if statuses["undecided"] else 0


class _News:
    """Says how far a long run has come, on standard error. A short one says nothing."""

    def __init__(self) -> None:
        self.last = time.monotonic()

    def __call__(self, progress: "Progress") -> None:
        if time.monotonic() - self.last >= _SECONDS_BETWEEN_NEWS:
            self.last = time.monotonic()
            tell(f"[{progress.done + 1}/{progress.total}] {progress.id}: {counted(progress.nodes, 'node')} so far")


def _say_record(record: "Record", name: str) -> None:
    say(f"{name}: {record['status']}" + ("" if record["status"] == "holds" else f". {record['reason']}"))
    for each in (record["counterexample"] or [])[:1]:  # A second differs only as the reason says.
        say(f"  at {_listed(each)}")


def _say_search(record: "SearchRecord") -> None:
    _say_record(record, f"{record['id']} around {record['anchor']}")
    if not (boxes := sorted(record["boxes"], key=lambda box: -box["cells"])):
        return
    count = f"{len(boxes):,} box{'es' * (len(boxes) > 1)}"
    least = "" if record["complete"] else "at least "
    say(f"  broken in {least}{record['violating_cells']:,} of {counted(record['cells'], 'cell')}, in {count}:")
    for box in boxes[:_BOXES_SHOWN]:
        moved = {feature: ends for feature, ends in box["region"].items() if ends and ends[0] != ends[1]}
        say(
            f"    {_listed(moved or box['region'])}"
            + "".join(f", or {feature} missing" for feature in box["or_missing"])
            + (f", changed to {_shown(box['changed_to'])}" if box["changed_to"] else "")
        )
    if len(boxes) > _BOXES_SHOWN:
        say(f"    and {len(boxes) - _BOXES_SHOWN:,} more, which --json lists")
    if record["borderline_cells"]:
        say(f"  within rounding of the limit in {counted(record['borderline_cells'], 'other cell')}")


def _listed(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {_shown(value)}" for name, value in values.items())


def _shown(value: float | list[float | None] | None) -> str:
    if not isinstance(value, list):
        return "missing" if value is None else str(value)
    low, high = ("…" if end is None else str(end).removesuffix(".0") for end in value)
    return f"[{low}, {high}]"
