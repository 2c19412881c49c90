import asyncio
import os
import tempfile
import warnings
from pathlib import Path

import pytest


def quiet_home(folder, setenv):
    """Guardrails AI sends usage metrics unless this file says not to. It reads it on import, and for each guard."""
    Path(folder, ".guardrailsrc").write_text("enable_metrics=false\n", encoding="utf-8")
    for name in ("HOME", "USERPROFILE"):
        setenv(name, str(folder))


os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LANGSMITH_TRACING": "false"}
with tempfile.TemporaryDirectory() as first, pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
    quiet_home(first, patch.setenv)
    warnings.simplefilter("ignore", DeprecationWarning)  # Its own, and those of what it imports.
    import guardrails  # noqa: F401


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.filterwarnings("ignore:Could not obtain an event loop:UserWarning"))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    quiet_home(tmp_path_factory.mktemp("home"), monkeypatch.setenv)
    for name in ("STALWART_DECISIONS", "STALWART_SECRET", "GUARDRAILS_RUN_SYNC"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def loop():
    """A `Guard` uses the thread's event loop, and would leave open one that it made."""
    with asyncio.Runner() as runner:
        asyncio.set_event_loop(runner.get_loop())
        yield runner
