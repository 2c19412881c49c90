"""The skim agrees with the full reading, and no input is too odd or too long."""

import random
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stalwart_agents.language import Speech, action_of, addresses, get_language, key, record, words
from stalwart_agents.language.record import Record

TOOLS = """issue_refund cancel_order send_email create_ticket update_address delete_file book_table pay_invoice
add_user update_password restart_server move_file"""
ACTIONS = [action_of(name, "") for name in TOOLS.split()]
OPENINGS = """|||Please |can you |I want to |I'd like |I need |por favor, |quero |gostaria de |você pode |and |then |ok
|may I |let's |e |go ahead and |hi, could you please |is it possible to |preciso de |so """.replace("\n", " ")
FIGURES = """45 45 45.50 45.5 45,5 1.250 4,500 4,500.00 4.500,00 000 007 500 3 1 $45 $45.50 €45 R$ -45 #45 45k 45% 1/2
3.00 +1 (555) 123-4567 ORD-45 ord-45 #W1 acct_7 usd45
a.txt /a/b /a/.. GB96 ZZZZ 0011 4500 BR15-0000-0000-0000 no-reply@a.com
bob@example.com Example.com/A https://a.com/?id=45 it's Ann’s x(y) a,b 'q' "q" “q” `a.md` (late) [W1]
<a@b.io> USD EUR id=45
to=ORD-45 name="q" @bob 3:30 3pm 2027-03-03 é É João - — , " ' 🙂"""
GAPS = [" "] * 30 + [", ", ". ", "? ", ": ", "; ", "  ", "\n", ".", ",", "\xa0", "' ", "=", " (", ") ", ' "', '" ', "-"]
SMALL = "a a an the the my it it to to for of and and not is did but all no um uma o de para e me one cents dollars am"
VALUES = [
    45,
    3,
    1,
    500,
    4500,
    1250,
    "007",
    Decimal("45.5"),
    Decimal("1.25"),
    "w1",
    "usd",
    "eur",
    "brl",
    "bob",
    "q",
    "ann",
]


def heard(language, turns):
    speech = Speech(language)
    for turn in turns:
        speech.hear(turn)
    return speech


def conversations(language, count, seed=7):
    """Give actions, each with turns that are nearly a request for it, and the tokens that they were made of."""
    chance = random.Random(seed)
    verbs = sorted(word for word, verb in language.verbs.items() if verb.form == "base")
    light = [verb for verb in verbs if {"light", "wish"} & language.kinds.get(language.verbs[verb].lemma, set())]
    numbers, dates = language.table("numbers"), language.table("dates")["words"]
    others = " ".join([*numbers["times"].values(), *dates["month"].values(), *dates["half"].values()]).split()
    pools = [FIGURES.split()] * 5 + [SMALL.split()] * 4 + [sorted(language.sorts)] * 2 + [sorted(language.deeds)]
    pools += [sorted(language.roles), verbs, [word.replace("_", " ") for word in others]]
    usual = {action: [verb for verb in verbs if action.cued_by([verb])] for action in ACTIONS}
    for _ in range(count):
        action = chance.choice(ACTIONS)
        tokens = [chance.choice(chance.choice(pools)) for _ in range(chance.randint(1, 8))]
        pieces = [token + chance.choice(GAPS) for token in tokens]
        verb = chance.choice(chance.choice([usual[action]] * 4 + [light, [""]]))
        order = f"{chance.choice(OPENINGS.split('|'))}{verb}".rstrip() + chance.choice(GAPS)
        pieces.insert(chance.choice([0, chance.randrange(len(pieces) + 1)]), order)
        cut = chance.randrange(len(pieces)) if chance.random() < 0.2 else 0
        turns = ["".join(part).rstrip() for part in (pieces[:cut], pieces[cut:]) if part]
        yield action, turns, tokens


def differences(language, action, turns, tokens):
    full, skim = Record(language, turns), heard(language, turns)
    if skim.asked_for(action) != full.asked_for(action):
        yield action
    if skim.excludes_anything != full.excludes(len(turns)):
        yield "excludes"
    for value in [*tokens, *map(str.upper, tokens), " ".join(tokens[:2]), *VALUES]:
        for exact, scale in ((False, 1), (True, 1), (False, 100)):
            if skim.said(value, exact_case=exact, scale=scale) != full.said(value, exact, scale, None, len(turns)):
                yield value, exact, scale


@pytest.mark.parametrize("code", ["en", "pt-BR"])
def test_a_skim_never_differs_from_the_full_reading(code):
    language, skimmed = get_language(code), 0
    for action, turns, tokens in conversations(language, 1500):
        assert not list(differences(language, action, turns, tokens)), turns
        speech = heard(language, turns)
        speech.asked_for(action)
        skimmed += speech._record is None
    assert skimmed > 100


@pytest.mark.parametrize(
    ("tool", "turns", "said", "unsaid"),
    [
        ("pay_vendor_3", "pay ORD-12 40", ["ORD-12", 40], [12, "ORD-1"]),
        ("transfer_funds", "Hi! Could you move $1,250.50 to acct_7? // yes", [Decimal("1250.5"), "USD"], ["acct_9"]),
        ("issue_refund", "It didn't arrive, so I’d like a refund of 12.5 GBP (ORD-4)", ["ord-4", "12.50"], [99]),
        ("send_email", 'Email no-reply@a.com with subject "Q3 plan"', ["no-reply@a.com", "Q3 plan"], ["b@a.com"]),
        ("book_room", "May I book room=B2 guests=4 date=2027-06-01", ["B2", 4, "2027-06-01"], ["Blue Room"]),
    ],
)
def test_an_ordinary_request_needs_no_full_reading(tool, turns, said, unsaid):
    speech = heard(get_language("en"), turns.split(" // "))
    assert [value for value in said + unsaid if speech.said(value)] == said
    assert speech.asked_for(action_of(tool, "")) == "asked"
    assert not speech.excludes_anything
    assert speech._record is None


@pytest.mark.parametrize("turn", ["email Bob what i want is shipped", "Email Bob asking is it ready"])
def test_a_skim_tells_a_verb_from_a_noun_as_the_full_reading_does(turn):
    assert not list(differences(get_language("en"), action_of("send_email", ""), [turn], []))


def test_a_skim_of_the_newest_turns_forgets_no_older_one():
    language, chance = get_language("en"), random.Random(3)
    speech, turns = Speech(language), []
    for count, (action, more, tokens) in enumerate(conversations(language, 400)):
        if count % 8 == 0:
            speech, turns, earlier = Speech(language), [], []
        for turn in more:
            speech.hear(turn)
        turns += more
        earlier += tokens
        full, value = Record(language, turns), chance.choice(earlier)
        assert speech.said(value) == full.said(value, False, 1, None, len(turns)), (turns, value)
        assert speech.excludes_anything == full.excludes(len(turns)), turns
        assert chance.random() < 0.5 or speech.asked_for(action) == full.asked_for(action), turns


def test_each_turn_is_read_once_however_much_is_asked(monkeypatch):
    turns_read, read = [], record.read
    monkeypatch.setattr(record, "read", lambda turn, language: turns_read.append(turn) or read(turn, language))
    speech = Speech(get_language("en"))
    for number in range(200):
        speech.hear(f"don't wait, cancel ORD-{number}")
        assert speech.said("ord-0")
        assert not speech.said(f"ORD-{number + 1}")
        assert speech.asked_for(ACTIONS[1]) == "asked"
    assert len(turns_read) == 200


def ask_everything(turn, value, code="en"):
    speech = Speech(get_language(code))
    speech.hear(turn)
    return (
        speech.said(value, now=datetime(9999, 12, 31, tzinfo=UTC)),
        speech.said(value, exact_case=True, scale=100),
        speech.ruled_out(value, ACTIONS[0]),
        speech.asked_for(ACTIONS[0]),
    )


PIECES = (
    "not don't and a half point thousand cents March at 0 1 99 : - . , / ' \" $ \ud800 ² ٣ h pm e meia mil não às de"
)
ODD = st.lists(st.sampled_from([*PIECES.split(), *" " * 12]) | st.text(max_size=2), max_size=20).map("".join)


@given(ODD, ODD | st.integers() | st.decimals(), st.sampled_from(["en", "pt"]))
def test_no_text_raises(turn, value, code):
    assert ask_everything(turn, value, code)[3] in ("asked", "forbade", "silent")
    assert all(address in turn for address in addresses(turn))
    assert all(words(turn))
    assert isinstance(key(turn), str)
    assert action_of(turn, turn).words


@pytest.mark.parametrize("unit", ["9", "a.", "1 ", "1,", "not ", "'a ", "(", "@a", "\u0301\u0316", "one hundred and "])
def test_endless_repeats_are_read_to_the_end(unit):
    text = f"{unit * (30_000 // len(unit))} x. Refund ORD-1"
    assert ask_everything(text, "ORD-1")[0]
    assert not ask_everything("refund it", text)[0]
    assert addresses(f"{text} example.com")[-1] == "example.com"
    assert words(text)[-1] == key(text)[-5:] == "ord-1"


def test_a_huge_turn_is_read_at_both_ends():
    turn = (
        "Refund ORD-1 for this log. " + "x" * 5_000_000 + " ORD-2 " + "y" * 5_000_000 + " and so on and on, not ORD-3"
    )
    assert [ask_everything(turn, f"ORD-{n}")[::2] for n in (1, 2, 3)] == [(True, False), (False, False), (True, True)]


@pytest.mark.parametrize("value", [10**5000, Decimal("1e999999"), Decimal("sNaN"), "9" * 5000, True], ids=type)
def test_an_absurd_number_was_not_said(value):
    assert not ask_everything("pay 1", value)[0]
