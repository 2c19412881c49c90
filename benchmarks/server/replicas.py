"""Two replicas on one PostgreSQL under load, one of them killed midway.

    python benchmarks/server/replicas.py [--rounds 1200] [--workers 16] [--seed 0]

Every receipt, yes and approval is sent to both replicas at once, and a request that loses its connection goes to the
other. Then what the callers were told is compared with the audit trail and with what the tool did.
"""

import argparse
import asyncio
import json
import random
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from harness import OPERATOR, Connection, Replica, postgres

from stalwart_agent.receipts import HEADER, Receipts
from stalwart_agents import Guardrail
from stalwart_agents.ledger.audit import read_audit

LIMIT = 100
TOOLS = '''
def get_order(order_id: str):
    """Look up an order."""

def issue_refund(order_id: str, amount: int):
    """Refund money on an order."""

def cancel_order(order_id: str):
    """Cancel an order."""

def close_account(account_id: str):
    """Close an account."""
    with open("closed.txt", "a") as file:
        file.write(account_id + "\\n")
'''
AGENT = f"""
agents:
  desk: {{ tools: [get_order, issue_refund, cancel_order, close_account] }}
tools:
  - python: tools.py
rulebook:
  rules:
    - {{ action: issue_refund, allow: true }}
    - {{ action: issue_refund, limit: {{ sum: amount, at_most: {LIMIT}, per: user, within: 24h }} }}
    - {{ action: close_account, approver: supervisor }}
"""


class Load:
    def __init__(self, replicas, rail, rounds, seed):
        self.replicas, self.rail, self.receipts, self.random = replicas, rail, Receipts(rail), random.Random(seed)
        self.rounds, self.left = rounds, iter(range(rounds))
        #: What the callers were told: decisions by session, yeses and receipts that passed, and amounts by user.
        self.told, self.passed, self.refunded, self.closed = [], Counter(), Counter(), []
        self.cut = self.refused = 0

    async def work(self):
        links = [[Connection(each.port) for each in self.replicas] for _ in range(2)]
        for n in self.left:
            if n == self.rounds // 2:
                self.replicas[0].process.kill()

            async def send(side, path, body, **options):
                try:
                    return await links[side][side].post(path, body, **options)
                except OSError as error:
                    self.cut += not isinstance(error.__cause__, ConnectionRefusedError)
                    return await links[side][1].post(path, body, **options)

            await self.random.choices([self.refund, self.yes, self.receipt, self.approval], [5, 2, 2, 1])[0](n, send)
        for link in (*links[0], *links[1]):
            link.close()

    async def check(self, send, side, call, key):
        status, check = await send(side, "/v1/tool-checks", call, key=key)
        assert status == 200, check
        assert check["check"] != "error", check
        self.told.append((check["session"], check["decision_id"], check["decision"]))
        return check

    async def refund(self, n, send):
        user, amount = f"u-{n // 40}", self.random.randint(10, 30)
        conversation = {"id": f"s-{n}", "agent": "desk", "user": user, "turns": [f"refund {amount} on order A{n}"]}
        call = {
            "conversation": conversation,
            "tool": "issue_refund",
            "arguments": {"order_id": f"A{n}", "amount": amount},
        }
        allowed = (await self.check(send, n % 2, call, f"k-{n}"))["decision"] == "allow"
        self.refunded[user] += amount * allowed
        self.refused += not allowed

    async def yes(self, n, send):
        conversation = {"id": f"s-{n}", "agent": "desk", "turns": [f"cancel order A{n}"]}
        call = {"conversation": conversation, "tool": "cancel_order", "arguments": {"order_id": f"A{n}"}}
        asked = await self.check(send, n % 2, call, f"k-{n}")
        answer = {"conversation": conversation, "confirmation": asked["confirmation"], "yes": True}
        call["token"] = (await send(n % 2, "/v1/tool-checks/answers", answer))[1]
        checks = await asyncio.gather(*(self.check(send, side, call, f"k-{n}-{side}") for side in (0, 1)))
        self.passed["yes", n] = sum(check["decision"] == "allow" for check in checks)

    async def receipt(self, n, send):
        call = {"tool": "get_order", "arguments": {"order_id": f"A{n}"}}
        self.rail.check_call(call, {"session": f"other/{n}"})
        call["receipt"] = self.receipts.issue(f"other/{n}", **call)[HEADER]
        answers = await asyncio.gather(*(send(side, "/v1/tool-receipts", call) for side in (0, 1)))
        self.passed["receipt", n] = sum(status == 200 for status, _ in answers)

    async def approval(self, n, send):
        _, reply = await send(n % 2, f"/threads/t-{n}/chat", {"text": f"close account A{n}", "user": "customer"})
        path, ruling = f"/v1/approvals/{reply['waiting'][0]['id']}", {"yes": True, "by": "sam", "roles": ["supervisor"]}
        answers = await asyncio.gather(*(send(side, path, ruling, token=OPERATOR) for side in (0, 1)))
        self.passed["approval", n] = 0
        if any(
            status == 200 and standing["reply"] and "could not" not in standing["reply"]["text"]
            for status, standing in answers
        ):
            self.closed.append(f"A{n}")


def run(storage, folder, rounds, workers, seed):
    """Give what was done, and how often each promise was broken."""
    (folder / "tools.py").write_text(TOOLS)
    (folder / "agent.yaml").write_text(AGENT)
    (folder / "closed.txt").touch()
    command = ("-m", "stalwart_agents", "serve", "agent.yaml", "--storage", storage, "--port", "0")
    with ExitStack() as stack:
        started = [stack.enter_context(Replica(folder, *command)) for _ in range(2)]
        order = {"name": "get_order", "parameters": {"properties": {"order_id": {"type": "string"}}}}
        rail = Guardrail([order], storage=storage, record=False)
        stack.callback(rail.close)
        load = Load([each.wait() for each in started], rail, rounds, seed)

        async def together():
            await asyncio.gather(*(load.work() for _ in range(workers)))

        asyncio.run(together())
    decisions = [event for event in read_audit(storage) if event["event"] == "decision"]
    kept = {(each["session"], each["decision_id"], each["decision"]) for each in decisions}
    allowed = [each for each in decisions if each["decision"] == "allow"]
    spent = Counter(each["question"] for each in allowed if "question" in each)
    refunds = {each["session"] for each in allowed if each["tool"] == "issue_refund"}
    closed, kinds = Counter((folder / "closed.txt").read_text().split()), Counter(kind for kind, _ in load.passed)
    done = {
        "decisions acknowledged": len(load.told),
        "refunds stopped by the limit": load.refused,
        "yeses raced": kinds["yes"],
        "receipts raced": kinds["receipt"],
        "receipts admitted": sum(count for (kind, _), count in load.passed.items() if kind == "receipt"),
        "approvals raced": kinds["approval"],
        "approved calls run": len(closed),
        "requests cut off by the kill": load.cut,
    }
    broken = {
        "a receipt or a yes passed twice": sum(count > 1 for count in (*load.passed.values(), *spent.values())),
        "a yes never passed": sum(count == 0 for (kind, _), count in load.passed.items() if kind == "yes"),
        "an approved call ran twice": sum(count > 1 for count in closed.values()),
        "a call told as done never ran": sum(account not in closed for account in load.closed),
        "a limit was exceeded": sum(total > LIMIT for total in load.refunded.values()),
        "a refund was admitted untold": len(refunds - {each[0] for each in load.told if each[2] == "allow"}),
        "an acknowledged decision was lost": sum(each not in kept for each in load.told),
    }
    return done, broken


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("rounds", 1200), ("workers", 16), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    with postgres() as server, tempfile.TemporaryDirectory() as scratch:
        done, broken = run(server.new_database(), Path(scratch), **vars(parser.parse_args()))
    print(json.dumps({"done": done, "broken": broken}, indent=2))
    raise SystemExit(any(broken.values()))
