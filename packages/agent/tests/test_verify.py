"""What is proved is what runs; `verify`; and the two commands."""

import io
import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stalwart_agent.commands.chat import _TRY, EXAMPLE
from stalwart_agents import (
    Agent,
    HunterUnavailable,
    NotVerified,
    RulebookNotHeld,
    UsageError,
    export,
    load,
    verify,
)
from stalwart_agents.cli import main
from stalwart_agents.client import Client, check_certificate
from stalwart_agents.langchain.graph import export_graph
from stalwart_verify.graphs import verify_graph

TOOLS = """
    from stalwart_agents import tool

    CALLED = []

    def get_order(): CALLED.append("get_order")

    @tool(writes=False, untrusted=True)
    def read_inbox(): CALLED.append("read_inbox")

    @tool(writes=True)
    def save_note(): CALLED.append("save_note")

    @tool(writes=False, untrusted=False)
    def read_notes(): CALLED.append("read_notes")

    @tool(writes=True)
    def pay_supplier(): CALLED.append("pay_supplier")
"""
NAMES = ["a", "b", "c"]
CALLS = ["get_order", "read_inbox", "pay_supplier"]
TEAMS = st.fixed_dictionaries(
    {
        name: st.fixed_dictionaries(
            {
                "tools": st.lists(st.sampled_from(CALLS), unique=True),
                "hands_off_to": st.lists(st.sampled_from([each for each in NAMES if each != name]), unique=True),
            }
        )
        for name in NAMES
    }
)


@pytest.fixture
def team(write):
    write("tools.py", TOOLS)
    return lambda agents, **more: write(
        "agent.yaml", json.dumps({"agents": agents, "tools": [{"python": "tools.py"}], **more}, indent=1)
    )


def shape(graph):
    nodes = {node["id"]: (set(node.get("tools", ())), "guard" in node and "tools" in node) for node in graph["nodes"]}
    return nodes, {(edge["from"], edge["to"]) for edge in graph["edges"]}


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TEAMS, st.lists(st.sampled_from([*CALLS, *(f"transfer_to_{name}" for name in NAMES)]), max_size=8))
def test_the_compiled_graph_is_the_one_that_was_verified_and_no_model_can_leave_it(team, agents, wishes):
    wishes = iter(wishes)
    model = lambda _: next(({"name": name, "args": {}} for name in wishes), "Bye.")  # noqa: E731
    desk = Agent.from_file(team(agents), "a", model=model, on_unread="model", record=False)
    described = load("agent.yaml").graph("a")

    assert shape(export_graph(desk.graph)) == shape(described)

    reply = desk.chat("zzz", user="u")
    while reply.waiting:
        reply = desk.confirm("u")
    reachable = {tool for node in described["nodes"] for tool in node.get("tools", ())}
    assert {call.tool for call in desk.rail.history(desk.conversation("u").session)} <= reachable


def test_untrusted_input_travels_through_a_store_to_an_agent_with_no_hand_off(team):
    agents = {
        "mail": {"tools": ["read_inbox", "save_note"]},
        "payer": {"privilege": "high", "tools": ["read_notes", "pay_supplier"]},
    }
    assert verify(team(agents)).findings == []

    team(agents, stores={"notes": {"written_by": ["save_note"], "read_by": ["read_notes"]}})

    found = {each["tool"]: each for each in verify("agent.yaml", replay=True).findings}
    assert "(store notes) payer_tools" in found["pay_supplier"]["route"]
    assert found["pay_supplier"]["replay"]["reproduced"]
    with pytest.raises(NotVerified):
        Agent.from_file("agent.yaml", "payer")


def test_what_a_low_agent_hands_on_is_untrusted(shop):
    billing = shop.agent(name="billing", tools=[shop.issue_refund], privilege="high")

    with pytest.raises(NotVerified) as raised:
        shop.agent(tools=[], privilege="low", hands_off_to=[billing])

    assert [(each["rule"], each["tool"]) for each in raised.value.findings] == [("QG010", "issue_refund")]


def test_a_rule_that_cuts_the_path_passes_the_gate_and_is_enforced(team, script):
    agents = {
        "desk": {"tools": ["read_inbox"], "hands_off_to": ["payer"]},
        "payer": {"privilege": "high", "tools": ["pay_supplier"]},
    }
    assert verify(team(agents), keep="kept").gate_failed
    team(agents, rulebook={"rules": [{"action": "pay_supplier", "not_after": ["read_inbox"]}]})

    assert not verify("agent.yaml", keep="kept").gate_failed
    assert check_certificate("kept/certificate.json").outcome == "verified"
    assert verify_graph("kept/agent.graph.json").passed
    desk = Agent.from_file("agent.yaml")
    desk.chat("read_inbox", user="u")
    assert "not allowed" in desk.chat("pay_supplier", user="u").text

    verify(team(agents), keep="kept", replay=True)
    assert not Path("kept/certificate.json").exists()


def test_a_replay_calls_no_real_tool(team):
    team({"desk": {"privilege": "high", "tools": ["read_inbox", "pay_supplier"]}})
    Path("tools.py").write_text(Path("tools.py").read_text().replace("CALLED.append(", "open('ran', 'w').write("))

    assert verify("agent.yaml", replay=True).findings[0]["replay"]["calls"] == ["read_inbox", "pay_supplier"]
    assert not Path("ran").exists()


def test_a_graph_is_proved_once_and_a_verifier_that_fails_is_no_pass(shop):
    asked = []

    def counting(graph, **options):
        asked.append(graph)
        return verify_graph(graph, **options)

    for rules in ([], [], [{"action": "issue_refund", "never": True}]):
        shop.agent(*rules, verifier=counting)

    assert len(asked) == 2
    for broken in (lambda *_, **__: None, lambda *_, **__: 1 / 0):
        with pytest.raises(HunterUnavailable):
            shop.agent(verifier=broken)


def test_a_rulebook_is_registered_or_nothing_runs(shop):
    client, never = Client(storage="memory", record=False), {"action": "issue_refund", "never": True}
    for _ in range(2):
        shop.agent(never, client=client)
    assert len(client.catalogue_versions("desk")) == 1
    assert client.session("desk").check_tool_call("issue_refund", {"order_id": "7", "amount": 1}).decision == "refuse"

    named = never | {"reason": "Ask jo@acme.co.uk."}
    with pytest.raises(RulebookNotHeld, match="personal data"):
        shop.agent(named, client=client)
    with pytest.raises(RulebookNotHeld, match="join the two"):
        shop.agent(never, hands_off_to=[shop.agent(named, name="billing", storage="sqlite:///runs.db")])


def test_the_code_beside_the_file_is_checked_and_fails_the_gate(team, write, capsys):
    team({"desk": {"tools": ["get_order"]}})
    write("server/tools.js", "const agent = new https.Agent({\n  rejectUnauthorized: false });")

    assert main(["verify", "--json", "--sarif", "out.sarif", "--html", "out.html"]) == 1

    (finding,) = json.loads(capsys.readouterr().out)["findings"]
    assert (Path(finding["file"]), finding["line"]) == (Path("server/tools.js"), 2)
    assert json.loads(Path("out.sarif").read_text())["runs"][0]["results"][0]["ruleId"] == finding["rule"]
    page = Path("out.html").read_text()
    assert all(words in page for words in ("desk_tools", "1 finding: it must not run", "tools.js:2"))
    assert verify(team({"desk": {"tools": ["get_order"]}}, code=[])).findings == []


@pytest.mark.parametrize(("lock", "code"), [("left-pad==2.0", 0), ("left-pad==1.0", 1), ("left-pad>=1", 2)])
def test_dependencies_that_could_not_be_checked_are_never_clean(team, write, lock, code):
    affected = {"package": {"ecosystem": "PyPI", "name": "left-pad"}, "versions": ["1.0"]}
    write("osv/a.json", json.dumps({"id": "TEST-1", "summary": "A fault.", "affected": [affected]}))

    result = verify(team({"desk": {}}), dependencies=write("requirements.txt", lock), advisories="osv")

    assert (result.exit_code, result.gate_failed) == (code, code != 0)


@pytest.mark.parametrize(("agent", "code"), [("{}", 2), ("{tools: [get_order]}", 0)])
def test_a_server_whose_tools_nobody_has_seen_is_never_clean(write, agent, code):
    result = verify(write("agent.yaml", f"agents: {{desk: {agent}}}\ntools:\n  - mcp: https://shop.example/mcp\n"))

    assert result.exit_code == code
    assert [each.partition(": ")[0] for each in result.scan["undecided"]] == (["agent.yaml:3:10"] if code else [])
    assert result.sarif["runs"]


def test_a_client_is_given_the_scan(team):
    client = Client(storage="memory", record=False)

    verify(team({"desk": {"privilege": "high", "tools": ["read_inbox", "pay_supplier"]}}), client=client)

    assert [each.rule for each in client.scans("desk")[0].findings] == ["QG010"]


def test_export_only_writes_the_graph_and_never_over_the_file(team):
    team({"desk": {"privilege": "high"}})

    assert main(["verify", "--export-only", "agent.yaml"]) == 0

    assert not verify_graph("agent.graph.json").passed
    with pytest.raises(UsageError, match="not written over"):
        export("agent.yaml", "agent.yaml")


def test_a_bad_file_exits_with_2_and_its_line(write, capsys):
    write("agent.yaml", "agents:\n  desk: {tool: []}")

    assert [main([command]) for command in ("verify", "chat")] == [2, 2]
    assert capsys.readouterr().err.count("agent.yaml:2: ") == 2


def test_the_bundled_example_does_all_that_it_offers_and_leaves_no_file(monkeypatch, capsys):
    lines = [line.strip() for line in _TRY[1:]]
    monkeypatch.setattr(
        "sys.stdin", io.StringIO("\n".join([*lines[:4], "yes", "approve", *lines[4:], "show order \x1b7"]))
    )

    assert main(["chat"]) == 0

    out = capsys.readouterr().out
    for said in ("kettle", "I refunded $15.00", "at most $500", "is back on your card", "three working days"):
        assert said in out
    assert "\x1b" not in out
    assert list(Path().iterdir()) == []
    assert not verify(EXAMPLE).gate_failed
