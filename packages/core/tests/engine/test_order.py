"""Order rules, `requires` and sums, where several tools, rules or versions of the rules meet."""

import pytest

ALLOW = {"kind": "write", "allow": True}
NO_LEAKS = {"action": "send_email", "not_after": {"mark": "pay"}}
MARKS = {"action": "read_salaries", "marks": "pay"}
FINDERS = ["find_customer_by_email", "find_customer_by_phone"]


@pytest.mark.parametrize("tools", [FINDERS, FINDERS[::-1]])
@pytest.mark.parametrize(("results", "answer"), [((True, False), "refuse"), ((False, True), "allow")])
def test_the_latest_success_of_any_of_a_steps_tools_counts(ruled, tools, results, answer):
    desk = ruled({"action": "send_statement", "after": "find_customer_*"})
    desk.run(FINDERS[0], True)
    for tool, result in zip(tools, results, strict=True):
        desk.run(tool, result)

    assert desk.answer("send_statement") == answer


@pytest.mark.parametrize(("me", "answer"), [("u-1", "allow"), ("u-2", "refuse")])
def test_a_steps_test_reads_facts_and_the_user_beside_the_result(ruled, me, answer):
    step = {"action": "verify_identity", "when": "result == me and result == session.user"}
    desk = ruled({"action": "send_statement", "after": step}, facts={"me": {"from": FINDERS[0]}}).having(user="u-1")
    desk.run(FINDERS[0], me)
    desk.run("verify_identity", "u-1")

    assert desk.answer("send_statement") == answer


@pytest.mark.parametrize("result", [0, [], "", " False", "No", "none", "NULL", {"verified": False}])
def test_a_fact_that_is_empty_or_a_no_does_not_meet_requires(ruled, result):
    facts = {"checked": {"from": ["verify_identity", "get_order"]}}
    desk = ruled({"action": "send_statement", "requires": "checked"}, facts=facts)
    desk.run("verify_identity", result)

    assert desk.answer("send_statement") == "refuse"


class TestMarks:
    def test_a_marking_tool_that_ran_unchecked_counts(self, ruled):
        assert ruled(MARKS, NO_LEAKS).having(results={"read_salaries": [1]}).answer("send_email") == "refuse"

    def test_one_that_failed_does_not(self, ruled):
        desk = ruled(MARKS, NO_LEAKS)
        desk.rail.ran(desk.check("read_salaries"), "failed")

        assert desk.answer("send_email") == "allow"

    def test_each_mark_is_looked_for_on_its_own(self, ruled):
        desk = ruled(
            MARKS,
            {**NO_LEAKS, "not_after": [{"mark": "card"}, {"mark": "pay"}]},
            MARKS | {"action": "list_payments", "marks": "card"},
        )
        desk.run("read_salaries", "ok")

        assert desk.answer("send_email") == "refuse"

    @pytest.mark.parametrize(("ended", "answer"), [(False, "refuse"), (True, "confirm")])
    def test_a_new_rule_marks_calls_that_were_looked_at_before(self, ruled, ended, answer):
        other = MARKS | {"action": "list_payments"}
        desk = ruled(other, NO_LEAKS)
        desk.run("read_salaries", "ok")
        assert desk.answer("send_email") == "allow"
        if ended:
            desk.rail.end("s-1")

        desk.rail.reload([ALLOW, other, MARKS, NO_LEAKS])

        assert desk.answer("send_email") == answer

    def test_a_shadow_mark_is_seen_by_shadow_rules_alone(self, ruled):
        shadows = ({**rule, "shadow": True} for rule in (MARKS, NO_LEAKS))
        desk = ruled(*shadows, NO_LEAKS, MARKS | {"action": "list_payments"})
        desk.run("read_salaries", "ok")

        verdict = desk.having(results={"read_salaries": "ok"}).check("send_email")

        assert (verdict.decision, verdict.would.decision) == ("allow", "refuse")


class TestSums:
    def test_an_earlier_negative_amount_makes_no_room(self, ruled):
        desk = ruled()
        desk.check("issue_refund", amount=-50)
        desk.rail.reload([ALLOW, {"action": "issue_refund", "limit": {"sum": "amount", "at_most": 10}}])

        assert [desk.answer("issue_refund", amount=amount) for amount in (11, 10, 0)] == ["refuse", "allow", "allow"]

    def test_a_limit_that_is_not_scaled_is_in_the_tools_own_unit(self, ruled):
        desk = ruled({"action": "charge_card", "limit": {"sum": "amount", "at_most": 100}})

        assert desk.answer("charge_card", amount=101) == "refuse"

    def test_an_earlier_call_is_judged_by_its_own_user(self, ruled):
        desk = ruled({"action": "issue_refund", "when": "session.user == 'u-1'", "limit": {"calls": 1}})

        answers = [desk.having(user=user).answer("issue_refund") for user in ("u-2", "u-1", "u-1")]

        assert answers == ["allow", "allow", "refuse"]


class TestAdopted:
    def adopt(self, desk, tool, *report, **arguments):
        desk.rail.adopt({"tool": tool, "arguments": arguments, "id": "c1"}, desk.context, *report)

    def test_the_first_call_of_a_session_may_be_adopted(self, ruled):
        desk = ruled(MARKS, NO_LEAKS)
        self.adopt(desk, "gone_tool")
        self.adopt(desk, "read_salaries")

        assert desk.answer("send_email") == "refuse"

    def test_two_calls_that_share_an_id_both_count(self, ruled):
        desk = ruled({"action": "issue_refund", "limit": {"calls": 2}})
        for amount in (1, 2):
            self.adopt(desk, "issue_refund", amount=amount)

        assert desk.answer("issue_refund") == "refuse"

    def test_an_error_is_no_success(self, ruled):
        desk = ruled({"action": "send_statement", "after": "verify_identity"})
        self.adopt(desk, "verify_identity", "ran", "Error: no such customer")

        assert desk.answer("send_statement") == "refuse"
