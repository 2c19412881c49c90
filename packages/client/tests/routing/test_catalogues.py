"""Versions of a catalogue, and an agent's settings."""

import re
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pytest

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.client import PersonalDataError, Settings
from stalwart_agents.errors import RuleSheetError, UsageError
from stalwart_client.router.content import PortableCatalogue

NEVER = [{"action": "get_order", "never": True}]


def test_a_version_is_linted_and_seen_by_every_client(connect, tools):
    version = connect().register_catalogue([*tools, {"name": "get_it"}, 7], "desk")

    assert (version.agent, version.number, version.tool_count) == ("desk", 1, 5)
    assert {"not-a-tool", "grammar-name"} <= {lint.rule for lint in version.lints}
    assert connect().catalogue_versions("desk") == [version]
    assert connect().session("desk").read("show order 7").steps[0].selection.tool == "get_order"


def test_the_same_content_keeps_its_version(client, tools):
    first = client.register_catalogue(tools, "desk")
    second = client.register_catalogue(tools[:2], "desk")

    assert client.register_catalogue(tools[::-1], "desk") == first == client.catalogue("desk").version
    assert client.catalogue_versions("desk") == [first, second]


def test_a_session_follows_the_version_in_force_unless_it_was_given_one(client, tools):
    first = client.register_catalogue(tools, "desk")
    following, keeping = client.session("desk"), client.session("desk", catalogue=first)

    client.register_catalogue(tools[:2], "desk")
    assert [chat.read("cancel order 7").outcome for chat in (following, keeping)] == ["unread", "run"]

    assert client.restore_catalogue(first) == first == client.restore_catalogue(1) == client.restore_catalogue("1")
    assert following.read("cancel order 7").outcome == "run"


def test_a_stored_catalogue_decides_as_the_one_given(connect, tools):
    amount = {"type": "number", "multipleOf": 0.01, "maximum": Decimal("0.12345678901234567890")}
    schema = {"properties": {"amount": amount, "mode": {"enum": ["peek", "burn"]}}}
    given = {
        "shop": [*tools, {"name": "frob", "inputSchema": schema, "annotations": {"readOnlyHint": True}}],
        "mail": [{"name": "get_inbox"}, {"name": "zap", "parameters": schema}, {"name": "bad", "parameters": 3}],
    }
    kinds = {
        "*_order*": {"roles": {"order_id": "destination"}},
        "get_inbox": {"untrusted": True, "failed_when": "oops*", "source": "assistant"},
        "zap": {"kind": {"by": "mode", "read": ["peek"]}, "units": {"amount": "cents"}},
    }
    sources = {"zap": {"method": "POST", "path": "/zap"}}
    connect().register_catalogue(given, tool_kinds=kinds, sources=sources)

    content = connect().catalogue().content

    assert PortableCatalogue.of(content.tools).tools == Catalogue(given, kinds).tools
    assert content.sources == sources


def test_an_agent_with_no_catalogue_uses_the_default_one(client, tools):
    with pytest.raises(UsageError, match="has no catalogue: call `register_catalogue`"):
        client.session("desk")

    client.register_catalogue(tools)

    assert client.session("desk").read("show order 7").outcome == "run"


def test_registering_the_tools_again_keeps_their_rules(client, tools):
    def decision():
        return client.session().check_tool_call("get_order", {"order_id": "7"}).decision

    client.register_catalogue(tools, rules=NEVER)
    client.register_catalogue(tools[:2])
    assert decision() == "refuse"

    with pytest.raises(RuleSheetError, match="rules that `default` already has"):
        client.register_catalogue(tools[1:])

    client.register_catalogue(tools[:2], rules=[])
    assert decision() == "allow"


def test_rules_that_do_not_fit_the_tools_leave_the_version_in_force(client, tools):
    first = client.register_catalogue(tools)
    Path("rules.yaml").write_bytes(b"\xef\xbb\xbfrules:\r\n  - { action: get_ordr, never: true }\r\n")

    with pytest.raises(RuleSheetError, match=r"rules\.yaml:2.*did you mean `get_order`"):
        client.register_catalogue(tools, rules="rules.yaml")

    assert client.catalogue_versions() == [first]


@pytest.mark.parametrize(
    ("description", "options", "found"),
    [
        ("Ask jo@acme.co.uk", {}, ("email", "document.tools[0].description")),
        ("", {"rules": "rules: []\n# ACME-123456\n"}, ("own", "rules.yaml:2")),
        ("", {"sources": {"get_order": {"owner": "Acme Holdings"}}}, ("own", "sources.get_order.owner")),
    ],
)
def test_personal_data_keeps_a_catalogue_out(connect, description, options, found):
    client = connect(own_identifiers=["Acme Holdings", re.compile(r"ACME-\d{6}")])

    with pytest.raises(PersonalDataError) as refused:
        client.register_catalogue({"tools": [{"name": "get_order", "description": description}]}, **options)

    assert (refused.value.findings[0].kind, refused.value.findings[0].path) == found
    assert client.catalogue_versions() == []


def test_a_retried_registration_does_not_undo_a_later_one(client, tools):
    first = client.register_catalogue(tools, key="k-1")
    second = client.register_catalogue(tools[:2], key="k-2")

    assert client.register_catalogue(tools, key="k-1") == first
    assert client.catalogue().version == second
    with pytest.raises(UsageError, match="another request"):
        client.register_catalogue(tools[:1], key="k-1")


def test_registrations_at_once_get_one_number_each(connect):
    def register(client, at):
        return client.register_catalogue([{"name": f"get_thing_{at % 4}"}]).number

    with ThreadPoolExecutor(8) as pool:
        numbers = list(pool.map(register, [connect(), connect()] * 4, range(8)))

    assert sorted(numbers) == [1, 1, 2, 2, 3, 3, 4, 4]


def test_what_does_not_exist_is_named(client, tools):
    client.register_catalogue(tools, "desk")

    for which in (2, 0, None, True, 10**30, "nothing", "\0"):
        with pytest.raises(UsageError):
            client.restore_catalogue(which, "desk")
    with pytest.raises(UsageError, match="its versions are 1 to 1"):
        client.session("desk", catalogue=2)
    with pytest.raises(UsageError, match="did you mean `desk`"):
        client.session("dsk")
    with pytest.raises(UsageError, match="`agent` must be printable"):
        client.register_catalogue(tools, "a\0b")


def test_settings_travel_with_the_catalogue_and_outlive_its_versions(connect, tools):
    client = connect()
    client.configure("desk", on_unread="answer", k=3, floor=0.4)
    client.register_catalogue(tools, "desk")
    client.configure("desk", composer="extract", k=None)

    for bad in ({"on_unread": "guess"}, {"k": 0}, {"floor": 2}, {"flor": 0.1}):
        with pytest.raises(UsageError, match=next(iter(bad))):
            client.configure("desk", **bad)

    assert connect().catalogue("desk").settings == Settings(on_unread="answer", floor=0.4, composer="extract")
