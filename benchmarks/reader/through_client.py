"""Times a `Client` beside the bare reader and guardrail, and times registration.

python benchmarks/reader/through_client.py DATA/reader [POSTGRES_URL]
"""

import sys
import tempfile
import time
from functools import partial
from statistics import median

from cases import NOW, load
from run import many_tools

from stalwart_agents import Guardrail
from stalwart_agents.client import Client
from stalwart_dialogue.reader import Reader

REFUND = {"name": "issue_refund", "parameters": {"properties": {"order_id": {"type": "string"}, "amount": {}}}}
RULES = [{"action": "issue_refund", "allow": True, "when": {"amount_at_most": 50}}]


def seconds(work):
    """Give the CPU time, the time on the clock, and the answer."""
    started = time.process_time(), time.perf_counter()
    answer = work()
    return time.process_time() - started[0], time.perf_counter() - started[1], answer


def pair(at, bare, ours):
    """Time two calls. Whichever runs second finds warm caches, so they take turns."""
    step = 1 if at % 2 else -1
    return [seconds(work) for work in (bare, ours)[::step]][::step]


def show(what, pairs):
    (bare_cpu, bare), (our_cpu, ours) = (
        [median(row[side][at] for row in pairs) * 1e6 for at in (0, 1)] for side in (0, 1)
    )
    print(f"  {what:6} CPU {bare_cpu:5.0f} -> {our_cpu:5.0f} µs   clock {bare:5.0f} -> {ours:5.0f} µs")


def measure(storage, tools, turns):
    client = Client(storage=storage or "memory", record=False)
    first, again = (seconds(partial(client.register_catalogue, tools, rules=RULES))[0] for _ in range(2))
    print(
        f"{len(tools)} tools, {(storage or 'memory').partition(':')[0]}: registering {first:.2f} s, again {again:.2f} s"
    )
    reader, rail = Reader(tools), Guardrail(tools, RULES, storage=storage, record=False)
    reads, checks, outcomes = [], [], []
    for at, turn in enumerate(turns):
        chat = client.session(now=NOW)
        reader.read(turn, now=NOW)  # Word caches are shared, so neither side may be the first to meet a turn.
        client.session(now=NOW).read(turn)
        reads.append(pair(at, partial(reader.read, turn, now=NOW), partial(chat.read, turn)))

        chat, said, arguments = client.session(), f"Refund 20 on order A-{at}", {"order_id": f"A-{at}", "amount": 20}
        chat.read(said)
        context = {"turns": [said], "session": f"bare-{chat.id}"}
        call = {"tool": "issue_refund", "arguments": arguments}
        bare, ours = pair(at, partial(rail.check_call, call, context), partial(chat.check_tool_call, *call.values()))
        assert bare[2].proceed
        assert ours[2].proceed
        checks.append((bare, ours))
        outcomes.append(pair(at, partial(rail.ran, bare[2], result=call), partial(chat.ran, ours[2], result=call)))
    for what, pairs in (("read", reads), ("check", checks), ("ran", outcomes)):
        show(what, pairs)
    client.close()
    rail.close()


if __name__ == "__main__":
    cases = list(load(sys.argv[1]))
    sample = list(dict.fromkeys(case.turns[0] for case in cases if case.language == "en"))[::30]
    with tempfile.TemporaryDirectory() as folder:
        for count in (200, 2000):
            catalogue = [*many_tools(cases, count - 1), REFUND]
            for url in (None, f"sqlite:///{folder}/{count}.db", *sys.argv[2:]):
                measure(url, catalogue, sample)
