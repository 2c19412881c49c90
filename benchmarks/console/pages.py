"""How long the console's pages take with a million decisions, 5,000 waiting calls and 1,000 scans.

python benchmarks/console/pages.py [URL of an empty database]

The rows are copies of real ones, spread over a week, 40 tools and 120 rules. One tool has only 30 decisions, far apart,
which is the worst case for a filter. Each figure is the best of five requests to the app in this process. The target is
300 ms.
"""

import json
import random
import runpy
import sys
import tempfile
import time
from hashlib import blake2s
from itertools import islice
from pathlib import Path

import sqlalchemy as sa
from fastapi.testclient import TestClient

from stalwart_agents.ledger.tables import audit, journal, questions
from stalwart_server import create_app
from stalwart_server.console.tally import catch_up

DECISIONS, CALLS, WAITING, SCANS = 1_000_000, 200_000, 5_000, 1_000
TARGET = 0.3
PAGES = {
    "approvals": "",
    "approvals, last page": "?page=200",
    "decisions": "decisions",
    "decisions, half a million back": "decisions?before=500000",
    "decisions of one rule": "decisions?rule=rule-7-2",
    "decisions of the rare tool": "decisions?tool=rare",
    "one decision": "decisions/1",
    "runs": "runs",
    "one session": "session?id=s-77",
    "projects": "projects",
    "one project": "project?name=shop",
    "one scan": "scan?project=shop&number=500",
    "search for the oldest id": f"decisions/find?id={blake2s(b'0', digest_size=12).hexdigest()}",
}


def grow(service):
    chance, now = random.Random(1), time.time()
    with service.store.transaction("benchmark") as transaction:
        ((first,),) = transaction.execute(sa.select(sa.func.max(audit.c.id)))
        event, call, asked = (
            transaction.execute(sa.select(table).where(which).limit(1))[0]._asdict()
            for table, which in (
                (audit, audit.c.event == "decision"),
                (journal, journal.c.event == "admitted"),
                (questions, questions.c.open_until > now),
            )
        )
        body = json.loads(event["body"])

        def decision(n):
            tool, rule = chance.randrange(40), chance.randrange(3)
            changes = {"tool": f"tool_{tool}" if n % (DECISIONS // 30) else "rare", "rule": f"rule-{tool}-{rule}"}
            changes |= {"decision": ("allow", "confirm", "refuse")[rule]}
            changes["decision_id"] = blake2s(b"%d" % n, digest_size=12).hexdigest()
            text = json.dumps(body | changes, separators=(",", ":"))
            at = now - 6 * 86_400 * (1 - n / DECISIONS)
            return event | {"id": first + 1 + n, "at": at, "call": f"{n:028}", "body": text}

        for table, rows in (
            (audit, map(decision, range(DECISIONS))),
            (journal, (call | {"id": f"{n:028}", "session": f"s-{n // 4}", "seq": n % 4} for n in range(CALLS))),
            (questions, (asked | {"id": f"{n:032}", "open_until": now + 900 + n} for n in range(WAITING))),
        ):
            while batch := list(islice(rows, 20_000)):
                transaction.execute(sa.insert(table), batch)
    scan = service.router.scans("shop")[0]
    scan.findings.extend(scan.findings * 4)
    for _ in range(SCANS):
        service.router.record_scan(scan)


def main(storage):
    demo = runpy.run_path(str(Path(__file__).parents[2] / "examples/console/demo.py"))
    app = create_app(storage, api_token="caller", operator_token="operator", agent=demo["fill"](storage, 5))
    grow(app.state.service)
    start, used = time.perf_counter(), time.process_time()
    assert catch_up(app.state.service.store, 600) == 0
    print(f"counting them all, once: {time.perf_counter() - start:.1f} s ({time.process_time() - used:.1f} s of CPU)")
    if not app.state.service.store.is_sqlite:
        with app.state.service.store.transaction("benchmark") as transaction:
            transaction.execute(sa.text("ANALYZE"))  # As autovacuum would have, over a week.
    missed = False
    with TestClient(app, base_url="http://localhost/console/") as browser:
        browser.post("sign-in", data={"name": "benchmark", "token": "operator"})
        for name, path in PAGES.items():
            times = []
            for _ in range(5):
                start, used = time.perf_counter(), time.process_time()
                assert "Sign out" in browser.get(path).raise_for_status().text
                times.append((time.perf_counter() - start, time.process_time() - used))
            took, used = min(times)
            missed |= took > TARGET
            print(f"{name:<32}{1000 * took:6.0f} ms ({1000 * used:.0f} ms of this process's CPU)")
    return missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(sys.argv[1] if sys.argv[1:] else f"sqlite:///{folder}/console.db"))
