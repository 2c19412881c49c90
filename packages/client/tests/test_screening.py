"""Personal data stops the client before it does or sends anything."""

import re
from pathlib import Path

import pytest

from stalwart_agents.client import Client, PersonalDataError

SAFE = "rules: [{action: pay, requires: [signed_in]}]"


def tools(description):
    return [{"name": "pay", "description": description, "inputSchema": {"type": "object"}}]


@pytest.mark.parametrize(
    ("description", "about", "finding"),
    [
        ("Pay only 4111 1111 1111 1111.", "Pay.", ("card", "prompt.description")),
        ("Pay only ACME-123456.", "Pay.", ("own", "prompt.description")),
        ("Pay when signed in.", "Ask jo@acme.co.uk", ("email", "document.tools[0].description")),
    ],
)
def test_a_match_in_a_prompt_or_its_tools_sends_nothing(provider, description, about, finding):
    client = Client(own_identifiers=[re.compile(r"ACME-\d{6}")])

    with pytest.raises(PersonalDataError) as raised:
        client.generate_and_verify(description, "pay", "signed_in", provider="openai", model="m", tools=tools(about))

    assert [(found.kind, found.path) for found in raised.value.findings] == [finding]
    assert not re.search("4111|123456|acme", str(raised.value))
    assert provider.requests == []


@pytest.mark.parametrize(
    "use",
    [
        lambda client: client.verify_guardrail("rules.yaml", "pay", "signed_in"),
        lambda client: client.enumerate_properties("rules.yaml"),
        lambda client: client.hunt("rules.yaml"),
    ],
)
def test_a_match_in_a_rule_sheet_is_named_by_its_line(use):
    Path("rules.yaml").write_text(f"{SAFE}\n# Owner: jo@acme.co.uk\n")

    with pytest.raises(PersonalDataError, match=r"email at rules\.yaml:2"):
        use(Client())


def test_a_placeholder_passes():
    assert Client().verify_guardrail(SAFE, "pay", "signed_in", tools=tools("Ask jo@example.com")).status == "UNSAT"


def test_a_match_in_a_schema_that_cannot_be_used_is_not_kept():
    broken = {"name": "pay", "inputSchema": {"type": "object", "properties": {"to": {"$ref": "jo@acme.co.uk"}}}}

    with pytest.raises(PersonalDataError, match=r"email at document\.tools\[0\]"):
        Client().register_catalogue([broken])
