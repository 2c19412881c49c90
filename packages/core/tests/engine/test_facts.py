"""Which call sets a fact, and which write makes it stale."""

import pytest

from stalwart_agents import Guardrail

ALLOW = {"kind": "write", "allow": True}
ME = {"me": {"from": "find_customer_by_email", "first": True}}
OWN_ONLY = {"action": "close_account", "never": True, "unless": "customer_id == me"}
PRODUCTS = {"products": {"from": "get_product", "by": "product_id"}}


def closes(desk):
    return [name for name in ("c-1", "c-2") if desk.preview("close_account", customer_id=name).proceed]


class TestFirst:
    def test_each_user_has_their_own(self, ruled):
        desk = ruled(OWN_ONLY, facts=ME)
        for user, name in (("u-1", "c-1"), ("u-2", "c-2")):
            desk.having(user=user).run("find_customer_by_email", name)

        assert [closes(desk.having(user=user)) for user in ("u-1", "u-2")] == [["c-1"], ["c-2"]]

    def test_it_stands_when_the_user_becomes_known(self, ruled):
        desk = ruled(OWN_ONLY, facts=ME)
        desk.run("find_customer_by_email", "c-1")
        desk.having(user="u-1").run("find_customer_by_email", "c-2")

        assert closes(desk) == ["c-1"]

    def test_each_fact_has_its_own(self, ruled):
        facts = {"other": {"from": "find_customer_by_phone", "first": True}} | ME
        desk = ruled(OWN_ONLY | {"unless": "other != 'x' and customer_id == me"}, facts=facts)
        desk.run("find_customer_by_phone", "c-2")
        desk.run("find_customer_by_email", "c-1")

        assert closes(desk) == ["c-1"]

    def test_new_rules_find_it_afresh(self, ruled):
        desk = ruled(OWN_ONLY, facts=ME)
        desk.run("find_customer_by_email", "c-1")
        desk.run("find_customer_by_phone", "c-2")
        assert closes(desk) == ["c-1"]

        desk.rail.reload({"rules": [ALLOW, OWN_ONLY], "facts": {"me": ME["me"] | {"from": "find_customer_by_phone"}}})

        assert closes(desk) == ["c-2"]

    def test_a_call_in_doubt_or_an_empty_record_does_not_set_it(self, ruled):
        desk = ruled(OWN_ONLY, facts=ME)
        desk.rail.ran(desk.check("find_customer_by_email"), "unknown", "c-2")
        desk.run("find_customer_by_email", {})
        desk.run("find_customer_by_email", "c-1")

        assert closes(desk) == ["c-1"]

    @pytest.mark.parametrize("looked", [True, False])
    def test_it_is_gone_once_its_call_is_undone(self, ruled, looked):
        desk = ruled(OWN_ONLY, facts={"me": {"from": "create_note", "first": True}})
        for name in ("c-1", "c-2"):
            desk.run("create_note", name, title=name)
        assert not looked or closes(desk) == ["c-1"]

        desk.rail.check_undo(desk.rail.history("s-1")[0], {"tool": "delete_file"}, "s-1")

        assert closes(desk) == []


@pytest.mark.parametrize("adopted", [False, True])
def test_a_success_with_no_result_sets_no_fact(ruled, adopted):
    rule = {"action": "close_account", "never": True, "when": "state == 'frozen'"}
    desk = ruled(rule, facts={"state": {"from": "get_order"}})
    if adopted:
        desk.rail.adopt({"tool": "get_order"}, desk.context)
    else:
        desk.rail.ran(desk.check("get_order"))

    assert "is not known yet" in desk.check("close_account").reason


def test_one_denial_among_other_false_fields_is_a_no(ruled):
    desk = ruled({"action": "send_statement", "after": "verify_identity"})
    desk.run("verify_identity", {"blocked": False, "VERIFIED": False})

    assert desk.answer("send_statement") == "refuse"


@pytest.mark.parametrize(("product", "answer"), [("P-1", "allow"), ("P-2", "refuse"), ("P-3", "refuse")])
def test_a_table_holds_only_what_was_read_with_success(ruled, product, answer):
    desk = ruled({"action": "close_account", "never": True, "unless": f"'{product}' in products"}, facts=PRODUCTS)
    desk.run("get_product", {"price": 1}, product_id="P-1")
    desk.run("get_product", "Error: gone", product_id="P-2")

    assert desk.answer("close_account") == answer


def test_a_fact_needs_a_session_and_says_so(ruled):
    assert (
        "no `session`" in ruled(OWN_ONLY, facts=ME).having(session=None).check("close_account", customer_id="c").reason
    )


@pytest.mark.parametrize(
    ("earlier", "now", "answer"),
    [(13, "13", "allow"), ("13", 13, "allow"), (13, "#13", "refuse"), (1.5, "1.5", "refuse")],
)
def test_the_same_value_may_be_a_whole_number_or_its_digits_and_nothing_looser(ruled, earlier, now, answer):
    desk = ruled(
        {"action": "issue_refund", "when": {"currency_present": True}, "after": "issue_refund", "same": ["amount"]}
    )
    desk.run("issue_refund", "ok", amount=earlier)

    assert desk.answer("issue_refund", amount=now, currency="GBP") == answer


class TestVoiding:
    OPEN = {"order_id": "A", "open": True}  # noqa: RUF012
    RULE = {"action": "issue_refund", "never": True, "unless": "order.open"}  # noqa: RUF012

    @pytest.fixture
    def desk(self, ruled):
        return ruled(self.RULE, facts={"order": {"from": "get_order", "same": ["order_id"]}})

    def read(self, desk):
        desk.run("get_order", self.OPEN, order_id="A")

    def stands(self, desk):
        return desk.preview("issue_refund", order_id="A").proceed

    @pytest.mark.parametrize("name", ["order_id", "product_id"])
    def test_a_write_may_give_the_key_by_either_of_its_names(self, ruled, name):
        desk = ruled(self.RULE, facts={"order": {"from": "get_product", "same": {"order_id": "product_id"}}})
        desk.run("get_product", self.OPEN, product_id="A")
        assert self.stands(desk)

        desk.run("update_order", "ok", options={name: "A"})

        assert not self.stands(desk)

    @pytest.mark.parametrize(("seconds", "stands"), [(0, False), (600, False), (601, True)])
    def test_a_write_that_was_never_reported_is_running_for_ten_minutes(self, desk, seconds, stands):
        desk.check("cancel_order", order_id="A")
        desk.clock.time += seconds
        self.read(desk)

        assert self.stands(desk) == stands

    def test_a_later_write_is_later_whatever_time_it_gives(self, desk):
        self.read(desk)
        desk.having(now=desk.clock.time - 3600).check("cancel_order", order_id="A")

        assert not self.stands(desk)

    def test_a_write_in_doubt_that_turns_out_to_have_run_may_have_done_so_after_the_read(self, desk):
        write = desk.check("cancel_order", order_id="A")
        desk.rail.ran(write, "unknown")
        self.read(desk)
        assert self.stands(desk)

        desk.rail.ran(write)

        assert not self.stands(desk)

    def test_of_two_writes_in_parallel_neither_returns_the_latest_record(self, desk):
        self.read(desk)
        for write in [desk.check(tool, order_id="A") for tool in ("cancel_order", "update_order")]:
            desk.rail.ran(write, result=self.OPEN)

        assert not self.stands(desk)

    @pytest.mark.parametrize(
        ("outcome", "arguments", "stands"),
        [("ran", {"order_id": "A"}, True), ("unknown", {"order_id": "A"}, False), ("ran", {"options": OPEN}, False)],
    )
    def test_only_a_success_on_that_very_record_restates_it(self, desk, outcome, arguments, stands):
        self.read(desk)
        desk.rail.ran(desk.check("update_order", **arguments), outcome, self.OPEN)

        assert self.stands(desk) == stands

    @pytest.mark.parametrize(("currency", "stands"), [("GBP", True), ("EUR", False)])
    def test_a_record_is_restated_only_with_every_part_of_its_key(self, currency, stands):
        def get_price(order_id: str, currency: str): ...
        def issue_refund(order_id: str, currency: str): ...

        sheet = {
            "rules": [ALLOW, self.RULE],
            "facts": {"order": {"from": "get_price", "same": ["order_id", "currency"]}},
        }
        rail, key = (
            Guardrail([get_price, issue_refund], sheet, checks=["rules"], record=False),
            {"order_id": "A", "currency": "GBP"},
        )
        for tool, returned in (("get_price", "GBP"), ("issue_refund", currency)):
            verdict = rail.check_call({"tool": tool, "arguments": key}, {"session": "s"})
            rail.ran(verdict, result=self.OPEN | {"currency": returned})

        assert rail.preview({"tool": "issue_refund", "arguments": key}, {"session": "s"}).proceed == stands

    def test_each_fact_and_each_version_of_it_has_its_own_key(self, ruled):
        product = {"from": "get_product", "same": {"order_id": "product_id"}}
        facts = {"order": {"from": "get_order", "same": ["order_id"]}, "product": product}
        for reloaded in (False, True):
            desk = ruled(self.RULE | {"unless": "order.open and product.open"}, facts=facts)
            self.read(desk)
            desk.run("get_product", self.OPEN, product_id="A")
            assert self.stands(desk)
            if reloaded:
                desk.rail.reload({"rules": [ALLOW, self.RULE], "facts": {"order": product}})

            desk.run("update_order", "ok", options={"product_id": "A"})

            assert not self.stands(desk)

    @pytest.mark.parametrize(("others", "stands"), [("BCD", True), ("BCDE", False)])
    def test_a_write_with_too_many_keys_voids_every_record(self, desk, monkeypatch, others, stands):
        monkeypatch.setattr("stalwart_agents.guardrails.voiding.MAX_KEYS", 3)
        self.read(desk)
        desk.run("cancel_orders", "ok", order_ids=list(others))

        assert self.stands(desk) == stands

    @pytest.mark.parametrize(("names", "stands"), [(["A", "B"], True), (["A", "B", "C"], False)])
    def test_a_record_with_too_many_keys_is_voided_by_a_write_to_any(self, ruled, monkeypatch, names, stands):
        monkeypatch.setattr("stalwart_agents.guardrails.voiding.MAX_KEYS", 3)
        facts = {"order": {"from": "update_order", "same": {"order_ids": "product_ids"}}}
        desk = ruled(self.RULE | {"action": "cancel_orders"}, facts=facts)
        desk.run("update_order", self.OPEN, product_ids=names)
        desk.run("update_order", "ok", product_ids=["Z"])

        assert desk.preview("cancel_orders", order_ids=names).proceed == stands
