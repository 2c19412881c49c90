"""Addresses, URLs, paths, globs and patterns. None stands for undecidable. Nothing here is ever opened."""

import ntpath
import os
import posixpath
import random
from contextlib import suppress
from email.utils import getaddresses
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stalwart_agents.errors import RuleSheetError
from stalwart_agents.rules.conditions import Undecidable, compile_condition


def cases(true=(), false=(), undecidable=()):
    groups = ((true, True), (false, False), (undecidable, None))
    return pytest.mark.parametrize(
        ("value", "expected"), [(value, answer) for values, answer in groups for value in values]
    )


@cases(
    true=[
        "a@acme.com",
        "A.B+c@ACME.com.",
        "Ana <a@acme.com>",
        '"Lima, Ana" <a@acme.com>; b@x.corp.example',
        "a@bücher.example",
        "a@xn--bcher-kva.example",
        ["a@acme.com", "b@acme.com"],
    ],
    false=[
        "a@evil.com",
        "a@acme.com.evil.com",
        "a@notacme.com",
        "acme.com@evil.com",
        "acme.com <a@evil.com>",
        "a@аcme.com",
        "a@corp.example",
        ["a@evil.com"],
    ],
    undecidable=[
        "a@acme.com, b@evil.com",
        "b@evil.com a@acme.com",
        "b@evil.com@acme.com",
        '"b@evil.com"@acme.com',
        "b%evil.com@acme.com",
        "a@acme.com <b@evil.com>",
        "b@evil.com <a@acme.com>",
        "a@acme.com\nBcc: b@evil.com",
        "a@acme.com(b@evil.com)",
        "=?utf-8?q?b=40evil.com?= <a@acme.com>",
        "a@ａcme.com",
        "a@::1%acme.com",
        "a@\u212a.corp.example",
        "Ana\nBcc <a@acme.com>",
        "a@" + "a." * 121 + "x.corp.example",
        "a@mail.acme.com",
        "a@acme.com, bob",
        "acme.com",
        "",
        5,
        None,
        [],
        ["a@acme.com", "b@evil.com"],
    ],
)
def test_an_address_is_judged_by_where_the_mail_would_go(answer, value, expected):
    assert answer({"to_domain_in": ["acme.com", "*.corp.example", "Bücher.example"]}, {"to": value}) is expected


@cases(
    true=[
        "https://acme.com",
        "HTTP://ACME.COM.:8080/a?b#c",
        "acme.com/a",
        "https://u:p@acme.com/",
        "https://a.b.corp.example",
        "http://192.0.2.1/",
        "http://[2001:db8:0::1]/",
        "http://[::ffff:192.0.2.1]",
    ],
    false=[
        "evil.com/?x=acme.com",
        "https://acme.com@evil.com",
        "https://acme.com.evil.com",
        "https://evil.com#@acme.com",
        "https://evil.com?@acme.com",
        "https://evil.com/acme.com",
        "https://acme.com:80@evil.com",
        "http://[2001:db8::2]/",
    ],
    undecidable=[
        "acme.com@evil.com",
        "https://acme.com\\@evil.com",
        "https://evil.com\\.acme.com",
        "https://a@b@acme.com",
        "https://acme%2ecom",
        "https://acme。com",
        "https://ac\tme.com",
        "https://acme.com/\0",
        "https://acme.com/\\@evil.com",
        " https://acme.com",
        "https://acme.com/ https://evil.com",
        "https:acme.com",
        "https:///acme.com",
        "//acme.com",
        "javascript://acme.com/%0aalert(1)",
        "file://acme.com/etc",
        "http://3221225985",
        "http://0xc0.0.2.1",
        "http://192.0.2.01",
        "https://faß.example",
        "https://www.acme.com",
        "",
    ],
)
def test_a_url_is_judged_by_the_host_it_would_reach(answer, value, expected):
    assert (
        answer({"url_host_in": ["acme.com", "*.corp.example", "192.0.2.1", "2001:db8::1"]}, {"url": value}) is expected
    )


@cases(
    true=["/safe", "/safe/", "/safe/a/b.txt", "/./safe//a", "/safe/a..b", "/safe/50%", "/safe/a%20b", "/safe/~x"],
    false=["/safe/../etc", "/safe-not/a", "/", "/etc/safe/a", "/safe/a/../..", "/../etc"],
    undecidable=[
        "safe/a",
        "../safe/a",
        "~/safe",
        "$HOME/a",
        "/safe/a\0.txt",
        "/safe/%2e%2e/etc",
        "/safe/%252e%252e/etc",
        "/safe/%c0%ae%c0%ae/etc",
        "/safe/..\\etc",
        "/safe/.. /etc",
        "/safe/..;/etc",
        "/etc/..;/safe/a",
        "/etc/.../safe/a",
        "/etc/a/../.. /safe",
        "/safe/../SAFE/a",
        "/safe/a ",
        "/safe/．．/etc",
        "/etc/../safe/a",
        "/SAFE/a",
        "/%73afe/a",
        "//safe/a",
        "C:\\safe\\a",
        "file:///safe/a",
        " /safe",
        "",
        "/safe/" + "a" * 5000,
    ],
)
def test_a_path_is_within_a_folder_only_however_it_is_read(answer, value, expected):
    assert answer({"path_within": "/safe/"}, {"path": value}) is expected


@cases(
    true=["C:\\Data\\a.txt", "c:/data/A"],
    false=["C:\\Data\\..\\Windows", "D:\\Data\\a", "C:\\Database"],
    undecidable=["C:Data\\a", "\\Data\\a", "\\\\?\\C:\\Data\\a", "C:\\DATA~1\\a", "C:\\Data.\\a", "C:\\Data\\a:stream"],
)
def test_a_windows_path_follows_windows_rules(answer, value, expected):
    assert answer({"path_within": "C:\\Data"}, {"path": value}) is expected


@cases(
    true=["docs/a", "./docs/a"],
    false=["src/a", "docs/../src"],
    undecidable=["/docs/a", "docs/../../docs/a", "../src", "~/docs", " docs/a"],
)
def test_a_relative_folder_holds_relative_paths(answer, value, expected):
    assert answer("within(path, facts.folder)", {"path": value}, facts={"folder": "docs"}) is expected


@pytest.mark.parametrize(
    ("glob", "value", "expected"),
    [
        ("feature/*", "feature/x", True),
        ("feature/*", "main", False),
        ("feature/*", "feature/x/y", None),
        ("feature/**", "feature/x/y", True),
        ("/safe/**", "/safe/../etc", None),
        ("/safe/*", "/safe/%2e%2e", None),
        ("/etc/**", "//etc/passwd", None),
        ("/etc/**", "/./etc/passwd", None),
        ("**/.env", ".env", True),
        ("**/.env", "a\n/.env", True),
        ("**/.env", "a/b/.env", True),
        ("**/.env", "a.env", False),
        ("a**/b", "ab", False),
        ("a/**/b", "a/b", True),
        ("a?", "a\0", None),
        ("a**", "a\0", None),
        pytest.param("a**", "a" * 4096, True, id="longest"),
        pytest.param("a**", "a" * 4097, None, id="too long"),
        ("a[b]", "ab", True),
        ("a[!b]", "ab", False),
        ("notes/*", "notes/a, b", True),
        ("https://acme.com/*", "https://acme.com/a?b", True),
        (["a*", "b*"], "b", True),
        (["a*", "b*"], "c", False),
        ("*.env", "app/.ENV", None),
        ("*.txt", "a.txt\n.sh", False),
        ("v[0-9].[!a]?", "v1.bc", True),
        ("a.b+(c)", "a.b+(c)", True),
        ("a.b", "axb", False),
        ("*@acme.com", "a@acme.com", True),
        ("*@acme.com", "b@evil.com,a@acme.com", None),
        ("https://*.acme.com/**", "https://api.acme.com/a?b", True),
        ("https://*.acme.com/**", "https://evil.com?.acme.com/", None),
        ("*a" * 20 + "b", "a" * 4000, False),
    ],
)
def test_a_glob_matches_the_whole_value_and_lets_nothing_climb(answer, glob, value, expected):
    assert answer({"x_like": glob}, {"x": value}) is expected


@pytest.mark.parametrize(
    ("pattern", "value", "expected"),
    [
        (r"INV-\d+", "INV-12", True),
        (r"INV-\d+", "INV-12\n", False),
        (r"INV-\d+", "INV-١٢", None),
        ("a|b", "ab", False),
        (r"\w{1,500}", "ab", True),
        ("(?i)abc", "ABC", True),
        (".*secret.*", "a\nsecret", None),
        (r"[\s\S]*secret.*", "a\nsecret", True),
        (".*", "\ud800", None),
        pytest.param("(a+)+b", "a" * 1_000_000, False, id="backtracking"),
    ],
)
def test_a_pattern_matches_the_whole_value(answer, pattern, value, expected):
    assert answer({"x_matches": pattern}, {"x": value}) is expected


@pytest.mark.parametrize(
    ("source", "value", "expected"),
    [
        ('domain(x) == "acme.com"', "a@acme.com, b@ACME.com", True),
        ('domain(x) != "other.com"', "a@acme.com, b@evil.com", None),
        ('within(x, ["/a", "/b"])', "/b/c", True),
        ('within(x, ["/a", "/b"])', "/c", False),
        ('within(x, ".")', "a", True),
    ],
)
def test_several_addresses_or_choices_are_all_looked_at(answer, source, value, expected):
    assert answer(source, {"x": value}) is expected


def pieces(*parts):
    return st.lists(st.sampled_from(parts), max_size=6).map("".join)


@settings(max_examples=300)
@given(pieces("acme.com", "evil.com", "@", "/", "\\", "?", "#", ":", "80", ".", "%2f"))
def test_a_decided_url_has_the_same_host_for_python_and_for_a_browser(answer, rest):
    url = f"https://{rest}"
    decided = answer({"url_host": "acme.com"}, {"url": url})
    for reading in (url, url.replace("\\", "/")) if decided is not None else ():
        assert (urlsplit(reading).hostname.removesuffix(".") == "acme.com") is decided


@settings(max_examples=300)
@given(pieces("a@acme.com", "<a@acme.com>", "b@evil.com", "Ana", ",", " ", '"', "<", ">", "(", ")", ":"))
def test_a_decided_address_has_the_same_domains_for_pythons_parser(answer, value):
    decided = answer({"to_domain": "acme.com"}, {"to": value})
    if decided is not None:
        found = getaddresses([value.rstrip(", ")])
        assert {address.endswith("@acme.com") for _, address in found} == {decided}


@settings(max_examples=300)
@given(pieces("/safe", "/etc", "/..", "/.", "\\..", "/%2e%2e", "%2f", "\\", "/SAFE", "safe"))
def test_a_decided_path_is_on_the_same_side_for_every_tool(answer, rest):
    path = f"/safe{rest}"
    decided = answer({"path_within": "/safe"}, {"path": path})
    for spelt in (path, unquote(path)) if decided is not None else ():
        for resolved in (posixpath.normpath(spelt), ntpath.normcase(ntpath.normpath(spelt)).replace("\\", "/")):
            assert f"{resolved}/".startswith("/safe/") is decided


ODD = "acme.com evil.com https:// a@ @ / \\ . .. : :: [ ] < > , ; % %2e ? # * \" ' ( \0 \ud800 ß ． 1 xn-- C: ~ /safe"
SQL = "SELECT * FROM a WITH t AS ( ) , 1 'a' \"b\" UNION ; count( JOIN ON = . :: [ ] DELETE INTO OVER CASE - IN"


@pytest.mark.parametrize("test", ["domain_in", "host_in", "within", "glob", "matches", "select_only"])
def test_any_text_is_judged_or_doubted_as_a_value_and_read_or_refused_as_a_choice(read, scope, test):
    chance, rounds, seen = random.Random(test), int(os.environ.get("FUZZ_ROUNDS", "300")), set()
    parts = (SQL if test == "select_only" else ODD).split(" ")

    def text(start):
        return start * chance.randrange(2) + (" " * (test == "select_only")).join(
            chance.choices(parts, k=chance.randrange(6))
        )

    for _ in range(rounds):
        start = {"domain_in": "a@", "within": "/", "matches": "\ud800", "select_only": "SELECT 1 "}.get(test, "")
        with suppress(RuleSheetError):
            condition = compile_condition(
                read({f"x_{test}": test == "select_only" or chance.choice([text(start), "acme.com"])}), ()
            )
            for value in (text(start), text(start)):
                try:
                    seen.add(condition({"x": value}, scope()))
                except Undecidable as doubt:
                    seen.add(doubt.__cause__)
    assert seen <= {True, False, None}
    assert {False, None} <= seen
