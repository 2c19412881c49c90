"""Real servers on loopback ports."""

import threading
from contextlib import ExitStack

import httpx
import pytest
import uvicorn

from stalwart_client import Client
from stalwart_server import create_app
from stalwart_server.running import listen

API, OPERATOR = "api-0123456789", "operator-0123456789"


@pytest.fixture
def folder(tmp_path, tmp_path_factory, monkeypatch):
    """Work in a scratch folder, with no real home or token within reach."""
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    for name in ("STALWART_SECRET", "STALWART_STORAGE", "QLS_API_KEY", "QLS_OPERATOR_TOKEN", "QLS_ROUTER_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def stack(folder):
    with ExitStack() as stack:
        yield stack


class Running:
    """An app on a port, with an HTTP client for a caller, an operator and a stranger."""

    def __init__(self, app, stack):
        listener = stack.enter_context(listen("127.0.0.1", 0))
        self.app, self.url, self._stack = app, f"http://127.0.0.1:{listener.getsockname()[1]}", stack
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        self.caller, self.operator, self.stranger = map(self._http, (API, OPERATOR, None))

    def _http(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx.Client(base_url=self.url, headers=headers, verify=False, trust_env=False, timeout=30)
        return self._stack.enter_context(client)

    def client(self, *, operator=False, **options):
        tokens = {"api_key": API, "operator_token": OPERATOR if operator else None}
        return self._stack.enter_context(Client(router_url=self.url, **tokens | options))


@pytest.fixture
def host(stack):
    """Give a function that serves any ASGI app."""
    return lambda app: Running(app, stack)


@pytest.fixture
def storage(folder):
    return f"sqlite:///{folder}/server.db"


@pytest.fixture
def serve(host, storage):
    """Give a function that starts one more replica."""

    def start(storage=storage, **options):
        return host(create_app(storage, **{"api_token": API, "operator_token": OPERATOR} | options))

    return start
