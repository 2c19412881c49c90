import pickle
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import iban, luhn

from stalwart_agents.errors import UsageError
from stalwart_dialogue.personal import PersonalDataError, Scanner

SCANNER = Scanner()


def found(text, scanner=SCANNER):
    return [(finding.kind, text[finding.start : finding.end]) for finding in scanner.scan(text)]


@pytest.mark.parametrize(
    ("kind", "around", "value"),
    [
        ("email", "Ask {}.", "jo@acme.co.uk"),
        ("email", "<mailto:{}>", "o'neil+bills@mail.acme.io"),
        ("email", "Escreva para {}, por favor", "joão@empresa.com.br"),
        ("email", "{}", "jo@notexample.com"),
        ("email", "{}", "jo@example.com.br"),
        ("card", "Use {}.", "4111111111111111"),
        ("card", "{} 12/27 123", "4111 1111 1111 1111"),
        ("card", "2 {}", "4111-1111-1111-1111"),
        ("card", "order {}", "3782 822463 10005"),
        ("card", "{}", "4111\xa01111\xa01111\xa01111"),
        ("card", "{}", "４１１１１１１１１１１１１１１１"),
        ("card", "card{}", "4111111111111111"),
        ("iban", "To {} from me", "GB82 WEST 1234 5698 7654 32"),
        ("iban", "IBAN:{}", "de89370400440532013000"),
        ("iban", "{} AND MORE", "BE68 5390 0754 7034"),
        ("uk_nino", "NI {}.", "AB 12 34 56 C"),
        ("uk_nino", "{}", "ab123456c"),
        ("cpf", "pedido de {}", "529.982.247-25"),
        ("cpf", "meu CPF é {}", "52998224725"),
        ("phone", "{}", "+44 20 7946 0958"),
        ("phone", "({})", "+5511987654321"),
        ("phone", "Try {} today", "020 7946 0958"),
        ("phone", "{}", "(11) 98765-4321"),
        ("phone", "{}", "11 98765-4321"),
        ("phone", "{}", "212-555-0147 x12"),
        ("phone", "Tel. {}", "555 0147"),
        ("phone", "Me liga no {}", "987654321"),
        ("phone", "My number is {}", "07700900123"),
        ("phone", "meu número é {}", "11987654321"),
        ("phone", "https://wa.me/{}", "5511987654321"),
        ("phone", "Ana, {}, Leeds", "07911 123456"),
        ("phone", "{}", "0044 20 7946 0958"),
        (
            "phone",
            "| Name | Phone | Order |\n|---|---|---|\n| Jo of the north sales team | {} | 4155552672 |",
            "4155552671",
        ),
        ("card", "Your order number is {}", "4111111111111111"),
        ("iban", "IBAN{}", "DE89  3704  0044  0532  0130  00"),
        ("email", "{}", "jo\\_smith@acme.co.uk"),
        ("phone", "{} (office)", "61 23 45 67"),
    ],
)
def test_each_kind_is_found_whole_as_people_write_it(kind, around, value):
    assert found(around.format(value)) == [(kind, value)]


@pytest.mark.parametrize(
    "text",
    [
        "a@example.com b@mail.example.org c@shop.example d@x.invalid e@X.TEST",
        "git@github.com:acme/api.git logo@2x.png left-pad@1.3.0 @jo",
        "4111111111111112",
        "GB82 WEST 1234 5698 7654 33",
        "GB123456C and QQ123456C",
        "111.111.111-11 and 529.982.247-26",
        "Call me on 2027-03-04 10:30 or 04/03/2027",
        "Call about order 212 555 0147",
        "The call cost 1250000.50, from 192.168.100.200, in 2019-2024",
        "550e8400-e29b-41d4-a716-446655440000",
        "at 1700000000004, at most 9007199254740991",
        "tracking id 577338937201",
        "We text 1 000 000 people",
        "1001 1002 1003",
        "Your order number is 577338937201, and the reference is 3530111333300000000",
        "The answer is 12345678. I sent a message about 12345678. The text has 1234567 characters",
        "Call 0900-1700, or ring 9.00-17.30",
        "Lancet 12 (2019) 1034-1045",
        "US$ 4000000000000002",
    ],
)
def test_other_figures_and_placeholders_pass(text):
    assert found(text) == []


def test_own_identifiers_are_whole_words_in_any_case_or_patterns():
    scanner = Scanner(["Acme Holdings", re.compile(r"ACME-\d{6}")])

    assert found("ACME  holdings, ACME-123456, Acme Holdingsworth", scanner) == [
        ("own", "ACME  holdings"),
        ("own", "ACME-123456"),
    ]


@pytest.mark.parametrize("own", ["Acme", [""], [3], [re.compile(b"a")]])
def test_own_identifiers_that_would_match_wrongly_are_refused(own):
    with pytest.raises(UsageError, match="own_identifiers"):
        Scanner(own)


def test_an_error_names_kind_and_path_and_never_the_value():
    document = {"tools": [{"description": "Ask jo@acme.co.uk"}], "al@acme.co.uk": {"phone": {"default": 5550147}}}

    with pytest.raises(PersonalDataError) as raised:
        SCANNER.require_clean(document)

    assert [(finding.kind, finding.path) for finding in raised.value.findings] == [
        ("email", "document.tools[0].description"),
        ("email", "document.[email]"),
        ("phone", "document.[email].phone.default"),
    ]
    assert not re.search("acme|5550147", f"{raised.value} {raised.value!r}")
    assert pickle.loads(pickle.dumps(raised.value)).findings == raised.value.findings


def test_what_cannot_be_scanned_never_passes_for_clean():
    loop = []
    loop.append(loop)
    for document in (loop, {"file": b"jo@acme.co.uk"}):
        with pytest.raises(UsageError, match="cannot be scanned"):
            SCANNER.scan_document(document)


@given(st.from_regex(r"(4|5[1-5])[0-9]{14}", fullmatch=True), st.sampled_from(["", " ", "-"]))
def test_any_card_is_masked_in_any_grouping(start, gap):
    number = start[:15] + luhn.calc_check_digit(start[:15])

    assert SCANNER.mask(f"Use {gap.join(re.findall('....', number))}, please") == "Use [card], please"


@given(st.from_regex(r"[0-9]{18}", fullmatch=True), st.booleans())
def test_any_iban_is_one_finding(account, grouped):
    number = f"DE{iban.calc_check_digits('DE00' + account)}{account}"

    assert SCANNER.mask(f"to {iban.format(number) if grouped else number} 20") == "to [iban] 20"


@given(st.lists(st.sampled_from([*"0147 +-.()/@aGB\n", "call ", "4111 ", "jo@a.io", "GB82"]), max_size=60).map("".join))
def test_findings_lie_in_order_and_apart(text):
    edges = [edge for finding in SCANNER.scan(text) for edge in (finding.start, finding.end)]

    assert edges == sorted(edges)
    assert all(0 <= edge <= len(text) for edge in edges)
