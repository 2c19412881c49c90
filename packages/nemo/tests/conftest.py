import asyncio
import os
from pathlib import Path

import pytest

os.environ["NEMO_GUARDRAILS_NO_USAGE_STATS"] = "1"


def pytest_collection_modifyitems(items):
    # NeMo reads its own deprecated fields whenever it loads a configuration.
    theirs = pytest.mark.filterwarnings("ignore::DeprecationWarning:nemoguardrails")
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(theirs)


@pytest.fixture(autouse=True)
def loop():
    """NeMo uses the thread's event loop, and would leave open one that it made."""
    with asyncio.Runner():
        yield
