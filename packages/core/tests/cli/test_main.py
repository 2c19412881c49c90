import json
import os
import subprocess
import sys

import pytest

from stalwart_agents import __version__

COMMAND = [sys.executable, "-m", "stalwart_agents"]
REPLAY = ["replay", "traces.jsonl", "--rules", "rules.yaml", "--list"]


def test_help_is_a_command_too(stalwart):
    assert stalwart("help rules lint") == stalwart("rules lint --help")
    assert stalwart("help") == stalwart("--help")


def test_the_version_is_the_packages(stalwart):
    assert stalwart("--version") == (0, f"stalwart {__version__}\n", "")


def test_help_loads_neither_the_engine_nor_rich():
    script = "import sys; from stalwart_agents.cli import main; main(['--help']); print(*sys.modules)"

    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert "stalwart_agents.cli" in loaded
    assert not {"rich", "yaml", "msgspec", "stalwart_agents.catalogue"} & set(loaded)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("reply", "did you mean `replay`?"),
        ("rules lnit", "did you mean `lint`?"),
        ("lint", "did you mean `rules lint`?"),
        ("rules lint --tool tools.json", "did you mean `--tools`?"),
        ("rules lint rules.yaml more.yaml", "`more.yaml` is one argument too many"),
        ("replay traces.jsonl --rules rules.yaml --rules more.yaml", "--rules is given twice"),
        ("replay traces.jsonl --rules=", "--rules is empty"),
        ("replay", "required: TRACES"),
        ("replay traces.jsonl", "give --tools"),
        ("replay gone.jsonl --tools tools.json", "gone.jsonl: cannot be read"),
        ("replay rules.yaml --tools tools.json", "rules.yaml:1:1: this is not valid JSON"),
        ("replay traces.jsonl --tools tools.json --language xx", "unknown language"),
        ("rules test gone/rules.yaml", "cannot be read"),
        ("init tools.json --out rules.yaml/below", "rules.yaml"),
        ("report --since soon", "no day"),
        ("report --log gone", "not a folder"),
        ("explain abc", "no decision"),
    ],
)
def test_a_mistake_gets_one_line_and_exit_code_2(stalwart, line, cause):
    status, out, err = stalwart(line)

    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_a_command_of_a_missing_extra_says_how_to_get_it(stalwart, monkeypatch):
    monkeypatch.setattr("importlib.metadata.entry_points", lambda group: [])

    status, _, err = stalwart("rules diff old.yaml new.yaml")

    assert (status, 'pip install ".[verify]"' in err) == (2, True)
    assert "find the faults in a policy (needs the verify extra)" in stalwart("--help").out


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    info = tmp_path / "site" / "extra_commands-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: extra-commands\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[stalwart.commands]\necho = extra_commands:echo\ndoctor = extra_commands:echo\nlost = no_such_module:main\n"
        "stop = extra_commands:stop\nbug = extra_commands:bug\n[stalwart.rules_commands]\nsay = extra_commands:echo\n"
    )
    (info.parent / "extra_commands.py").write_text(
        "def echo(argv):\n print(argv)\n return 1\ndef stop(argv): raise KeyboardInterrupt\ndef bug(argv): 1 / 0\n"
    )
    monkeypatch.syspath_prepend(info.parent)
    yield
    sys.modules.pop("extra_commands", None)


@pytest.mark.usefixtures("plugin")
class TestAnotherDistributionsCommands:
    def test_they_are_listed_without_being_imported(self, stalwart):
        assert "echo      from extra-commands" in stalwart("--help").out
        assert "say       from extra-commands" in stalwart("rules --help").out
        assert "extra_commands" not in sys.modules

    def test_they_get_their_arguments_and_give_the_exit_code(self, stalwart):
        assert stalwart("echo a --help") == stalwart("rules say a --help") == (1, "['a', '--help']\n", "")

    def test_they_cannot_replace_ours(self, stalwart):
        assert "self-check" in stalwart("doctor").out

    def test_one_that_is_broken_is_no_finding(self, stalwart):
        assert "cannot be loaded" in stalwart("lost").err
        assert stalwart("lost").status == stalwart("bug").status == 2

    def test_ctrl_c_ends_quietly(self, stalwart):
        assert stalwart("stop") == (130, "", "")


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe as another error")
def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    ran = subprocess.run([*COMMAND, *REPLAY], stdout=writer, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writer)

    assert ran.returncode == 141
    assert all(line.startswith("Using") for line in ran.stderr.splitlines())


def test_the_exit_code_stands_when_the_output_is_closed(stalwart, monkeypatch):
    with monkeypatch.context() as closed:
        closed.setattr(sys, "stdout", None)
        assert stalwart("rules test").status == 0


def test_text_from_a_file_stays_text_on_an_ascii_console(shop):
    name = "[bold]ré\x1b[2J\u202e\n:smile:"
    (shop / "traces.jsonl").write_text(json.dumps([{"type": "function_call", "name": name, "arguments": "{}"}]))
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}

    out = subprocess.run([*COMMAND, *REPLAY], capture_output=True, env=environment, check=True).stdout.decode("ascii")

    assert r"[bold]r\xe9\x1b[2J\u202e\n:smile:" in out
    assert "\x1b" not in out


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_gets_a_progress_bar(stalwart, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")

    ran = stalwart("replay traces.jsonl traces.jsonl --tools tools.json --json")

    assert ("Replaying" in ran.err) == terminal
    assert ran.json["totals"]["conversations"] == 12
