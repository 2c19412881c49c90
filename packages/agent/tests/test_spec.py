"""The examples of the published API and the worked examples, as they are printed."""

import json
import pickle
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import httpx
import pytest

from stalwart_agents import (
    MARK,
    Agent,
    AgentFile,
    AgentFileError,
    HunterUnavailable,
    ModelKeyMissing,
    ModelUnavailable,
    NotVerified,
    Reply,
    RulebookNotHeld,
    RunTooLong,
    StalwartError,
    StateConflict,
    StorageError,
    ThumbRefused,
    Tool,
    ToolUnavailable,
    VerifyResult,
    Waiting,
    export,
    load,
    render,
    tool,
    verify,
)
from stalwart_agents.cli import main
from stalwart_agents.client import Client

TOOLS = '''
    from decimal import Decimal
    from stalwart_agents import tool

    def get_order(order_id: str) -> dict:
        """Look up an order."""
        return {"order_id": order_id, "item": "desk lamp"}

    def read_inbox() -> list:
        """Read the support inbox."""
        return []

    @tool(writes=True)
    def refund_card(order_id: str, amount: Decimal) -> dict:
        """Refund an order to the card."""
        return {}

    @tool(writes=True)
    def issue_refund(order_id: str, amount: Decimal) -> dict:
        """Issue a refund."""
        return {}
'''
TEAM = """
    agents:
      desk:
        tools: [get_order, read_inbox]
        hands_off_to: [billing]
      billing:
        privilege: high
        tools: [issue_refund]
"""
CALCULATIONS = """
    agents:
      desk:
        model: "anthropic:claude-sonnet-5-5"   # your provider and key
        tools: [get_order, refund_card]
        on_unread: model                       # a turn no tool covers, a calculation say, goes to the model
"""
POLICY = """
    define flow charge
      user ask to pay
      execute charge_card
"""


@pytest.fixture
def project(write):
    """Give a writer of an agent.yaml, in a folder that holds the files which the examples name."""
    write("tools.py", TOOLS)
    write("phrasings.yaml", 'refund_card: {done: "I refunded {amount:.2f} on order {order_id}."}')
    write("reply-rules.yaml", "banned: [guarantee*]")
    write("docs/refunds.md", "# Refunds\n\nA refund takes five working days.")
    assert main(["sources", "build", "docs/refunds.md", "--out", "sources.json"]) == 0
    return lambda text: write("agent.yaml", f"{text}    tools: [{{python: tools.py}}]\n")


def test_an_agent_shows_its_tools_and_its_catalogue():
    @tool(writes=True, undo="refund_card")
    def charge_card(order_id: str, amount: float) -> str:
        return "charged"

    desk = Agent("desk", tools=[charge_card])

    assert repr(desk) == "Agent('desk', tools=['charge_card'])"
    assert desk.catalogue()["tools"][0]["compensation"] == {"tool": "refund_card"}
    assert getattr(charge_card, MARK) == {"writes": True, "undo": "refund_card"}
    with pytest.raises(NotVerified) as raised:
        desk.chat("charge 5 on order 4411", user="u-17")
    assert [(each["rule"], each["tool"]) for each in raised.value.findings] == [("QG018", "charge_card")]


def test_an_agent_file_made_by_hand_has_a_graph():
    declared = AgentFile(
        path=Path("agent.yaml"),
        agents={"desk": Agent("desk", ["get_order"], [], {}, 2, 3)},
        tools={"get_order": Tool("get_order")},
        stores={},
        budget={},
        modules={},
        rulebook=None,
    )

    assert declared.file == "agent.yaml"
    assert [node["id"] for node in declared.graph()["nodes"]] == ["__start__", "desk_model", "desk_tools", "__end__"]


@pytest.mark.parametrize(
    ("error", "text", "fields"),
    [
        (
            AgentFileError("agent 'desk' lists 'refund', which no tools source declares", file="agent.yaml", line=4),
            "agent.yaml:4: agent 'desk' lists 'refund', which no tools source declares",
            {"line": 4},
        ),
        (HunterUnavailable("the hunter is not at ./qls"), "the hunter is not at ./qls", {}),
        (
            ModelKeyMissing("anthropic", "ANTHROPIC_API_KEY"),
            "the model's provider 'anthropic' needs a key: set ANTHROPIC_API_KEY in the environment",
            {"variable": "ANTHROPIC_API_KEY"},
        ),
        (ModelUnavailable("'acme:large' is not a provider"), "'acme:large' is not a provider", {}),
        (
            NotVerified("the agent has a way through its checks", [{"rule": "QG018", "tool": "charge_card"}]),
            "the agent has a way through its checks",
            {"findings": [{"rule": "QG018", "tool": "charge_card"}]},
        ),
        (
            RulebookNotHeld("policy.co", "the service could not be reached"),
            "the rulebook policy.co is not the one the tool check holds, and it could not be registered:"
            " the service could not be reached",
            {},
        ),
        (
            RunTooLong(60, 61),
            "the run took 61 steps and its limit is 60: raise max_steps,"
            " or give the agent fewer tools to choose between",
            {"limit": 60, "steps": 61},
        ),
        (
            StateConflict("both wrote the messages", ["desk_tools", "billing_tools"]),
            "two steps wrote the run's state at once (desk_tools and billing_tools): both wrote the messages",
            {"steps": ["desk_tools", "billing_tools"]},
        ),
        (
            StorageError("sqlite:///runs.db", "the database is locked"),
            "the run store sqlite:///runs.db failed: the database is locked",
            {"store": "sqlite:///runs.db"},
        ),
        (ThumbRefused("a turn of 2 instructions is not one case"), "a turn of 2 instructions is not one case", {}),
        (ToolUnavailable("'refund_card' has nothing to run it"), "'refund_card' has nothing to run it", {}),
    ],
    ids=lambda each: type(each).__name__,
)
def test_each_error_reads_as_published_and_crosses_a_process(error, text, fields):
    for each in (error, pickle.loads(pickle.dumps(error))):
        assert isinstance(each, StalwartError)
        assert (str(each), {name: getattr(each, name) for name in fields}) == (text, fields)


def test_the_small_types_read_as_published():
    reply = Reply("Order 4411 is refunded.")
    entry = Tool("charge_card", {"writes": True, "undo": "refund_card"}).catalogue_entry()
    asked = {"id": "i-1", "tool": "charge_card", "wording": "Charge 5.00 to the card?"}
    waiting = Waiting.of(asked | {"decisions": ["approve", "skip", "cancel_all"]})
    result = VerifyResult(file="agent.yaml", lints=[], findings=[], scan={}, gate_failed=False)

    assert (str(reply), reply.waiting, reply.rated) == ("Order 4411 is refunded.", [], None)
    assert [entry[key] for key in ("read_only", "compensation", "action", "object")] == [
        False,
        {"tool": "refund_card"},
        "charge",
        "card",
    ]
    assert (waiting.tool, waiting.irreversible) == ("charge_card", False)
    assert result.exit_code == 0
    assert render(result) == "stalwart verify agent.yaml\nLints at registration: none\nNo findings.\nGate: passed\n"


def test_a_file_is_loaded_exported_and_verified(write):
    path = write("agent.yaml", "{agents: {desk: {tools: [get_order]}}, tools: [{name: get_order}]}")
    declared = load(path)
    assert (declared.agents["desk"].tools, declared.runs) == (["get_order"], "atomic")
    assert verify(path).exit_code == 0
    with pytest.raises(ToolUnavailable, match="'get_order' has nothing to run it"):
        Agent.from_file(path)

    write(
        path,
        "{agents: {desk: {tools: [get_order], hands_off_to: [billing]}, "
        "billing: {tools: [get_order]}}, tools: [{name: get_order}]}",
    )
    written = export(path, Path("agent.graph.json"))
    assert (written.name, json.loads(written.read_text())["format"]) == ("agent.graph.json", "qls-graph/1")


def test_a_calculation_is_worked_out_and_what_no_tool_covers_goes_to_the_model(project, script):
    project(CALCULATIONS)
    assert (
        Agent.from_file("agent.yaml", name="desk").chat("what is 17.5% VAT on 240 pounds?", user="u-17").text
        == "42 GBP"
    )

    reply = Agent.from_file("agent.yaml", name="desk", model=script("About 15.5.")).chat(
        "what is the square root of the speed of a swallow?", user="u-17"
    )

    assert (reply.text, reply.rated["verdict"]) == ("About 15.5.", "unread")


@pytest.mark.parametrize(("decision", "calls"), [("approve", 1), ("decline", 0)])
def test_with_ask_the_model_has_the_turn_only_after_a_yes(project, script, decision, calls):
    project(CALCULATIONS.replace("on_unread: model", "on_unread: ask"))
    desk = Agent.from_file("agent.yaml", name="desk", model=(model := script("La.")))

    assert desk.chat("sing me a song", user="u-17").waiting[0].decisions == ["approve", "decline"]
    assert model.seen == []
    assert (desk.confirm("u-17", decision).text == "La.") == len(model.seen) == calls


def test_no_model_call_at_all(project):
    project("""
    agents:
      desk:
        tools: [get_order, refund_card]
        on_unread: refuse                      # a turn no tool covers is refused, by name
    replies:
      phrasings: phrasings.yaml
      composer: template                       # replies are your phrasings; no model writes them
    answers:
      index: sources.json
      composer: extract                        # answers are your documents' own sentences
""")
    desk = Agent.from_file("agent.yaml")

    assert "another way" in desk.chat("sing me a song", user="u-17").text
    assert "no tool covers" in desk.chat("sing me a song", user="u-17").text
    desk.chat("refund 20 on order 4411", user="u-17")
    assert desk.confirm("u-17", "approve").text == "I refunded 20.00 on order 4411."


def test_a_dangerous_team_is_a_finding_and_does_not_start(project, capsys):
    project(TEAM)

    assert main(["verify", "agent.yaml", "--keep", "findings/"]) == 1
    assert "agent.yaml:7: critical QG010" in capsys.readouterr().out
    assert {file.name for file in Path("findings").iterdir()} >= {"agent.graph.json", "catalogue.json", "findings.json"}
    assert main(["verify", "agent.yaml", "--replay"]) == 1
    assert "Replay: reproduced" in capsys.readouterr().out
    with pytest.raises(NotVerified, match=r"desk_tools \[read_inbox\].*billing_tools \[issue_refund\]"):
        Agent.from_file("agent.yaml", name="desk")
    assert Agent.from_file("agent.yaml", name="desk", verify=False).chat("show order 7", user="u").agent == "desk"
    assert Agent.from_file("agent.yaml", name="billing").tools == ["issue_refund"]


def test_a_failed_run_is_undone_last_write_first(write):
    done = []

    @tool(writes=True, undo="refund_card")  # how this write is undone
    def charge_card(order_id: str, amount: Decimal) -> dict:
        done.append(("charge", order_id, amount))

    @tool(writes=True)
    def refund_card(order_id: str, amount: Decimal) -> dict:
        done.append(("refund", order_id, amount))

    @tool(writes=True)
    def provision_account(order_id: str) -> dict:
        raise RuntimeError("the account service is down")

    write("policy.co", POLICY)
    desk = Agent("desk", tools=[charge_card, refund_card, provision_account], rulebook="policy.co")

    assert "amount" in desk.chat("charge order 4411 and open the account", user="u-17").text
    assert [each.tool for each in desk.chat("25.10", user="u-17").waiting] == ["charge_card"]
    assert [each.tool for each in desk.confirm("u-17", "approve").waiting] == ["provision_account"]
    assert desk.confirm("u-17", "approve").failed
    assert done == [("charge", "4411", Decimal("25.10")), ("refund", "4411", Decimal("25.10"))]


@pytest.mark.parametrize("runs", ["atomic", "stop"])
def test_runs_are_atomic_or_stop(project, runs):
    assert load(project(f"{CALCULATIONS}    runs: {runs}\n")).runs == runs


def test_an_mcp_source_takes_receipts_and_is_not_asked_when_only_loaded(write):
    write(
        "agent.yaml",
        """
        agents: {desk: {tools: [get_order]}}
        tools:
          - mcp: https://kong.internal/mcp         # your MCP servers, behind Kong
            receipts: true                         # each call carries the agent's own check
    """,
    )

    declared = load("agent.yaml", transport=httpx.MockTransport(pytest.fail))

    assert declared.tools["get_order"].receipts


def test_a_models_reply_is_true_to_what_was_done(project, script):
    project(f"""{CALCULATIONS}\
    replies:
      rules: reply-rules.yaml        # personal data by class, phrases never to say, allowed offers
      phrasings: phrasings.yaml      # how each write's outcome is told: done, failed, refused, ...
      composer: model                # or template: the reply is the phrasings, and no model writes it
""")
    desk = Agent.from_file("agent.yaml", model=script("Thanks. I refunded 200 on order 4411. We guarantee it."))
    desk.chat("refund 20 on order 4411", user="u-17")

    assert desk.confirm("u-17", "approve").text == "Thanks. I refunded 20.00 on order 4411."


def test_a_question_is_answered_from_the_documents(project):
    project("""
    answers:
      index: sources.json
      composer: extract        # the documents' own sentences; compose: your model writes from them
    agents:
      desk:
        on_unread: answer
""")

    reply = Agent.from_file("agent.yaml").chat("how long does a refund take?", user="u-17")

    assert reply.text == "A refund takes five working days. [docs/refunds.md]"


def test_a_thumb_is_one_record_that_the_default_client_finds(project):
    with Agent.from_file(project(CALCULATIONS), name="desk") as desk:
        reply = desk.chat("what is in order 4411?", user="u-17")
        assert not Path(".stalwart/store.db").exists()
        desk.thumbs(reply, up=False)

    with Client() as client:
        (record,) = client.router.feedback_records("desk")
    assert (record.text, record.tool, record.verdict, record.up) == (
        "what is in order 4411?",
        "get_order",
        "run",
        False,
    )
    assert "lamp" not in repr(reply.rated)


def test_importing_the_engine_does_not_import_the_agent():
    code = "import sys, stalwart_agents; assert not {'stalwart_agent', 'langgraph'} & set(sys.modules)"

    subprocess.run([sys.executable, "-c", code], check=True)
