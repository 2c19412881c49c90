import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

KEY = "sk-test-0123456789abcdef"


@pytest.fixture(autouse=True)
def folder(tmp_path, tmp_path_factory, monkeypatch):
    """Work in a scratch folder, with no real home, key or provider within reach."""
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    for name in (
        "STALWART_DECISIONS",
        "STALWART_SECRET",
        "STALWART_STORAGE",
        "QLS_API_KEY",
        "ANTHROPIC_API_KEY",
        "OPENAI_API_KEY",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


class Provider(HTTPServer):
    """Answers as Anthropic or OpenAI would. `script` holds texts, or a status with its body and headers."""

    key = KEY

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests = [], []
        self.url = f"http://127.0.0.1:{self.server_port}"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((self.path, self.headers, body))
        step = self.server.script.pop(0)
        if isinstance(step, str) and self.path == "/v1/messages":
            step = 200, {"content": [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": step}]}, {}
        elif isinstance(step, str):
            step = 200, {"choices": [{"message": {"role": "assistant", "content": step}}]}, {}
        status, answer, headers = step
        if status is None:
            return  # The connection drops.
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def provider(monkeypatch):
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr("stalwart_client.models.WAITS", (0, 0))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
            monkeypatch.setenv(name, KEY)
        yield server
        server.shutdown()


@pytest.fixture(params=["colang", "sheet"])
def policies(request):
    """The name of a policy's file, its text with a hole in it, and its text with none."""
    if request.param == "sheet":
        rule = "# Funds.\nrules:\n  - { action: transfer_funds, requires: [is_authenticated]%s }\n"
        return "rules.yaml", rule % ", when: { amount_over: 100 }", rule % ""
    flow = (
        'define user ask to transfer\n  "send money"\n\ndefine bot refuse\n  "Sign in first."\n\n# Funds.\n'
        "define flow transfer\n  user ask to transfer\n  if not $is_authenticated\n    bot refuse\n%s"
        "  execute transfer_funds\n"
    )
    return "policy.co", flow % "", flow % "    stop\n"
