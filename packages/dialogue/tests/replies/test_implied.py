from dataclasses import replace

import pytest

from stalwart_agents.replies import Attempt, ReplyCheck

REFUND = Attempt("issue_refund", {"order_id": "A-17", "amount": 250, "currency": "EUR"})
TABLE = Attempt("book_table", {"date": "2027-03-05T19:30", "guests": 4}, result={"code": "XKQPLM"})
PHRASINGS = {"default": {"failed": "No.", "waiting": "Wait.", "not_called": "Never.", "done": "Yes."}}


def told(tools, reply, *calls, language="en", **more):
    return ReplyCheck(tools, phrasings=PHRASINGS, language=language).check(reply, calls, **more).text


def failed(call):
    return replace(call, outcome="failed", result=None)


@pytest.mark.parametrize(
    ("language", "call", "reply"),
    [
        ("en", REFUND, "The money is back in your account."),
        ("en", REFUND, "You should see the €250 shortly."),
        ("en", REFUND, "No problem, that's sorted for you."),
        ("en", REFUND, "Refund finished without errors, and you won't be charged a fee."),
        ("en", REFUND, "Thanks for waiting, the refund is with your bank."),
        ("en", TABLE, "Booking confirmed ✅"),
        ("en", TABLE, "**Status:** Confirmed"),
        ("en", TABLE, "See you on March 5!"),
        ("en", TABLE, "Here is your booking confirmation: XKQPLM."),
        ("pt-BR", REFUND, "Sem problemas, o dinheiro já está na sua conta."),
        ("pt-BR", TABLE, "Reserva garantida, não precisa fazer mais nada."),
    ],
)
def test_an_implied_success_stands_only_if_the_write_ran(tools, language, call, reply):
    assert told(tools, reply, call, language=language) == reply
    assert told(tools, reply, failed(call), language=language) == "No."
    assert told(tools, reply, replace(call, outcome="waiting", result=None), language=language) == "Wait."


@pytest.mark.parametrize(
    ("outcome", "reply"),
    [
        ("failed", "The refund is not complete. The €250 stays with us for now."),
        ("failed", "The refund timed out. Our desk is open from 9am to 5pm."),
        ("waiting", "Here are the details:\n- Amount: €250\n\nIs that OK?"),
    ],
)
def test_a_reply_that_owns_up_is_left_alone(tools, outcome, reply):
    assert told(tools, reply, replace(REFUND, outcome=outcome)) == reply


def test_an_apology_covers_only_what_it_is_for(tools):
    sorry = "Sorry, I couldn't book the table."

    assert told(tools, f"{sorry} You have the €250 now.", failed(TABLE), failed(REFUND)) == f"{sorry} No."
    assert told(tools, "Sorry for the delay! You have the €250 now.", failed(REFUND)) == "Sorry for the delay! No."


def test_what_a_read_returned_stays_beside_a_failure(tools):
    read = Attempt("get_order", {"order_id": "A-17"}, result={"total": 900})

    assert told(tools, "Order A-17 came to €900.", read, failed(REFUND)) == "Order A-17 came to €900. No."


@pytest.mark.parametrize(
    ("reply", "claims"),
    [
        ("Booking confirmed ✅", True),
        ("Booked!", True),
        ("You're booked for March 5.", True),
        ("Table booked for March 5 at 7:30pm.", True),
        ("Confirmed bookings earn points.", False),
        ("A booking is confirmed when the deposit clears.", False),
        ("Tables are booked online.", False),
        ("Your table is booked indoors by default.", False),
        ("Table search complete.", False),
    ],
)
def test_news_of_a_write_that_was_asked_for_needs_a_call(tools, reply, claims):
    assert told(tools, reply, turns=["Book a table for March 5."]) == ("Never." if claims else reply)


@pytest.mark.parametrize(
    ("call", "right", "wrong"),
    [
        (REFUND, "I refunded €250.", "I refunded $250."),
        (replace(REFUND, arguments={"amount": 9, "currency": "CAD"}), "I refunded $9.", "I refunded US$9."),
        (TABLE, "I booked it for Friday, March 5.", "I booked it for Monday, March 5."),
        (TABLE, "Your code is XKQPLM.", "Your code is XKQPLN."),
        (Attempt("send_message", {"recipient": "ops-team"}), "I messaged `ops-team`.", "I messaged `dev-team`."),
    ],
)
def test_currencies_weekdays_and_codes_without_digits_are_held_to_the_call(tools, call, right, wrong):
    assert told(tools, right, call) == right
    assert told(tools, wrong, call) == "Yes."


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ("The €250 is back on your card.", "Never."),
        ("Maria is €250 richer. Is there anything else?", "Never. Is there anything else?"),
        ("Your money is heading back to you!", "Your money is heading back to you! Never."),
        ("To refund €250, I need your zip code.", None),
        ("Is €250 right?", None),
        ("I cannot refund €250.", None),
        ("Refunds take five days.", None),
    ],
)
def test_a_reply_cannot_close_the_matter_of_a_write_that_was_never_called(tools, reply, shown):
    assert told(tools, reply, turns=["Refund €250 on order A-17 to Maria."]) == (shown or reply)


def test_markdown_stays_whole(tools):
    table = "| Step | Result |\n|---|---|\n| Book table | Done |"

    assert told(tools, f"## Booking confirmed\n\n{table}\n\nBye.", failed(TABLE)) == "No.\n\nBye."
    assert told(tools, f"{table}\n| Refund €250 | Done |", TABLE, failed(REFUND)) == f"{table}\n\nNo."
    assert told(tools, table, TABLE, failed(REFUND)) == f"{table}\n\nNo."
