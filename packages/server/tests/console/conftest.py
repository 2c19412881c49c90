"""The console with the demonstration's data, through plain HTTP and through Chromium."""

import html
import re
import runpy
import shutil
import socket
from contextlib import ExitStack
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import pytest
import uvicorn
from fastapi.testclient import TestClient

from stalwart_agents import Guardrail
from stalwart_server import create_app

TOKEN = "the-operator"


class Operator(TestClient):
    """Keeps its cookie and fills in forms, as a browser would."""

    def __init__(self, app):
        super().__init__(app, base_url="http://localhost/console/")
        self.service = app.state.service

    def sign_in(self, name="staff-2", token=TOKEN, **options):
        return self.post("sign-in", data={"name": name, "token": token}, **options)

    def submit(self, path, **fields):
        csrf = re.search(r'name="csrf" value="(\w+)"', self.get("agents").text)[1]
        return self.post(path, data={"csrf": csrf, **fields})

    def read(self, path):
        answer = self.get(path)
        assert answer.status_code == 200, answer.text
        return self.words(answer)

    @staticmethod
    def words(answer):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", answer.text)).split())

    def follow(self, path, pattern):
        """Give what `pattern` finds on a page, and on each next one."""
        page = self.get(path).text
        further = re.search(r'rel="next" href="/console/([^"#]*)', page)
        return re.findall(pattern, page) + (self.follow(html.unescape(further[1]), pattern) if further else [])


@pytest.fixture(scope="session")
def demo():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[4] / "examples/console/demo.py")))


@pytest.fixture
def storage(new_storage):
    return new_storage("sqlite")


@pytest.fixture
def replica():
    """Give a maker of an operator at a new server."""
    with ExitStack() as stack:

        def make(storage, *, signed_in=True, operator_token=TOKEN, **options):
            app = create_app(storage, api_token="the-caller", operator_token=operator_token, **options)
            operator = stack.enter_context(Operator(app))
            if signed_in:
                assert operator.sign_in().status_code == 200
            return operator

        yield make


@pytest.fixture
def guardrail(demo):
    """Give a maker of a guardrail such as another program would have on the same database."""
    with ExitStack() as stack:

        def make(storage, tools=demo.TOOLS, rules=demo.RULES, **options):
            rail = Guardrail(tools, rules, storage=storage, record=False, on_fail={"refuse": "refrain"}, **options)
            stack.callback(rail.close)
            return rail

        yield make


@pytest.fixture(scope="session")
def chromium():
    found = shutil.which("chromium") or shutil.which("chromium-browser")
    if found is None:
        pytest.skip("Chromium is not installed: put `chromium` on the PATH")
    return found


@pytest.fixture(scope="module")
def browser(chromium):
    # For one module only: while it is open, Playwright keeps an event loop running in this thread.
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture(scope="module")
def site(chromium, demo, tmp_path_factory):
    """A real server with the demonstration's data."""
    storage = f"sqlite:///{tmp_path_factory.mktemp('console')}/demo.db"
    desk = demo.fill(storage, 15)
    app = create_app(storage, api_token="the-caller", operator_token=TOKEN, agent=desk)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as door:
        (serving := Thread(target=server.run, args=([door],))).start()
        url = f"http://127.0.0.1:{door.getsockname()[1]}/console/"
        yield SimpleNamespace(url=url, storage=storage, desk=desk, service=app.state.service, token=TOKEN)
        server.should_exit = True
        serving.join()
    desk.close()
