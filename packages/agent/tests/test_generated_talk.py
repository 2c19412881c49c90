"""Generated conversations: whatever is said and decided, the tools, the ledger and the replies agree."""

import random
from collections import Counter
from itertools import count

import pytest
from langchain_core.tracers.context import collect_runs

from stalwart_agents import ApprovalError, ModelUnavailable

WORDS = {"reserve": "reserve stock", "release": "reserve stock", "open": "open account"}
TOOLS = {"reserve": "reserve_stock", "release": "release_stock", "open": "open_account"}


@pytest.mark.parametrize("seed", range(6))
def test_each_write_runs_once_on_its_own_users_yes_and_is_told(shop, seed):
    pick, ids = random.Random(seed), map(str, count(100))

    def model(messages):
        if pick.random() < 0.1:
            raise OSError("down")
        names = pick.choices(["reserve_stock", "open_account", "get_order", "nope"], k=pick.randint(0, 3))
        return [{"name": name, "args": {"order_id": next(ids)}} for name in names] or "Well."

    def act(user):
        said = pick.choice(
            [
                f"reserve the stock for order {next(ids)} and open the account for order {next(ids)}",
                f"reserve the stock for order {next(ids)} if you can",
                *("hm", "show order 7", "yes", "yes", "yes", "no"),
                *("approve", "approve", "skip", "cancel_all"),
            ]
        )
        decides = said in ("approve", "skip", "cancel_all")
        return said, lambda: desk.confirm(user, said) if decides else desk.chat(said, user)

    desk = shop.agent(model=model, on_unread="model", replies={"composer": "template"})
    for _ in range(50):
        user, before = pick.choice("ab"), len(shop.done)
        shop.trouble = RuntimeError() if pick.random() < 0.3 else None
        first = [(each.tool, each.arguments["order_id"]) for each in desk.waiting(user)[:1]]
        said, run = act(user)
        try:
            text = run().text
        except (ApprovalError, ModelUnavailable):
            text = None

        new = shop.done[before:]
        writes = [(TOOLS[what], order) for what, order in new if what != "release"]
        assert writes in ([], first if said in ("yes", "approve") else [])
        assert text is None or all(f"{WORDS[what]} (order id {order})" in text for what, order in new)
        assert {each["id"] for each in desk.rail.pending()} == {each.id for who in "ab" for each in desk.waiting(who)}

    assert set(Counter(shop.done).values()) == {1}
    history = (call for user in "ab" for call in desk.rail.history(desk.conversation(user).session))
    ran = [(call.tool, call.arguments["order_id"]) for call in history if call.outcome == "ran" and call.kind != "read"]
    assert sorted(ran) == sorted((TOOLS[what], order) for what, order in shop.done)


@pytest.mark.parametrize(("seed", "sort"), [(0, "memory"), (1, "memory"), (2, "sqlite"), (3, "postgres")])
def test_a_turn_goes_alike_with_and_without_the_graphs_loop(shop, new_storage, seed, sort):
    rules = [
        {"action": ["reserve_stock", "open_account", "issue_refund"], "allow": True},
        {"action": "issue_refund", "requires_confirmation": True, "when": {"amount_over": 50}},
        {"action": "issue_refund", "never": True, "when": {"amount_over": 500}},
    ]

    def talk():
        pick, desk, shop.done = random.Random(seed), shop.agent(*rules, storage=new_storage(sort), max_steps=7), []
        for _ in range(30):
            order, shop.trouble = pick.randint(1, 9), pick.choice([None, None, RuntimeError(), "Error: full"])
            steps = [f"{verb} order {order}" for verb in ("reserve the stock for", "open the account for", "show")]
            steps += [f"refund ${pick.choice([5, 80, 900])} on order {order}", "show order 404"]
            said = pick.choice([" and ".join(pick.sample(steps, pick.randint(1, 3)))] * 3 + ["yes", "no", "hm"])
            reply = desk.chat(said, "u")
            yield reply.text, reply.failed, reply.rated, [each.arguments for each in reply.waiting], list(shop.done)

    direct = list(talk())
    with collect_runs() as traced:
        assert list(talk()) == direct
    assert len(traced.traced_runs) >= 25


def test_a_call_whose_answer_changes_after_its_preview_is_still_asked_about(shop, monkeypatch):
    monkeypatch.setattr("stalwart_agent.direct._would_ask", lambda *_: False)
    desk = shop.agent()

    (waiting,) = desk.chat("show order 7 and refund $5 on order 7", "u").waiting

    assert [each["id"] for each in desk.rail.pending()] == [waiting.id]
    assert desk.confirm("u").text.count("shipped") == len(shop.done) == 1
