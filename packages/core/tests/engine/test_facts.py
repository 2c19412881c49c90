"""Which call sets a fact, and which write makes it stale."""

import pytest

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

    def test_it_is_gone_once_its_call_is_undone(self, ruled):
        desk = ruled(OWN_ONLY, facts={"me": {"from": "create_note", "first": True}})
        desk.run("create_note", "c-1")
        assert closes(desk) == ["c-1"]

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
    desk.run("verify_identity", {"blocked": False, "verified": False})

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
