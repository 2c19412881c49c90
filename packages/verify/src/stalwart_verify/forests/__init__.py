"""Proves properties of a tree ensemble, or shows the input that breaks them.

A file is read into a `model`, whose thresholds become the ranks of a `grid`. Each of the `properties` is split into
`cases` with `goals`, which `search` reaches or rules out and `boxes` maps in full. A `witness` is checked on the model.
"""

from importlib.util import find_spec

if not all(map(find_spec, ("numpy", "onnx", "onnxruntime"))):
    raise ImportError('forests need the `forest` extra: in a clone of Stalwart, run pip install ".[forest]"')

from stalwart_verify.forests.model import ForestError
from stalwart_verify.forests.results import ForestResult, Progress, Record, SearchRecord, Violation
from stalwart_verify.forests.verifying import enumerate_counterexamples, verify_forest

__all__ = [
    "ForestError",
    "ForestResult",
    "Progress",
    "Record",
    "SearchRecord",
    "Violation",
    "enumerate_counterexamples",
    "verify_forest",
]
