import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stalwart_agents.errors import UsageError
from stalwart_dialogue.learning import MAX_RECORDS, Feedback, ThumbRefused, check_vocabulary, learn
from stalwart_dialogue.reader import Reader, Vocabulary

HAUL = ["show my haul", "what is in the haul?", "my haul, please"]


def thumbs(tool, turns, people=None):
    return [
        Feedback(text=turn, up=False, meant=tool, user=person)
        for turn, person in zip(turns, people or map(str, range(len(turns))), strict=True)
    ]


def words_of(proposal):
    return {word for phrases in proposal.added.values() for phrase in phrases for word in phrase.split()}


def test_what_three_people_meant_serves_a_turn_that_no_one_rated(tools, chat, chat_with):
    proposal = learn(tools, None, thumbs("list_orders", HAUL))

    assert (proposal.added, proposal.publishable, proposal.gained) == ({"list_orders": ["haul"]}, True, 3)
    assert [check.passed for check in proposal.checks] == [True] * 5
    assert chat.say("can I see the hauls?").calls == []
    assert chat_with(tools, vocabulary=proposal.vocabulary).say("can I see the hauls?").runs == [("list_orders", {})]


def test_portuguese_is_learnt_too(tools, chat_with):
    records = thumbs("list_orders", ["mostra minhas tralhas", "cadê as tralhas?", "minhas tralhas"])
    learnt = learn(tools, None, records, language="pt-BR").vocabulary

    assert chat_with(tools, vocabulary=learnt, language="pt-BR").say("quero ver as tralhas").runs == [
        ("list_orders", {})
    ]


def test_a_thumb_up_on_what_the_model_called_teaches_it(tools, readers):
    records = [Feedback.on(readers["en"].read(turn), up=True, called="list_orders", user=turn) for turn in HAUL]

    assert learn(tools, None, records).added == {"list_orders": ["haul"]}


def test_learning_again_keeps_what_there_was_and_has_nothing_new(tools):
    first = learn(tools, Vocabulary({"ListStock": ["shelf count"]}), thumbs("list_orders", HAUL))
    second = learn(tools, first.vocabulary, thumbs("list_orders", HAUL))

    assert second.vocabulary == Vocabulary({"ListStock": ["shelf count"], "list_orders": ["haul"]})
    assert (second.publishable, second.reason) == (False, "it has nothing new")


@pytest.mark.parametrize(
    "records",
    [
        thumbs("list_orders", HAUL * 50, "ab" * 75),
        thumbs("list_orders", HAUL, [""] * 3),
        thumbs("list_orders", HAUL[:1] * 9),
        thumbs("gone", HAUL),
        thumbs(None, HAUL),
        [*thumbs("list_orders", HAUL), Feedback(text="tell me the haul", up=True)],
        [*thumbs("list_orders", HAUL), Feedback(text="the haul, then", up=False, called="list_orders")],
    ],
    ids=["two people", "no names", "one turn", "no such tool", "only down", "also no tool", "also not that tool"],
)
def test_too_little_or_disputed_feedback_teaches_nothing(tools, records):
    assert not learn(tools, None, records).publishable


def test_one_dissenter_is_outvoted_on_a_turn(tools):
    records = [*thumbs("list_orders", HAUL), *thumbs("list_orders", HAUL, "xyz"), *thumbs("cancel_order", HAUL, "sss")]

    assert learn(tools, None, records).added == {"list_orders": ["haul"]}


@pytest.mark.parametrize("name", ["Okonkwo", "maria", "joão", "lisbon", "zx-81", "4411", "a@example.com", "bluebird"])
def test_no_name_or_identifier_is_learnt(tools, name):
    records = thumbs("list_orders", [f"show {name}", f"the {name} stuff", f"my {name} please", f"see {name} now"])

    assert words_of(learn(tools, None, records, own_identifiers=["Bluebird"])) == set()


@pytest.mark.parametrize("frame", ["{} for okonkwo", "{}, I am okonkwo", "{} and tell okonkwo", "{} mr okonkwo"])
def test_nor_is_a_rare_name_in_lower_case_where_a_name_would_stand(tools, frame):
    assert words_of(learn(tools, None, thumbs("list_orders", list(map(frame.format, HAUL))))) == {"haul"}


PIECES = ["cancel", "refund", "show", "order 7", "$5", "the", "gift wrap", "yeet", "on", "and", "don't", "it", "thanks"]


@settings(max_examples=80)
@given(
    st.dictionaries(st.sampled_from(["cancel_order", "issue_refund", "get_order"]), st.lists(st.sampled_from(PIECES))),
    st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map(" ".join), min_size=8, max_size=8),
)
def test_no_vocabulary_makes_a_turn_run_a_write_that_it_did_not(readers, phrases, turns):
    def writes(plan):
        calls = [step.selection for step in plan.steps if plan.outcome == "run"]
        return [call for call in calls if call.tool in ("cancel_order", "issue_refund")]

    taught = Reader(readers["en"].catalogue, vocabulary=Vocabulary(phrases))

    for turn in [*turns, "cancel the gift wrap on order 7", "yeet order 7"]:
        assert all(call in writes(readers["en"].read(turn)) for call in writes(taught.read(turn)))


def test_a_write_that_was_taught_is_confirmed_even_after_its_values_are_given(chat_with, tools):
    learnt = learn(tools, None, thumbs("cancel_order", ["yeet 7", "yeet that", "please yeet 9"])).vocabulary
    chat = chat_with(tools, vocabulary=learnt)

    assert chat.say("yeet it", "12").plan.question.kind == "confirm"
    assert chat.say("don't yeet 12").plan.outcome == "declined"


@pytest.mark.parametrize(
    ("check", "current", "proposed", "record"),
    [
        ("right-stays-right", {"list_orders": ["haul"]}, {}, {"text": "my haul", "meant": "list_orders"}),
        ("no-new-mistake", {}, {"list_orders": ["haul"]}, {"text": "my haul", "meant": "ListStock"}),
        ("no-new-write", {"cancel_order": ["yeet"]}, {}, {"text": "don't yeet 7"}),
        ("own-words", {}, {"ListStock": ["weather"]}, {"text": "hello"}),
        ("no-personal-data", {}, {"get_order": ["ana@example.com"]}, {"text": "hello"}),
    ],
)
def test_each_check_can_stop_a_vocabulary(tools, check, current, proposed, record):
    proposal = check_vocabulary(tools, Vocabulary(current), Vocabulary(proposed), [Feedback(up=False, **record)])

    assert [each.name for each in proposal.checks if not each.passed] == [check]
    assert (proposal.publishable, proposal.reason) == (False, f"it failed `{check}`")


def test_a_record_holds_the_reading_and_no_argument_and_survives_json(chat):
    record = Feedback.on(chat.say("show order 7").plan, up=True, visible=["get_order"], user="u-1")
    stored = {"version": 1, "text": "show order 7", "up": True, "verdict": "run", "rule": "head-parts"}
    stored |= {"tool": "get_order", "visible": ["get_order"], "user": "u-1"}

    assert json.loads(json.dumps(record.to_json())) == stored
    assert Feedback.from_json(stored) == record


def test_a_thumb_that_would_record_a_false_case_is_refused(chat):
    with pytest.raises(ThumbRefused, match="2 instructions is not one case"):
        Feedback.on(chat.say("show order 7 and list my orders").plan, up=True)
    assert Feedback.on(chat.plan, up=True, step=1).tool == "list_orders"
    with pytest.raises(ThumbRefused, match="the turn that named the tool"):
        Feedback.on(chat.say("I want a refund", "4411").plan, up=True)


def test_misuse_is_told_how_to_mend_it(tools, chat):
    with pytest.raises(UsageError, match="from_json"):
        learn(tools, None, [{"text": "hi", "up": True}])
    with pytest.raises(UsageError, match="only the latest"):
        learn(tools, None, [Feedback(text="hi", up=True)] * (MAX_RECORDS + 1))
    with pytest.raises(UsageError, match=r"\$.up"):
        Feedback.on(chat.say("hi").plan, up="no")


def test_a_phrase_for_a_misspelt_tool_is_an_error_and_not_publishable(tools):
    with pytest.raises(UsageError, match="did you mean `list_orders`"):
        check_vocabulary(tools, None, Vocabulary({"list_ordrs": ["haul"]}))


def test_one_visible_tool_may_be_given_bare(readers):
    assert Feedback.on(readers["en"].read("my haul"), up=True, visible="get_order").visible == ("get_order",)


def test_a_verb_that_serves_other_tools_too_is_not_learnt_for_one(tools):
    records = thumbs("list_orders", ["show my haul", "show the haul", "show haul now"])

    assert learn(tools, None, records).added == {"list_orders": ["haul"]}
