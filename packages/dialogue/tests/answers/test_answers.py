import pytest
from hypothesis import given
from hypothesis import strategies as st

from stalwart_agents.answers import Answerer, SourceIndex
from stalwart_agents.errors import UsageError

TEXTS = {
    "refunds": "We refund by card. Refunds take five days.\n\nGift cards are not refundable.",
    "delivery": "Delivery costs £4.50. Parcels are carried by Northpost.\n\n"
    "The Leeds depot is new. It opened on 3 March 2021.",
    "faq": "Can I bring a dog?\n\nYes, on a lead.",
}
INDEX = SourceIndex.from_texts(TEXTS)


@pytest.mark.parametrize(
    ("question", "sentence", "source"),
    [
        ("How long does a refund take?", "Refunds take five days.", "refunds"),
        ("who carries parcels", "Parcels are carried by Northpost.", "delivery"),
        ("When did the Leeds depot open?", "It opened on 3 March 2021.", "delivery"),
        ("May I bring dogs?", "Yes, on a lead.", "faq"),
    ],
)
def test_the_best_sentence_comes_first_with_its_passage(question, sentence, source):
    answer = Answerer(INDEX, k=1).ask(question)

    assert answer.text == f"{sentence} [{source}]"
    assert sentence in answer.sentences[0].passage


def test_below_the_floor_it_does_not_know_and_calls_no_model():
    question = "Which card games are played in Mongolia?"

    answer = Answerer(INDEX, composer="compose", model=pytest.fail).ask(question)

    assert (answer.known, answer.text) == (False, "I do not know: the documents do not say.")
    assert Answerer(INDEX, floor=0).ask(question).known


def test_portuguese_is_found_without_its_accents():
    index = SourceIndex.from_texts({"a": "Aceitamos pix. As devoluções levam cinco dias úteis."}, language="pt-BR")
    written = "A devolução leva 5 dias úteis [1]. A devolução não leva cinco dias. A devolução leva dez dias."

    answer = Answerer(index, composer="compose", model=lambda _: written).ask("quanto tempo leva a devolucao?")

    assert answer.text == "A devolução leva 5 dias úteis. [a]"
    assert [removed.reason for removed in answer.removed] == ["negation", "number"]
    assert Answerer(index).ask("Oi, quantos dias eu tenho para a devolução?").known
    assert Answerer(index).ask("Quem descobriu o Brasil?").text == "Não sei: os documentos não dizem."


@pytest.mark.parametrize(
    ("question", "written", "reason"),
    [
        ("How long do refunds take?", "A refund takes 5 days.", None),
        ("How long do refunds take?", "Refunds take six days.", "number"),
        ("How long do refunds take?", "Refunds take five weeks.", "amount"),
        ("How long do refunds take?", "We do not refund by card.", "negation"),
        ("How long do refunds take?", "You will love our lovely new range.", "unrelated"),
        ("Are gift cards refundable?", "No, gift cards aren't refundable.", None),
        ("Are gift cards refundable?", "Gift cards are refundable.", "negation"),
        ("What does delivery cost?", "Delivery costs 4.50 pounds.", None),
        ("What does delivery cost?", "Delivery costs £5.40.", "amount"),
        ("What does delivery cost?", "Delivery costs €4.50.", "amount"),
        ("Who carries parcels?", "Northpost carries the parcels.", None),
        ("Who carries parcels?", "Parcels are carried by Southpost.", "name"),
        ("Who carries parcels?", "Worldwidepost carries the parcels.", "name"),
        ("When did the depot open?", "The depot opened on March 3rd, 2021.", None),
        ("When did the depot open?", "The depot opened in March 2021.", None),
        ("When did the depot open?", "The depot opened on 4 March 2021.", "date"),
    ],
)
def test_a_composed_sentence_stands_only_on_its_passage(question, written, reason):
    answer = Answerer(INDEX, k=1, composer="compose", model=lambda _: f"{written} [1]").ask(question)

    assert answer.removed == (((written, reason),) if reason else ())
    assert answer.sentences[0].text == (Answerer(INDEX).ask(question).sentences[0].text if reason else written)


def test_a_sentence_is_held_to_the_passage_that_it_cites():
    def ask(number):
        model = lambda _: f"Refunds take five days [{number}]."  # noqa: E731
        return Answerer(INDEX, floor=0, composer="compose", model=model).ask("refund by card")

    assert ask(1).text == "Refunds take five days. [refunds]"
    assert ask(2).removed == (("Refunds take five days.", "number"),)


def test_a_model_can_say_that_the_passages_do_not_answer():
    assert not Answerer(INDEX, composer="compose", model=lambda _: "NO_ANSWER").ask("refund by card").known


@pytest.mark.parametrize(
    "options", [{"k": 0}, {"k": 1.5}, {"floor": 2}, {"floor": float("nan")}, {"composer": "x"}, {"composer": "compose"}]
)
def test_a_bad_option_is_refused(options):
    with pytest.raises(UsageError):
        Answerer(INDEX, **options)


@given(
    st.lists(st.sampled_from([*" ".join(TEXTS.values()).split(), "when", "ü", "?"])).map(" ".join), st.integers(1, 5)
)
def test_every_sentence_is_its_sources_own_and_reaches_the_floor(question, k):
    sentences = Answerer(INDEX, k=k, floor=0.3).ask(question).sentences

    assert len(sentences) <= k
    assert all(each.text in each.passage in TEXTS[each.source] and 0.3 <= each.score <= 1 for each in sentences)


POLICY = SourceIndex.from_texts(
    {
        "policy": "Meals are paid up to $40 a day. Alcohol is not paid. A taxi costs £45 and takes 10 min.\n\n"
        "Staff are eligible for 25 days of annual leave. Tickets are non-refundable.\n\n"
        "The office closes at noon on Saturdays.\n\nVisitors must bring:\n- a photo\n- a letter"
    }
)


@pytest.mark.parametrize(
    ("question", "written", "reason"),
    [
        ("Are meals paid?", "Meals are paid up to 40 dollars daily.", None),
        ("Are meals paid?", "Meals are paid up to €40 a day.", "amount"),
        ("Are meals paid?", "Meals are paid up to $40 a week.", "amount"),
        ("Are meals paid?", "Meals and alcohol are paid.", "negation"),
        ("What does a taxi cost?", "A taxi takes 10 minutes.", None),
        ("What does a taxi cost?", "A taxi costs £10.", "amount"),
        ("What does a taxi cost?", "A taxi costs 45%.", "amount"),
        ("What does a taxi cost?", "A taxi is free.", "amount"),
        ("Are staff eligible?", "Staff are ineligible for annual leave.", "negation"),
        ("Are tickets refundable?", "Tickets are non-refundable.", None),
        ("Are tickets refundable?", "Tickets are refundable.", "negation"),
        ("When does the office close?", "The office closes at 12pm on Saturday.", None),
    ],
)
def test_units_and_denials_are_held_to_the_passage_too(question, written, reason):
    answer = Answerer(POLICY, k=1, composer="compose", model=lambda _: f"{written} [1]").ask(question)

    assert answer.known
    assert answer.removed == (((written, reason),) if reason else ())


@pytest.mark.parametrize("question", ["How many days of sick leave do I get?", "What day is it?", "Are hotels paid?"])
def test_a_question_that_only_shares_words_is_not_answered(question):
    assert not Answerer(POLICY).ask(question).known


def test_courtesies_do_not_count_against_the_floor():
    assert Answerer(POLICY).ask("Hi, could you tell me when the office closes? Thanks!").sentences[0].score == 1


def test_an_introduction_comes_with_its_list():
    assert (
        Answerer(POLICY).ask("What must visitors bring?").text == "Visitors must bring:\n- a photo\n- a letter [policy]"
    )
