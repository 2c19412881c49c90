"""The suite that the local router passes, run on `Client(router_url=…)` against a real server."""

from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

SUITE = Path(__file__).parents[2] / "client" / "tests" / "routing"

for _name in ("conftest", "test_catalogues", "test_feedback", "test_scans", "test_sessions"):
    _spec = spec_from_file_location(f"suite_{_name}", SUITE / f"{_name}.py")
    _spec.loader.exec_module(_module := module_from_spec(_spec))
    globals().update(
        (key, each)
        for key, each in vars(_module).items()
        if key.startswith("test_") or (_name == "conftest" and key in ("client", "tools", "desk"))
    )


@pytest.fixture
def connect(serve, folder):
    """The operator token goes only with rules and settings: every session runs on the API token."""
    server = serve(compiled=folder / ".stalwart" / "rules.json")
    return lambda **options: server.client(operator=True, **options)
