"""The `stalwart` command. Its modules parse, call and print; each is imported only when its command is used."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from stalwart_agents.cli.commands import dispatch
from stalwart_agents.cli.output import tell
from stalwart_agents.errors import StalwartError

_COMMANDS = {
    "init": ("init:main", "draft tool_kinds.yaml and rules.yaml for your tools"),
    "rules": ("rules:main", "compile, lint and test a rule sheet, or have rules suggested"),
    "replay": ("replay:main", "show what would have been allowed, asked or refused in past conversations"),
    "report": ("report:main", "sum the decision log by rule and by tool"),
    "explain": ("explain:main", "say why one decision was made"),
    "audit": ("storage:audit", "export the audit trail of a ledger in a database"),
    "prune": ("storage:prune", "delete what a ledger in a database no longer needs"),
    "doctor": ("doctor:main", "check this installation"),
}
_EXTRAS = {
    "gateway": ("mcp", "guard MCP servers, with no Python to write"),
    "mcp": ("mcp", "help your AI assistant write the guardrail"),
    "hunt": ("verify", "find the faults in a policy"),
    "check": ("verify", "check a certificate"),
    "forest": ("forest", "verify a random forest"),
    "sources": ("dialogue", "index documents, and answer from them"),
    "wordings": ("dialogue", "find wordings that reach the wrong tool"),
    "catalogue": ("client", "import tools, and list or restore their versions"),
    "verify": ("agent", "verify an agent.yaml and its tools' code"),
    "chat": ("agent", "talk to an agent in the terminal"),
    "serve": ("server", "serve the shared router and the console"),
}
_ABOUT = "Check every tool call that an LLM agent proposes, before it runs."
_EXAMPLE = "stalwart replay traces.jsonl --tools tools.json --rules rules.yaml"

# What a shell reports for SIGINT and SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Give 0 when all is well, 1 on a finding, and 2 when it could not do its job."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"stalwart: {message}")
            status = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _drop_output()
        return _PIPE_CLOSED
    except OSError as error:
        tell(f"stalwart: {error.filename or 'the output failed'}: {error.strerror}")
        if error.filename is None:
            _drop_output()
        return 2
    except Exception:  # noqa: BLE001 - a fault of ours must not exit with 1, which a script takes for a finding
        sys.excepthook(*sys.exc_info())
        return 2
    return status


def _run(argv: list[str]) -> int:
    try:
        return dispatch("stalwart", argv, _COMMANDS, _EXTRAS, group="stalwart.commands", about=_ABOUT, example=_EXAMPLE)
    except SystemExit as stop:  # How argparse ends, after help or a mistake.
        return stop.code if isinstance(stop.code, int) else 2
    except StalwartError as error:
        tell(f"stalwart: {error}")
        return 2


def _drop_output() -> None:
    """Keep Python from failing once more, when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
