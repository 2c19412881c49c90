from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stalwart_dialogue.compute import ComputeError, compute

ROWS = [{"id": 1, "total": 0.1, "weight": 2, "paid": True}, {"id": 2, "total": "0.20", "weight": 5, "paid": False}]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("what is 17.5% VAT on 240 pounds?", "42 GBP"),
        ("£240 plus 17.5% VAT", "282 GBP"),
        ("add 20% to 50", "60"),
        ("20% off $1,250.50", "1000.4 USD"),
        ("$80 with a 25% discount", "60 USD"),
        ("0.1 + 0.2", "0.3"),
        ("2 + 3 * (4 - 1)", "11"),
        ("10 minus 3", "7"),
        ("-3 squared plus 1", "-8"),
        ("2 plus 3 squared", "11"),
        ("2 plus 3, squared", "25"),
        ("10 times 2 then squared", "400"),
        ("two hundred and five times 3", "615"),
        ("2k + 5", "2005"),
        ("subtract 3 from 10", "7"),
        ("split $90 between 4 people", "22.5 USD"),
        ("the average of 1, 2 and 6", "3"),
        ("1 / 3 * 3", "1"),
        ("10 / 3", "≈ 3.333333333333333333333333333"),
    ],
)
def test_a_calculation_is_exact(text, answer):
    assert str(compute(text)) == answer


@pytest.mark.parametrize(
    ("text", "answer"), [("quanto é 15% de R$ 1.200,00?", "180 BRL"), ("1,5 vezes 4", "6"), ("divida 90 por 4", "22.5")]
)
def test_portuguese_numbers_and_words_are_read(text, answer):
    assert str(compute(text, language="pt-BR")) == answer


@pytest.mark.parametrize(
    "text",
    [
        "42",
        "20%",
        "2027-03-01",
        "3/4/2027",
        "555-1234",
        "5km plus 300m",
        "20% of order 7",
        "2^10",
        "2 ** 3",
        "1 +",
        "len('a')",
    ],
)
def test_text_that_is_not_wholly_a_calculation_is_left_alone(text):
    assert compute(text) is None


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("1 / 0", "zero"),
        ("$5 + £5", "mixes currencies"),
        ("1" + "+1" * 65, "64 operators"),
        ("1 plus 0" + ", squared" * 10, "64 operators"),
        ("(" * 10 + "1" + " squared)" * 10, "64 operators"),
        ("9" * 99 + f"*{'9' * 99}" * 8, ""),
    ],
)
def test_a_calculation_with_no_answer_says_why(text, reason):
    with pytest.raises(ComputeError, match=reason or None):
        compute(text)


@pytest.mark.parametrize(
    ("text", "answer"),
    [("add them up", "0.3"), ("the total weight", "7"), ("the highest weight", "5"), ("how many are there?", "2")],
)
def test_a_total_is_over_the_field_meant(text, answer):
    assert str(compute(text, over={"orders": ROWS})) == answer


@pytest.mark.parametrize("text", ["the total of the unpaid ones", "how many are paid?"])
def test_a_filter_is_never_ignored(text):
    assert compute(text, over=ROWS) is None


@pytest.mark.parametrize(
    "rows",
    [
        [{"total": 1}, {"total": None}],
        [{"a": 1, "b": 2}],
        [{"total": 1, "currency": "GBP"}, {"total": 1, "currency": "EUR"}],
    ],
)
def test_a_total_is_never_guessed(rows):
    with pytest.raises(ComputeError):
        compute("add them up", over=rows)


amounts = st.decimals("0.01", "999999", places=2)


@given(amounts, amounts, amounts)
def test_answers_agree_with_fractions(a, b, c):
    answer = compute(f"{a} - {b}% of {c} times {a}")

    assert isinstance(answer.value, Decimal)
    assert Fraction(answer.value) == Fraction(a) - Fraction(b) / 100 * Fraction(c) * Fraction(a)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("100 plus 20% tip split between 4", "30"),
        ("2 + 3 then times 4", "20"),
        ("2 plus 3, times 4", "20"),
        ("subtract 3 from 10", "7"),
        ("subtract 10 by 3", "None"),
        ("20 is what percent of 50", "None"),
        ("10% of what is 5", "None"),
    ],
)
def test_words_settle_the_order_of_a_calculation_or_it_is_not_read(text, answer):
    assert str(compute(text)) == answer
