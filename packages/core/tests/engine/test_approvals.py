import json
from datetime import UTC, datetime, timedelta

import pytest

from stalwart_agents import ApprovalError

pytestmark = pytest.mark.every_ledger

REFUND = {"order_id": "ORD-1", "amount": 20}
SUPERVISED = {"action": "issue_refund", "approver": "supervisor"}


def why(function, *arguments, **options):
    with pytest.raises(ApprovalError) as error:
        function(*arguments, **options)
    return error.value.why


@pytest.mark.parametrize("session", ["s-1", None])
def test_a_yes_covers_the_call_shown_once(shop, session):
    desk = shop().having(session=session).say("refund 20 on ORD-1, or maybe 90")
    shown = desk.check("issue_refund", **REFUND)
    approved = desk.yes(shown)

    assert approved.answer("issue_refund", order_id="ORD-1", amount=90) == "confirm"
    assert approved.answer("issue_refund", **REFUND, currency="GBP") == "confirm"
    assert approved.having(session="s-2").answer("issue_refund", **REFUND) == "confirm"
    assert desk.answer("issue_refund", **REFUND) == "confirm"
    assert approved.check("issue_refund", amount=20.0, order_id="ORD-1").rule == "approved"
    assert approved.answer("issue_refund", **REFUND) == "confirm"
    assert why(desk.rail.approve, shown.confirmation) == "used"


def test_a_null_is_not_a_missing_argument(shop):
    desk = shop()
    approved = desk.yes(desk.check("update_order", options={}))

    assert approved.answer("update_order", options={"note": None}) == "confirm"


def test_a_yes_is_not_lost_when_its_write_fails_nor_used_again(shop):
    desk = shop()
    approved = desk.yes(desk.check("issue_refund", **REFUND))
    desk.rail.ran(approved.check("issue_refund", **REFUND), "failed")

    again = approved.check("issue_refund", **REFUND)

    assert again.decision == "confirm"
    assert desk.yes(again).check("issue_refund", **REFUND).proceed


def test_only_a_token_from_approve_is_a_yes(shop):
    desk = shop()
    shown = desk.check("issue_refund", **REFUND).confirmation

    for forged in (shown["id"], shown["seal"], shown["id"] + ".00", "yes", "é"):
        assert desk.having(confirmation=forged).answer("issue_refund", **REFUND) == "confirm"


def test_a_yes_belongs_to_its_user(shop):
    desk = shop().having(user="u-1")
    approved = desk.yes(desk.check("issue_refund", **REFUND))

    assert approved.having(user="u-2").answer("issue_refund", **REFUND) == "confirm"
    assert approved.check("issue_refund", **REFUND).proceed


@pytest.mark.parametrize(
    "change",
    [
        *({"arguments": {"amount": 2}}, {"sentence": "Say hello?"}, {"tool": "x"}, {"seal": "a.é"}),
        *({"reason": "Routine."}, {"origins": []}, {"user": "u-9"}, {"session": "s-9"}),
    ],
)
def test_a_confirmation_that_shows_something_else_cannot_be_approved(shop, change):
    desk = shop()

    assert why(desk.rail.approve, desk.check("issue_refund", **REFUND).confirmation | change) == "unknown"


def test_another_ledgers_confirmation_is_unknown(shop, monkeypatch):
    monkeypatch.setenv("STALWART_SECRET", "shared")
    confirmation = shop().check("issue_refund", **REFUND).confirmation

    assert [why(shop().rail.approve, given) for given in (confirmation, confirmation["id"], None)] == ["unknown"] * 3


def test_a_previewed_confirmation_survives_json_and_is_approved_once(shop):
    desk = shop()
    stored = json.dumps(desk.preview("issue_refund", order_id="ORD-1", amount=19.99).confirmation)

    approved = desk.having(confirmation=desk.rail.approve(json.loads(stored)))

    assert approved.preview("issue_refund", order_id="ORD-1", amount=19.99).proceed
    assert approved.check("issue_refund", order_id="ORD-1", amount=19.99).proceed
    assert why(desk.rail.approve, json.loads(stored)) == "used"


def test_a_yes_never_answers_a_refusal(ruled):
    desk = ruled({"action": "issue_refund", "requires_confirmation": True, "requires": "open"}).having(
        facts={"open": True}
    )
    approved = desk.yes(desk.check("issue_refund", **REFUND))

    assert approved.having(facts={}).answer("issue_refund", **REFUND) == "refuse"
    assert approved.answer("issue_refund", **REFUND) == "allow"


def test_a_yes_expires(ruled):
    desk = ruled({"action": "issue_refund", "requires_confirmation": True, "expires": "5m"})
    unanswered, approved = desk.check("issue_refund", amount=1), desk.yes(desk.check("issue_refund", **REFUND))
    desk.clock.time += 299
    assert approved.preview("issue_refund", **REFUND).proceed

    desk.clock.time += 1

    assert desk.rail.pending() == []
    assert why(desk.rail.approve, unanswered.confirmation) == "expired"
    assert desk.yes(approved.check("issue_refund", **REFUND)).check("issue_refund", **REFUND).proceed


def test_a_yes_expires_by_the_contexts_time_too(shop):
    start = datetime(2020, 1, 1, tzinfo=UTC)
    desk = shop().having(now=start)
    approved = desk.yes(desk.check("issue_refund", **REFUND))

    assert approved.having(now=start + timedelta(minutes=59)).preview("issue_refund", **REFUND).proceed
    assert approved.having(now=start + timedelta(minutes=60)).answer("issue_refund", **REFUND) == "confirm"


def test_a_yes_stands_through_a_deploy_unless_there_is_a_new_reason(shop):
    asks = {"action": "issue_refund", "requires_confirmation": True}
    desk = shop(asks)
    approved = desk.yes(desk.check("issue_refund", **REFUND))

    def under(*rules):
        desk.rail.reload({"rules": list(rules)})
        return approved.preview("issue_refund", **REFUND).decision

    assert under({"action": "close_account", "never": True}, {**asks, "id": "renamed"}) == "allow"
    assert under(asks, {"action": "issue_refund", "allow": True}) == "allow"
    assert under(asks, {**asks, "when": {"amount_over": 10}}) == "confirm"
    assert under(asks, SUPERVISED) == "confirm"
    assert under({"action": "issue_refund", "never": True}) == "refuse"


@pytest.mark.parametrize("session", ["s-1", None])
def test_a_no_holds_until_the_person_speaks_again(shop, session):
    desk = shop().having(session=session).say("refund it")
    shown = desk.check("issue_refund", **REFUND)
    desk.rail.decline(shown.confirmation)

    again = desk.check("issue_refund", **REFUND)

    assert (again.decision, again.check) == ("refuse", "declined")
    assert "Do not try it again" in again.reason
    assert why(desk.rail.approve, shown.confirmation) == "declined"
    assert desk.answer("issue_refund", order_id="ORD-1", amount=10) == "confirm"
    assert (
        desk.say("on second thoughts, do")
        .yes(desk.check("issue_refund", **REFUND))
        .check("issue_refund", **REFUND)
        .proceed
    )


def test_a_no_holds_for_ten_minutes(shop):
    desk = shop()
    desk.rail.decline(desk.check("issue_refund", **REFUND).confirmation)

    desk.clock.time += 599
    assert desk.answer("issue_refund", **REFUND) == "refuse"
    desk.clock.time += 1
    assert desk.answer("issue_refund", **REFUND) == "confirm"


def test_a_yes_that_was_used_is_never_taken_for_one_that_expired(shop):
    desk = shop()
    shown = desk.check("issue_refund", **REFUND)
    desk.yes(shown).check("issue_refund", **REFUND)

    desk.clock.time += 3600

    assert desk.rail.status(shown.confirmation).state == why(desk.rail.decline, shown.confirmation) == "used"


def test_a_no_takes_back_an_unused_yes(shop):
    desk = shop()
    shown = desk.check("issue_refund", **REFUND)
    approved = desk.yes(shown)

    desk.rail.decline(shown.confirmation)

    assert approved.answer("issue_refund", **REFUND) == "refuse"
    assert approved.say("hm").answer("issue_refund", **REFUND) == "confirm"


def test_ending_a_session_voids_its_confirmations(shop):
    desk = shop()
    shown = desk.check("issue_refund", **REFUND)
    approved = desk.yes(shown)

    desk.rail.end("s-1")

    assert why(desk.rail.approve, shown.confirmation) == "expired"
    again = approved.check("issue_refund", **REFUND)
    assert desk.yes(again).context["confirmation"] != approved.context["confirmation"]
    assert approved.answer("issue_refund", **REFUND) == "confirm"


@pytest.mark.parametrize(
    "approver",
    [
        {},
        {"by": "u-2"},
        {"roles": ["supervisor"]},
        {"by": "u-2", "roles": "supervisors"},
        {"by": " U-1", "roles": ["supervisor"]},
    ],
)
def test_an_approver_has_the_role_and_is_not_the_user(ruled, approver):
    desk = ruled(SUPERVISED).having(user="u-1")
    shown = desk.check("issue_refund", **REFUND)

    assert why(desk.rail.approve, shown.confirmation, **approver) == "not_permitted"
    assert desk.yes(shown, by="u-2", roles=["supervisor"]).check("issue_refund", **REFUND).proceed


def test_the_user_is_remembered_from_earlier_in_the_session(ruled):
    desk = ruled(SUPERVISED)
    desk.having(user="u-1").check("list_orders")

    assert (
        why(desk.rail.approve, desk.check("issue_refund", **REFUND).confirmation, by="u-1", roles=["supervisor"])
        == "not_permitted"
    )


def test_two_roles_need_a_yes_for_each(ruled):
    desk = ruled(SUPERVISED, {**SUPERVISED, "approver": "finance"})
    shown = desk.check("issue_refund", **REFUND)

    half = desk.yes(shown, by="u-2", roles=["supervisor"])

    assert half.answer("issue_refund", **REFUND) == "confirm"
    assert desk.rail.pending(role="supervisor") == []
    assert desk.yes(shown, by="u-3", roles=["finance"]).check("issue_refund", **REFUND).proceed
    assert desk.rail.status(shown.confirmation).by == ("u-2", "u-3")


def test_another_channel_hears_once_and_can_answer_by_id(ruled):
    heard = []
    desk = ruled(SUPERVISED, on_pending=heard.append)
    desk.preview("issue_refund", **REFUND)
    shown = [desk.check("issue_refund", **REFUND).confirmation for _ in range(2)]

    assert heard == desk.rail.pending() == desk.rail.pending("s-1", role="supervisor") == shown[:1]
    assert desk.rail.pending("s-2") == []
    assert desk.rail.status(shown[0]).token is None

    desk.rail.approve(heard[0]["id"], by="u-2", roles=["supervisor"])

    assert desk.rail.pending() == []
    assert desk.having(confirmation=desk.rail.status(shown[0]).token).check("issue_refund", **REFUND).proceed


def test_a_channel_that_fails_leaves_the_call_waiting(shop, caplog):
    desk = shop(on_pending=lambda confirmation: 1 / 0)

    assert desk.answer("issue_refund", **REFUND) == "confirm"
    assert len(desk.rail.pending()) == 1
    assert "on_pending" in caplog.text


def test_the_sentence_shows_every_argument_and_hides_nothing(shop):
    body = 'pay\u202e me\n" and to "x\u200b\x1b[2K\u3164\U000e0041 é' + "!" * 5000
    desk = shop().say("email a@example.com")

    sentence = desk.check("send_email", to=["a@example.com"], subject="", body=body).confirmation["sentence"]

    shown = 'pay\\u202e me\\n\\" and to \\"x\\u200b\\u001b[2K\\u3164\\U000e0041 é' + "!" * 5000
    assert sentence == f'Run send_email with to ["a@example.com"], subject "" and body "{shown}"?'


def test_the_sentence_gives_an_amount_in_cents_as_the_person_thinks_of_it(shop):
    assert (
        shop().check("charge_card", amount=1250).confirmation["sentence"]
        == "Run charge_card with amount 1250 (that is 12.50)?"
    )


def call(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def test_one_yes_covers_each_call_of_a_plan_once(shop):
    plan = [call("cancel_order", order_id="A-1"), call("issue_refund", amount=5), call("issue_refund", amount=5)]
    desk = shop().having(plan=plan)
    shown = desk.check("cancel_order", order_id="A-1").confirmation
    approved = desk.having(plan_token=desk.rail.approve(shown))

    assert shown["plan"] == plan
    assert shown["sentence"].count("issue_refund with amount 5") == 2
    assert approved.answer("cancel_order", order_id="A-2") == "confirm"
    assert (
        approved.having(plan=[*plan, call("close_account")]).preview("cancel_order", order_id="A-1").decision
        == "confirm"
    )
    assert approved.answer("cancel_order", order_id="A-1") == "allow"
    assert [approved.answer("issue_refund", amount=5) for _ in range(3)] == ["allow", "allow", "confirm"]
    assert approved.answer("cancel_order", order_id="A-1") == "confirm"


def test_a_plan_lifts_no_refusal_and_no_approver(shop):
    plan = [call("cancel_order", order_id="A-1"), call("issue_refund", amount=5), call("close_account")]
    desk = shop(SUPERVISED, {"action": "close_account", "never": True}).having(plan=plan)
    shown = desk.check("cancel_order", order_id="A-1").confirmation

    assert why(desk.rail.approve, shown) == "not_permitted"
    approved = desk.having(plan_token=desk.rail.approve(shown, by="u-2", roles=["supervisor"]))
    assert [approved.answer("issue_refund", amount=5), approved.answer("close_account")] == ["allow", "refuse"]


def test_a_plan_does_not_cover_a_second_run_of_a_call_already_made(shop):
    plan = [call("cancel_order", order_id="A-1"), call("close_account")]
    desk = shop({"action": "cancel_order", "allow": True}).say("cancel A-1").having(plan=plan)
    assert desk.answer("cancel_order", order_id="A-1") == "allow"

    approved = desk.having(plan_token=desk.rail.approve(desk.check("close_account").confirmation))

    assert approved.answer("cancel_order", order_id="A-1") == "confirm"
    assert approved.answer("close_account") == "allow"


def test_a_plan_with_a_call_that_cannot_run_is_refused(shop):
    verdict = shop().having(plan=[call("close_account"), call("close_acount")]).check("close_account")

    assert verdict.decision == "refuse"
    assert "close_acount" in verdict.reason


def test_a_yes_from_before_the_user_was_known_does_not_let_them_approve_their_own_call(shop):
    desk = shop({"action": "issue_refund", "approver": "supervisor"})
    approved = desk.yes(desk.check("issue_refund", **REFUND), by="u-1", roles=["supervisor"])

    answers = [approved.having(user=user).preview("issue_refund", **REFUND).decision for user in ("U-1", "u-2")]

    assert answers == ["confirm", "allow"]
