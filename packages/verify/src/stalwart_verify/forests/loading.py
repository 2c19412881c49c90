"""Opens a model of either format, and holds our reading of it to what the model itself answers."""

import os
from pathlib import Path

import numpy as np

from stalwart_agents.errors import Location
from stalwart_agents.files import StrPath
from stalwart_verify.forests.grid import Grid
from stalwart_verify.forests.model import ForestError, Model
from stalwart_verify.forests.treelite_file import read_treelite

MAX_MODEL_BYTES = 512 * 1024 * 1024
_PROBES = 32


@np.errstate(all="ignore")  # What overflows is refused, once it is read.
def read_model(path: StrPath) -> list[Model]:
    """Give each way in which the file may be run: nearly always there is one."""
    if not isinstance(path, str | os.PathLike):
        raise ForestError(f"the model must be a file's path, not {type(path).__name__}: export it to ONNX, and save it")
    file = str(path)
    try:
        if Path(path).stat().st_size > MAX_MODEL_BYTES:
            raise ForestError(f"is larger than the limit of {MAX_MODEL_BYTES >> 20} MB: fit fewer or shallower trees")
        content = Path(path).read_bytes()
        if not content:
            raise ForestError("is empty: export the model again")
        if content[:4096].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
            return read_treelite(content, file)
        from stalwart_verify.forests.onnx_file import read_onnx  # Treelite's users never pay for this import.

        return [read_onnx(content)]
    except OSError as cause:
        raise ForestError(f"cannot be read ({cause.strerror}): check the path", Location(file)) from None
    except ForestError as error:
        raise ForestError(error.problem, error.at or Location(file)) from None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError, MemoryError) as cause:
        problem = f"is not a whole forest ({type(cause).__name__}: {cause}): export the model again"
        raise ForestError(problem, Location(file)) from None


def check_reading(grid: Grid, path: StrPath) -> None:
    """Raise unless the cells give what the model gives, on inputs that lie at its thresholds and just past them."""
    model, random = grid.model, np.random.default_rng(0)
    rows = np.array([random.choice(cuts if len(cuts) else [0.0], _PROBES) for cuts in grid.cuts]).T
    rows = rows.clip(-grid.largest / 2, grid.largest / 2).astype(model.dtype)
    rows = np.where(random.random(rows.shape) < 0.5, rows, np.nextafter(rows, model.dtype(np.inf))).astype(float)
    rows[:, grid.optional] = np.where(
        random.random((_PROBES, len(grid.optional))) < 0.3, np.nan, rows[:, grid.optional]
    )
    leaves = grid.reached(grid.cells(rows))
    try:
        ours, theirs = model.answers(leaves), model.run(rows)
    except ForestError as error:
        raise ForestError(error.problem, Location(str(path))) from None
    margin = 1e-4 * (abs(model.weights[leaves]).sum(axis=1) + abs(model.base) + abs(ours.outputs)).max()
    scores = model.weights[leaves].sum(axis=1) + model.base + model.tilt
    behind = scores.max(axis=1) - scores[np.arange(_PROBES), theirs.labels % len(model.base)]
    if (
        ours.outputs.shape != theirs.outputs.shape
        or not (abs(ours.outputs - theirs.outputs) <= margin).all()
        or (model.labels and not model.label_fault and (behind > margin).any())
    ):
        problem = "does not answer as its trees say, so nothing can be proved of it: export the forest alone"
        raise ForestError(problem, Location(str(path)))
