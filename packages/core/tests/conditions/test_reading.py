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
        "(" * 999 + "a" + ")" * 999,
        "a" + "+a" * 4000,
        nested("0 < ({}) < 1", 30),
        nested("({}) in [b, c]", 30),
        nested("get(a, {}) == 'x'", 15),
        nested("'x' == get(a, {})", 15),
        nested("startswith(get(a, {}), 'x')", 15),
    ],
    ids=["long", "not", "brackets", "sum", "chains", "lists", "left", "right", "calls"],
)
def test_a_condition_past_the_limits_is_refused(read, source):
    with pytest.raises(RuleSheetError, match=r"split it|too many nested"):
        read(source)
