"""Generated conversations: whatever is said and decided, the tools, the ledger and the replies agree."""

import random
from collections import Counter
from itertools import count

import pytest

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
