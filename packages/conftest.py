"""What the tests of every distribution share: seeded properties and a scratch home."""

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Keep every test's decisions and secret out of the real home folder, and the user's settings out of the test."""
    folder = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    for name in ("STALWART_DECISIONS", "STALWART_SECRET", "OPENAI_API_KEY", "NEMO_GUARDRAILS_IORAILS_ENGINE"):
        monkeypatch.delenv(name, raising=False)
    return folder
