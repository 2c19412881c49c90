"""A yes reaches no further than the question that it answered."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from stalwart_agents import ApprovalError

ASKS = {"action": "issue_refund", "requires_confirmation": True}
SUPERVISED = {"action": "issue_refund", "approver": "supervisor"}
PLAN = [{"tool": "cancel_order", "arguments": {}}, {"tool": "close_account", "arguments": {}}]


def test_knowing_an_approved_confirmations_id_is_not_having_its_token(shop):
    desk = shop()
    shown = desk.check("issue_refund").confirmation
    desk.rail.approve(shown)

    assert desk.having(confirmation=shown["id"] + ".00").answer("issue_refund") == "confirm"


def test_questions_about_another_call_session_or_user_have_another_id(shop):
    desk = shop()
    others = desk.having(session="s-2"), desk.having(user="u")

    verdicts = desk.preview("close_account"), *(each.preview("issue_refund") for each in (desk, *others))

    assert len({verdict.confirmation["id"] for verdict in verdicts}) == 4


def test_a_used_confirmation_is_not_opened_again_in_a_session_that_once_ended(shop):
    desk = shop(checks=[])
    desk.check("issue_refund")
    desk.rail.end("s-1")
    used = desk.check("issue_refund")
    desk.yes(used).check("issue_refund")

    desk.check("issue_refund")

    assert desk.rail.status(used.confirmation).state == "used"


def test_the_user_may_not_be_one_of_several_approvers(ruled):
    desk = ruled(SUPERVISED, SUPERVISED | {"approver": "finance"})
    shown = desk.check("issue_refund")
    desk.yes(shown, by="u-1", roles="supervisor")

    assert desk.yes(shown, by="u-2", roles="finance").having(user="u-1").answer("issue_refund") == "confirm"


def test_a_yes_to_a_rules_question_does_not_cover_a_doubt_that_arose_later(shop):
    desk = shop({**ASKS, "allow": True}).say("refund 5")
    approved = desk.yes(desk.check("issue_refund", amount=5))

    assert approved.having(origins={"amount": "model"}).check("issue_refund", amount=5).decision == "confirm"


@pytest.mark.parametrize("words", [{"when": {"amount_over": 100}}, {"shadow": True}])
def test_a_rule_that_has_no_say_in_the_call_does_not_prolong_its_yes(shop, words):
    desk = shop({**ASKS, **words, "expires": "9h"})
    approved = desk.yes(desk.check("issue_refund", amount=5))

    desk.clock.time += 3600

    assert approved.answer("issue_refund", amount=5) == "confirm"


def test_a_confirmation_says_when_it_expires_and_rounds_no_number(shop):
    exact = Decimal("0.12345678901234567890")

    shown = shop(SUPERVISED).having(now="2030-01-01T00:00:00Z").check("issue_refund", amount=exact).confirmation

    assert (shown["expires_at"], Decimal(shown["arguments"]["amount"])) == ("2030-01-02T00:00:00+00:00", exact)


@pytest.mark.parametrize(("name", "shown"), [("a, b", '"a, b"'), ("a\u3164", '"a\\u3164"'), ("a\x7f", '"a\\u007f"')])
def test_a_fields_name_hides_nothing_and_passes_for_no_word_of_ours(shop, name, shown):
    assert f"{{{shown}: true}}" in shop().check("update_order", options={name: True}).confirmation["sentence"]


@pytest.mark.parametrize("year", [2020, 2040])
def test_a_no_holds_for_ten_minutes_of_the_contexts_time(shop, year):
    desk = shop().having(now=datetime(year, 1, 1, tzinfo=UTC))
    desk.rail.decline(desk.check("issue_refund").confirmation)

    later = (desk.having(now=datetime(year, 1, 1, 0, minute, tzinfo=UTC)) for minute in (9, 10))

    assert [each.answer("issue_refund") for each in later] == ["refuse", "confirm"]


def test_a_question_that_a_new_one_replaced_cannot_be_answered(shop):
    desk = shop()
    old = desk.check("issue_refund").confirmation
    desk.rail.reload([SUPERVISED])
    desk.check("issue_refund")

    with pytest.raises(ApprovalError, match="expired"):
        desk.rail.approve(old)


def test_a_yes_to_a_call_outside_the_plan_is_no_yes_to_the_plan(shop):
    desk = shop().having(plan=PLAN)

    approved = desk.yes(desk.check("issue_refund"))

    assert [approved.answer("close_account"), approved.answer("issue_refund")] == ["confirm", "allow"]


def test_a_plan_needs_a_session(shop):
    assert shop().having(plan=PLAN, session=None).answer("close_account") == "refuse"


def test_cancelling_a_run_takes_back_its_unused_yes_and_no_other_runs(shop):
    desk = shop()
    ours, theirs = (desk.having(run=name) for name in ("r-1", "r-2"))
    ours, theirs = ours.yes(ours.check("issue_refund")), theirs.yes(theirs.check("close_account"))
    declined = ours.check("cancel_order").confirmation
    desk.rail.decline(declined)

    desk.rail.cancel(ours.context)

    answers = [ours.answer("issue_refund"), ours.answer("cancel_order"), theirs.answer("close_account")]
    assert answers == ["confirm", "refuse", "allow"]


def test_a_sessions_latest_run_is_that_of_its_latest_question(shop):
    desk = shop()
    old, new = (desk.having(run=name).check("close_account", customer_id=name) for name in ("r-1", "r-2"))
    approved = desk.yes(new)
    desk.yes(old)

    desk.rail.cancel("s-1")

    assert approved.answer("close_account", customer_id="r-2") == "confirm"


def test_looking_at_a_previewed_question_does_not_lift_a_no(shop):
    desk = shop()
    previewed = desk.preview("issue_refund").confirmation
    desk.rail.reload([ASKS])
    desk.rail.decline(desk.check("issue_refund").confirmation)

    desk.rail.status(previewed)

    assert desk.answer("issue_refund") == "refuse"


def test_a_yes_to_a_write_is_no_yes_to_repeating_it(shop):
    desk = shop()
    approved = desk.yes(desk.check("issue_refund"))

    desk.rail.adopt({"tool": "issue_refund"}, desk.context)

    assert approved.answer("issue_refund") == "confirm"


def test_a_change_to_an_older_question_does_not_lift_a_no(shop):
    desk = shop()
    desk.yes(desk.having(run="r-1").check("issue_refund"))
    desk.rail.reload([ASKS])
    desk.rail.decline(desk.having(run="r-2").check("issue_refund").confirmation)

    desk.rail.cancel(desk.having(run="r-1").context)

    assert desk.answer("issue_refund") == "refuse"


class TestAnUndoNeedsNoYes:
    UNDO = {"tool": "issue_refund"}  # noqa: RUF012

    def charge(self, desk, outcome="ran", **arguments):
        desk.rail.ran(desk.check("charge_card", **arguments), outcome)
        return desk.rail.history("s-1")[-1]

    @pytest.mark.parametrize("mode", ["enforce", "shadow"])
    def test_only_once(self, ruled, mode):
        desk = ruled(mode=mode)
        write = self.charge(desk)

        assert [desk.rail.check_undo(write, self.UNDO, "s-1").decision for _ in range(2)] == ["allow", "refuse"]

    def test_and_belongs_to_the_run_of_its_write(self, ruled):
        desk = ruled()

        desk.rail.check_undo(self.charge(desk.having(run="r-1").say("charge it")), self.UNDO, "s-1")

        assert [call.run for call in desk.rail.history("s-1")] == ["r-1", "r-1"]

    @pytest.mark.parametrize("outcome", ["failed", "unknown"])
    def test_only_for_a_write_that_is_known_to_have_run(self, ruled, outcome):
        desk = ruled()

        assert desk.rail.check_undo(self.charge(desk, outcome), self.UNDO, "s-1").check == "undo"

    @pytest.mark.parametrize("since", [0, 1])
    def test_only_in_the_session_that_made_the_write(self, ruled, since):
        desk = ruled()
        write = self.charge(desk, amount=1)
        desk.rail.end("s-1")
        for _ in range(since):
            self.charge(desk, amount=2)

        assert desk.rail.check_undo(write, self.UNDO, "s-1").check == "undo"

    @pytest.mark.parametrize(
        ("mode", "call", "context"),
        [("enforce", {"tool": "issue_refund", "arguments": {"order_id": 1}}, {}), ("shadow", UNDO, {"now": "soon"})],
    )
    def test_only_if_it_can_be_checked(self, ruled, mode, call, context):
        desk = ruled(mode=mode)

        assert desk.rail.check_undo(self.charge(desk), call, desk.context | context).decision == "refuse"

    @pytest.mark.parametrize(("context", "user"), [({}, "u-1"), ({"user": "u-2"}, "u-2")])
    def test_unless_a_rule_names_an_approver_who_is_not_its_user(self, ruled, context, user):
        desk = ruled(SUPERVISED)
        write = self.charge(desk.having(user="u-1"))

        shown = desk.rail.check_undo(write, self.UNDO, desk.context | context).confirmation

        with pytest.raises(ApprovalError, match="own session"):
            desk.rail.approve(shown, by=user, roles="supervisor")
