"""`stalwart audit` and `stalwart prune`, for a ledger in a database."""

import csv
import json
import os
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any

from stalwart_agents.cli import inputs
from stalwart_agents.cli.commands import Parser
from stalwart_agents.cli.output import counted, say, say_json, visible
from stalwart_agents.errors import UsageError

_COLUMNS = (
    *("time", "event", "user", "session", "tool", "decision", "check", "rule"),
    *("version", "answer", "by", "outcome", "decision_id", "call"),
)
_AUDIT = "Export the audit trail: every decision, answer and outcome, oldest first. It holds no argument's value."
_PRUNE = "End idle sessions, and delete the calls of ended ones that no limit counts. The audit trail stays."


def audit(argv: list[str]) -> int:
    parser = _parser("stalwart audit", _AUDIT, "stalwart audit sqlite:///runs.db --since 2027-01-01 --csv > audit.csv")
    parser.add_argument("--since", type=_time, metavar="TIME", help="from this day or time on; UTC unless it says")
    parser.add_argument("--until", type=_time, metavar="TIME", help="up to, and not including, this day or time")
    parser.add_argument("--user", help="only this user's")
    parser.add_argument("--session", help="only this session's")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="write JSON Lines (the default)")
    form.add_argument("--csv", action="store_true", help="write CSV")
    options = parser.parse_args(argv)
    from stalwart_agents.ledger.audit import read_audit

    events: Iterator[dict[str, Any]] = read_audit(
        _storage(options), since=options.since, until=options.until, user=options.user, session=options.session
    )
    events = chain(list(islice(events, 1)), events)  # A store that cannot be read must not leave a CSV of no rows.
    if options.csv:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(_COLUMNS)
        writer.writerows([_cell(event.get(column)) for column in _COLUMNS] for event in events)
    else:
        sys.stdout.writelines(json.dumps(event) + "\n" for event in events)
    return 0


def prune(argv: list[str]) -> int:
    parser = _parser("stalwart prune", _PRUNE, "stalwart prune sqlite:///runs.db --rules rules.yaml --tools tools.json")
    parser.add_argument(
        "--rules", required=True, metavar="FILE", help="the rules in force, whose limits say what is kept"
    )
    inputs.add_tools(parser)
    parser.add_argument("--idle", type=int, default=30, metavar="DAYS", help="days after which a session ends (30)")
    parser.add_json()
    options = parser.parse_args(argv)
    if not 1 <= options.idle <= 36_500:
        raise UsageError("--idle must be from 1 to 36500 days")
    from stalwart_agents.guardrails import Guardrail
    from stalwart_agents.store import Store

    storage, catalogue = _storage(options), inputs.need_catalogue(options, options.rules)
    Store(storage, create=False).close()  # A mistyped path must not become a new, empty ledger.
    rail = Guardrail(catalogue, options.rules, storage=storage, idle=options.idle * 86_400, record=False)
    deleted = rail.prune()
    rail.close()
    if options.json:
        say_json({"deleted": deleted})
    else:
        say(f"Deleted {counted(deleted, 'call')}.")
    return 0


def _parser(name: str, about: str, example: str) -> Parser:
    parser = Parser(name, about, example=example)
    told = "sqlite:///… or postgres://…; where left out, STALWART_STORAGE, which keeps a password off the command line"
    parser.add_argument("storage", nargs="?", metavar="STORAGE", help=told)
    parser.add_argument("--storage", dest="named", metavar="URL", help="the same, as an option")
    return parser


def _storage(options: Namespace) -> str:
    if options.storage and options.named:
        raise UsageError("the database is named twice: keep one")
    storage: str | None = options.storage or options.named or os.environ.get("STALWART_STORAGE")
    if not storage:
        raise UsageError("name the ledger's database, as in sqlite:///runs.db, or set STALWART_STORAGE")
    return storage


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError("write a day or a time, as in 2027-01-31 or 2027-01-31T09:00") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _cell(value: Any) -> str:
    text = visible(", ".join(value) if isinstance(value, list) else value or "")
    # A spreadsheet would run a cell that starts like a formula.
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
