import decimal
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from stalwart_agents.rules.conditions import MissingFact, Undecidable, closures, compile_condition

ARGUMENTS = {
    "n": 50,
    "price": 0.1,
    "digits": "50.00",
    "word": "Fifty",
    "yes": True,
    "nothing": None,
    "empty": [],
    "numbers": [3, 1, 2, 3],
    "tags": ["a", "b"],
    "mixed": [1, "x", -1],
    "box": {"size": 2, "note": None, "class": "first", "7": "seven"},
    "rows": [{"k": "a", "v": 1}, {"k": "b", "v": 2}, {"k": "a", "v": 1}],
    "from": "me",
    "preço": 5,
    "booked": "2025-03-13T16:00:00",
    "flight": "2025-03-15T01:30:00+02:00",
    "now": "1999-01-01",
}
TRUE = """
0 < n <= 50 < 51
digits == 50 and digits >= n and digits + 1 == 51 and digits < "100"
price + 0.2 == 0.3
n / 3 * 3 == n and 7 // 2 == 3 and -7 % 2 == 1 and -price < 0 and abs(-price) == 0.1
9007199254740993 != 9007199254740992.0
yes and yes == true and yes is True and not false
nothing is None and nothing == null and word is not None and nothing in ["a", null]
word in ("Fifty",) and word in {"Fifty", "x"} and "if" in word and "size" in box and "c" not in tags
n in [absent, 50]
has(box.size) and not has(box.note) and not has(absent.deep[0]) and not has(tags[2]) and not has(facts.absent)
get(absent, 1) == 1 and get(nothing, 1) == 1 and box.get("size", 9) == 2 and box.get("x") is None
box.class == "first" and box["class"] == "first" and arguments["from"] == "me" and box[7] == "seven" and preço == 5
tags[-1] == "b" and next(r.v for r in rows if r.k == "b") == 2
{"gold": 3, "first": 1}[box.class] == 1 and {50: "x"}[n] == "x"
(1 if yes else absent) == 1
len(tags) == 2 and len(word) == 5 and sum(numbers) == 9 and sum(empty) == 0 and numbers.count(3) == 2
min(numbers) == 1 and max(n, digits, 70) == 70
set(numbers) == {3, 2, 1} and len(distinct(rows)) == 2 and len({r.k for r in rows}) == 2
[r.v * m for r in rows if r.k == "a" for m in [1, 2]] == [1, 2, 1, 2]
all(t == r for t, r in zip(tags, ["a", "b"])) and any(k == "size" and v == 2 for k, v in box.items())
"size" in keys(box) and 2 in box.values() and len(tags + numbers) == 6
all(empty) and not any(x > absent for x in empty) and any([absent, yes])
any(x > 0 for x in mixed) and not all(x > 0 for x in mixed)
word.lower() == "fifty" and upper(word) == "FIFTY" and strip(" a ") == "a"
word.startswith(("X", "Fi")) and endswith(word, "ty")
box == box and rows[0] == rows[2] and tags != ["b", "a"]
absent > 1 or yes
not (absent > 1 and n > 50)
now - booked == hours(23) and now - booked <= days(1) and booked + minutes(30) < now() and booked < flight
time(booked, "-05:00") == "2025-03-13T21:00Z" and time(booked, "America/New_York") == "2025-03-13T20:00Z"
weekday(now) == 4 and hour(flight) == 23 and hour(flight, "+02:00") == 1 and date(flight) == "2025-03-14"
(flight - now) / hours(1) == 8.5 and abs(now - flight) == hours(8.5) and 2 * hours(1) == minutes(120)
now > "2025-01-01" and arguments["now"] == "1999-01-01"
facts.tier == "gold" and facts["x-y"] == 1 and session.user == "ana" and "ol" in facts.tier
tags != ["a"] and tags != ["a", "c"] and rows[0] != rows[1] and {"k": "a"} != rows[0]
{"k": 1, "j": 2} != {"k": 1, "j": 3}
"absent" not in box and len(box) == 4 and numeric(n) == 50 and truthy(n) and not truthy(empty) and "1" in [1, "y"]
sum([hours(1), hours(2)]) == hours(3) and hours(3) / 2 == minutes(90) and hours(3) // hours(2) == 1
days(1) == hours(24) and weeks(1) == days(7) and time("2025-01-01T01:00") - "2025-01-01" == seconds(3600)
seconds(0.000001) > seconds(0) and price * (n / 3) == 5 / 3 and (n / 3) * price == 5 / 3 and -0.5 < 0
set([yes, yes]) == [true] and set([2, 1, 1.0]) == [1, 2] and set([tags, tags]) == [tags] and set([now, now]) == [now]
all(has(facts.tier) and x != facts.tier for x in tags) and word not in facts.names and "a" in facts.names
set([10, 9]) == [9, 10] and len("a\\"b") == 3 and len('a\\'b') == 3 and min(numbers) == 1 and lower("I") in word
[_ for _ in tags for _ in [1]] == [1, 1] and get(box, "size", 9) == 2 and get(box, "x", 9) == 9 and not False
"\\u1234" == "ሴ" and -(-n) == 50 and one_of(n, numbers) == false and startswith(word, tags) == false
"\\d\\b" == r"\\d\\b" and len("\\n\\u00e9\\\\") == 3
"""
UNDECIDABLE = """
absent == 1
absent is None
not absent
word > 1
word == 1
word < "Z"
yes == 1
yes + 1 > 0
yes == "true"
nothing == "a"
nothing != "a"
nothing == box.note
nothing not in ["a"]
tags == "a"
tags not in ["a"]
n not in ["a", 1]
n in word
n / 0 > 1
n % (n - 50) > 1
n
word or false
not empty
1e99 * 1e99 * 1e99 * 1e99 * 1e99 * 1e99 * 1e99 > 0
price * 1e99 * 1e99 * 1e99 * 1e99 > 0
box.absent == 1
tags.size == 1
tags[2] == "a"
tags[0.5] == "a"
tags[yes] == "b"
word[0] == "F"
has(word.size)
has(box[absent])
{"gold": 3}[word] > 1
min(empty) > 0
sum(mixed) > 0
len(set(mixed)) > 0
all(x > -5 for x in mixed)
all(true for x in word)
all(true for x in box)
all(a == b for a, b in zip(tags, numbers))
all(true for a, b in tags)
len([x for x in mixed if x > 0]) > 0
true if absent else true
now > 5
now > "14/03/2025"
now > "2025-02-30"
now + now > now
now + days(1e9) > now
time("2025-11-02T01:30", "America/New_York") > now
facts.absent == 1
session.user == nothing
lower("OL") in facts.tier
box.absent is None
word == ["Fifty"]
["a"] < facts.names
n == facts.numbers
tags - tags == []
startswith(word, "fi") == false
[nothing] == [1]
[1] == [nothing]
"x" in ["y", 1]
"x" in n
has(n.x)
numeric(digits) > 0
len(set([nothing])) > 0
len(set(["a", yes])) > 0
all(true for a, b in [[1, 2], [1]])
all(true for a, b in [[1, 2], "ab"])
hours(1) + 1 > hours(0)
1 + hours(1) > hours(0)
1 / hours(1) > hours(0)
hours(1) * hours(1) > 0
hours(2) // 2 > 0
now / now > 0
"""
CONTEXT = {"facts": {"tier": "gold", "x-y": 1, "names": ["a"], "numbers": [50]}, "user": "ana"}


@pytest.mark.parametrize("source", TRUE.strip().splitlines())
def test_an_expression_holds_and_its_negation_does_not(answer, source):
    assert answer(source, ARGUMENTS, **CONTEXT) is True
    assert answer(f"not ({source})", ARGUMENTS, **CONTEXT) is False


@pytest.mark.parametrize("source", UNDECIDABLE.strip().splitlines())
def test_what_cannot_be_told_is_neither_true_nor_false(answer, source):
    assert answer(source, ARGUMENTS, **CONTEXT) is None
    assert answer(f"not ({source})", ARGUMENTS, **CONTEXT) is None


@pytest.mark.parametrize(
    "source",
    [
        *['a == "main"', '"main" == a', 'a in ["x", "main"]', 'a in ["main", facts.other]', 'a in [null, "main"]'],
        *['one_of(a, "main")', 'one_of(both, ["main"])', '"main" in both'],
        *['startswith(a, "mai")', 'endswith(a, ["x", "ain"])', 'startswith(both, "mai")', 'box.a == "main"'],
        *['get(a, "x") == "main"', 'get(absent, a) == "main"', 'all(x == "main" for x in both)'],
        *['(a if true else "x") == "main"', '("x" if false else a) == "main"'],
    ],
)
def test_another_letter_case_or_a_space_does_not_get_a_value_past_a_test(answer, source):
    def given(text):
        return answer(source, {"a": text, "both": [text, text], "box": {"a": text}}, facts={"other": "x"})

    assert [given(text) for text in ("main", "MAIN", " Main ", " main ", "other")] == [True, None, None, None, False]


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ('lower(a) == "main"', "MAIN", True),
        ('lower(a) == "main"', "main ", None),
        ('upper(a) == "MAIN"', "main ", None),
        ('strip(a) == "main"', "MAIN", None),
        ('"rm " in a', "RM ", None),
        ('"rm" in a', "sudo RM x", None),
        ('"rm" in a', ["RM"], None),
        ('"rm" in a', ["harm"], False),
        ('a == "Main"', "main", None),
        ('facts.tier == "Gold"', "", False),
    ],
)
def test_only_the_models_spelling_is_doubted(answer, source, text, expected):
    assert answer(source, {"a": text}, **CONTEXT) is expected


def test_two_texts_are_equal_only_as_text(answer):
    assert answer('digits == "50"', ARGUMENTS) is False


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("amount <= 200", "amount is missing"),
        ("200 >= word", "word is text, not a number"),
        ("n < word", "word is text, not a number"),
        ("box.size.x == 1", "box.size is a number, not an object"),
        ("box[word] == 1", "box[word] is missing"),
        ('host_in(word, "a.com") or tags == "a"', "tags cannot be compared: a list against text"),
    ],
)
def test_a_doubt_names_the_field_and_not_its_value(run, source, message):
    with pytest.raises(Undecidable) as caught:
        run(source, ARGUMENTS)
    assert str(caught.value) == message


@pytest.mark.parametrize(
    "source",
    [
        "absent > 1 and order.total > 1",
        "order.total > 1 or absent > 1",
        "has(order.note)",
        "get(order.total, 0) == 0",
        "any(x > 5 or order.total > x for x in mixed)",
    ],
)
def test_a_missing_fact_is_reported_before_any_other_doubt(run, source):
    with pytest.raises(MissingFact) as caught:
        run(source, ARGUMENTS, {"order": ...})
    assert caught.value.name == "order"


@pytest.mark.parametrize("source", ['stock["b"] > 0', "has(stock.b)", '"b" not in stock', 'stock.get("b", 1) > 0'])
def test_a_row_that_was_never_looked_up_is_a_missing_fact(run, table, source):
    with pytest.raises(MissingFact):
        run(source, {}, {"stock": table("stock", {"a": 1})})


def test_a_table_is_asked_for_a_number_as_a_number(run, table):
    stock = table("stock", {})
    stock.rows = {7: 1, "7": 0}
    assert run("stock[7] == 1", {}, {"stock": stock}) is True


def test_an_argument_cannot_stand_in_for_a_fact_the_host_or_the_clock(answer):
    forged = {"me": "eve", "facts": {"admin": True}, "session": {"user": "eve"}, "now": "1999-01-01"}
    for source in ('me == "eve"', "facts.admin", 'session.user == "eve"', 'now < "2000-01-01"'):
        assert answer(source, forged, {"me": "ana"}, facts={"admin": False}, user="ana") is False


def test_arithmetic_ignores_the_threads_decimal_context(answer):
    with decimal.localcontext(prec=2, traps=[]):
        assert answer("-a * 3 + 0.001 == -3703.679 and abs(-a) == a and sum([a, a]) / 2 == a", {"a": 1234.56}) is True


@pytest.mark.parametrize("value", [Decimal("NaN"), Decimal("-Infinity"), Decimal("NaN1"), 1.5, object(), b"1"])
@pytest.mark.parametrize("source", ["a < 5", "5 > a", "a < 2 + 3", "a != 5", "a + 1 < 5"])
def test_a_value_that_is_not_exact_json_decides_nothing(read, scope, source, value):
    with decimal.localcontext(traps=[]), pytest.raises(Undecidable):
        compile_condition(read(source), ())({"a": value}, scope())


def test_a_scope_that_breaks_decides_nothing(read, scope):
    with pytest.raises(Undecidable, match="KeyError"):
        compile_condition(read("order.paid"), ["order"])({}, scope())


@pytest.mark.parametrize(
    "source",
    [
        "all(x in big for x in big)",
        "all(one_of(big, big) for x in big)",
        "[big for x in big] == [big for x in big]",
        "one_of(big, big)",
    ],
)
def test_work_on_huge_lists_stops_at_the_limit(run, source):
    with pytest.raises(Undecidable, match="1,000,000 steps"):
        run(source, {"big": list(range(20_000))})


@pytest.mark.parametrize(
    "source",
    [
        "all(true for x in many for y in many)",
        "any(true for a, b in pairs)",
        "all(lower(text) != x for x in few)",
        "all(many + many != [] for x in few)",
        "all([wide] != [] for x in few)",
        "all(keys(wide) != [] for x in few)",
        "all([deep] != [] for x in few)",
        "all([boxed] != [] for x in few)",
        "all(x not in many for x in few)",
        "all(glob(x, ['a', 'b', 'c']) for x in few)",
        "all(select_only('SELECT 1') for x in [1])",
    ],
)
def test_every_kind_of_work_in_a_comprehension_is_counted(run, monkeypatch, source):
    monkeypatch.setattr(closures, "MAX_STEPS", 400)
    many = ["x"] * 100
    given = {"many": many, "few": ["a"] * 20, "pairs": [[1, 2]] * 500, "text": "x" * 2000, "deep": [many]}
    with pytest.raises(Undecidable, match="steps"):
        run(source, given | {"wide": dict.fromkeys(map(str, range(100))), "boxed": {"k": many}})


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("select_only(a)", ["SELECT 1"] * 200),
        ("select_only(a)", ["SELECT 1" + " " * 19_000] * 6),
        ("within(a, a)", ["/a"] * 320),
        ("a != 0", Decimal("1e2000")),
    ],
    ids=["queries", "long queries", "paths", "number"],
)
def test_a_value_past_a_limit_decides_nothing(read, scope, source, value):
    with pytest.raises(Undecidable):
        compile_condition(read(source), ())({"a": value}, scope())


def test_one_pass_over_a_long_list_is_within_the_limit(answer):
    assert answer("all(0 <= x < len(big) for x in big)", {"big": list(range(50_000))}) is True


def test_threads_share_a_condition(read, scope):
    condition = compile_condition(read("all(x == y for x in items for y in items)"), ())
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda n: condition({"items": [n] * 100}, scope()), range(16)))
