"""The client's methods for proving forests."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from stalwart_agents.files import StrPath
from stalwart_client.screening import Screening

if TYPE_CHECKING:
    from stalwart_verify.forests import ForestResult, Progress, Record, SearchRecord
    from stalwart_verify.forests.properties import Source


class Forests(Screening):
    """A `model` is the path of an ONNX-ML or a Treelite JSON file. Any other input is a path, or its content.

    These need the `forest` extra, and raise an `ImportError` that says so. `budget` is the nodes that one property may
    take before it is left undecided, and `progress` is called as the work goes on.
    """

    def verify_forest(
        self,
        model: StrPath,
        properties: "Source",
        *,
        budget: int | None = None,
        progress: "Callable[[Progress], object] | None" = None,
    ) -> "ForestResult[Record]":
        """Say of each property that it holds, that it is violated and by what input, or that it is undecided."""
        from stalwart_verify.forests import verify_forest

        return verify_forest(model, properties, budget=budget, progress=progress)

    def enumerate_counterexamples(
        self,
        model: StrPath,
        search: "Source",
        anchors: "Source",
        *,
        max_boxes: int | None = None,
        budget: int | None = None,
        progress: "Callable[[Progress], object] | None" = None,
    ) -> "ForestResult[SearchRecord]":
        """Give, around each of the records in `anchors`, all the inputs that break each property, as boxes."""
        from stalwart_verify.forests import enumerate_counterexamples

        return enumerate_counterexamples(model, search, anchors, max_boxes=max_boxes, budget=budget, progress=progress)
