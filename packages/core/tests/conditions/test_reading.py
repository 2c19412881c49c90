import pytest

from stalwart_agents.errors import RuleSheetError
from stalwart_agents.files import load
from stalwart_agents.rules.conditions import read_condition, unparse


@pytest.mark.parametrize(
    ("sheet", "source"),
    [
        ("{ a_over: 1, a_under: 2.50, a_at_least: -3, A_At_Most: '4' }", "a > 1 and a < 2.5 and a >= -3 and A <= 4"),
        ("{ a: x, b_is: true, c_not: 1, d_is_not: null }", 'a == "x" and b == true and c != 1 and d != null'),
        ("{ a_in: [x, 010], b_not_in: x }", 'one_of(a, ["x", "010"]) and not one_of(b, ["x"])'),
        ("a_glob: x", 'glob(a, ["x"])'),
        ("a_between: [1, 5]", "a >= 1 and a <= 5"),
        ("{ a_like: x*, b_not_glob: y }", 'glob(a, ["x*"]) and not glob(b, ["y"])'),
        ("a_not_contains: [x, y]", 'not ("x" in a or "y" in a)'),
        ("{ a_starts_with: 4.10, a_ends_with: z }", 'startswith(a, ["4.10"]) and endswith(a, ["z"])'),
        ("{ a_domain_not_in: x.com, b_outside: /x }", 'not domain_in(a, ["x.com"]) and not within(b, ["/x"])'),
        ("{ a_before: 2025-01-01, a_after: now }", 'a < "2025-01-01" and a > now'),
        ("{ a_present: yes, b_missing: true, c_missing: false }", "has(a) and not has(b) and has(c)"),
        ("{ a_count_at_most: 3, b_length_is: 2 }", "len(a) <= 3 and len(b) == 2"),
        ("a.items[0].x-y_over: 1", 'a.items[0]["x-y"] > 1'),
        (
            "{ from: a, x-id_not: b, facts.vip: true }",
            'arguments["from"] == "a" and arguments["x-id"] != "b" and facts.vip == true',
        ),
        ("{ a_above: 1, a_below: 2, a_equals: 3 }", "a > 1 and a < 2 and a == 3"),
        (
            "{ a_domain: x.com, b_host: x.com, c_host_not_in: x.com }",
            'domain_in(a, ["x.com"]) and host_in(b, ["x.com"]) and not host_in(c, ["x.com"])',
        ),
        ("{ a_inside: /x, b_in_folder: /x, c_present: no }", 'within(a, ["/x"]) and within(b, ["/x"]) and not has(c)'),
        (
            "{ a: [1, x], b_is: { k: 1 }, c: 'x, y', d_contains: 'x, y', e: '' }",
            'a == [1, "x"] and b == {"k": 1} and c == "x, y" and "x, y" in d and e == ""',
        ),
        (
            "{ 'true': 1, facts: 2, arguments: 3, é: 4, any: 5 }",
            'arguments["true"] == 1 and arguments["facts"] == 2 and arguments["arguments"] == 3 '
            'and arguments["é"] == 4 and any == 5',
        ),
        (
            "{ a_between: [now, 2030-01-01], b_between: [2020-01-01, now] }",
            'a >= now and a <= "2030-01-01" and b >= "2020-01-01" and b <= now',
        ),
        (
            "{ a_length_at_least: 1, b_matches: 'x{1,2}', plugin: 1 }",
            'len(a) >= 1 and matches(b, ["x{1,2}"]) and plugin == 1',
        ),
        ("{ now_after: 2020-01-01, a_not_select_only: true }", 'now > "2020-01-01" and not select_only(a)'),
        ("[a > 1, { b: 2 }, [c or d]]", "a > 1 and b == 2 and (c or d)"),
    ],
)
def test_a_shorthand_stands_for_an_expression(read_yaml, read, sheet, source):
    assert unparse(read_yaml(sheet)) == source
    assert read_yaml(sheet) == read(source)


@pytest.mark.parametrize(
    ("key", "arguments", "source"),
    [
        ("sign_in", ["sign_in", "sign"], "sign_in == 1"),
        ("sign_in", None, "one_of(sign, [1])"),
        ("created_after_after", ["created_after"], "created_after > 1"),
        ("item_count_over", ["item_count"], "item_count > 1"),
        ("item_count_over", ["item"], "len(item) > 1"),
        ("a.b_over", ["a.b"], 'arguments["a.b"] > 1'),
        ("arguments.a", ["arguments"], 'arguments["arguments"].a == 1'),
        ("now", ["now"], 'arguments["now"] == 1'),
    ],
)
def test_the_tools_arguments_settle_how_a_key_splits(read, key, arguments, source):
    assert unparse(read({key: 1}, arguments)) == source


@pytest.mark.parametrize(
    ("labels", "expected"), [("a", True), (["a", "b"], True), (["x"], False), (["a", "x"], None), ([], None)]
)
def test_a_list_is_decided_only_when_its_items_agree(answer, labels, expected):
    assert answer({"labels_in": ["a", "b"]}, {"labels": labels}) is expected
    assert answer({"labels_not_in": ["a", "b"]}, {"labels": labels}) is (None if expected is None else not expected)


@pytest.mark.parametrize(
    ("sheet", "column", "cure"),
    [
        ("amount = 5", 8, "`==`"),
        ("a > 1 && b", 7, "`and`"),
        ("a > 1 AND b", 7, "`and`"),
        ("a == no longer needed", 9, "put text in quotes"),
        ("a == “x”", 6, "straight quotes"),
        ('a == "x', 6, "close the quote"),
        ("a == b@acme.com", 7, "quotes"),
        ("a > $5", 5, "no sign"),
        ("a > 1,000", 7, "not a plain number"),
        ("a > 1,500", 6, "comma"),
        ("now - a < 24h", 11, "hours(24)"),
        ("a > 2025-10-10", 5, "put it in quotes"),
        ('from == "x"', 1, 'arguments["from"]'),
        ('é == "é" and lenn(a)', 14, "did you mean `len`?"),
        ("a.startwith('x')", 3, "did you mean `startswith`?"),
        ("__import__('os')", 1, "no function"),
        ("len(a, b)", 1, "len(items)"),
        ('has("a")', 1, "no quotes"),
        ('a in ("GBP")', 7, '["GBP"]'),
        ('a in ["x" "y"]', 7, "comma"),
        ('a == f"{b}"', 6, "not part of"),
        ("a[1:] == b", 1, "not part of"),
        ("len(facts) > 1", 5, "facts.name"),
        ("any(x for x in a for x in x)", 22, "not in use"),
        ('matches(a, "(?=x)")', 12, "look-around"),
        ('matches(a, "a)|(b")', 12, "brackets"),
        ("matches(a, b)", 12, "written out"),
        ("glob(a, b)", 9, "written out"),
        ('hour(now, "Mars/Base") > 1', 11, "time zone"),
        ("'a > 1 # why'", 8, "comments outside"),
        ("a_over: lots", 9, "plain digits"),
        ("a_between: [5, 1]", 12, "lowest first"),
        ("a_in: []", 7, "nothing to look for"),
        ("a: #W1", 3, "quotes"),
        ("a: { over: 1 }", 1, "test in the key"),
        ("a: session.user", 4, "write an expression"),
        ("a_host: [a.com, 'https://b.com']", 18, '"acme.com"'),
        ("a_within: /x/*", 11, "leave out the `*`"),
        ("a_like: 'x.{a,b}'", 10, "list of globs"),
        ('a == {"x": 1}', 1, "quotes around an expression"),
        ("a_contains: password, secret", 13, "write [password, secret]"),
        ("a: main, master", 4, "use `in`"),
        ("any: [a: 1, b: 2]", 1, "write an expression"),
        pytest.param("a_like: " + "a{" * 20_000, 9, "4,096 characters", id="long glob"),
        ("{}", 1, "empty"),
    ],
)
def test_a_mistake_is_reported_where_it_stands_with_its_cure(read_yaml, sheet, column, cure):
    with pytest.raises(RuleSheetError) as caught:
        read_yaml(sheet)
    assert cure in caught.value.problem
    assert caught.value.at == ("rules.yaml", 1, column)


@pytest.mark.parametrize(
    "value",
    [
        "a > 1\n    and oops(b)",
        "|\n    a > 1\n\n      and oops(b)",
        ">- # why\n    a > 1\n    and b > 1\n    and oops(b)",
        '"a == \\"é\\"\n    and oops(b)"',
        "'a == ''x'' and oops(b)'",
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_mistake_is_placed_in_every_style_of_scalar(tmp_path, value, ending):
    text = f"rule:\n  when: {value}\n"
    (tmp_path / "rules.yaml").write_text(text, encoding="utf-8-sig", newline=ending)
    with pytest.raises(RuleSheetError) as caught:
        read_condition(load(tmp_path / "rules.yaml", "rules", RuleSheetError).value["rule"].value["when"])
    assert text.splitlines()[caught.value.line - 1][caught.value.column - 1 :].startswith("oops")


@pytest.mark.parametrize(
    "sheet",
    [
        *[
            "a == {b: 1}.c",
            "a == {true: 1}.c",
            "a == {1: 1, '1': 2}.c",
            "get('a', 1)",
            "has(arguments)",
            "hour(a, ['UTC'])",
        ],
        *["any(x for x, in a)", "any(true for () in a)", "any(true for x.y in a)", "any(now for now in a)"],
        *["any(null for null in a)", "now(a) > b", "oops() > 1", "next(a, 1)", "a.get()", "a.get('b', 1, 2)", "a § b"],
        *["a == \u200b1", "a == \x011", "min() > 1"],
        *[None, "", [], [[]], {"a_in": [None]}, {"a_like": "facts.b"}, {"a_like": "x, y"}, {"a.b c": 1}],
        *[{"a_between": [1]}, {"a_between": [1, 2, 3]}, {"a_between": [1, "2020-01-01"]}, {"a" + ".b" * 41: 1}],
        *[{word: [{"a": 1}]} for word in ("any", "any_of", "or", "not", "all", "all_of", "and")],
    ],
    ids=lambda sheet: ascii(sheet)[:40],
)
def test_what_could_be_misread_is_not_read(read, sheet):
    with pytest.raises(RuleSheetError):
        read(sheet)


def test_true_and_one_are_different_conditions(read):
    assert read("a == true") != read("a == 1")


@pytest.mark.parametrize("quote", "\"'")
def test_an_escaped_quote_does_not_end_a_text(read, quote):
    assert read(f"a == {quote}x\\{quote}y{quote}").right.value == f"x{quote}y"


def nested(shape, times):
    source = "a"
    for _ in range(times):
        source = shape.format(source)
    return source


@pytest.mark.parametrize(
    "source",
    [
        "a or " * 3000 + "a",
        "not " * 2000 + "a",
        "not " * 40 + "a",
        "[1 " + " ".join(f"for x{n} in a" for n in range(45)) + "] == a",
        f"({'a+' * 30}a) in [{'b,' * 200}]",
        f"({'a+' * 30}a) in [{'null,' * 200}]",
        nested("get(a, {}) in ['x']", 15),
        "(" * 999 + "a" + ")" * 999,
        "a" + "+a" * 4000,
        nested("0 < ({}) < 1", 30),
        nested("({}) in [b, c]", 30),
        nested("get(a, {}) == 'x'", 15),
        nested("'x' == get(a, {})", 15),
        nested("startswith(get(a, {}), 'x')", 15),
    ],
    ids=[
        "long",
        "not",
        "deep",
        "loops",
        "among",
        "nulls",
        "in",
        "brackets",
        "sum",
        "chains",
        "lists",
        "left",
        "right",
        "calls",
    ],
)
def test_a_condition_past_the_limits_is_refused(read, source):
    with pytest.raises(RuleSheetError, match=r"split it|too many nested"):
        read(source)
