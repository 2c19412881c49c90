import pytest

from stalwart_agents.errors import RuleSheetError
from stalwart_agents.rules.conditions import arguments_in, check_condition, confined, facts_in, host_facts_in

SCHEMA = {
    "type": "object",
    "properties": {
        "amount": {"type": "number"},
        "note": {"type": "string"},
        "urgent": {"type": "boolean"},
        "currency": {"anyOf": [{"enum": ["GBP", "EUR"]}, {"type": "null"}]},
        "labels": {"type": "array", "items": {"enum": ["bug", "docs"]}},
        "payee": {"anyOf": [{"$ref": "#/$defs/Payee"}, {"type": "null"}]},
        "payees": {"type": "array", "items": {"$ref": "#/$defs/Payee"}},
        "either": {"oneOf": [{"$ref": "#/$defs/Payee"}, {"properties": {"card": {"type": "integer"}}}]},
        "both": {"allOf": [{"$ref": "#/$defs/Payee"}, {"properties": {"card": {}}}]},
        "open": {"properties": {"a": {}}, "additionalProperties": {"type": "string"}},
        "loose": {"anyOf": [{"$ref": "#/$defs/Payee"}, {"type": "object"}]},
        "maybe": {"properties": {"a": {}}, "if": {"required": ["a"]}, "then": {"properties": {"b": {}}}},
        "state": {"anyOf": [{"const": "open"}, {"type": "string"}]},
        "anything": True,
        "elsewhere": {"$ref": "#anchor"},
        "cycle": {"$ref": "#/properties/cycle"},
        "loop": {"allOf": [{"$ref": "#/properties/loop"}], "anyOf": [{"$ref": "#/properties/loop"}] * 9},
        "pair": {"type": "array", "prefixItems": [{"type": "string"}], "items": {"type": "boolean"}},
        "optional": {"type": ["array", "null"], "items": {"enum": ["a"]}},
        "described": {"enum": ["a"], "allOf": [{"type": "string"}]},
        "half": {"properties": {"n": {"type": "number"}}, "additionalProperties": True},
        "fixed": {"const": "a"},
        "narrowed": {"type": "string", "allOf": [{"enum": ["a"]}]},
        "split": {"properties": {"a": {}}, "anyOf": [{"properties": {"b": {}}}, {"required": ["a"]}]},
    },
    "$defs": {
        "Payee": {"type": "object", "properties": {"iban": {"type": "string"}, "parent": {"$ref": "#/$defs/Payee"}}}
    },
}


@pytest.mark.parametrize(
    "when",
    [
        'amount <= order.total and note > 5 and note < now and currency in ["GBP", null] and urgent',
        'payee.parent.parent.iban == "x" and all(p.iban != note for p in payees) and payee is None',
        'either.card > 1 and either.iban == "x" and both.card and both.iban == "x" and maybe.b',
        'open.b == "x" and loose.other and state == "shut" and anything.a[0] > 1 and elsewhere.a and cycle.a',
        '"bug" in labels and labels[0] == "docs" and get(currency, "USD") == "USD" and lower(currency) == "gbp"',
        'pair[0] == "x" and split.b and loop.a and null != note and [amount] != [] and {"k": note}.k == "x"',
        "all(a > 1 and b for a, b in zip(labels, labels)) and (amount if urgent else note) > 1 and max(amount, 1) > 1",
        "sum(1 for x in labels) > 1 and facts.anything and session.user == note and (amount - 1) / (amount - 1) > 0",
        {"labels_in": ["bug"], "labels_count_at_most": 2, "currency_not_in": ["EUR"], "note_like": "a*"},
    ],
)
def test_a_condition_that_may_be_decided_is_accepted(read, when):
    assert check_condition(read(when), tool="pay", schema=SCHEMA, facts=["order"]) is None


@pytest.mark.parametrize(
    ("sheet", "column", "words"),
    [
        ("amont > 5", 1, "did you mean `amount`?"),
        ("amount_ovr: 5", 1, "did you mean `amount_over`?"),
        ("amount_gt: 5", 1, "did you mean `amount_over`?"),
        ("amount_roughly: 5", 1, "no test `roughly`"),
        ('lower(note) == "API"', 16, 'write "api"'),
        ('upper(note) in ["A", "b"]', 22, 'write "B"'),
        ("('Evil.com' == domain(note))", 2, 'write "evil.com"'),
        ('host(note) == "https://evil.com"', 15, "host_in"),
        ("weekday(now) == 7", 17, "never 7"),
        ("amount < ordr.total", 10, "did you mean `order`?"),
        ("note == pending", 9, "put text in quotes"),
        ('payee.ibn == "x"', 7, "did you mean `iban`?"),
        ("any(p.parent.ibn == note for p in payees)", 14, "did you mean `iban`?"),
        ("has(nots)", 5, "did you mean `note`?"),
        ("urgent > 5", 1, "never be decided"),
        ("payee_over: 5", 1, "never be decided"),
        ('amount == "lots"', 11, "never be decided"),
        ('order.total > "lots"', 1, "never be decided"),
        ("now - note < 24", 1, "hours(24)"),
        ("note: [a, b]", 7, "use `in`"),
        ('labels in ["bug"]', 12, "any()"),
        ('currency == "gbp"', 13, "did you mean `GBP`?"),
        ("currency_in: [GBP, YEN]", 20, "one of GBP, EUR"),
        ("labels_not_in: [bugs]", 17, "did you mean `bug`?"),
        ("labels_contains: doc", 18, "did you mean `docs`?"),
        ("amount", 1, "not true or false"),
        ("urgent and len(labels)", 12, "not true or false"),
        ("all(p.iban for p in payees)", 7, "not true or false"),
        ("amount_like: '1*'", 1, "not text"),
        ('payees.iban == "x"', 1, "`for`"),
    ],
)
def test_a_condition_that_cannot_be_right_is_an_error_at_its_place(read_yaml, sheet, column, words):
    with pytest.raises(RuleSheetError) as caught:
        check_condition(read_yaml(sheet), tool="pay", schema=SCHEMA, facts=["order"])
    assert words in caught.value.problem
    assert caught.value.column == column


@pytest.mark.parametrize("schema", [None, {}, {"type": "object"}])
def test_with_no_declared_arguments_only_sorts_are_checked(read, schema):
    check_condition(read("whatever.x > 1"), tool="pay", schema=schema, facts=())
    with pytest.raises(RuleSheetError, match="not true or false"):
        check_condition(read("whatever + 1"), tool="pay", schema=schema, facts=())


@pytest.mark.parametrize(
    "source",
    [
        *["labels[#]", "labels[#] == 'bug'", "true if # else false", "# if urgent else false", "true if urgent else #"],
        *["[# for x in labels] == []", "[x for x in labels if #] == []", "[x for x in #] == []", "[#] == []"],
        *["any(# for x in labels)", "{'k': #}.k", "get(urgent, #)", "-# < 0", "1 + # < 0", "1 in #", "not #"],
        *["one_of(note, [#])", "max(1, #) > 0", "null == #", "urgent or #"],
    ],
)
def test_a_misspelt_name_is_found_wherever_it_stands(read, source):
    with pytest.raises(RuleSheetError, match="`nope` is neither"):
        check_condition(read(source.replace("#", "nope")), tool="pay", schema=SCHEMA, facts=())


@pytest.mark.parametrize(
    "source",
    [
        *['labels[0] == "bugs"', 'labels[urgent] == "bug"', "[amount] > 1", '{"k": amount} == []', "[amount].k"],
        *["any(p.iban for p in payees)", "get(amount, 1)", "1 if urgent else amount", '"b" in optional'],
        *['one_of(optional, ["b"])', 'fixed == "b"', 'narrowed == "b"', "both.nope", "optional > 1", "split.c"],
        *["payee.parent.nope", "maybe.c", "either.card.x", "both.iban.x", "amount in urgent", "amount < [1]"],
        *[
            "amount if urgent else note",
            'get(amount, "x")',
            'described == "b"',
            "half.n",
            "get(payee, null).parent.nope",
        ],
        *["(null if urgent else payee).parent.nope"],
        *["open.a == 1 and payee.iban", "amount < labels", "hour(now) == 24", 'strip(note) == "a "'],
    ],
)
def test_a_condition_that_no_call_could_meet_does_not_load(read, source):
    with pytest.raises(RuleSheetError):
        check_condition(read(source), tool="pay", schema=SCHEMA, facts=())


def test_each_name_is_listed_under_what_it_reads(read):
    expr = read('all(x < order.total for x in a if facts.vip) and x < now and arguments["order"] == session.user')
    assert arguments_in(expr, ["order", "unused"]) == {"a", "x", "order"}
    assert facts_in(expr, ["order", "unused"]) == {"order"}
    assert host_facts_in(expr) == {"vip"}


@pytest.mark.parametrize(
    ("when", "paths"),
    [
        ('a == "x" and b.c in [1, 2] and facts.x == d and e in facts.list and f == session.user', "a b.c d e f"),
        ({"a_in": ["x"], "b_like": "docs/*", "c_within": "/x", "d_host": "x.com", "e_domain": "*.x.com"}, "a b c d e"),
        ({"a_matches": r"INV-\d+"}, "a"),
        ('host(a) == "x.com" and lower(b) == "x" and within(c, facts.home) and d in {"k": ["x"]}[e]', "a b c d"),
        ('a == "x" and b == "y" or a == "z"', "a"),
        ('not (a != "x" or b not in ["y"])', "a b"),
        ('not has(a) or a == "x"', "a"),
        ('a == "x" if c else a == "y" and b == "y"', "a"),
        ('all(domain_in(x, "x.com") for x in a + get(b, []))', "a b"),
        ('not any(y.id != "x" for x in a for y in x.items)', "a.items.id"),
        ("any(a == x.id for x in facts.accounts)", "a"),
        ('a != "x" and b < 5 and c == d and e == order.id and select_only(f) and startswith(g, "x")', ""),
        ('a[0] == "x" and len(b) == 1 and "x" in c and d + e == 5 and f in [g] and h in session.user', ""),
        ('any(x == "x" for x in a) and all(x == "x" for x in b if x > 1)', ""),
        ('all(b == "x" for x in a) and all(x == "x" for x in c for y in d)', ""),
        ('all(k == "x" for k in keys(a)) and any(b == x for x in c) and within(d, e)', ""),
        ({"a_like": "*", "b_like": "*@*.com", "c_like": ["x", "**"], "d_within": "/", "e_host": "*.com"}, ""),
        ({"a_matches": ".+", "b_matches": r"x|[\s\S]*", "c_matches": "https://.*", "d_matches": r"\w+@\w+"}, ""),
        ('upper(a) == "X" and domain(b) == "x.com" and any(true for x in c if d == "x")', "a b d"),
        (
            'any(x == "x" or a == "x" for x in b) and all(x == "x" for x, y in c) '
            'and all(any(x == "x" for x in e) for z in d)',
            "",
        ),
        ('a in {"k": ["x"], "j": "xyz"}[b]', ""),
        (
            'any(within(a, x) for x in ["/"]) and any(host_in(b, [x, "x.com"]) for x in ["*.com"]) and c in order.x.y',
            "",
        ),
        ({"a_host": ["x.com", "*.com"], "b_matches": "abc|[0-9]{3}-[0-9]", "c_like": "q*", "d_matches": "q"}, ""),
        (
            'all(any(_ == "x" for _ in b) for _ in a) and glob(c, "http*") '
            "and d in facts.x.y and within(e, facts.x[0])",
            "d e",
        ),
        ({"a_like": "**@acme.com", "b_matches": ".*acme.*", "c_not_in": ["x"]}, ""),
    ],
)
def test_only_values_that_the_sheet_or_the_host_chose_are_confined(read, when, paths):
    assert confined(read(when), ["order"]) == {tuple(path.split(".")) for path in paths.split()}


def test_a_condition_that_fails_confines_what_its_negation_would(read):
    assert confined(read('a != "x" or b == "y"'), (), holds=False) == {("a",)}
