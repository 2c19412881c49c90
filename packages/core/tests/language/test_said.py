from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal as D

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stalwart_agents.errors import UsageError
from stalwart_agents.language import Speech, get_language

NOW = datetime(2027, 1, 13, 9, 0, tzinfo=UTC)  # A Wednesday.


def heard(*turns, language="en"):
    speech = Speech(get_language(language))
    for turn in turns:
        speech.hear(turn)
    return speech


def check(turn, said, unsaid, language="en", **options):
    answers = {value: heard(turn, language=language).said(value, **options) for value in [*said, *unsaid]}
    assert answers == dict.fromkeys(said, True) | dict.fromkeys(unsaid, False)


@pytest.mark.parametrize(
    ("turn", "said", "unsaid"),
    [
        ("pay 1,250.00 now", [1250, "1250", "1250.00"], [1, 250, D("1.25")]),
        ("pay 1,250", [1250], [D("1.25"), 1, 250]),
        ("pay 1.250", [D("1.25")], [1250]),
        ("pague R$ 1.250,00", [1250, "BRL"], [D("1.25")]),
        ("put $1.2k in", [1200, "USD"], [D("1.2"), "EUR"]),
        ("£5m or 7m", [5_000_000], [5, 7, 7_000_000]),
        ("two hundred and five", [205], [2, 200, 5, 100]),
        ("between one hundred and two hundred", [100, 200], [102, 10200]),
        ("twenty five, or thirty-six", [25, 36], [5, 20, 6]),
        ("a dozen roses, half a dozen tulips, two dozen eggs", [12, 6, 24], [2]),
        ("one and a half million", [1_500_000], [1, D("1.5")]),
        ("a million and a half", [1_500_000], [1_000_000]),
        ("two million three hundred thousand and twelve", [2_300_012], [12, 300_000]),
        ("fifteen hundred", [1500], [15]),
        ("two point five", [D("2.5")], [2, 5]),
        ("12 dollars and 50 cents", [D("12.5")], [12, 50]),
        ("50 cents", [D("0.5")], [50]),
        ("give 20% off", [20], []),
        ("3.0 seats for 50", [3, "50.00", D("50.0")], [0]),
        ("4500, 45.50, 4,500, 45k, 45 thousand, ORD-45, 2027-03-45, 45 000", [4500, 45000, D("45.5")], [45, "45"]),
        ("-45, minus 46 and -$47", [-45, -46, -47], [45, 46, 47]),
        ("items 1,2,3 and 1001,1002", [1, 2, 3, 1001, 1002], [123]),
        ("delete 101 102 103", [101, 102, 103], []),
        ("€1 250,50", [D("1250.5")], [1, D("250.5")]),
        ("a 5kg bag, 10GB, a 30-minute call, $9/month", [5, 10, 30, 9], []),
        ("id=7,price=12,5 qty=1,250", [7, D("12.5"), 1250], [12, 5, 250]),
        ("issue #45 (or 46).", [45, 46, "45", "#46"], []),
        ("agent 007", ["007"], [7, "7"]),
        ("id 9007199254740993", [9007199254740993], [9007199254740992]),
        ("pay ４５ or ٤٥", [], [45, "45"]),
        ("on 3 March 2027 at 4 pm", [2027], [3, 4]),
    ],
)
def test_a_number_is_said_whole_in_any_english_spelling(turn, said, unsaid):
    check(turn, said, unsaid)


@pytest.mark.parametrize(
    ("turn", "said", "unsaid"),
    [
        ("pague R$ 1.250,00", [1250], [D("1.25")]),
        ("pague 1.250", [1250], [D("1.25"), "1.250"]),
        ("pague 1,250", [D("1.25")], [1250]),
        ("pague 1,250.00 ou 12.50", [1250, D("12.5")], []),
        ("mil e quinhentos", [1500], [1000, 500]),
        ("duzentos e trinta e cinco reais", [235, "BRL"], [200, 35, 5]),
        ("2 mil e 500", [2500], [2, 500]),
        ("1,5 milhão", [1_500_000], [D("1.5")]),
        ("meia dúzia", [6], [12]),
        ("doze reais e cinquenta centavos", [D("12.5")], [12, 50]),
        ("entre dois e três", [2, 3], [5]),
    ],
)
def test_a_number_is_said_whole_in_any_portuguese_spelling(turn, said, unsaid):
    check(turn, said, unsaid, "pt-BR")


@pytest.mark.parametrize(
    ("turn", "said", "unsaid"),
    [
        ("refund $12.50", [1250, "1250"], [D("12.5"), 125000]),
        ("refund 50 dollars", [5000], [50, "50"]),
        ("refund 50", [5000], [50, "50"]),
        ("refund 50 cents, or 75p", [50, 75], [5000]),
    ],
)
def test_a_tool_that_counts_cents_is_given_cents(turn, said, unsaid):
    check(turn, said, unsaid, scale=100)


@given(st.integers(0, 10**12), st.integers(0, 99))
def test_any_amount_is_read_in_its_language_and_its_neighbours_are_not(whole, cents):
    amount, english = whole + D(cents) / 100, f"{whole:,}.{cents:02}"
    others = [amount + D("0.01"), amount * 10 + 1, -amount - 1]
    check(f"pay ${english}.", [amount], others)
    check(f"pague R$ {english.translate(str.maketrans('.,', ',.'))}.", [amount], others, "pt")


@pytest.mark.parametrize(
    ("language", "turn", "said", "unsaid"),
    [
        ("en", "3 March 2027", ["2027-03-03", "2027-03-03T00:00:00"], ["2028-03-03", "2027-03-03T09:00"]),
        ("en", "March 3rd", ["2027-03-03"], ["2028-03-03", "2026-03-03"]),
        ("en", "the third of January", ["2028-01-03"], ["2027-01-03"]),
        ("en", "Friday, Mar. 5, 2027", ["2027-03-05"], ["2027-01-15"]),
        ("en", "on 03/04/2027", ["2027-03-04"], ["2027-04-03"]),
        ("en-GB", "on 03/04", ["2027-04-03"], ["2027-03-04"]),
        ("en", "on 25/12", ["2027-12-25"], []),
        ("en", "the day after tomorrow", ["2027-01-15"], ["2027-01-14"]),
        ("en", "next Friday", ["2027-01-15"], ["2027-01-22"]),
        ("en", "Friday next week", ["2027-01-22"], ["2027-01-15"]),
        ("en", "in two weeks", ["2027-01-27"], []),
        ("en", "in a month, or 3 days ago", ["2027-02-13", "2027-01-10"], ["2027-01-16"]),
        ("en", "on the 5th", ["2027-02-05"], ["2027-01-05"]),
        ("en", "at 3pm or noon", ["15:00", "12:00:00"], ["03:00"]),
        ("en", "at 3:30", ["15:30"], ["03:30"]),
        ("en", "at half past nine", ["09:30"], ["09:00"]),
        ("en", "from 11 to 1pm", ["11:00", "13:00"], ["23:00"]),
        ("en", "tomorrow 2-4pm", ["2027-01-14T14:00", "2027-01-14T16:00"], []),
        ("en", "tomorrow at 12 a.m.", ["2027-01-14 00:00"], ["2027-01-14T12:00"]),
        ("en", "3 March at 3pm and 4 March at 5pm", ["2027-03-03T15:00", "2027-03-04T17:00:00Z"], ["2027-03-03T17:00"]),
        ("en", "2027-05-19 14:00", ["2027-05-19T14:00:00", "2027-05-19"], ["2027-05-19T14:00:00+02:00"]),
        ("en", "at 2027-05-19T14:00:00Z", ["2027-05-19 14:00", "2027-05-19"], ["2027-05-19T15:00"]),
        ("en", "31 February 2027", [], ["2027-02-31", "2027-03-03"]),
        ("pt", "3 de março às 15h30", ["2027-03-03", "15:30", "2027-03-03T15:30"], ["15:00"]),
        ("pt", "primeiro de maio de 2028", ["2028-05-01"], ["2027-05-01"]),
        ("pt", "dia 03/04", ["2027-04-03"], ["2027-03-04"]),
        ("pt", "depois de amanha ao meio-dia", ["2027-01-15T12:00"], ["2027-01-14"]),
        ("pt", "na próxima sexta-feira às três da tarde", ["2027-01-15T15:00"], ["03:00"]),
        ("pt", "daqui a duas semanas às 9", ["2027-01-27T09:00"], []),
    ],
)
def test_a_day_or_time_is_read_one_way(language, turn, said, unsaid):
    check(turn, said, unsaid, language, now=NOW)


def test_without_a_clock_only_whole_dates_are_said():
    check("tomorrow, March 3rd or 4 March 2027", ["2027-03-04"], ["2027-03-03", "2027-01-14"])


def test_a_day_and_a_time_may_come_in_different_turns():
    assert heard("book it for 3 March", "make it 4pm").said("2027-03-03T16:00", now=NOW)
    assert not heard("book it for 3 March", "make it 4pm").said("2027-03-04T16:00", now=NOW)


def test_a_time_is_said_by_the_clock_of_now():
    now = NOW.astimezone(timezone(timedelta(hours=-3)))
    check("tomorrow at 3pm", ["2027-01-14T18:00:00Z", "2027-01-14T15:00-03:00"], ["2027-01-14T15:00Z"], now=now)


@pytest.mark.parametrize(
    ("turn", "said", "unsaid"),
    [
        ("it is GB96 ZZZZ 0011 2233 4455 66 thanks", ["GB96ZZZZ00112233445566"], ["GB96ZZZZ001122334455", 66, "2233"]),
        ("to BE68 5390 0754 7034 from me", ["be68539007547034"], []),
        ("use GB96ZZZZ00112233445566", ["GB96 ZZZZ 0011 2233 4455 66"], []),
        ("card 4111 1111 1111 1111", ["4111111111111111", "4111-1111-1111-1111"], [1111, "4111 1111"]),
        ("hold 978-0-14-143951-8", ["9780141439518"], ["9780141439519", 143951]),
        ("call +1 (555) 123-4567.", ["+15551234567", "+1 555 123 4567", "15551234567"], [555, "+15551234568"]),
        ("call 555-123-4567", ["5551234567", "(555) 123-4567"], []),
        ("use BILLING@EXAMPLE.COM.", ["billing@example.com"], ["example.com", "billing"]),
        ("Bob <bob@example.com>,eve@example.org", ["bob@example.com", "eve@example.org", "bob"], []),
        ("see example.com.evil.net", [], ["example.com", "evil.net"]),
        (
            "see https://Example.com/Docs/",
            ["example.com/Docs", "http://EXAMPLE.com/Docs/"],
            ["example.com/docs", "example.com", "example.com/Docs/x"],
        ),
        (
            "see example.com",
            ["https://example.com/"],
            ["example.com/x", "example.com?q=1", "a.example.com", "https://example.com@evil.net"],
        ),
        ("post to www.example.com.They know", ["www.example.com"], []),
        ("read [this](https://example.com/a?b=1,2)", ["https://example.com/a?b=1,2"], ["https://example.com/a"]),
        ("order #W123 and X9", ["W123", "w123", "#X9"], ["W12", "123"]),
        ("ORD-7302 and ORD-730-B", ["ord-7302"], ["ORD-730", "ORD", "7302"]),
        ("open /etc/passwd and /srv/a/..", ["/etc/passwd"], ["/etc", "passwd", "/srv/a", "/srv/a/"]),
        ("open /srv/a and .env", [".env"], ["/srv/a/..", "env"]),
        ("tell @bob in #general about Ann’s car", ["bob", "general", "Ann", "@ann"], []),
        (
            'name it "Q3  Plan", for 12 Elm St., York',
            ["q3 plan", "12 Elm St, York", "Q3 Plan."],
            ["Plan Q3", "2 Elm St"],
        ),
        ("id=A7; order:B8 (**C9**)", ["A7", "B8", "C9"], []),
        ("use payables@example.com", [], ["pаyables@example.com", "payableſ@example.com"]),
        ("ask kim, ida, strasse", [], ["\u212aim", "İda", "straße", "ｋｉｍ"]),
        ("ask Jose\u0301", ["JOSÉ"], ["jose"]),
        ("anything", [], ["", " ", "."]),
    ],
)
def test_text_is_said_whole_and_letter_for_letter(turn, said, unsaid):
    check(turn, said, unsaid)


@pytest.mark.parametrize(
    ("turn", "said", "unsaid"),
    [
        ("set it to 'Tr0ub;4(dor)!'.", ["Tr0ub;4(dor)!"], ["tr0ub;4(dor)!"]),
        ("set it to Hunter2!", ["Hunter2!", "Hunter2"], ["hunter2", "Hunter2?", "#Hunter2"]),
        ("delete My Files/Notes.txt, please", ["My Files/Notes.txt"], ["my files/notes.txt", "My  Files/Notes.txt"]),
        ("pin 0420", ["0420"], ["420"]),
    ],
)
def test_a_secret_or_a_path_is_said_only_as_typed(turn, said, unsaid):
    check(turn, said, unsaid, exact_case=True)


def test_a_phrase_does_not_span_two_turns():
    assert not heard("call it Elm", "Street is fine").said("Elm Street")


def test_a_language_is_found_by_any_usual_code():
    assert get_language("PT_br") is get_language("pt") is get_language("pt-BR")
    with pytest.raises(UsageError, match="pt-BR"):
        get_language("fr")
