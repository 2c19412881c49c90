import json
import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import sqlalchemy as sa

from stalwart_agents.ledger.tables import audit
from stalwart_agents.rollback import rollback
from stalwart_server.console import tally
from stalwart_server.console.chart import PERIODS
from stalwart_server.console.tables import mentions

LINKS = r'href="/console/decisions/(\d+)"'
CONTEXT = {"turns": ["Refund 480 on order 4411."], "session": "chat-1", "user": "u-17"}


def refund(amount):
    return {"tool": "issue_refund", "arguments": {"order_id": "4411", "amount": amount}}


def row(id, at, tool="get_order", rule="read", decision="allow"):
    event = {"event": "decision", "decision_id": f"{id:024}", "check": "rules"}
    body = json.dumps(event | {"tool": tool, "rule": rule, "decision": decision})
    return {"id": id, "at": at, "event": "decision", "body": body}


def append(operator, *rows):
    with operator.service.store.transaction("test") as transaction:
        transaction.execute(sa.insert(audit), list(rows))


def totals(page):
    return [int(number) for number in re.findall(r"<b>(\d+)</b>", page)]


def test_counts_and_lists_agree_with_reading_the_whole_trail(replica, database, monkeypatch):
    monkeypatch.setattr(tally, "BLOCK", 4)
    monkeypatch.setattr(tally, "_AT_ONCE", 7)
    monkeypatch.setattr("stalwart_server.console.decisions._NEAR", 1)
    now, chance, operator = time.time(), random.Random(12), replica(database)
    monkeypatch.setattr(time, "time", lambda: now)
    sorts = {"tool": ["a", "b", "100%_\0"], "rule": ["a", "c"], "decision": ["allow", "confirm", "refuse"]}
    made = {
        id: (now - chance.expovariate(1 / 400_000), {key: chance.choice(among) for key, among in sorts.items()})
        for id in range(1, 151)
    }
    rows = [row(id, at, **sort) for id, (at, sort) in made.items()]
    for start in range(0, 150, 50):  # Two replicas count at once, while the trail grows.
        append(operator, *rows[start : start + 50])
        with ThreadPoolExecutor() as pool:
            assert list(pool.map(tally.catch_up, [operator.service.store] * 2, [60, 60])) == [0, 0]

    for period in [*PERIODS] * 3:
        chosen = {key: chance.choice(among) for key, among in sorts.items() if chance.random() < 0.4}
        since = PERIODS[period].first_hour(now) * 3600
        expected = [id for id, (at, sort) in made.items() if at >= since and chosen.items() <= sort.items()]
        counts = Counter(made[id][1]["decision"] for id in expected)
        path = "decisions?" + urlencode({"period": period, **chosen}).replace("%00", "%5Cu0000")

        assert list(map(int, operator.follow(path, LINKS))) == expected[::-1]
        page = operator.get(path).text
        assert totals(page) == ([counts[each] for each in sorts["decision"]] if expected else [])
        bars = re.findall(r"<svg><title>.*?: (\d+) allowed, (\d+) asked, (\d+) refused", page)
        tall = Counter(int(made[id][0] - since) // (3600 * PERIODS[period].hours) for id in expected)
        assert +Counter({place: sum(map(int, bar)) for place, bar in enumerate(bars)}) == tall


def test_a_decision_that_commits_late_is_still_counted(replica, new_storage):
    operator, now = replica(new_storage("postgres")), time.time()
    with operator.service.store.transaction("slow") as slow:
        slow.execute(sa.insert(audit), row(2, now))
        append(operator, row(1, now), row(3, now))
        assert "About 2 events" in operator.read("decisions")

    assert operator.follow("decisions", LINKS) == ["3", "2", "1"]
    assert "yet to be counted" not in operator.read("decisions")


def test_an_id_that_never_comes_is_not_waited_for(replica, storage):
    operator = replica(storage)
    append(operator, row(5, time.time() - tally.SETTLED - 1), row(6, time.time()))

    assert operator.follow("decisions", LINKS) == ["6", "5"]


def test_a_running_server_counts_with_nobody_looking(replica, storage, monkeypatch):
    monkeypatch.setattr(tally, "EVERY", 0.1)
    operator, deadline = replica(storage), time.monotonic() + 30
    append(operator, row(1, time.time()))

    while (behind := tally.catch_up(operator.service.store, -1)) and time.monotonic() < deadline:
        time.sleep(0.02)

    assert behind == 0


def test_a_decision_is_explained_with_what_followed_after_its_session_has_ended(replica, guardrail, database):
    operator, rail = replica(database), guardrail(database)
    asked = rail.check_call(refund(480), CONTEXT)
    token = rail.approve(asked.confirmation, by="staff-9", roles=["supervisor"])
    rail.ran(rail.check_call(refund(480), CONTEXT | {"confirmation": token}))
    rail.end("chat-1")

    page = operator.read(f"decisions/find?id={asked.decision_id[:10].upper()}")

    for said in ("asked about", "large-refunds said confirm, having read amount", "yes, from staff-9", "it ran"):
        assert said in page
    assert '"4411"' not in page


def test_refusals_made_up_tools_and_cancellations_are_explained(replica, guardrail, storage):
    operator, rail = replica(storage), guardrail(storage)
    calls = [refund(5000), {"tool": "one", "arguments": {}}, {"tool": "two", "arguments": {}}, refund(480)]
    refused, made_up, _, cancelled = (rail.check_call(call, CONTEXT).decision_id for call in calls)
    rollback(rail, CONTEXT)

    assert "refund-ceiling said refuse" in operator.read(f"decisions/find?id={refused}")
    assert "a tool not in the list" in operator.read(f"decisions/find?id={made_up}")
    assert "cancelled by a rollback" in operator.read(f"decisions/find?id={cancelled}")
    assert totals(operator.get("decisions?tool=?").text) == [0, 0, 2]


def test_a_decision_is_found_by_the_index_and_also_where_that_lacks_it(replica, guardrail, database):
    operator, rail = replica(database), guardrail(database)
    first, _ = (rail.check_call(refund(amount), CONTEXT).decision_id for amount in (5000, 6000))
    found = operator.get(f"decisions/find?id={first[:8]}").url.path

    with operator.service.store.transaction("test") as transaction:
        assert (first, 1) in transaction.execute(sa.delete(mentions).returning(mentions))

    assert operator.get(f"decisions/find?id={first}").url.path == found == "/console/decisions/1"
