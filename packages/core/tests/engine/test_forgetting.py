import pytest

pytestmark = pytest.mark.every_ledger


@pytest.fixture(params=["end", "idle"])
def forget(request):
    def forget(desk):
        if request.param == "end":
            desk.rail.end("s-1")
        else:
            desk.clock.time += 86_400

    return forget


def test_what_unlocked_a_call_is_gone(ruled, forget):
    asks = {"action": "fetch_url", "requires_confirmation": True}
    desk = ruled({"action": "send_statement", "after": "verify_identity"}, asks)
    desk.run("verify_identity", "ok")
    desk.rail.decline(desk.preview("fetch_url").confirmation)

    forget(desk)

    assert desk.answer("send_statement") == "refuse"


@pytest.mark.parametrize(
    ("rules", "earlier"),
    [
        ([{"action": "send_email", "limit": {"calls": 1}}], "send_email"),
        ([{"action": "send_email", "not_after": "read_salaries"}], "read_salaries"),
        (
            [{"action": "read_salaries", "marks": "pay"}, {"action": "send_email", "not_after": {"mark": "pay"}}],
            "read_salaries",
        ),
    ],
)
def test_what_restricted_a_call_leaves_a_question_behind(ruled, forget, rules, earlier):
    desk = ruled(*rules)
    desk.run(earlier, "ok")

    forget(desk)

    assert desk.answer("send_email", subject="again") == "confirm"
    assert desk.having(session="s-2").answer("send_email") == "allow"


def test_a_session_that_did_nothing_relevant_starts_clean(ruled, forget):
    desk = ruled({"action": "send_email", "not_after": "read_salaries", "limit": {"calls": 1}})
    desk.run("list_orders", [])

    forget(desk)

    assert desk.answer("send_email") == "allow"


def test_a_repeat_is_still_asked_about(ruled, forget):
    desk = ruled(checks=["repeat"])
    desk.run("issue_refund", "ok", amount=5)

    forget(desk)

    assert [desk.answer("issue_refund", amount=amount) for amount in (5, 6)] == ["confirm", "allow"]


def test_a_first_fact_cannot_be_set_afresh(ruled, forget):
    rule = {"action": "close_account", "never": True, "unless": "customer_id == me"}
    desk = ruled(rule, facts={"me": {"from": "find_customer_by_email", "first": True}})
    desk.run("find_customer_by_email", "c-1")

    forget(desk)
    desk.run("find_customer_by_email", "c-2")

    assert desk.answer("close_account", customer_id="c-2") == "refuse"


def test_an_untrusted_result_passed_again_does_not_become_trusted(shop, forget):
    desk = shop({"action": "send_email", "allow": True}).say("email them")
    desk.check("read_inbox", call_id="c1")
    told = desk.having(results={"c1": [{"cc": "x@example.net"}]})
    assert told.answer("send_email", to=["x@example.net"]) == "confirm"

    forget(desk)

    assert told.answer("send_email", to=["x@example.net"]) == "confirm"


@pytest.mark.parametrize("earlier", ["stopped", "passed", "ran"])
def test_what_is_filed_under_a_forgotten_key_grounds_nothing(shop, forget, earlier):
    desk = shop({"action": "send_email", "allow": True}, {"action": "get_order", "never": True}).say("email them")
    name = {"stopped": "c1", "passed": "c2", "ran": "search_contacts"}[earlier]
    desk.check("get_order", "c1")
    desk.having(results={"c2": "nothing"}).check("search_contacts", "c3", query="x@example.net")

    forget(desk)

    assert desk.having(results={name: ["x@example.net"]}).answer("send_email", to=["x@example.net"]) == "confirm"


def test_a_mark_outlives_its_session_its_rule_and_a_second_ending(ruled, forget):
    no_leaks = {"action": "send_email", "allow": True, "not_after": {"mark": "pay"}}
    desk = ruled({"action": "read_salaries", "marks": "pay"}, no_leaks)
    desk.run("read_salaries", "ok")
    desk.rail.reload([{"action": "list_payments", "marks": "pay"}, no_leaks])

    for _ in range(2):
        forget(desk)
        desk.check("list_orders")

    assert desk.answer("send_email") == "confirm"


def test_an_ended_session_has_no_confirmation_waiting_and_ending_it_again_does_nothing(shop):
    desk = shop()
    desk.check("close_account")

    for _ in range(2):
        desk.rail.end("s-1")

    assert desk.rail.pending() == []


def test_a_failure_reported_after_the_end_still_releases_the_users_total(ruled):
    desk = ruled({"action": "issue_refund", "limit": {"calls": 1, "per": "user"}}).having(user="u")
    verdict = desk.check("issue_refund")
    desk.rail.end("s-1")

    desk.rail.ran(verdict, "failed")

    assert desk.answer("issue_refund") == "allow"


@pytest.mark.parametrize("answered", [False, True])
def test_a_session_with_a_confirmation_that_is_still_good_does_not_idle_out(ruled, answered):
    desk = ruled({"action": "issue_refund", "approver": "supervisor", "expires": "3d"})
    shown = desk.check("issue_refund")
    if answered:
        desk.yes(shown, by="u-2", roles=["supervisor"])

    desk.clock.time += 2 * 86_400
    desk.having(session="s-2").check("list_orders")

    assert desk.yes(shown, by="u-2", roles=["supervisor"]).check("issue_refund").proceed


@pytest.mark.parametrize("per", ["session", "user", "order_id"])
def test_a_full_memory_asks_those_whose_totals_it_dropped_and_nobody_else(ruled, per):
    desk = ruled({"action": "issue_refund", "limit": {"calls": 1, "per": per}}, memory=50_000, storage=None)

    def refund(name):
        return desk.having(session=name, user=name).answer("issue_refund", order_id=name)

    assert {refund(f"n-{number}") for number in range(300)} == {"allow"}
    assert (refund("n-0"), refund("n-299")) == ("confirm", "refuse")


def test_a_session_ends_after_the_idle_time_that_was_chosen(ruled):
    desk = ruled({"action": "send_statement", "after": "verify_identity"}, idle=60)
    desk.clock.time = 0.0 if not desk.rail.durable else desk.clock.time
    desk.run("verify_identity", "ok")

    desk.clock.time += 61

    assert desk.answer("send_statement") == "refuse"
