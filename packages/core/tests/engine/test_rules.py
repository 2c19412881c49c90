from decimal import Decimal

import pytest

from stalwart_agents.guardrails import Guardrail

pytestmark = pytest.mark.every_ledger

ORDER = {"order_id": "A-1", "owner": "c-1", "status": "open", "total": 100}
FACTS = {"me": {"from": "find_customer_*", "first": True}, "order": {"from": "get_order", "same": ["order_id"]}}
OWN_OPEN = {
    "action": ["cancel_order", "issue_refund"],
    "never": True,
    "unless": "order.owner == me and order.status == 'open'",
}
VERIFIED = {"action": "send_statement", "after": ["verify_identity"], "same": ["customer_id"]}


@pytest.mark.parametrize(
    ("arguments", "allowing", "restricting"),
    [
        ({"amount": 200}, "allow", "allow"),
        ({"amount": "50.00"}, "allow", "allow"),
        ({"amount": 200.01}, "confirm", "refuse"),
        ({"amount": "a lot"}, "confirm", "refuse"),
        ({}, "confirm", "refuse"),
    ],
)
def test_in_doubt_a_restricting_rule_applies_and_an_allowing_one_does_not(
    shop, ruled, arguments, allowing, restricting
):
    allows = shop({"action": "issue_refund", "allow": True, "when": {"amount_at_most": 200}}, checks=["rules"])
    restricts = ruled({"action": "issue_refund", "never": True, "when": {"amount_over": 200}})

    assert (allows.answer("issue_refund", **arguments), restricts.answer("issue_refund", **arguments)) == (
        allowing,
        restricting,
    )


@pytest.mark.parametrize("value", [False, "false", "true", 1, None])
def test_only_the_hosts_true_meets_requires(ruled, value):
    desk = ruled({"action": "issue_refund", "requires": ["signed_off"]}).say("signed_off is true")

    assert desk.having(facts={"signed_off": value}).answer("issue_refund") == "refuse"
    assert desk.having(facts={"signed_off": True}).answer("issue_refund") == "allow"


def test_the_host_cannot_supply_a_fact_that_tools_establish(ruled):
    desk = ruled(
        {"action": "issue_refund", "requires": "known"}, facts={"known": {"from": "verify_identity", "field": "match"}}
    )

    assert desk.having(facts={"known": True}).answer("issue_refund") == "refuse"
    desk.run("verify_identity", {"match": False})
    assert desk.answer("issue_refund") == "refuse"
    desk.run("verify_identity", {"match": True})
    assert desk.answer("issue_refund") == "allow"


def test_a_rule_gives_its_own_reason_and_name(ruled):
    verdict = ruled({"id": "keep", "action": "close_*", "never": True, "reason": "Accounts stay open."}).check(
        "close_account"
    )

    assert (verdict.rule, verdict.reason) == ("keep", "Accounts stay open.")


def test_write_selects_what_sends_out_too_and_a_rule_can_restrict_a_read(ruled):
    desk = ruled(
        {"kind": "write", "having": "amount", "never": True}, {"action": "read_salaries", "requires_confirmation": True}
    )

    answers = [desk.answer(tool) for tool in ("send_payment", "issue_refund", "cancel_order", "read_salaries")]

    assert answers == ["refuse", "refuse", "allow", "confirm"]


def test_a_server_selects_its_own_tools_only():
    listing = {
        "staging": [{"name": "drop_table", "inputSchema": {}}],
        "live": [{"name": "drop_index", "inputSchema": {}}],
    }
    rail = Guardrail(listing, [{"server": "live", "never": True}])

    assert [rail.preview({"tool": tool}).decision for tool in ("drop_table", "drop_index")] == ["confirm", "refuse"]


def test_a_budget_holds_the_hosts_usage(ruled):
    desk = ruled({"action": "*", "budget": {"tokens": 1000}})

    answers = [desk.having(usage=usage).answer("list_orders") for usage in ({"tokens": 1000}, {"tokens": 1001}, {})]

    assert answers == ["allow", "refuse", "refuse"]


class TestAfter:
    def test_one_customer_unlocks_no_other_and_one_session_no_other(self, ruled):
        desk = ruled(VERIFIED)
        assert (
            "call `verify_identity` with the same `customer_id` first"
            in desk.check("send_statement", customer_id="c-1").reason
        )

        desk.run("verify_identity", "ok", customer_id="c-1")

        assert desk.answer("send_statement", customer_id="c-1") == "allow"
        assert desk.answer("send_statement", customer_id="c-2") == "refuse"
        assert desk.answer("send_statement", customer_id="C-1") == "refuse"
        assert desk.answer("send_statement") == "refuse"
        assert desk.having(session="s-2").answer("send_statement", customer_id="c-1") == "refuse"

    def test_one_users_check_does_not_count_for_another_in_the_same_session(self, ruled):
        desk = ruled(VERIFIED)
        desk.having(user="u-1").run("verify_identity", "ok", customer_id="c-1")

        assert desk.having(user="u-2").answer("send_statement", customer_id="c-1") == "refuse"

    @pytest.mark.parametrize(
        "report",
        [
            None,
            {"outcome": "failed"},
            {"outcome": "unknown"},
            {"result": "Error: no such customer"},
            {"result": "ValueError: bad id"},
            {"result": {"error": "timeout"}},
            {"result": {"content": [{"type": "text", "text": "fine"}], "isError": True}},
        ],
    )
    def test_only_a_success_counts(self, ruled, report):
        desk = ruled(VERIFIED)
        verdict = desk.check("verify_identity", customer_id="c-1")
        if report:
            desk.rail.ran(verdict, **report)

        assert desk.answer("send_statement", customer_id="c-1") == "refuse"

    def test_no_session_is_no_history(self, ruled):
        desk = ruled(
            VERIFIED,
            {"action": "issue_refund", "limit": {"calls": 5}},
            {"action": "send_email", "not_after": "read_salaries"},
        )
        nobody = desk.having(session=None)
        nobody.run("verify_identity", "ok", customer_id="c-1")

        for verdict in (
            nobody.check("send_statement", customer_id="c-1"),
            nobody.check("issue_refund"),
            nobody.check("send_email"),
        ):
            assert verdict.decision == "refuse"
            assert "`session`" in verdict.reason

    def test_a_list_needs_every_step_and_any_of_needs_one(self, ruled):
        desk = ruled(
            {
                "action": "close_account",
                "after": ["list_orders", {"any_of": ["find_customer_by_email", "find_customer_by_phone"]}],
            }
        )
        desk.run("find_customer_by_phone", "c-1")
        assert desk.answer("close_account") == "refuse"

        desk.run("list_orders", [])

        assert desk.answer("close_account") == "allow"

    def test_the_latest_result_must_pass_the_test(self, ruled):
        desk = ruled({"action": "close_account", "after": {"action": "verify_identity", "when": "result.score >= 0.9"}})
        answers = []
        for result in ({"score": 0.5}, {"score": 0.9}, {"score": 0.2}, "unsure"):
            desk.run("verify_identity", result)
            answers.append(desk.answer("close_account"))

        assert answers == ["refuse", "allow", "refuse", "refuse"]


class TestOutcomesFromResults:
    @pytest.mark.parametrize("key", ["c1", "verify_identity"])
    def test_a_result_under_the_calls_id_or_tool_is_its_outcome(self, ruled, key):
        desk = ruled(VERIFIED)
        desk.check("verify_identity", call_id="c1", customer_id="c-1")

        assert desk.having(results={key: "ok"}).answer("send_statement", customer_id="c-1") == "allow"

    def test_a_result_that_matches_no_call_unlocks_nothing(self, ruled):
        desk = ruled({"action": "send_statement", "after": "verify_identity"}).having(results={"verify_identity": "ok"})
        assert desk.answer("send_statement") == "refuse"

        desk.check("verify_identity")

        assert desk.answer("send_statement") == "refuse"

    @pytest.mark.parametrize("key", ["call_0", "verify_identity"])
    def test_a_call_that_never_ran_does_not_inherit_an_older_result(self, ruled, key):
        desk = ruled(VERIFIED)
        desk.check("verify_identity", call_id="call_0", customer_id="c-1")
        desk.having(results={key: {"ok": True}}).check("verify_identity", call_id="call_0", customer_id="c-2")

        rebuilt = desk.having(results={key: {"ok": True}})

        assert [rebuilt.answer("send_statement", customer_id=name) for name in ("c-1", "c-2")] == ["allow", "refuse"]

    def test_a_result_overwritten_in_place_answers_the_new_call(self, ruled):
        results = {}
        desk = ruled(VERIFIED, storage=None).having(results=results)
        for customer in ("c-1", "c-2"):
            desk.check("verify_identity", call_id="call_0", customer_id=customer)
            results["call_0"] = {"ok": True}
        desk.check("verify_identity", call_id="call_0", customer_id="c-3")
        results["call_0"]["ok"] = False

        assert [desk.answer("send_statement", customer_id=name) for name in ("c-1", "c-2", "c-3")] == [
            "allow",
            "allow",
            "refuse",
        ]

    def test_a_result_that_could_answer_either_of_two_calls_answers_neither(self, ruled):
        desk = ruled(VERIFIED)
        for customer in ("c-1", "c-2"):
            desk.check("verify_identity", customer_id=customer)

        told = desk.having(results={"verify_identity": "ok"})

        assert {told.answer("send_statement", customer_id=name) for name in ("c-1", "c-2")} == {"refuse"}


class TestFacts:
    @pytest.fixture
    def desk(self, ruled):
        desk = ruled(OWN_OPEN, facts=FACTS)
        desk.run("find_customer_by_email", "c-1")
        desk.run("get_order", ORDER, order_id="A-1")
        return desk

    def test_a_missing_fact_names_the_tool_to_call(self, desk):
        verdict = desk.check("cancel_order", order_id="B-2")

        assert verdict.decision == "refuse"
        assert "call `get_order` with the same `order_id` first" in verdict.reason

    def test_the_first_identity_stands(self, desk):
        desk.run("find_customer_by_phone", "c-2")
        desk.run("get_order", ORDER | {"order_id": "B-2", "owner": "c-2"}, order_id="B-2")

        assert [desk.answer("cancel_order", order_id=name) for name in ("B-2", "A-1")] == ["refuse", "allow"]

    @pytest.mark.parametrize("result", ["done", {"status": "open"}, "Error: timeout"])
    @pytest.mark.parametrize(
        "write", [("update_order", {"order_id": "a-1"}), ("cancel_orders", {"order_ids": ["A-1"]})]
    )
    def test_a_write_with_the_same_key_voids_a_fact_until_it_is_read_again(self, desk, write, result):
        desk.run(write[0], result, **write[1])

        assert "call `get_order` with the same `order_id` again" in desk.check("cancel_order", order_id="A-1").reason
        desk.run("get_order", ORDER, order_id="A-1")
        assert desk.answer("cancel_order", order_id="A-1") == "allow"

    def test_a_failed_write_or_one_to_another_record_voids_nothing(self, desk):
        desk.rail.ran(desk.check("update_order", order_id="A-1"), "failed")
        desk.run("update_order", "done", order_id="B-2")

        assert desk.answer("cancel_order", order_id="A-1") == "allow"

    @pytest.mark.parametrize(("status", "answer"), [("open", "allow"), ("shipped", "refuse")])
    def test_a_write_that_returns_the_record_refreshes_it(self, desk, status, answer):
        desk.run("update_order", ORDER | {"status": status}, order_id="A-1")

        assert desk.answer("cancel_order", order_id="A-1") == answer

    def test_two_writes_in_parallel_cannot_both_rely_on_one_read(self, desk):
        assert [desk.answer(tool, order_id="A-1") for tool in ("cancel_order", "issue_refund")] == ["allow", "refuse"]

    def test_a_read_made_while_a_write_was_running_is_stale(self, desk):
        write = desk.check("update_order", order_id="A-1")
        desk.run("get_order", ORDER, order_id="A-1")
        desk.rail.ran(write, result="done")

        assert desk.answer("cancel_order", order_id="A-1") == "refuse"

    def test_a_table_holds_one_result_for_each_key(self, ruled):
        rule = {"action": "update_order", "never": True, "unless": "all(products[p].stock > 0 for p in product_ids)"}
        desk = ruled(rule, facts={"products": {"from": "get_product", "by": "product_id"}})
        for product, stock in (("P-1", 3), ("P-2", 0)):
            desk.run("get_product", {"stock": stock}, product_id=product)

        assert desk.answer("update_order", product_ids=["P-1", "P-2"]) == "refuse"
        assert "call `get_product`" in desk.check("update_order", product_ids=["P-1", "P-3"]).reason
        assert desk.answer("update_order", product_ids=["P-1"]) == "allow"


class TestNotAfter:
    def test_it_counts_whatever_may_have_happened(self, ruled):
        desk = ruled({"kind": "sends_out", "not_after": ["read_salaries"]})
        read = desk.check("read_salaries")
        assert (desk.answer("send_email"), desk.answer("create_note")) == ("refuse", "allow")

        desk.rail.ran(read, "failed")

        assert desk.answer("send_email") == "allow"
        assert desk.having(results={"read_salaries": [1]}).answer("send_email") == "refuse"

    def test_a_mark_is_set_only_where_its_rule_applies(self, ruled):
        desk = ruled(
            {"action": "read_file", "when": {"path_like": "hr/*"}, "marks": "hr"},
            {"kind": "sends_out", "not_after": {"mark": "hr"}},
        )
        desk.run("read_file", "hello", path="docs/a.txt")
        assert desk.answer("send_email") == "allow"

        desk.run("read_file", "hello", path="hr/a.txt")

        assert desk.answer("send_email") == "refuse"
        assert desk.having(session="s-2", labels=["hr"]).answer("send_email") == "refuse"

    def test_new_rules_see_old_history(self, ruled):
        desk = ruled()
        desk.run("read_file", "hello", path="hr/a.txt")
        desk.run("issue_refund", "done", amount=80)

        desk.rail.reload(
            [
                {"action": "read_file", "when": {"path_like": "hr/*"}, "marks": "hr"},
                {"kind": "sends_out", "not_after": {"mark": "hr"}},
                {"action": "issue_refund", "allow": True, "limit": {"sum": "amount", "at_most": 100}},
            ]
        )

        assert [
            desk.answer("send_email"),
            desk.answer("issue_refund", amount=21),
            desk.answer("issue_refund", amount=20),
        ] == ["refuse", "refuse", "allow"]


class TestLimits:
    @staticmethod
    def limited(ruled, action="issue_refund", **limit):
        return ruled({"action": action, "limit": limit})

    def test_sums_are_exact_and_count_on_admission(self, ruled):
        desk = self.limited(ruled, sum="amount", at_most=Decimal("0.3"))

        assert [desk.answer("issue_refund", amount=amount) for amount in (0.1, "0.20", 1e-30)] == [
            "allow",
            "allow",
            "refuse",
        ]

    @pytest.mark.parametrize(
        ("report", "answer"),
        [
            ({"outcome": "failed"}, "allow"),
            ({"outcome": "unknown"}, "refuse"),
            ({"result": "Error: bad gateway"}, "refuse"),
        ],
    )
    @pytest.mark.parametrize("per", ["session", "user"])
    def test_only_a_known_failure_releases(self, ruled, report, answer, per):
        desk = self.limited(ruled, sum="amount", at_most=100, per=per).having(user="u")
        verdict = desk.check("issue_refund", amount=100)
        desk.rail.ran(verdict, **report)
        desk.rail.ran(verdict, **report)

        assert desk.answer("issue_refund", amount=101) == "refuse"
        assert desk.answer("issue_refund", amount=100) == answer

    @pytest.mark.parametrize("arguments", [{"amount": -5}, {"amount": "-5"}, {"amount": "lots"}, {}])
    def test_an_amount_that_cannot_be_added_is_refused(self, ruled, arguments):
        assert self.limited(ruled, sum="amount", at_most=100).answer("issue_refund", **arguments) == "refuse"

    def test_a_users_total_outlives_sessions_and_leaves_its_window(self, ruled):
        desk = self.limited(ruled, sum="amount", at_most=100, per="user", within="24h")
        mine = desk.having(user="u-1")
        mine.check("issue_refund", amount=70)
        desk.rail.end("s-1")
        desk.clock.time += 86_399

        assert "30 is left" in mine.having(session="s-2").check("issue_refund", amount=31).reason
        assert desk.having(session="s-3", user="u-2").answer("issue_refund", amount=100) == "allow"
        assert "`user`" in desk.having(session="s-4").check("issue_refund", amount=1).reason
        desk.clock.time += 1
        assert mine.having(session="s-2").answer("issue_refund", amount=100) == "allow"

    def test_once_for_each_order_holds_across_sessions_and_spellings(self, ruled):
        desk = self.limited(ruled, ["issue_refund", "cancel_order"], calls=1, per=["order_id"])
        desk.check("issue_refund", order_id="W-1")

        elsewhere = desk.having(session="s-2")

        assert [elsewhere.answer("cancel_order", order_id=name) for name in ("#w-1 ", "W-2")] == ["refuse", "allow"]
        assert elsewhere.answer("cancel_order") == "refuse"

    def test_session_and_an_argument_can_be_combined(self, ruled):
        desk = self.limited(ruled, calls=1, per=["session", "order_id"])

        answers = [desk.having(session=session).answer("issue_refund", order_id="W-1") for session in ("a", "b", "a")]

        assert answers == ["allow", "allow", "refuse"]

    def test_only_the_calls_that_the_rule_covers_count(self, ruled):
        desk = ruled({"action": "issue_refund", "when": {"currency": "GBP"}, "limit": {"calls": 1}})

        assert [desk.answer("issue_refund", currency=name) for name in ("EUR", "GBP", "EUR", "GBP")] == [
            "allow"
        ] * 3 + ["refuse"]

    def test_tools_that_count_in_different_units_share_a_scaled_limit(self, ruled):
        desk = self.limited(ruled, ["charge_card", "issue_refund"], sum="amount", at_most=100, scaled=True)

        assert desk.answer("charge_card", amount=6000) == "allow"
        assert [desk.answer("issue_refund", amount=amount) for amount in (40.01, 40)] == ["refuse", "allow"]

    def test_an_earlier_call_with_no_amount_makes_the_total_unknown(self, ruled):
        desk = ruled()
        desk.check("issue_refund", order_id="A-1")
        desk.rail.reload([{"action": "issue_refund", "allow": True, "limit": {"sum": "amount", "at_most": 100}}])

        assert desk.answer("issue_refund", amount=1) == "confirm"


class TestShadow:
    def test_shadow_mode_blocks_nothing_and_says_what_it_would_have_done(self, shop):
        desk = shop({"action": "close_account", "never": True}, mode="shadow", on_fail={"confirm": "exception"})

        verdicts = [
            desk.check("close_account"),
            desk.check("issue_refund"),
            desk.check("nope"),
            desk.having(now="?").check("list_orders"),
        ]

        assert [(v.proceed, v.action, v.would.decision) for v in verdicts] == [
            (True, "shadow", d) for d in ("refuse", "confirm", "refuse", "refuse")
        ]
        for verdict in verdicts:
            desk.rail.ran(verdict, result="done")
        assert desk.rail.pending() == []

    def test_a_shadow_rule_neither_stops_nor_allows_nor_marks(self, shop):
        desk = shop(
            {"action": "list_orders", "never": True, "shadow": True},
            {"action": "close_account", "allow": True, "shadow": True},
            {"action": "read_salaries", "marks": "pay", "shadow": True},
            {"action": "get_order", "not_after": {"mark": "pay"}},
            checks=["rules"],
        )
        desk.check("read_salaries")

        stopped, allowed = desk.check("list_orders"), desk.check("close_account")

        assert (stopped.decision, stopped.would.decision, stopped.would.rule) == (
            "allow",
            "refuse",
            "list_orders:never",
        )
        assert (allowed.decision, allowed.would.decision) == ("confirm", "allow")
        assert desk.answer("get_order") == "allow"


@pytest.mark.parametrize("test", ["startswith(path, 'api') == true", "true in [startswith(path, 'api')]"])
def test_a_test_that_is_used_as_a_value_still_doubts_another_letter_case(ruled, test):
    desk = ruled({"action": "read_file", "never": True, "when": test})

    assert [desk.answer("read_file", path=path) for path in ("api/a", "API/a", "web/a")] == [
        "refuse",
        "refuse",
        "allow",
    ]
