import importlib.util
import warnings
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def _module(name):
    spec = importlib.util.spec_from_file_location(name, HERE / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def generated():
    return _module("generated")


@pytest.fixture(scope="session")
def nemo():
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # NeMo's own, as it is imported.
        pytest.importorskip("nemoguardrails", reason="NeMo does not run on this Python")
        return _module("oracle")
