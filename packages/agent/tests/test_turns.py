"""Turns that the reader serves, their confirmations, and the undoing of a failed run."""

import time
from decimal import Decimal

import pytest
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as langchain_tool

from stalwart_agent import current_user, held, state
from stalwart_agents import ApprovalError, Guardrail, NothingHappened, RunTooLong, UsageError, tool

BOTH = "reserve the stock for order 7 and open the account for order 7"
RESERVE, OPEN = ({"action": name, "allow": True} for name in ("reserve_stock", "open_account"))
SUPERVISED = {"action": "issue_refund", "approver": "supervisor"}


def test_with_no_model_a_reply_shows_what_a_read_returned(shop):
    desk = shop.agent()

    assert desk.chat("show order 4411", user="u").text == "order id: 4411\nstatus: shipped"
    assert "- order id: A-2, item: kettle" in desk.chat("list my orders", user="u").text


def test_a_missing_value_is_looked_up_or_asked_for(shop):
    desk = shop.agent()

    assert "amount" in desk.chat("issue a refund for the kettle order", user="u").text
    reply = desk.chat("$12.50", user="u")

    assert [(each.tool, each.arguments) for each in reply.waiting] == [
        ("issue_refund", {"order_id": "A-2", "amount": 12.5})
    ]
    assert "desk lamp" not in reply.text
    assert reply.waiting[0].irreversible
    assert shop.done == []


def test_a_yes_runs_the_call_once_with_exact_values(shop):
    desk = shop.agent()
    desk.chat("refund $12.10 on order 7", user="u")

    reply = desk.confirm("u", "approve")

    assert shop.done == [("refund", "7", Decimal("12.10"))]
    assert (reply.text, reply.waiting) == ("Done: issue refund (order id 7, amount 12.10).", [])
    with pytest.raises(ApprovalError, match="no such call waits"):
        desk.confirm("u", "approve")


def test_an_answer_sent_twice_does_not_approve_the_next_question(shop):
    desk = shop.agent()
    (first,) = desk.chat(BOTH, user="u").waiting
    desk.confirm("u", id=first.id)

    with pytest.raises(ApprovalError):
        desk.confirm("u", id=first.id)

    assert shop.done == [("reserve", "7")]
    assert [each.tool for each in desk.waiting("u")] == ["open_account"]


@pytest.mark.parametrize(("answer", "done"), [("Yes, please", 1), ("no thanks", 0), ("yes, but make it order 8", 0)])
def test_only_a_bare_yes_in_the_chat_approves(shop, answer, done):
    desk = shop.agent()
    desk.chat("reserve the stock for order 7", user="u")

    desk.chat(answer, user="u")

    assert len(shop.done) == done


@pytest.mark.parametrize(("decision", "done"), [("skip", [("open", "7")]), ("decline", []), ("cancel_all", [])])
def test_only_skip_goes_on_with_the_rest(shop, decision, done):
    desk = shop.agent(OPEN)
    desk.chat(BOTH, user="u")

    reply = desk.confirm("u", decision)

    assert (shop.done, reply.waiting, desk.waiting("u"), desk.rail.pending()) == (done, [], [], [])


@pytest.mark.parametrize(("atomic", "undone"), [(True, [("release", "7")]), (False, [])])
def test_cancel_all_undoes_an_atomic_run(shop, atomic, undone):
    desk = shop.agent(RESERVE, atomic=atomic)
    desk.chat(BOTH, user="u")

    reply = desk.confirm("u", "cancel_all")

    assert shop.done == [("reserve", "7"), *undone]
    assert ("undone" in reply.text) == atomic


def test_a_new_message_withdraws_what_waits(shop):
    desk = shop.agent()
    (waiting,) = desk.chat("refund $5 on order 7", user="u").waiting

    reply = desk.chat("show order 8", user="u")

    assert reply.text.startswith("The call that was waiting for a yes was withdrawn.\norder id: 8")
    with pytest.raises(ApprovalError):
        desk.rail.approve(waiting.confirmation)
    assert desk.conversation("u").resume() is None


def test_a_refused_call_runs_nothing_and_the_reply_says_why(shop):
    desk = shop.agent({"action": "reserve_stock", "never": True, "reason": "The warehouse is shut."}, OPEN)

    reply = desk.chat(BOTH, user="u")

    assert "The warehouse is shut." in reply.text
    assert shop.done == []


def test_facts_hold_for_their_turn_and_a_confirmation_can_take_one_back(shop):
    desk = shop.agent({"action": "*_stock", "requires": ["signed_in"]}, {"action": "open_*", "requires": ["signed_in"]})

    assert desk.chat(BOTH, user="u", facts={"signed_in": True}).waiting
    assert desk.confirm("u").waiting
    assert "signed_in" in desk.confirm("u", facts={"signed_in": False}).text
    assert "signed_in" in desk.chat("reserve the stock for order 9", user="u").text
    assert shop.done == [("reserve", "7")]


def test_the_persons_own_yes_is_not_an_approvers(shop):
    desk = shop.agent(SUPERVISED)
    desk.chat("refund $5 on order 7", user="u")

    assert desk.confirm("u").waiting[0].approvers == desk.chat("yes", user="u").waiting[0].approvers == ["supervisor"]
    for by, roles in (("u", ["supervisor"]), ("sam", ["clerk"])):
        with pytest.raises(ApprovalError):
            desk.confirm("u", by=by, roles=roles)
    assert shop.done == []

    desk.confirm("u", by="sam", roles=["supervisor"])
    assert len(shop.done) == 1


@pytest.mark.parametrize("text", ["thanks!", "Any news?", "is it approved yet", "yes"])
def test_small_talk_leaves_a_call_waiting_for_its_approver(shop, text):
    desk = shop.agent(SUPERVISED)
    (waiting,) = desk.chat("refund $5 on order 7", user="u").waiting

    reply = desk.chat(text, user="u")
    assert reply.waiting == [waiting]
    assert "still waits for someone with the role supervisor" in reply.text

    desk.rail.approve(waiting.id, by="sam", roles=["supervisor"])
    assert desk.chat(text, user="u").text.startswith("Done")
    assert len(shop.done) == 1


@pytest.mark.parametrize("text", ["no", "no thanks", "forget it", "take that back", "wait", "show order 7", "👎", "50"])
def test_any_other_message_takes_a_call_from_its_approver(shop, text):
    desk = shop.agent(SUPERVISED)
    desk.chat("refund $5 on order 7", user="u")

    assert desk.chat(text, user="u").waiting == desk.rail.pending() == shop.done == []


@pytest.mark.parametrize("yes", [True, False])
def test_a_call_decided_in_the_ledger_is_resumed_once(shop, yes):
    desk = shop.agent(SUPERVISED)
    desk.chat("refund $5 on order 7", user="ana/1", thread="t 1/2")
    (asked,) = desk.rail.pending()
    thread = desk.conversation(desk.thread_of(asked["session"]))
    assert (thread.user, thread.resume()) == ("ana/1", None)

    desk.rail.approve(asked, by="sam", roles=["supervisor"]) if yes else desk.rail.decline(asked, by="sam")

    assert thread.resume().text.startswith("Done") == yes
    assert (thread.resume(), len(shop.done)) == (None, yes)


def test_an_expired_confirmation_is_put_again(shop):
    desk = shop.agent({"action": "issue_refund", "requires_confirmation": True, "expires": "1s"})
    (first,) = desk.chat("refund $5 on order 7", user="u").waiting
    while desk.rail.status(first.confirmation).state == "open":
        time.sleep(0.1)

    (second,) = desk.confirm("u").waiting

    assert (second.id != first.id, shop.done) == (True, [])


@pytest.mark.parametrize(
    ("trouble", "told"),
    [
        (RuntimeError("db://secret"), "could not confirm"),
        (NothingHappened("Closed today."), "Closed today."),
        ("Error: full", "Error: full"),
    ],
)
def test_a_failed_run_is_undone_and_the_conversation_goes_on(shop, trouble, told):
    desk, shop.trouble = shop.agent(RESERVE, OPEN), trouble

    reply = desk.chat(BOTH, user="u")

    assert shop.done == [("reserve", "7"), ("release", "7")]
    assert reply.failed
    assert reply.error is (trouble if isinstance(trouble, Exception) else None)
    assert "This was undone: reserve stock (order id 7)." in reply.text
    assert told in reply.text
    assert "secret" not in reply.text
    assert desk.chat("show order 7", user="u").text.startswith("order id: 7")


def test_an_undo_need_not_be_among_the_tools_that_a_turn_can_reach(shop):
    billing = shop.agent(name="billing", tools=[shop.release_stock])
    desk = shop.agent(RESERVE, OPEN, tools=[shop.reserve_stock, shop.open_account], hands_off_to=[billing])
    shop.trouble = RuntimeError()

    assert desk.chat(BOTH, user="u").rollback.undone


def test_stop_leaves_a_failed_run_for_an_operator(shop):
    desk, shop.trouble = shop.agent(RESERVE, OPEN, atomic=False), RuntimeError()

    reply = desk.chat(BOTH, user="u")
    assert (reply.failed, reply.rollback, shop.done) == (True, None, [("reserve", "7")])

    for _ in range(2):
        assert [step.tool for step in desk.conversation("u").rollback().rollback.undone] == ["reserve_stock"]
    assert shop.done == [("reserve", "7"), ("release", "7")]


def test_a_failed_read_does_not_undo_the_run_before(shop):
    desk = shop.agent(RESERVE)
    desk.chat("reserve the stock for order 7", user="u")

    reply = desk.chat("show order 404", user="u")

    assert (reply.failed, shop.done) == (True, [("reserve", "7")])
    assert reply.text.endswith("There is no such order.")
    assert desk.conversation("nobody").rollback().rollback.steps == ()


def test_an_undo_that_a_rule_asks_about_waits_like_any_call(shop):
    desk = shop.agent(RESERVE, OPEN, {"action": "release_stock", "requires_confirmation": True})
    shop.trouble = RuntimeError()

    assert [each.tool for each in desk.chat(BOTH, user="u").waiting] == ["release_stock"]
    assert shop.done == [("reserve", "7")]
    assert desk.confirm("u").waiting == []
    assert shop.done == [("reserve", "7"), ("release", "7")]


@pytest.mark.parametrize("asks", [{"requires_confirmation": True}, {"approver": "supervisor"}])
def test_a_new_message_cannot_orphan_an_undo_that_waits(shop, asks):
    desk, shop.trouble = shop.agent(RESERVE, OPEN, {"action": "release_stock", **asks}), RuntimeError()
    failed = desk.chat(BOTH, user="u")
    assert failed.text.endswith(failed.waiting[0].wording)

    reply = desk.chat("show order 7", user="u")
    assert (reply.waiting, reply.text.startswith("I have not acted")) == (failed.waiting, True)

    desk.rail.approve(reply.waiting[0].confirmation, by="sam", roles=["supervisor"])
    assert "This was undone" in desk.chat("any news?", user="u").text
    assert shop.done == [("reserve", "7"), ("release", "7")]
    assert desk.chat("show order 7", user="u").text.endswith("shipped")


@pytest.mark.parametrize("text", [" ", "my card is 4556737586899855"])
def test_a_message_that_starts_no_turn_leaves_what_waits_in_view(shop, text):
    desk = shop.agent(replies={"rules": {"personal_data": {"card": "hold"}}})
    waiting = desk.chat("refund $5 on order 7", user="u").waiting

    assert desk.chat(text, user="u").waiting == waiting != []
    assert desk.chat(text, user="v", thread="u").waiting == []


def test_a_plan_with_no_route_through_the_team_is_not_begun(shop):
    stores = shop.agent(name="stores", tools=[shop.reserve_stock, shop.release_stock])
    desk = shop.agent(RESERVE, OPEN, tools=[shop.open_account], hands_off_to=[stores])

    assert "by itself" in desk.chat(BOTH, user="u").text
    assert shop.done == []
    desk.chat("open the account for order 7 and reserve the stock for order 7", user="u")
    assert shop.done == [("open", "7"), ("reserve", "7")]


def test_a_question_opens_in_the_agents_language(shop):
    reply = shop.agent(replies={"language": "pt-BR"}).chat("reserve_stock 7", user="u")

    assert reply.text.endswith(reply.waiting[0].wording)
    assert "aprova" in reply.text


def test_steps_are_counted_across_confirmations(shop, script):
    model = script(("reserve_stock", {"order_id": "7"}), ("open_account", {"order_id": "7"}))
    desk = shop.agent(OPEN, max_steps=3, model=model, on_unread="model")
    desk.chat("sort out 7 for me", user="u")

    with pytest.raises(RunTooLong) as raised:
        desk.confirm("u")

    assert (raised.value.limit, raised.value.steps) == (3, 4)
    assert shop.done == [("reserve", "7"), ("release", "7")]


@pytest.mark.parametrize(("per", "later"), [("conversation", False), ("turn", True)])
def test_a_budget_stops_a_run_and_undoes_it(shop, script, per, later):
    model = script(("reserve_stock", {"order_id": "7"}), ("open_account", {"order_id": "7"}))
    desk = shop.agent(budget={"calls": 1, "per": per}, model=model, on_unread="model")
    desk.chat("sort out 7 for me", user="u")

    assert "budget for calls is spent" in desk.confirm("u").text
    assert shop.done == [("reserve", "7"), ("release", "7")]
    assert desk.chat("show order 7", user="u").failed != later
    assert not desk.chat("show order 7", user="v").failed


def test_a_plan_that_would_pass_a_limit_is_not_begun(shop):
    assert shop.agent(RESERVE, OPEN, budget={"calls": 1}).chat(BOTH, user="u").failed
    with pytest.raises(RunTooLong):
        shop.agent(RESERVE, OPEN, max_steps=4).chat(BOTH, user="u")
    assert shop.done == []

    assert not shop.agent(RESERVE, OPEN, max_steps=5, budget={"calls": 2}).chat(BOTH, user="u").failed


@pytest.mark.parametrize(
    ("rules", "questions"),
    [((), ["Run"]), (({"action": "issue_*", "allow": True},), ["Do"]), (({"kind": "write", "allow": True},), ["Do"])],
)
def test_a_doubtful_reading_is_asked_about_exactly_once(shop, rules, questions):
    desk, asked = shop.agent(*rules), []
    reply = desk.chat("refund $5 on order 7 if it is late", user="u")
    while not shop.done and len(asked) < 3:
        asked.append(reply.text.split()[0])
        reply = desk.chat("yes", user="u")

    assert (asked, shop.done) == (questions, [("refund", "7", 5)])


def test_an_approver_is_not_asked_about_a_reading_that_the_person_has_yet_to_confirm(shop):
    desk = shop.agent(SUPERVISED)

    assert desk.chat("refund $5 on order 7 if it is late", user="u").text.startswith("Do you want")
    assert desk.rail.pending() == []


def test_a_banned_phrase_hides_neither_a_question_nor_a_write(shop):
    desk = shop.agent(replies={"rules": {"banned": ["issue_refund", "refund", "shipped"]}})

    assert desk.chat("refund $5 on order 7", user="u").text.startswith("Run issue_refund")
    assert desk.chat("yes", user="u").text.startswith("Done: issue refund")
    assert desk.chat("show order 7", user="u").text == "order id: 7"


def test_a_tool_is_never_given_the_mask_of_a_value_in_its_place(shop):
    @tool(writes=True)
    def add_card(card_number: str):
        """Add a card."""
        shop.done.append(card_number)

    desk = shop.agent({"action": "add_card", "allow": True}, tools=[add_card], replies={})
    desk.chat("add a card", user="u")

    assert "personal data (card)" in desk.chat("4556737586899855", user="u").text
    assert shop.done == []


def test_a_blocking_chat_inside_an_async_tool_is_an_error_and_no_hang(shop):
    async def get_stock(item_id: str):
        """Get the stock of an item."""

    async def get_report(item_id: str):
        """Get the report of an item."""
        return str(inner.chat("get the stock of item 5", user="u").error)

    inner = shop.agent(tools=[get_stock])

    assert "await `achat`" in shop.agent(tools=[get_report]).chat("get the report of item 5", user="u").text


@pytest.mark.parametrize("option", [{"atomic": "no"}, {"client": "http://router"}])
def test_an_option_of_the_wrong_type_is_named(shop, option):
    with pytest.raises(UsageError, match=next(iter(option))):
        shop.agent(**option)


def test_a_total_is_worked_out_over_what_a_read_returned(shop):
    def list_invoices():
        """List the invoices."""
        return [{"total": 19.99}, {"total": 30}]

    desk = shop.agent(tools=[list_invoices])
    desk.chat("list my invoices", user="u")

    assert desk.chat("what is the total of those?", user="u").text == "49.99"


def test_a_tool_learns_the_user_from_the_host_and_may_take_any_argument(shop):
    @tool(writes=True)
    def close_ticket(config: int):
        """Close a ticket."""
        shop.done.append((current_user(), config))

    desk = shop.agent(
        tools=[close_ticket],
        storage="sqlite:///runs.db",
        on_unread="model",
        model=lambda messages: "" if len(messages) > 1 else {"name": "close_ticket", "args": {"config": 10**30}},
    )
    desk.chat("zzz", user=17)
    desk.confirm("17")

    assert shop.done == [("17", 10**30)]


def test_an_idle_conversation_starts_afresh_and_a_long_one_forgets_its_oldest_turns(shop, script, monkeypatch):
    model = script(*"abcde")
    desk = shop.agent(model=model, on_unread="model")
    monkeypatch.setattr(state, "MAX_TURNS", 4)
    for text in ("one", "two", "three", "list my orders", "sing"):
        desk.chat(text, user="u")
    monkeypatch.setattr(held, "IDLE", 0)
    desk.chat("dance", user="u")

    said = [[each["content"] for each in seen if each["role"] == "user"] for seen in model.seen]
    assert said[-2:] == [["three", "list my orders", "sing"], ["dance"]]


def test_an_ended_conversation_leaves_nothing_that_counts(shop):
    desk = shop.agent(RESERVE, OPEN | {"after": ["reserve_stock"]})
    desk.chat("reserve the stock for order 7", user="u")

    desk.conversation("u").end()

    assert desk.conversation("u").user is None
    assert "not allowed" in desk.chat("open the account for order 7", user="u").text
    assert desk.chat(BOTH.replace("7", "8"), user="u").text.count("Done") == 2


@pytest.mark.parametrize("user", ["", " ", None, "a\0b", "x" * 201, True])
def test_a_turn_needs_a_user(shop, user):
    with pytest.raises(UsageError, match="`user` must be printable text"):
        shop.agent().chat("show order 7", user=user)


@pytest.mark.parametrize("text", ["", "\0\ud800", "x" * 5000], ids=["empty", "control", "long"])
def test_any_text_gets_a_reply(shop, database, text):
    assert "another way" in shop.agent(storage=database).chat(text, user="u").text


def test_large_results_do_not_pile_up_in_a_conversation(shop, script):
    def get_report(report_id: str):
        """Show a report."""
        return "word " * 40_000

    desk = shop.agent(tools=[get_report], model=(model := script("La.")), on_unread="model")
    for number in range(5):
        assert len(desk.chat(f"show report {number}", user="u").text) < 9000
    desk.chat("sing", user="u")

    said = [each["content"] for each in model.seen[0] if each["role"] == "user"]
    assert said == ["show report 3", "show report 4", "sing"]


def test_langchains_tools_run_whether_plain_async_or_classes(shop):
    class Invoice(BaseTool):
        name: str = "get_invoice"
        description: str = "Look up an invoice."

        def _run(self, invoice_id: str):
            return f"invoice {invoice_id}"

    async def get_parcel(parcel_id: str):
        """Look up a parcel."""
        return f"parcel {parcel_id}"

    tools = [Invoice(), langchain_tool(get_parcel), langchain_tool(shop.get_order), langchain_tool(shop.issue_refund)]
    desk = shop.agent(tools=tools, hands_off_to=[shop.agent(name="other", tools=tools)])

    assert [desk.chat(f"show {noun} 7", user="u").text for noun in ("invoice", "parcel")] == ["invoice 7", "parcel 7"]
    desk.chat("refund $1.10 on order 7", user="u")
    desk.confirm("u")
    assert shop.done == [("refund", "7", Decimal("1.10"))]


def test_a_declared_write_is_still_one_in_the_catalogue_that_an_agent_gives(shop):
    @tool(writes=True)
    def get_token(): ...

    assert Guardrail(shop.agent(tools=[get_token]).catalogue(), record=False).kinds == {"get_token": "write"}
