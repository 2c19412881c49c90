"""`stalwart serve`, as a process."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from stalwart_agents.cli import main
from stalwart_client import Client


def test_one_command_serves_rules_with_a_token_that_it_makes(folder, stack):
    (folder / "tools.json").write_text('[{"name": "list_orders"}, {"name": "delete_orders"}]')
    (folder / "rules.yaml").write_text("rules: [{ action: delete_orders, never: true }]")
    command = [sys.executable, "-m", "stalwart_agents", "serve", "--rules", "rules.yaml", "--port", "0"]
    process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
    stack.callback(process.terminate)
    made = process.stderr.readline().strip()
    alone, serving = (next(line for line in process.stderr if line.startswith(word)) for word in ("No op", "Serving"))
    file = Path(made.partition(" is in ")[2])

    with Client(router_url=serving.split()[-1], api_key=file.read_text()) as client:
        decisions = [client.session().check_tool_call(tool).decision for tool in ("list_orders", "delete_orders")]

    assert decisions == ["allow", "refuse"]
    assert serving.startswith("Serving at http://127.0.0.1:")
    assert "--operator-token" in alone
    assert sys.platform == "win32" or file.stat().st_mode & 0o077 == 0
    assert (folder / ".stalwart" / "store.db").exists()


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["missing.yaml"], "missing.yaml"),
        (["--storage", "mysql://db/x"], "sqlite:///"),
        (["--storage", "memory"], "sqlite:///"),
        (["--operator-token", "key"], "must differ"),
        (["--rules", "missing.yaml"], "--tools"),
        (["--port", "70000"], "--port"),
    ],
)
def test_a_start_that_cannot_work_says_why(folder, monkeypatch, capsys, arguments, told):
    monkeypatch.setenv("QLS_API_KEY", "key")

    assert main(["serve", "--port", "0", *arguments]) == 2
    assert told in capsys.readouterr().err


def test_a_port_that_is_taken_changes_nothing(folder, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--port", str(taken.getsockname()[1])]) == 2

    assert "--port" in capsys.readouterr().err
    assert list(folder.iterdir()) == []
