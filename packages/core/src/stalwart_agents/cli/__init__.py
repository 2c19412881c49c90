"""The `stalwart` command. Its modules parse, call and print; each is imported only when its command is used."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from stalwart_agents.cli.groups import STALWART
from stalwart_agents.cli.output import tell, tell_error
from stalwart_agents.errors import NotVerified, StalwartError

# What a shell reports for SIGINT and SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Give 0 when all is well, 1 on a finding, and 2 when it could not do its job."""
    for name in ("stdin", "stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # Whoever started us closed it.
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper) and name != "stdin":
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
        if error.filename is None:
            tell(f"stalwart: {error.strerror or error}")
            _drop_output()
        else:
            tell(f"stalwart: {error.filename}: {error.strerror}: check the path and its permissions")
        return 2
    except Exception:  # noqa: BLE001 - a fault of ours must not exit with 1, which a script takes for a finding
        sys.excepthook(*sys.exc_info())
        return 2
    return status


def _run(argv: list[str]) -> int:
    try:
        return STALWART(argv)
    except SystemExit as stop:  # How argparse ends, after help or a mistake.
        return stop.code if isinstance(stop.code, int) else 2
    except (StalwartError, ImportError) as error:  # The absence of an extra is an ImportError that says the cure.
        tell_error(error)
        return 1 if isinstance(error, NotVerified) else 2


def _drop_output() -> None:
    """Keep Python from failing once more, when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
