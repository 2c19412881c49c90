"""Replicas as processes, and a load generator that is light enough to share a machine with them."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from runpy import run_path

API, OPERATOR = "benchmark-api", "benchmark-operator"


class Replica:
    """One server, started by a Python command line that prints where it serves."""

    def __init__(self, folder, *command):
        tokens = {"QLS_API_KEY": API, "QLS_OPERATOR_TOKEN": OPERATOR, "HOME": str(folder), "LANGSMITH_TRACING": "false"}
        self.process = subprocess.Popen(
            [sys.executable, *command], cwd=folder, env=os.environ | tokens, stderr=subprocess.PIPE, text=True
        )

    def wait(self):
        said = []
        for line in self.process.stderr:
            if found := re.match(r"Serving at http://127.0.0.1:(\d+)", line):
                self.port = int(found[1])
                return self
            said.append(line)
        raise RuntimeError("".join(said))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        sys.stderr.write(self.process.communicate()[1])


class Connection:
    """One keep-alive connection, which is opened when it is needed."""

    def __init__(self, port):
        self.port, self.streams = port, None

    async def post(self, path, body, *, token=API, key=None):
        """Give the status and the JSON of the answer. A lost connection raises `OSError`."""
        try:
            reader, writer = self.streams = self.streams or await asyncio.open_connection("127.0.0.1", self.port)
            sent = json.dumps(body)
            headers = f"Host: 127.0.0.1\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n"
            headers += f"Idempotency-Key: {key}\r\n" if key else ""
            writer.write(f"POST {path} HTTP/1.1\r\n{headers}Content-Length: {len(sent)}\r\n\r\n{sent}".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            return int(head[9:12]), json.loads(await reader.readexactly(int(re.search(rb"length: (\d+)", head)[1])))
        except (OSError, asyncio.IncompleteReadError) as error:
            self.close()
            raise OSError from error

    def close(self):
        if self.streams:
            self.streams[1].close()
        self.streams = None


@contextmanager
def postgres():
    """Start the tests' PostgreSQL, but with commits that wait for the disk."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))

    class Durable(run_path(str(Path(__file__).parents[2] / "conftest.py"))["Postgres"]):
        def run(self, *command):
            super().run(*(part.replace("fsync=off", "fsync=on") for part in command))

    with tempfile.TemporaryDirectory() as folder:
        server = Durable(Path(found).resolve().parent, folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()
