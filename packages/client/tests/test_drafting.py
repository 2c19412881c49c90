"""Drafts from a scripted model on this machine."""

import logging
import pickle
import traceback
from pathlib import Path

import pytest

from stalwart_agents import ModelKeyMissing, ModelUnavailable, UsageError
from stalwart_agents.client import Client

RULE = "Funds may move only for a signed-in user whose account is not frozen."
SAFE = "rules: [{action: transfer_funds, requires: [is_authenticated]}]"


def generate(**options):
    options = {"provider": "anthropic", "model": "claude-sonnet-5-5"} | options
    return Client().generate_and_verify(RULE, "transfer_funds", "is_authenticated", **options)


def test_a_draft_that_fails_goes_back_with_its_repair(provider, policies):
    _, holed, safe = policies
    provider.script = [f"Here it is:\n```\n{holed}```\nDone.", f"```text\n{safe}```"]

    result = Client().generate_and_verify(
        "Funds may move only for a signed-in user whose account is not frozen.",
        "transfer_funds",
        "is_authenticated",
        provider="anthropic",
        model="claude-sonnet-5-5",
        api_key_env="ANTHROPIC_API_KEY",
        rounds=3,
    )

    assert (result.status, result.shipping_candidate) == ("UNSAT", safe)
    assert result.certificate.check().outcome == "verified"
    (_, headers, first), (_, _, second) = provider.requests
    assert (headers["x-api-key"], headers["anthropic-version"]) == (provider.key, "2023-06-01")
    assert (first["model"], first["max_tokens"] > 0, RULE in first["messages"][0]["content"]) == (
        "claude-sonnet-5-5",
        True,
        True,
    )
    assert result.drafts[0].verification.corrective_action in second["messages"][2]["content"]


def test_nothing_ships_unless_it_was_proved(provider, policies):
    provider.script = ["I cannot help: with: that.", "rules: [{action: transfer_funds, never: true}]", policies[1]]

    result = generate()

    assert [draft.verification.status for draft in result.drafts] == [None, None, "SAT"]
    assert (result.status, result.shipping_candidate, result.certificate) == ("SAT", None, None)


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("anthropic", {"stop_reason": "max_tokens", "content": [{"type": "text", "text": SAFE}]}),
        ("openai", {"choices": [{"finish_reason": "length", "message": {"content": SAFE}}]}),
    ],
)
def test_a_draft_that_was_cut_short_does_not_ship(provider, name, answer):
    provider.script = [(200, answer, {})]

    with pytest.raises(ModelUnavailable, match="ran out of tokens"):
        generate(provider=name)


def test_a_model_cannot_have_a_file_read(provider):
    Path("safe.yaml").write_text(SAFE)
    provider.script = ["safe.yaml"]

    assert generate(rounds=1).status is None


@pytest.mark.parametrize("language", ["colang", "sheet"])
def test_the_example_in_each_prompt_is_itself_proved(provider, language):
    provider.script = [SAFE]
    generate(language=language)
    provider.script = [provider.requests[0][2]["system"]]

    result = Client().generate_and_verify(RULE, "open_door", "has_badge", provider="openai", model="m", rounds=1)

    assert result.status == "UNSAT"


def test_any_openai_compatible_endpoint_will_do_and_gets_no_key_that_was_not_named(provider):
    provider.script = [SAFE, SAFE]

    assert generate(provider="openai").status == "UNSAT"
    assert generate(provider="openai-compatible", base_url=f"{provider.url}/local/").status == "UNSAT"

    assert [(path, headers["authorization"]) for path, headers, _ in provider.requests] == [
        ("/v1/chat/completions", f"Bearer {provider.key}"),
        ("/local/chat/completions", None),
    ]


def test_a_missing_key_is_named_before_anything_is_sent(provider, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    with pytest.raises(ModelKeyMissing) as raised:
        generate()

    assert str(raised.value) == "the model's provider 'anthropic' needs a key: set ANTHROPIC_API_KEY in the environment"
    assert (raised.value.variable, provider.requests) == ("ANTHROPIC_API_KEY", [])


def test_an_unknown_provider_is_unavailable():
    with pytest.raises(ModelUnavailable, match=r"^'acme:large' is not a provider this release knows$"):
        generate(provider="acme", model="large")


def test_a_key_is_never_sent_unencrypted_to_another_machine(provider, monkeypatch):
    monkeypatch.setattr("httpx.stream", None)

    with pytest.raises(ModelUnavailable, match="unencrypted"):
        generate(base_url="http://models.invalid")


def test_a_failure_that_passes_is_tried_again(provider):
    provider.script = [(429, {}, {"retry-after": "0"}), (None, {}, {}), SAFE]

    assert generate().status == "UNSAT"


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (401, "refused the key"),
        (404, "answered 404: Bad"),
        (529, "answered 529"),
        (307, "answered 307"),
        (200, "no text"),
        (None, "could not be reached"),
    ],
)
def test_the_key_is_in_no_error_and_no_log(provider, caplog, status, said):
    caplog.set_level(logging.DEBUG)
    provider.script = [
        (status, {"error": {"message": f"Bad {provider.key}"}}, {"location": f"{provider.url}/moved"})
    ] * 3

    with pytest.raises(ModelUnavailable, match=said) as raised:
        generate()

    assert raised.value.__context__ is None
    assert provider.key not in "".join(traceback.format_exception(raised.value)) + caplog.text
    assert {path for path, _, _ in provider.requests} == {"/v1/messages"}


def test_the_key_is_in_no_result_and_no_file(provider):
    provider.script = [f"# {provider.key}\n{SAFE}"]

    result = generate()

    assert provider.key not in result.shipping_candidate
    assert provider.key.encode() not in pickle.dumps(
        [(draft.text, draft.verification.reason) for draft in result.drafts]
    )
    assert [*Path.home().rglob("*"), *Path().rglob("*")] == []


def test_a_key_given_in_place_of_its_variable_or_with_a_stray_character_is_not_repeated(provider, monkeypatch):
    with pytest.raises(UsageError) as misplaced:
        generate(api_key_env=provider.key)
    monkeypatch.setenv("ANTHROPIC_API_KEY", f"{provider.key}\nx")
    with pytest.raises(ModelUnavailable) as damaged:
        generate()

    assert provider.key not in f"{misplaced.value} {damaged.value}"
