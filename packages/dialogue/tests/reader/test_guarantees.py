import copy
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stalwart_agents.errors import UsageError
from stalwart_agents.language import Speech, action_of
from stalwart_agents.values import exact
from stalwart_dialogue.reader import Plan, Reader, Vocabulary, lint

NOW = datetime.fromisoformat("2027-03-01T09:00")
PIECES = [
    *("cancel", "refund", "show", "list", "email", "find flights", "transfer", "weather in", "don't", "not", "did you"),
    *("order", "orders", "the", "that", "it", "and", "then", "to", "from", "saying", "yes", "no", "the second one"),
    *("7", "$20", "A-1", "5%", "Paris", "tomorrow", "3pm", "savings", "a@example.com", "add them up", "x=1", "(1,2)"),
    *(",", ".", "?", '"', "'", "[[", "]]", "{", "}", "+", "/", "\n", "não", "cancele", "o pedido", "um", "Rua", "1e-9"),
]
turns = st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join) | st.text(max_size=30)


@settings(max_examples=400)
@given(st.sampled_from(["en", "pt-BR"]), st.lists(turns, min_size=1, max_size=4))
def test_any_conversation_gives_plain_json_and_only_valid_calls(readers, language, conversation):
    reader, context = readers[language], None
    for turn in conversation:
        before = copy.deepcopy(context)
        plan = reader.read(turn, context, now=NOW)

        assert context == before
        assert plan == reader.read(turn, context, now=NOW) == Plan.from_json(json.loads(json.dumps(plan.to_json())))
        assert (plan.outcome == "ask") == (plan.question is not None)
        for call in (step.selection for step in plan.steps if plan.outcome == "run" and step.selection.tool):
            assert reader.catalogue.validator(call.tool).is_valid(exact(call.arguments))
        if plan.chain:
            plan = reader.answered(plan, [{**call, "result": [{"id": "A-1"}, {"id": 2}]} for call in plan.chain])
        context = plan.context


@settings(max_examples=300)
@given(
    st.sampled_from(["", "please ", "don't ", "did you ", "can you ", "I might ", "he said ", "why "]),
    st.sampled_from(["cancel order {}", "refund ${} on order 9", "transfer ${} from savings to checking"]),
    st.integers(10, 99_999),
    st.sampled_from(["", "?", ", thanks", " - no, don't", ", not 5", " and show order 3"]),
)
def test_a_write_that_runs_is_one_that_the_guardrail_finds_asked_for_and_said(readers, opening, order, number, ending):
    reader, turn = readers["en"], opening + order.format(number) + ending
    speech = Speech(reader.language)
    speech.hear(turn)

    plan = reader.read(turn)

    calls = [step.selection for step in plan.steps if plan.outcome == "run" and step.selection.tool]
    writes = [call for call in calls if call.tool != "get_order"]
    assert writes or (opening, ending) != ("please ", "")
    for call in writes:
        assert speech.asked_for(action_of(call.tool, "")) == "asked"
        assert all(map(speech.said, exact(call.arguments).values()))


def test_the_order_of_the_tools_and_other_threads_change_nothing(tools, readers):
    asked = [f"{verb} order {n}" for n in range(40) for verb in ("show", "cancel", "refund", "wibble")]

    with ThreadPoolExecutor(4) as pool:
        plans = list(pool.map(Reader(tools[::-1]).read, asked))

    assert plans == list(map(readers["en"].read, asked))


def test_a_plan_has_no_truth_value(chat):
    with pytest.raises(TypeError, match="outcome"):
        bool(chat.say("show order 7").plan)


def test_with_no_clock_a_relative_day_is_asked_for(readers):
    plan = readers["en"].read("find flights from Lisbon to Rome tomorrow")

    assert plan.steps[0].selection.missing == ["departure_date"]


def test_a_turn_past_the_limit_is_unread_whole(chat):
    assert chat.say("cancel order 7 " + "x" * 4_000).plan.steps[0].decided_by == "too-long"


def test_a_question_about_a_tool_that_is_gone_is_dropped(chat, tools):
    context = chat.say("cancel my order").plan.context

    assert Reader(tools[-2:]).read("4411", context).outcome == "unread"


def test_a_first_version_context_still_opens(readers):
    stored = {
        "version": 1,
        "open": [{"kind": "tool", "decided_by": "name", "text": "", "tool": "issue_refund", "values": {"amount": 5}}],
        "question": {"kind": "value", "text": "Which order?", "tool": "issue_refund", "argument": "order_id"},
    }

    assert readers["en"].read("7", stored).steps[0].selection.arguments == {"order_id": "7", "amount": 5}


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda reader: reader.read(None), "must be text"),
        (lambda reader: reader.read("hi", '{"version": 1}'), "parse JSON text first"),
        (lambda reader: reader.read("hi", {"version": 2}), "upgrade"),
        (lambda reader: reader.read("hi", {"version": 1, "open": 3}), r"\$.open"),
        (lambda reader: reader.read("hi", now="today"), "datetime"),
        (lambda reader: reader.answered(reader.read("hi"), [{"tool": "get_ordr", "result": 1}]), "`get_order`"),
        (lambda reader: reader.answered(reader.read("hi"), {"tool": "get_order", "result": 1}), "list of mappings"),
        (lambda reader: Vocabulary({"get_order": "purchase"}), "list of words"),
        (lambda reader: Reader([], language="fr"), "unknown language"),
    ],
)
def test_misuse_is_told_how_to_mend_it(readers, misuse, message):
    with pytest.raises(UsageError, match=message):
        misuse(readers["en"])


def test_a_learnt_phrase_reaches_its_tool_in_other_wordings_too(chat, chat_with, tools):
    stored = json.dumps(Vocabulary({"ListStock": ["shelf count"], "gone": ["x"]}).to_json())
    learnt = chat_with(tools, vocabulary=Vocabulary.from_json(json.loads(stored)))

    assert chat.say("what's the shelf count for HB-7?").calls == []
    assert learnt.say("what's the shelf count for HB-7?").runs == [("ListStock", {"depot": "HB-7"})]
    assert learnt.say("give me a quick shelf count at depot N-2").runs == [("ListStock", {"depot": "N-2"})]


def test_a_learnt_phrase_alone_does_not_run_a_write(chat_with, tools):
    chat = chat_with(tools, vocabulary=Vocabulary({"cancel_order": ["yeet"]}))

    assert chat.say("yeet 7").plan.question.kind == "confirm"


def test_lint_finds_each_fault_and_nothing_in_a_sound_tool():
    names = ["get_order", "fetch_orders", "delete_file", "about", "get_weather", "cancel_order"]
    found = lint([{"name": name, "inputSchema": {"type": "object"}} for name in names])

    assert {(each.rule, each.tools) for each in found} == {
        *(("no-undo", (name,)) for name in ("delete_file", "cancel_order", "about")),
        ("grammar-name", ("about",)),
    }
    assert [each.tools for each in lint([{"name": "get_order"}, {"name": "fetchOrder"}])] == [
        ("fetchOrder", "get_order")
    ]


@pytest.mark.parametrize("turn", ["Cancel my order. Hands off 4412", "Cancel my order, 4412 stays"])
def test_a_value_that_a_remark_rules_out_is_not_proposed(turn):
    def cancel_order(order_id: str):
        """Cancel an order."""

    plan = Reader([cancel_order], language="en").read(turn)

    assert [step.selection.arguments for step in plan.steps if step.selection.tool == "cancel_order"] == [{}]
