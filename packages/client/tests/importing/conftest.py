import json
from pathlib import Path

import httpx
import pytest

from stalwart_agents.values import exact
from stalwart_client.importing import catalogue_of, read_openapi


class Api:
    """Reads a document whose calls go to a mock, which keeps each request and gives `answer`."""

    def __init__(self):
        self.requests = []
        self.answer = lambda request: httpx.Response(200, json={"ok": True})

    def handle(self, request):
        request.read()
        self.requests.append(request)
        return self.answer(request)

    def read(self, paths, *, options=(), **rest):
        head = {} if "swagger" in rest else {"openapi": "3.0.3", "servers": [{"url": "https://api.test/v1"}]}
        Path("api.json").write_text(json.dumps({**head, "paths": paths, **rest}, indent=1))
        self.source = read_openapi("api.json", transport=httpx.MockTransport(self.handle), **dict(options))
        self.tools = {tool.name: tool for tool in self.source.tools}
        self.catalogue = catalogue_of(self.source.tools)
        return self

    def one(self, path="/things", method="post", *, root=(), options=(), **operation):
        """Read a document of one operation, called `op`."""
        return self.read({path: {method: {"operationId": "op", **operation}}}, options=options, **dict(root))

    def accepts(self, **arguments):
        return self.catalogue.validator("op").is_valid(exact(arguments))

    def send(self, **arguments):
        self.tools["op"].call(arguments)
        return self.requests[-1]

    @property
    def schema(self):
        return self.tools["op"].definition["inputSchema"]


@pytest.fixture
def api():
    return Api()
