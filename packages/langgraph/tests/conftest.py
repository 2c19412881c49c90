import os
import sys
from pathlib import Path

import pytest

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"
# The benchmarks and the tests' own subprocesses import the rig too.
sys.path.insert(0, str(Path(__file__).with_name("rig")))


@pytest.fixture(params=["agent", "agent async", "graph", "graph async"])
def form(request):
    """Each way of using the adapter: the middleware or the tool node, plain or async."""
    return request.param


@pytest.fixture
def bank():
    from scripted import Bank

    return Bank()
