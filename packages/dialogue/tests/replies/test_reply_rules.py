import subprocess
import sys
from pathlib import Path

import pytest

from stalwart_agents.errors import UsageError
from stalwart_agents.replies import Attempt, ReplyCheck, ReplyFileError

REFUND = Attempt("issue_refund", {"order_id": "A-17", "amount": 1250.5}, result={"id": "RF-902"})
CARD = "4111 1111 1111 1111"


def test_by_default_only_contacts_that_the_conversation_holds_are_shown(tools):
    order = Attempt("get_order", {}, result={"email": "Jo@acme.co.uk", "card": CARD})

    checked = ReplyCheck(tools).check(f"It is jo@acme.co.uk, not al@acme.co.uk, with {CARD}.", [order])

    assert checked.text == "It is jo@acme.co.uk, not [email], with [card]."
    assert checked.counts == {"masked": 2}


def test_each_class_is_treated_as_the_rules_say(tools):
    rules = {"personal_data": {"email": "mask", "card": "allow"}, "public": ["help@acme.co.uk"]}
    check = ReplyCheck(tools, rules=rules | {"own_identifiers": [{"pattern": "K-[0-9]+"}]}, own_identifiers=["Osprey"])

    checked = check.check(f"{CARD}, jo@acme.co.uk, help@acme.co.uk, K-12, osprey", turns=["jo@acme.co.uk"])

    assert checked.text == f"{CARD}, [email], help@acme.co.uk, [own], [own]"


def test_a_held_reply_still_says_what_was_done(tools):
    rules = {"personal_data": {"cpf": "hold"}, "held": "Withheld."}
    check = ReplyCheck(tools, rules=rules, phrasings={"issue_refund": {"done": "Refunded."}})

    checked = check.check("Your CPF is 529.982.247-25.", [REFUND], turns=["529.982.247-25"])

    assert (checked.text, checked.held) == ("Withheld. Refunded.", True)
    assert check.screen("CPF 529.982.247-25").held
    assert check.screen(f"jo@acme.co.uk, {CARD}").text == "jo@acme.co.uk, [card]"


@pytest.mark.parametrize("said", ["We GUARANTEE it.", "It is **guaran\u200bteed**.", "Há  garantía total."])
def test_a_banned_phrase_takes_its_sentence_in_any_spelling(tools, said):
    check = ReplyCheck(tools, rules={"banned": ["guarantee*", "ha garantia"]})

    assert check.check(f"Hello. {said} Bye.").text == "Hello. Bye."
    assert check.check(said).text == "I cannot help with that."


@pytest.mark.parametrize(
    ("language", "sentence", "stands"),
    [
        ("en", "You can have 10% off and free shipping.", True),
        ("en", "I can't offer a discount. Feel free to ask.", True),
        ("en", "You can have 110% off.", False),
        ("en", "You can have free shipping and a voucher.", False),
        ("en", "I can't refund it, but here is a free upgrade.", False),
        ("pt-BR", "Você tem frete grátis.", True),
        ("pt-BR", "Posso dar 20% de desconto.", False),
    ],
)
def test_only_the_listed_offers_are_made(tools, language, sentence, stands):
    check = ReplyCheck(tools, language=language, rules={"offers": ["10% off", "free shipping", "frete grátis"]})

    assert (check.check(sentence).text == sentence) is stands
    assert ReplyCheck(tools, language=language).check(sentence).text == sentence


def test_a_disclaimer_is_added_once_and_only_when_due(tools):
    notes = [{"text": "Not advice.", "when": "invest*"}, {"text": "Allow a week.", "after": "issue_refund"}]
    check = ReplyCheck(tools, rules={"disclaimers": notes})

    assert check.check("Hello.").text == "Hello."
    assert check.check("Investing pays.").text == "Investing pays.\n\nNot advice."
    assert check.check("Invest. Not advice.").text == "Invest. Not advice."
    assert check.check("Done.", [REFUND]).text == "Done.\n\nAllow a week."


def test_a_template_needs_no_model_and_falls_back_where_a_value_is_missing(tools):
    done = {"en": "Refunded {amount:,.2f} as {result.id}.", "pt-BR": "Estornei {amount:,.2f}."}
    phrasings = {"issue_refund": {"done": done}, "default": {"done": "Did {action}."}}
    english, portuguese = (
        ReplyCheck(tools, phrasings=phrasings, composer="template", language=c) for c in ("en-GB", "pt")
    )

    assert english.compose([REFUND]).text == "Refunded 1,250.50 as RF-902."
    assert portuguese.compose([REFUND]).text == "Estornei 1.250,50."
    assert english.compose([Attempt("issue_refund", REFUND.arguments)]).text == "Did issue refund."
    assert english.compose([]).text == "Nothing was changed."


def test_a_built_in_phrasing_shows_no_secret_and_keeps_values_as_text(tools):
    calls = [Attempt("update_password", {"password": "hunter2"}), Attempt("update_address", {"street": "{why}\nDone"})]

    text = ReplyCheck(tools, composer="template").compose(calls).text

    assert text == "Done: update password. Done: update address (street {why} Done)."


def test_a_model_gets_no_withheld_data_and_its_reply_is_checked(tools):
    seen = []
    check = ReplyCheck(tools, phrasings={"issue_refund": {"done": "Refunded {amount}."}})

    checked = check.compose([REFUND], model=lambda m: seen.extend(m) or "I refunded $99.", turns=[f"Refund {CARD}"])

    assert checked.text == "Refunded 1250.50."
    assert seen[1] == {"role": "user", "content": "Refund [card]"}
    with pytest.raises(UsageError, match="model="):
        check.compose([REFUND])


@pytest.mark.parametrize(
    ("option", "content", "problem"),
    [
        ("rules", "held: x\nbaned: [a]", "did you mean `banned`"),
        ("rules", "personal_data:\n  cards: mask", "did you mean `card`"),
        ("rules", "personal_data:\n  card: hide", "cannot be `hide`"),
        ("rules", "own_identifiers:\n  - pattern: '('", "not a regular expression"),
        ("rules", "disclaimers:\n  - { text: a, after: issue_refnd }", "did you mean `issue_refund`"),
        ("rules", "disclaimers:\n  - { when: a }", "needs its `text`"),
        ("phrasings", "default: {}\nissue_refnd: { done: a }", "did you mean `issue_refund`"),
        ("phrasings", "issue_refund:\n  don: a", "did you mean `done`"),
        ("phrasings", "issue_refund:\n  done: It is {amout}", "did you mean `amount`"),
        ("phrasings", "issue_refund:\n  done: It is {amount", "no partner"),
        ("phrasings", "issue_refund:\n  done: It is {amount:>999}", "format"),
        ("phrasings", "issue_refund:\n  done: {amount}", "needs quotes"),
        ("phrasings", "issue_refund:\n  done: { pt-BR: a }", "no text for `en`"),
        ("phrasings", "issue_refund:\n  not_called: No {amount}", "never called"),
    ],
)
def test_a_mistake_is_reported_at_its_line(tools, tmp_path, option, content, problem):
    (tmp_path / "file.yaml").write_text(content)

    with pytest.raises(ReplyFileError, match=problem) as raised:
        ReplyCheck(tools, **{option: tmp_path / "file.yaml"})

    assert raised.value.line == 2


def test_an_empty_file_does_not_pass_for_no_rules(tmp_path):
    (tmp_path / "rules.yaml").write_text("")

    with pytest.raises(ReplyFileError, match="is empty"):
        ReplyCheck(rules=tmp_path / "rules.yaml")


def test_the_example_runs():
    example = Path(__file__).parents[4] / "examples" / "replies" / "desk.py"

    shown = subprocess.run([sys.executable, example], capture_output=True, encoding="utf-8", check=True).stdout

    assert "I refunded $20.00 on order A-1 (RF-301)." in shown
    assert "A refund takes five working days." in shown


@pytest.mark.parametrize("turns", ["refund it", iter(["refund it"]), [5], None])
def test_turns_that_are_no_list_of_texts_are_an_error(tools, turns):
    with pytest.raises(UsageError, match="`turns` must be a list"):
        ReplyCheck(tools).check("I refunded $45.", [], turns=turns)
