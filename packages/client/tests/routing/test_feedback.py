"""Thumbs, and the vocabularies learnt from them."""

from uuid import UUID

import pytest

from stalwart_agents.client import Feedback
from stalwart_agents.errors import UsageError

TURNS = ["my purchase history", "purchase history please", "I want the purchase history"]


def teach(client, turns, tool):
    for at, turn in enumerate(turns):
        client.feedback(client.session("desk").read(turn), "desk", up=False, meant=tool, user=f"u-{at}")


def picked(client, agent="desk"):
    return client.session(agent).read("show the purchase history").steps[0].selection.tool


def test_a_vocabulary_is_learnt_for_one_agent_and_can_be_reverted(client, connect, tools):
    client.register_catalogue(tools, "desk")
    teach(client, TURNS, "list_orders")
    assert picked(client) is None

    learnt = client.learn()

    assert (learnt.published, learnt.vocabulary.number) == (True, 1)
    assert [check.passed for check in learnt.checks] == [True] * 5
    assert picked(client) == "list_orders" == picked(connect())
    assert not client.learn().published
    assert client.vocabulary_versions() == [learnt.vocabulary]

    assert client.revert_vocabulary().number == 0
    assert picked(client) is None
    with pytest.raises(UsageError, match="none to revert"):
        client.revert_vocabulary()
    with pytest.raises(UsageError, match="from 0 to 1"):
        client.revert_vocabulary(version=2)

    assert client.revert_vocabulary(version=1) == client.catalogue("desk").vocabulary == learnt.vocabulary
    client.register_catalogue(tools, "billing")
    assert picked(client, "billing") is None
    with pytest.raises(UsageError, match="several agents"):
        client.revert_vocabulary()


def test_what_the_miner_does_not_pass_is_not_published(client, tools):
    client.register_catalogue(tools, "desk")
    teach(client, TURNS[:1], "list_orders")

    assert not client.learn().published
    assert client.vocabulary_versions() == []


def test_thumbs_with_no_user_are_named_as_the_cause(client, tools):
    client.register_catalogue(tools, "desk")
    for turn in TURNS:
        client.feedback(client.session("desk").read(turn), up=False, meant="list_orders")

    assert "3 thumbs have no `user`" in client.learn().reason


def test_a_misspelt_agent_or_tool_is_an_error_and_not_a_lost_record(client, tools):
    client.register_catalogue(tools, "desk")
    plan = client.session("desk").read(TURNS[0])

    for act, meant in (
        (lambda: client.feedback(plan, "desks", up=False), "desk"),
        (lambda: client.forget_feedback("u-1", "desks"), "desk"),
        (lambda: client.configure("desks", on_unread="refuse"), "desk"),
        (lambda: client.feedback(plan, up=False, meant="list_order"), "list_orders"),
    ):
        with pytest.raises(UsageError, match=f"mean `{meant}`"):
            act()


def test_a_record_holds_no_personal_data_and_can_be_forgotten(connect):
    client = connect(own_identifiers=["Acme Holdings"])
    client.feedback(Feedback(text="mail jo@acme.co.uk at Acme Holdings", up=True, user="jo@acme.co.uk"), "desk")
    client.router.feedback("desk", Feedback(text="card 4111 1111 1111 1111", up=True, user="u-2"))

    first, second = client.router.feedback_records("desk")

    assert (first.text, second.text) == ("mail [email] at [own]", "card [card]")
    assert "acme" not in first.user
    assert client.forget_feedback("jo@acme.co.uk", "desk") == 1
    assert client.router.feedback_records("desk") == [second]


@pytest.mark.parametrize("user", [17, UUID(int=17)])
def test_a_user_is_one_person_however_their_id_is_given(client, tools, user):
    client.register_catalogue(tools)
    plan = client.session(user=user).read(TURNS[0])
    for given in (user, str(user), None):
        client.feedback(plan, up=False, meant="list_orders", user=given)

    assert client.forget_feedback(user) == 2


def test_a_retry_records_once_and_a_second_call_again(connect):
    record = Feedback(text="hello", up=True)

    assert [connect().feedback(record, key=key) for key in ("a", "a", "b", None, None)] == [1, 1, 2, 3, 4]


def test_only_the_latest_records_are_kept(client, monkeypatch):
    monkeypatch.setattr("stalwart_client.router.plans.MAX_RECORDS", 2)
    for text in "abc":
        client.feedback(Feedback(text=text, up=True))

    assert [record.text for record in client.router.feedback_records("default")] == ["b", "c"]
    with pytest.raises(UsageError, match="up"):
        client.feedback(Feedback(text="d", up="yes"))
