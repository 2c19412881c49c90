"""The request rate of `/v1/tool-checks`, beside that of a route in the same app that only commits one row.

    python benchmarks/server/capacity.py [--seconds 2] [--turns 3] [--connections 32]

The routes take turns on one replica, and the median turn counts. Commits wait for the disk. The processor time that the
replica and PostgreSQL spend on a request says where each becomes the limit.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from statistics import median
from uuid import uuid4

import psutil
from harness import API, Connection, Replica, postgres

RULES = [
    {"action": "issue_refund", "allow": True, "when": {"amount_at_most": 200}},
    {"action": "issue_refund", "limit": {"sum": "amount", "at_most": 500, "per": "user", "within": "24h"}},
    {"action": "cancel_order", "allow": True},
]
#: A conversation makes this many calls.
CALLS = 5


def get_order(order_id: str):
    """Look up an order."""


def cancel_order(order_id: str):
    """Cancel an order."""


def issue_refund(order_id: str, amount: int):
    """Refund money on an order."""


def serve(storage):
    """Be the replica. One row is committed by a usual FastAPI route, and by a bare one that is made as ours are."""
    import sqlalchemy as sa

    from stalwart_client import Client
    from stalwart_server import create_app, running
    from stalwart_server.endpoint import Endpoint

    app = create_app(storage, api_token=API)
    service = app.state.service
    Client(router=service.router).register_catalogue([get_order, cancel_order, issue_refund], "desk", rules=RULES)
    rows = sa.Table("rows", sa.MetaData(), sa.Column("id", sa.Integer, primary_key=True), sa.Column("body", sa.Text))
    with service.store.transaction("rows") as transaction:
        rows.create(transaction.connection)
    insert, lock = sa.insert(rows), "rows" if service.store.is_sqlite else None

    @app.post("/one-row")
    def one_row(body: dict):
        with service.store.transaction(lock) as transaction:
            transaction.execute(insert, {"body": str(body)})
        return {"decision": "allow"}

    lane = "serial" if service.store.is_sqlite else "quick"
    app.state.api.add(Endpoint("POST", "/one-row-bare", "", lambda got: one_row(got.message), dict, dict, lane=lane))
    running.serve(app, running.listen("127.0.0.1", 0))


def call(tool, words, **more):
    def body(session, n):
        turns = [f"{words} order A{each}" for each in range(n + 1)]
        conversation = {"id": session, "agent": "desk", "user": session, "turns": turns}
        return {"conversation": conversation, "tool": tool, "arguments": {"order_id": f"A{n}", **more}}

    return body


CASES = {
    "one row": ("/one-row", call("get_order", "show")),
    "one row, bare": ("/one-row-bare", call("get_order", "show")),
    "a read": ("/v1/tool-checks", call("get_order", "show")),
    "a write": ("/v1/tool-checks", call("cancel_order", "cancel")),
    "a write under a limit": ("/v1/tool-checks", call("issue_refund", "refund 20 on", amount=20)),
}


async def load(port, path, body, seconds, connections):
    end, waits = time.perf_counter() + seconds, []

    async def work():
        link = Connection(port)
        for n in count():
            if n % CALLS == 0:
                session = uuid4().hex
            if (started := time.perf_counter()) > end:
                break
            status, answer = await link.post(path, body(session, n % CALLS), key=uuid4().hex)
            assert (status, answer.get("decision")) == (200, "allow"), answer
            waits.append(time.perf_counter() - started)
        link.close()

    await asyncio.gather(*(work() for _ in range(connections)))
    return sorted(waits)


def processor_time(process):
    """Give the seconds used by a process and its children, those that have ended too."""
    total = 0
    for each in (process, *process.children()) if process else ():
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total


def measure(name, storage, folder, database, options):
    with Replica(folder, __file__, "serve", storage) as replica:
        processes, turns = (psutil.Process(replica.wait().process.pid), database), {case: [] for case in CASES}
        for turn in range(options.turns + 1):
            for case, (path, body) in CASES.items():
                before, started = list(map(processor_time, processes)), time.perf_counter()
                waits = asyncio.run(
                    load(replica.port, path, body, options.seconds if turn else 0.5, options.connections)
                )
                rate = len(waits) / (time.perf_counter() - started)
                used = [
                    1000 * (processor_time(each) - was) / len(waits)
                    for each, was in zip(processes, before, strict=True)
                ]
                turns[case] += [(rate, 1000 * waits[len(waits) * 99 // 100], *used)] * bool(turn)
        print(f"\n{name:24}requests/s  of one row  p99 ms  replica ms  database ms  alone ms")
        for case, (path, body) in CASES.items():
            rate, p99, ours, theirs = map(median, zip(*turns[case], strict=True))
            share = rate / median(each[0] for each in turns["one row"])
            alone = 1000 * median(asyncio.run(load(replica.port, path, body, 0.5, 1)))
            print(f"{case:24}{rate:10,.0f}{share:12.0%}{p99:8.0f}{ours:12.2f}{theirs:13.2f}{alone:10.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--connections", type=int, default=32)
    parser.add_argument("--only", choices=["sqlite", "postgres"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "postgres":
            measure("SQLite", f"sqlite:///{folder}/store.db", folder, None, options)
        if options.only != "sqlite":
            with postgres() as server:
                first = Path(server.folder, "data", "postmaster.pid").read_text().split()[0]
                measure("PostgreSQL", server.new_database(), folder, psutil.Process(int(first)), options)


if __name__ == "__main__":
    serve(sys.argv[2]) if sys.argv[1:2] == ["serve"] else main()
