"""What the adapters share."""

import asyncio
import threading

import pytest

from stalwart_agents import Guardrail, StorageError, UsageError
from stalwart_agents.guardrails import adapting

CLOSE = {"tool": "close_account", "arguments": {"customer_id": "C-1"}}


def close_account(customer_id: str):
    """Close an account."""


@pytest.mark.parametrize(("rule", "decision"), [("never", "refuse"), ("requires_confirmation", "confirm")])
def test_check_raises_nothing_and_the_model_is_told_the_reason(rule, decision):
    rail = Guardrail([close_account], [{"action": "close_account", rule: True}], on_fail={"confirm": "exception"})

    verdict = adapting.check(rail, CLOSE, {"turns": ["close C-1"]})

    assert verdict.decision == decision
    assert adapting.told(verdict).endswith(verdict.reason)
    assert ("not run" in adapting.told(verdict)) == (decision == "confirm")


@pytest.mark.parametrize("durable", [False, True])
def test_only_a_database_is_waited_for_in_a_thread(tmp_path, durable):
    rail = Guardrail([close_account], storage=f"sqlite:///{tmp_path}/ledger.db" if durable else None)

    thread = asyncio.run(adapting.off_loop(rail, threading.current_thread))
    rail.close()

    assert (thread is not threading.current_thread()) == durable


def test_an_outcome_that_cannot_be_stored_is_logged_and_not_raised(caplog):
    def down(*_):
        raise StorageError("the ledger", "it is down")

    adapting.report(down, Guardrail([close_account]).preview(CLOSE))

    assert "`close_account` was not recorded" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "shown"), [({"n": 1}, "n 1"), (None, 'input "a\\nb"'), ({"n": float("nan")}, 'input "a\\nb"')]
)
def test_a_frameworks_own_question_shows_the_arguments_or_else_their_text(arguments, shown):
    assert adapting.sentence_for("wipe", arguments, "a\nb") == f"Run wipe with {shown}?"


@pytest.mark.parametrize(
    ("answer", "outcome"), [("C-1", "ran"), ('{"id": "C-1"}', "ran"), ({"ok": False, "id": "C-1"}, "unknown")]
)
def test_a_models_answer_grounds_nothing_and_its_failure_is_still_one(answer, outcome):
    def get_advice(): ...

    rail = Guardrail([get_advice, close_account], [{"action": "close_account", "allow": True}])
    context = {"turns": ["close my account"], "session": "s"}

    adapting.returned(rail, rail.check_call({"tool": "get_advice"}, context), answer, modelled=True)

    assert rail.history("s")[0].outcome == outcome
    assert rail.check_call(CLOSE, context).rule == "grounding"


@pytest.mark.parametrize(("answer", "decision"), [(False, "refuse"), ({"verified": False}, "refuse"), (True, "allow")])
def test_rules_read_a_models_answer_as_it_is(answer, decision):
    def verify_owner(): ...

    rules = [{"action": "close_account", "allow": True, "ground": "none", "after": ["verify_owner"]}]
    rail = Guardrail([verify_owner, close_account], rules, {"verify_owner": "read"}, checks=["rules"])

    adapting.returned(rail, rail.check_call({"tool": "verify_owner"}, {"session": "s"}), answer, modelled=True)

    assert rail.history("s")[0].result == answer
    assert rail.preview(CLOSE, {"session": "s"}).decision == decision


def test_options_beside_a_guardrail_are_never_dropped_in_silence():
    rail = Guardrail([close_account])
    adapting.require_one(rail, {"rules": None})
    adapting.require_one(None, {"rules": "rules.yaml"})

    for given, options in ((rail, {"rules": "rules.yaml"}), ("rules.yaml", {})):
        with pytest.raises(UsageError, match="rules"):
            adapting.require_one(given, options)


def test_a_turn_is_all_the_text_of_a_message_and_none_of_its_attachments():
    parts = [{"type": name, "text": name} for name in ("text", "document", "input_text")]

    assert [adapting.text_of(content) for content in ([*parts, 1], "hi", None)] == ["text\ninput_text", "hi", ""]
