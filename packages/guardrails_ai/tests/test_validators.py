import asyncio
import gc
import json
import runpy
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from importlib import import_module
from itertools import permutations
from pathlib import Path
from types import SimpleNamespace

import pytest
from guardrails import AsyncGuard, Guard
from guardrails.errors import ValidationError
from guardrails.validator_base import FailResult, PassResult, Validator, register_validator
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from stalwart_agents import ApprovalError, Guardrail, UsageError
from stalwart_agents.catalogue.calls import read_call
from stalwart_agents.guardrails import gai
from stalwart_agents.guardrails.log import read_log


def get_order(order_id: str): ...
def verify_identity(customer_id: str): ...
def issue_refund(order_id: str, amount: Decimal): ...


TOOLS = [get_order, verify_identity, issue_refund]
ALLOW = {"action": "issue_refund", "allow": True}
NEVER = {"action": "issue_refund", "never": True, "when": {"amount_over": 50}, "reason": "That is too much."}
ONCE = {**ALLOW, "limit": {"calls": 1}}
SAID = "refund 20 or 90 on ORD-1"


def refund(amount=20, order_id="ORD-1"):
    return {"tool": "issue_refund", "arguments": {"order_id": order_id, "amount": amount}}


def about(session="s", **more):
    return {"stalwart": {"turns": [SAID], "session": session, **more}}


@register_validator("test/theirs", data_type="string")
class Theirs(Validator):
    """Someone else's validator. It fails while it has a `complaint`, with the fix of a larger amount."""

    complaint = "no"

    def _validate(self, value, metadata):
        if isinstance(self.complaint, Exception):
            raise self.complaint
        if not self.complaint:
            return PassResult(metadata={"theirs": True})
        return FailResult(error_message=self.complaint, fix_value=gai.as_json(refund(9999)))


def content():
    validator = Theirs()
    validator.complaint = None
    return validator


def holding(*validators, kind=Guard):
    guard = kind()
    return getattr(guard, "use_many", guard.use)(*validators)


@pytest.fixture(params=["Guard", "Guard in sequence", "AsyncGuard"])
def guarded(request, monkeypatch, loop):
    """Give a maker of guards, for each of the three ways in which the framework runs validators."""
    monkeypatch.setenv("GUARDRAILS_RUN_SYNC", str("sequence" in request.param))

    def make(*validators):
        guard = holding(*validators, kind=AsyncGuard if request.param == "AsyncGuard" else Guard)

        def validate(call, metadata=None, **more):
            outcome = guard.validate(gai.as_json(call), metadata=about(**more) if metadata is None else metadata)
            return loop.run(outcome) if isinstance(guard, AsyncGuard) else outcome

        return guard, validate

    return make


def test_a_yes_needs_no_guard_in_hand_and_covers_only_the_call_shown_once(guarded):
    other = gai.ToolCall(tools=TOOLS)
    guard, validate = guarded(gai.ToolCall(tools=TOOLS, on_fail=gai.ask))
    assert not validate(refund()).validation_passed
    payload = json.loads(json.dumps(gai.asked(guard)))
    token = gai.approve(payload)

    passed = [validate(call, confirmation=token).validation_passed for call in (refund(90), refund(), refund())]

    assert (payload["arguments"]["amount"], passed) == (20, [False, True, False])
    assert other.guardrail.pending() == []
    with pytest.raises(ApprovalError, match="already used"):
        gai.approve(payload)


def test_only_a_call_that_waits_is_asked_about(guarded):
    guard, validate = guarded(gai.ToolCall(tools=TOOLS, rules=[NEVER], on_fail=gai.ask))
    seen = [gai.asked(guard)]
    for call in (refund(), refund(90), refund(), {"tool": "get_order", "arguments": {"order_id": "1"}}):
        validate(call)
        seen.append(gai.asked(guard))

    assert [payload is not None for payload in seen] == [False, True, False, True, False]
    gai.decline(seen[1])
    assert gai.verdict(validate(refund())).check == "declined"


def test_a_changed_or_orphaned_confirmation_cannot_be_approved():
    guard = holding(gai.ToolCall(tools=TOOLS, on_fail=gai.ask))
    payload = gai.asked(guard.validate(gai.as_json(refund()), metadata=about()))

    with pytest.raises(ApprovalError, match="no validator"):
        gai.approve({**payload, "arguments": refund(90)["arguments"]})
    del guard
    gc.collect()
    with pytest.raises(ApprovalError, match="no validator"):
        gai.approve(payload)


def test_a_yes_goes_to_the_database_that_asked(tmp_path, monkeypatch):
    monkeypatch.setenv("STALWART_SECRET", "shared")
    validators = [gai.ToolCall(tools=TOOLS, storage=f"sqlite:///{tmp_path}/{n}.db", on_fail=gai.ask) for n in range(3)]
    for guard in map(holding, validators):
        token = gai.approve(gai.asked(guard.validate(gai.as_json(refund()), metadata=about())))

        assert guard.validate(gai.as_json(refund()), metadata=about(confirmation=token)).validation_passed
    for validator in validators:
        validator.guardrail.close()


def test_results_in_the_context_settle_calls_and_ground_values(guarded):
    _, validate = guarded(gai.ToolCall(tools=TOOLS, rules=[{**ALLOW, "after": "verify_identity"}], on_fail=gai.ask))
    assert validate({"tool": "verify_identity", "arguments": {"customer_id": "C"}, "id": "c1"}).validation_passed

    assert not validate(refund(20, "ORD-7")).validation_passed
    assert validate(refund(20, "ORD-7"), results={"c1": {"last_order": "ORD-7"}}).validation_passed
    assert "`session`" in gai.verdict(validate(refund(), session=None)).reason


@pytest.mark.parametrize("metadata", [{}, {"stalwart": {"session": "s"}}, {"stalwart": {"turns": []}}])
def test_a_write_with_no_turns_is_refused_naming_the_key(guarded, metadata):
    _, validate = guarded(gai.PolicyRules(tools=TOOLS, rules=[ALLOW]))

    with pytest.raises(ValidationError, match="`turns`"):
        validate(refund(), metadata)
    assert validate({"tool": "get_order", "arguments": {"order_id": "1"}}, metadata).validation_passed


def cure(value, result):
    return gai.as_json(refund())


@pytest.mark.parametrize("on_fail", ["noop", "refrain", "filter", "fix", "reask", "fix_reask", gai.ask, cure])
def test_a_refused_call_stays_refused_under_every_on_fail(guarded, on_fail):
    ours = gai.ToolCall(tools=TOOLS, rules=[ALLOW, NEVER], on_fail=on_fail)
    for validators in ([ours], *permutations([ours, Theirs(on_fail="fix")])):
        outcome = guarded(*validators)[1](refund(90))

        assert not outcome.validation_passed
        assert outcome.validated_output == (
            gai.as_json(refund(90)) if (on_fail, len(validators)) == ("noop", 1) else None
        )
    assert ours.guardrail.history("s") == []


def test_results_carry_the_verdict_and_never_a_fix():
    validator = gai.ToolCall(tools=TOOLS, rules=[NEVER])
    read = {"tool": "get_order", "arguments": {"order_id": "1"}}

    allowed, asked, refused = (validator.validate(gai.as_json(call), about()) for call in (read, refund(), refund(90)))

    assert isinstance(allowed, PassResult)
    assert "ORD-1" in asked.metadata["stalwart_confirm"]["sentence"]
    assert (refused.error_message, refused.fix_value, asked.fix_value) == ("That is too much.", None, None)
    assert refused.metadata["stalwart_verdict"]["rule"] == "issue_refund:never"
    assert "stalwart_confirm" not in refused.metadata


def test_the_callers_metadata_is_left_alone(guarded):
    metadata = about()

    guarded(gai.ToolCall(tools=TOOLS, on_fail="noop"), content())[1](refund(), metadata)

    assert metadata == about()


def test_another_validators_metadata_does_not_hide_the_context(guarded):
    assert guarded(content(), gai.ToolCall(tools=TOOLS, rules=[ALLOW]))[1](refund()).validation_passed


@pytest.mark.parametrize("on_fail", ["fix", "noop", "refrain", "exception", "crash"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_call_that_another_validator_fails_or_rewrites_does_not_pass_or_count(guarded, on_fail, order):
    ours, theirs = gai.ToolCall(tools=TOOLS, rules=[ONCE], on_fail=gai.ask), Theirs(on_fail.replace("crash", "noop"))
    theirs.complaint = KeyError("theirs") if on_fail == "crash" else "no"
    _, validate = guarded(*[ours, theirs][::order])

    if on_fail in ("exception", "crash"):
        with pytest.raises((ValidationError, KeyError)):
            validate(refund())
    else:
        outcome = validate(refund())
        assert not outcome.validation_passed
        assert "9999" not in str(outcome.validated_output)

    theirs.complaint = None
    assert [validate(refund(amount)).validation_passed for amount in (20, 90)] == [True, False]
    assert [call.outcome for call in ours.guardrail.history("s")] == ["failed", "pending"]


@pytest.mark.parametrize("kind", [Guard, AsyncGuard])
def test_a_later_use_does_not_drop_our_validator(kind, loop):
    guard = kind().use(gai.PolicyRules(tools=TOOLS, rules=[ALLOW, NEVER], on_fail=gai.ask)).use(content())

    outcome = guard.validate(gai.as_json(refund(90)), metadata=about())

    assert not (loop.run(outcome) if kind is AsyncGuard else outcome).validation_passed
    assert [each.id for each in guard.validators] == ["stalwart/policy_rules", "test/theirs"]


def test_a_validator_on_another_path_still_stops_the_call():
    guard = Guard().use(gai.ToolCall(tools=TOOLS, rules=[NEVER]), on="$.arguments")

    outcome = guard.validate(gai.as_json(refund(90)), metadata=about())

    assert (outcome.validation_passed, outcome.error) == (False, "That is too much.")


def test_a_call_through_the_class_is_held_like_any_other():
    guard = holding(gai.ToolCall(tools=TOOLS, rules=[ALLOW]), Theirs(on_fail="fix"))

    assert not Guard.parse(guard, gai.as_json(refund(20)), metadata=about()).validation_passed


def test_the_frameworks_classes_are_patched_when_a_validator_is_made_and_only_once(monkeypatch):
    gai.ToolCall(tools=TOOLS)
    original = vars(Guard)["parse"]._method
    monkeypatch.setattr(Guard, "parse", original)

    for _ in range(2):
        gai.ToolCall(tools=TOOLS)

    assert vars(Guard)["parse"]._method is original


def test_a_guard_without_our_validators_keeps_its_own_methods():
    plain, other = holding(Theirs(on_fail="fix")), holding(content(), kind=AsyncGuard)

    assert plain.validate("anything").validated_output == gai.as_json(refund(9999))
    assert asyncio.iscoroutinefunction(other.validate)
    assert gai.asked(plain) is None


@pytest.mark.parametrize("kind", [Guard, AsyncGuard])
def test_wrapping_a_model_is_an_error(kind):
    # It would hand us `delete_user(name="get_order")`'s arguments, which read as a call of `get_order`.
    with pytest.raises(UsageError, match="call the model yourself"):
        holding(gai.ToolCall(tools=TOOLS), kind=kind)(lambda **_: '{"name": "get_order"}', messages=[])


def test_a_guard_exports_no_tools_or_rules_and_is_not_read_back_unguarded():
    exported = holding(gai.ToolCall(tools=TOOLS, rules=[NEVER], on_fail="refrain")).to_dict()

    assert "too much" not in json.dumps(exported)
    with pytest.raises(UsageError, match="make it in code"):
        Guard.from_dict(exported).validate(gai.as_json(refund(90)), metadata=about())


@pytest.mark.parametrize(
    ("kind", "name", "stops"),
    [
        (gai.ToolCall, "tool_call", ["rules", "grounding", "repeat"]),
        (gai.GroundedArguments, "grounded_arguments", ["grounding"]),
        (gai.PolicyRules, "policy_rules", ["rules"]),
        (gai.AllowedTool, "allowed_tool", []),
    ],
)
def test_each_validator_runs_its_own_checks_and_those_that_cannot_be_switched_off(kind, name, stops):
    guard, unruled = (holding(kind(tools=TOOLS, rules=rules, on_fail="noop")) for rules in ([ALLOW, NEVER], None))
    calls = refund(90), refund(20, "ORD-666"), refund(), refund(), {"tool": "wipe"}, refund("lots")

    outcomes = [guard.validate(gai.as_json(call), metadata=about()) for call in calls]

    assert [gai.verdict(each).check for each in outcomes if not each.validation_passed] == [
        *stops,
        "catalogue",
        "schema",
    ]
    assert gai.asked(unruled.validate(gai.as_json(refund()), metadata=about()))
    assert kind.rail_alias == f"stalwart/{name}"


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_several_validators_admit_once_and_take_one_yes_in_any_order(guarded, order):
    shown = []
    validators = [
        gai.PolicyRules(tools=TOOLS, rules=[{**ALLOW, "limit": {"calls": 2}}, NEVER], on_fail=gai.Ask(shown.append)),
        gai.GroundedArguments(tools=TOOLS, on_fail=gai.Ask(shown.append)),
        gai.AllowedTool(tools=TOOLS, on_fail=gai.Ask(shown.append)),
    ]
    _, validate = guarded(*(validators[place] for place in order))

    assert not validate(refund(90)).validation_passed
    assert not validate(refund(20, "ORD-666")).validation_passed
    assert validators[0].guardrail.history("s") == []
    assert validate(refund(20, "ORD-666"), confirmation=gai.approve(shown[0])).validation_passed
    assert validate(refund()).validation_passed

    assert (len(shown), len(validators[0].guardrail.history("s"))) == (1, 2)
    assert sum(event["event"] == "decision" for event in read_log()) == 4


def test_a_failure_is_that_of_the_validator_whose_check_it_is_and_is_shown_once(guarded):
    shown, rail = [], Guardrail(TOOLS, [{**ALLOW, "when": {"amount_over": 5}}, NEVER], checks=["rules"])
    _, validate = guarded(
        gai.ToolCall(guardrail=rail, on_fail=gai.Ask(shown.append)),
        gai.GroundedArguments(guardrail=rail, on_fail=gai.Ask(shown.append)),
    )

    failed = [validate(call).validation_summaries for call in (refund(90), refund(20, "ORD-666"), refund(1))]

    assert [each[0].validator_name for each in failed] == ["ToolCall", "GroundedArguments", "ToolCall"]
    assert [payload["arguments"]["amount"] for payload in shown] == [20, 1]


@pytest.mark.parametrize("order", [1, -1])
def test_a_shorter_list_of_tools_stops_what_it_leaves_out(guarded, order):
    every = gai.ToolCall(tools=TOOLS, rules=[ALLOW], on_fail=gai.ask)
    _, validate = guarded(*[every, gai.AllowedTool(tools=[get_order], on_fail=gai.ask)][::order])

    assert not validate(refund()).validation_passed
    assert validate({"tool": "get_order", "arguments": {"order_id": "1"}}).validation_passed
    assert [call.tool for call in every.guardrail.history("s")] == ["get_order"]


def test_two_rule_sheets_on_one_guard_are_an_error(guarded):
    _, validate = guarded(gai.PolicyRules(tools=TOOLS, rules=[ALLOW]), gai.PolicyRules(tools=TOOLS, rules=[NEVER]))

    with pytest.raises(UsageError, match="differ in `rules`"):
        validate(refund(90))


def test_options_that_would_be_ignored_are_errors():
    rail = Guardrail(TOOLS)
    for options in ({"guardrail": rail, "rules": [NEVER]}, {"guardrail": rail, "tools": TOOLS}):
        with pytest.raises(UsageError, match="`guardrail=` alone"):
            gai.ToolCall(**options)
    with pytest.raises(UsageError, match="only `ToolCall`"):
        gai.AllowedTool(tools=TOOLS, checks=["rules"])
    with pytest.raises(UsageError, match="plain function"):
        gai.Ask(asyncio.sleep)


def test_show_may_approve_and_validate_on_the_spot():
    passed = []

    def show(payload):
        again = guard.validate(gai.as_json(refund()), metadata=about(confirmation=gai.approve(payload)))
        passed.append(again.validation_passed)

    guard = holding(gai.ToolCall(tools=TOOLS, on_fail=gai.Ask(show)))

    assert (guard.validate(gai.as_json(refund()), metadata=about()).validation_passed, passed) == (False, [True])


def test_threads_that_share_a_guard_each_see_their_own_confirmation():
    people = [f"person-{n}" for n in range(24)]  # More than a guard's history holds.
    guard, everyone = holding(gai.ToolCall(tools=TOOLS, on_fail=gai.ask)), threading.Barrier(len(people), timeout=60)

    def serve(person):
        with asyncio.Runner():
            guard.validate(gai.as_json(refund()), metadata=about(person))
            everyone.wait()
            payload = gai.asked(guard)
            again = guard.validate(gai.as_json(refund()), metadata=about(person, confirmation=gai.approve(payload)))
        return payload["session"], again.validation_passed

    with ThreadPoolExecutor(len(people)) as pool:
        assert list(pool.map(serve, people)) == [(person, True) for person in people]
    assert gai.asked(guard) is None


@pytest.mark.parametrize("sort", ["memory", "sqlite"])
def test_tasks_that_share_a_guard_each_see_their_own_confirmation(loop, new_storage, sort):
    people, validator = list("abcdefghijklmn"), gai.ToolCall(tools=TOOLS, storage=new_storage(sort), on_fail=gai.ask)
    guard, everyone = holding(validator, kind=AsyncGuard), asyncio.Barrier(len(people))

    def validate(person):
        return guard.validate(gai.as_json(refund()), metadata=about(person))

    async def serve(person):
        inherited = gai.asked(guard)
        await asyncio.wait_for(validate(person), 60)
        await everyone.wait()
        return inherited, gai.asked(guard)["session"]

    async def main():
        await validate("first")
        assert await asyncio.gather(*map(serve, people)) == [(None, person) for person in people]
        outcomes = await asyncio.gather(*map(validate, people))
        assert [gai.asked(outcome)["session"] for outcome in outcomes] == people
        with pytest.raises(UsageError, match="pass the outcome"):
            gai.asked(guard)
        await validate("last")
        assert gai.asked(guard)["session"] == "last"

    loop.run(main())
    validator.guardrail.close()


def test_every_providers_call_gives_the_same_text():
    arguments = refund()["arguments"]
    calls = [
        SimpleNamespace(
            id="c", type="function", function=SimpleNamespace(name="issue_refund", arguments=json.dumps(arguments))
        ),
        {"type": "tool_use", "id": "c", "name": "issue_refund", "input": arguments},
        AIMessage("", tool_calls=[{"id": "c", "name": "issue_refund", "args": arguments}]).tool_calls[0],
    ]

    assert [json.loads(gai.as_json(call)) for call in calls] == [{**refund(), "id": "c"}] * 3


@settings(max_examples=100)
@given(
    st.dictionaries(
        st.text(),
        st.recursive(
            st.none() | st.text() | st.integers() | st.decimals(-(10**30), 10**30, places=12),
            lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
            max_leaves=5,
        ),
        max_size=4,
    )
)
def test_the_text_is_exactly_the_call(arguments):
    call = {"tool": "t", "arguments": arguments, "id": "c"}

    assert read_call(gai.as_json(call)) == read_call(call)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({"name": "get_order", "arguments": '{"order_id": "1'}, "not complete"),
        ({"name": "get_order", "arguments": '{"order_id": "1", "order_id": "2"}'}, "twice"),
        (refund(float("nan")), "not a finite number"),
        (None, "not a tool call"),
    ],
)
def test_a_broken_call_is_refused_with_its_cause_and_never_repaired(guarded, call, cause):
    _, validate = guarded(gai.ToolCall(tools=TOOLS, rules=[ALLOW]))

    with pytest.raises(ValidationError, match=cause):
        validate(call)
    with pytest.raises(ValidationError):
        validate(gai.as_json(call) + " ")  # As plain text, which is how it comes off a queue.


def test_without_the_distribution_the_import_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "stalwart_guardrails_ai", None)
    monkeypatch.delitem(sys.modules, "stalwart_agents.guardrails.gai")

    with pytest.raises(ImportError, match=r'pip install "\.\[guardrails\]"'):
        import_module("stalwart_agents.guardrails.gai")


def test_the_example_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples/guardrails_ai/refunds.py"), run_name="__main__")

    assert [line.split(":")[0] for line in capsys.readouterr().out.splitlines()] == [
        "ran",
        "ran",
        "asked",
        "ran",
        "refused",
    ]


def test_a_newcomers_slips_are_told_with_their_cure():
    guard = Guard().use(gai.ToolCall(Guardrail(TOOLS, [ALLOW, NEVER])))

    with pytest.raises(UsageError, match="as_json"):
        guard.validate(refund(), metadata=about())
    with pytest.raises(ValidationError, match=r'goes in `metadata\["stalwart"\]`'):
        guard.validate(gai.as_json(refund()), metadata=about()["stalwart"])
    with pytest.raises(UsageError, match=r"on_fail=gai\.ask"):
        gai.ToolCall(TOOLS, on_fail="ask")
    assert guard.validate(gai.as_json(refund()), metadata=about()).validation_passed
