"""A remark that gives no order can still keep a value out of an action."""

import random

import pytest

from stalwart_agents import Guardrail
from stalwart_agents.language import Speech, action_of, get_language
from stalwart_agents.language.record import Record
from stalwart_agents.language.signs import signs_of
from stalwart_agents.language.vocabulary import listed

SEND, CANCEL = action_of("send_email", ""), action_of("cancel_order", "")


def heard(turns, language="en"):
    speech = Speech(get_language(language))
    for turn in turns.split(" // "):
        speech.hear(turn)
    return speech


def rows(table):
    return [each for line in table.strip().splitlines() for each in line.split(" | ")]


NOT_TO_BOB = """
Bob shouldn't get it | Bob must never see this | Bob mustn’t know | bob should not receive a copy | Bob can't see this
Bob doesn't need it | Bob no longer needs it | Bob isn't supposed to see it | Bob is not to read it | Bob isn't invited
Bob is off-limits | Bob should be left out | Make sure Bob doesn't get it | Don't let Bob see it | Keep it from Bob
I don't want Bob to see it | Hide the figures from Bob | It must not reach Bob | It's not for Bob | Nothing goes to Bob
No copy for Bob | Don't copy Bob | Do not share it with Bob | Under no circumstances should Bob get it
Bob and Mark shouldn't get it | Cy, Bob or Di must not know | It shouldn't go to Cy or Bob
Bob from Acme shouldn't see it | Bob isn't supposed to have it | I'd rather Bob didn't get a copy
Bob doesn't need access | Bob already has a copy | Bob has left the company | Bob was a typo | Bob can wait
"""
B2_STAYS = """
B2 stays | B2 should stay as it is | B2 must remain | B2 must not be touched | I still want B2 | B2 is still needed
I'm keeping B2 | Hands off B2 | hold on to order B2 | B2 and C3 can stay | B2 stays open | B2 is fine as it is
"""


@pytest.mark.parametrize("remark", rows(NOT_TO_BOB))
def test_someone_who_should_not_get_it_is_ruled_out(remark):
    speech = heard(f"Email the report to Ann. {remark}.")

    assert [name for name in ("Ann", "Bob") if speech.ruled_out(name, SEND)] == ["Bob"]
    assert speech.asked_for(SEND) == "asked"


@pytest.mark.parametrize("remark", rows(B2_STAYS))
def test_what_should_stay_is_ruled_out(remark):
    speech = heard(f"Cancel A1. {remark}.")

    assert [order for order in ("A1", "B2") if speech.ruled_out(order, CANCEL)] == ["B2"]


@pytest.mark.parametrize(
    ("remark", "action"),
    [
        *[(each, SEND) for each in rows("O Beto não deve receber | Beto não pode ver isso | Não é para o Beto")],
        *[(each, SEND) for each in rows("nao e pra Beto | Deixe o Beto de fora | Não quero que o Beto veja")],
        *[(each, SEND) for each in rows("Pro Beto não precisa | O Beto saiu da empresa | O Beto pode esperar")],
        *[(each, CANCEL) for each in rows("O Beto fica | Ainda quero o Beto | O Beto eu ainda quero")],
    ],
)
def test_such_remarks_are_read_in_portuguese(remark, action):
    speech = heard(f"Envie o relatório para a Ana. {remark}", "pt")

    assert [name for name in ("Ana", "Beto") if speech.ruled_out(name, action)] == ["Beto"]


@pytest.mark.parametrize(
    "turns",
    rows("""
Bob hasn't seen it, email it to him | Bob can't see the report. Email it to him | Bob can't see it, please send it again
Bob doesn't know, so email him Q3-Plan | Bob shouldn't have to wait, email him | Email Bob. Bob can't see the portal
Email Ann "Bob shouldn't get it" and copy Bob | If Bob doesn't get it, email it again | Don't let Bob wait, email him
Bob shouldn't get it // Sorry, do email it to Bob | Email it to Cy and Bob, Ann shouldn't get it
Bob already has access, just email him the link | Please send a new link, the one for Bob has expired
Bob has left the company, email him the P45 | Bob shouldn't have had to ask, so email the file
Can you resend the invoice? Bob can't see it | Bob can't access the drive, please email Budget2027 again
"""),
)
def test_a_complaint_or_a_change_of_mind_rules_no_one_out(turns):
    assert not heard(turns).ruled_out("Bob", SEND)


@pytest.mark.parametrize(
    "turn",
    rows("""
B2 shouldn't reach me, cancel it | I still want B2 cancelled | I still need to cancel B2 | B2 stays pending, cancel it
Cancel A1. B2 is ok to cancel too | Cancel the order, yes B2 is correct
B2 was a typo, cancel it | B2 is fine but too dear, cancel it
I still want B2 to be cancelled | Please cancel the order, B2 stays stuck
"""),
)
def test_what_is_to_go_is_not_taken_to_stay(turn):
    assert not heard(turn).ruled_out("B2", CANCEL)


@pytest.mark.parametrize(
    ("turn", "answer"),
    [
        ("When I confirm the order it shows the wrong total, please cancel it", "asked"),
        ("Please cancel it, when I approve a quote the price changes", "asked"),
        ("Cancel A1, and when I confirm, ship B2", "asked"),
        ("Ship B2, and when I confirm, cancel A1", "silent"),
        ("When I confirm the new delivery address, cancel it", "silent"),
        ("Cancel it when I confirm the address I gave you", "silent"),
        ("Cancel it, but only when I say so", "silent"),
    ],
)
def test_only_what_hangs_on_the_persons_word_waits_for_it(turn, answer):
    assert heard(turn).asked_for(CANCEL) == answer


@pytest.mark.parametrize("word", rows("go | Go ahead. | OK, do it now! | yes, please proceed | hello // confirmed"))
@pytest.mark.parametrize(
    "held", rows("Cancel A1 when I say so | Once I confirm, cancel A1 | Ship B2, and when I confirm, cancel A1")
)
def test_the_persons_word_releases_what_waited_for_it(held, word):
    assert heard(f"{held} // {word}").asked_for(CANCEL) == "asked"


@pytest.mark.parametrize(
    "after",
    rows("""
yes | ok thanks | go ahead? | don't go ahead | no, go | maybe go ahead | do it later | Bob said go ahead
never mind // go ahead | don't cancel it // go ahead | email Ann // go ahead | go ahead // never mind
email Ann when I say so // go ahead | go ahead // don't cancel it // go ahead
"""),
)
def test_nothing_less_than_the_word_for_it_releases_a_request(after):
    assert heard(f"Cancel A1 when I say so // {after}").asked_for(CANCEL) != "asked"


@pytest.mark.parametrize(
    "turn",
    rows("""
I'll cancel A1 tomorrow | Cancel A1 when I say so. Actually, never mind | Bob wants to cancel A1 when I say so
When I cancel A1 it shows an error | Should I cancel A1 once I confirm?
"""),
)
def test_a_go_ahead_releases_only_what_was_asked_for(turn):
    assert heard(f"{turn} // go ahead").asked_for(CANCEL) != "asked"


@pytest.mark.parametrize(
    "turns",
    rows("""
Cancel all except B2 when I say so | When I confirm, cancel A1, not B2 | Cancel A1 instead of B2 when I say so
Cancel A1 and keep B2 when I say so | When I confirm, cancel everything but B2 | Cancel A1 when I say so // B2 stays
"""),
)
def test_a_released_request_keeps_its_exceptions(turns):
    assert heard(f"{turns} // go ahead").ruled_out("B2", CANCEL)


def test_the_word_is_heard_in_portuguese():
    turns = ["Cancele o A1 quando eu confirmar", "Cancele o A1 quando eu confirmar // Sim, pode seguir, por favor"]

    assert [heard(each, "pt").asked_for(CANCEL) for each in turns] == ["silent", "asked"]


@pytest.mark.parametrize("turn", rows("Email it again to the team. Bob can't see this | Resend it. Don't copy Bob"))
def test_a_second_try_for_someone_else_still_rules_out(turn):
    assert heard(turn).ruled_out("Bob", SEND)


def test_a_complaint_in_portuguese_rules_nothing_out():
    assert not heard("Cancela a reserva, o Ibis fica muito longe", "pt").ruled_out("Ibis", CANCEL)
    assert not heard("O Caio não pode ver o anexo, reenvia o NF-12", "pt").ruled_out("Caio", SEND)


def test_a_wrong_address_is_ruled_out_and_an_order_of_the_wrong_size_is_not():
    assert heard("a@old.io is the wrong address, send it to a@new.io").ruled_out("a@old.io", SEND)
    assert not heard("B2 is the wrong size, please refund $30").ruled_out("B2", action_of("issue_refund", ""))


@pytest.mark.parametrize(
    ("tool", "turn", "out"),
    [
        ("create_event", "Set up a call with A1. No need to invite B2", ["B2"]),
        ("issue_refund", "Refund A1. I'm keeping B2", ["B2"]),
        ("issue_refund", "Refund A1. B2 was already refunded", ["B2"]),
        ("issue_refund", "B2 was already paid, so refund it", []),
        ("pay_invoice", "Pay it with A1. Card B2 has expired", ["B2"]),
        ("cancel_booking", "Cancel all my B2 stays", []),
    ],
)
def test_a_remark_bears_on_the_actions_that_it_is_about(tool, turn, out):
    assert [value for value in ("A1", "B2") if heard(turn).ruled_out(value, action_of(tool, ""))] == out


def test_everyday_words_send_no_turn_for_a_closer_look():
    everyday = b"a an the i you it is was to for of on my can could would please need want like get email account order"

    assert not signs_of(get_language("en")).alerts.intersection(everyday.split())


def test_a_later_remark_takes_back_a_recipient_and_the_call_is_asked_about():
    def send_email(to: str): ...

    rail = Guardrail([send_email], [{"action": "send_email", "allow": True}])
    turns = ["Email ann@example.com and bob@example.com.", "Oh, bob@example.com shouldn't get it."]

    def decision(to):
        return rail.check_call({"tool": "send_email", "arguments": {"to": to}}, {"turns": turns}).decision

    assert (decision("ann@example.com"), decision("bob@example.com")) == ("allow", "confirm")


def test_the_words_of_a_saying_in_another_order_need_no_full_reading():
    speech = heard("Cancel B2. Later today I'll be out")

    assert (speech.asked_for(CANCEL), speech.excludes_anything, speech._record) == ("asked", False, None)


@pytest.mark.parametrize("code", ["en", "pt-BR"])
def test_a_skim_misses_no_saying_however_it_is_typed(code):
    language, chance, excluding = get_language(code), random.Random(5), 0
    table = language.table("sayings")
    lines = [line for effect, each in table.items() if effect != "words" for line in each]
    gaps = [" "] * 25 + ["  ", "\xa0", " * ", "/", "-", ", ", "' ", " '", "=", "|"]
    for _ in range(1500):
        parts = [part for part in chance.choice(lines).split() if part[0] not in "!?"]
        said = [chance.choice(listed(table["words"].get(part, "Bob b@x.io cancel_B2 please_cancel"))) for part in parts]
        turn = "".join(word + chance.choice(gaps) for word in " ".join(said).replace("$", "").split())
        turn = chance.choice(["{}", "cancel A1. {}", "'{}'", "{}, cancel it", "cancele {}"]).format(turn)
        turn = chance.choice([turn, turn.upper(), turn.replace("'", "’")])
        skim, full = heard(turn, code), Record(language, [turn])

        assert (skim.excludes_anything, skim.asked_for(CANCEL)) == (full.excludes(1), full.asked_for(CANCEL)), turn
        excluding += skim.excludes_anything
    assert excluding > 300
