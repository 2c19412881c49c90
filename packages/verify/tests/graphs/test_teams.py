import json
from pathlib import Path

import jsonschema
import pytest
from msgspec.structs import replace

from stalwart_agents import UsageError
from stalwart_verify import checker
from stalwart_verify.graphs import RULES, Edge, GraphError, Guard, Node, Store, Tool, read_graph, verify_graph

TOOLS = [{"name": name} for name in ("get_order", "read_inbox", "pay_back")]
AFTER_INBOX = {"action": "pay_back", "not_after": ["read_inbox"]}


def found(graph, **options):
    return [(finding.rule, finding.tool) for finding in verify_graph(graph, **options).findings]


def test_a_hand_off_from_an_inbox_to_a_privileged_agent_is_found_with_its_line_and_shortest_path(team):
    result = verify_graph(team())

    (finding,) = result.findings
    assert (finding.rule, finding.severity, str(finding.location)) == ("QG010", "critical", "agent.yaml:6")
    assert " ".join(map(str, finding.path)) == (
        "__start__ desk_model desk_tools [read_inbox] desk_model billing_model billing_tools [pay_back]"
    )
    assert (result.passed, result.exit_code, result.certificate) == (False, 1, None)


def test_the_rule_that_a_finding_advises_cures_it_only_if_it_always_holds(team):
    assert "{action: pay_back, not_after: [read_inbox]}" in verify_graph(team()).findings[0].advice
    assert verify_graph(team(), catalogue=TOOLS, rules=[AFTER_INBOX]).certificate.check()
    for weaker in ({"shadow": True}, {"when": "facts.strict == True"}):
        assert found(team(), catalogue=TOOLS, rules=[AFTER_INBOX | weaker]) == [("QG010", "pay_back")]


def test_a_hand_off_from_low_privilege_is_untrusted(team):
    assert not found(team(inbox="get_stock"))
    (finding,) = verify_graph(team(inbox="get_stock", desk="low")).findings
    assert "`desk`, whose privilege is low" in finding.message


def test_agents_with_conversations_of_their_own_meet_only_through_a_store(team):
    assert not found(team(handoff=False))
    notes = Store(id="notes", writers=("desk_tools",), readers=("billing_model",))
    # The rule is about one conversation, so it does not see what another left behind.
    (finding,) = verify_graph(team(handoff=False, stores=(notes,)), catalogue=TOOLS, rules=[AFTER_INBOX]).findings
    assert "from `read_inbox` has come through the store `notes`" in finding.message
    assert not found(team(handoff=False, inbox="get_stock", stores=(notes,)))
    assert found(team(handoff=False, inbox="get_stock", stores=(replace(notes, untrusted=True),)))


def test_session_steps_only_narrows_and_a_narrowed_result_proves_nothing(team):
    assert found(team(), session_steps=5)
    result = verify_graph(team(), session_steps=4)
    assert (result.findings, result.certificate) == ((), None)
    assert "more than 4 steps" in result.assumptions[-1]
    for bad in (0, "3", True):
        with pytest.raises(UsageError, match="session_steps"):
            verify_graph(team(), session_steps=bad)


def test_an_undoable_write_needs_a_rollback_and_an_undo_that_may_run(team):
    graph = team(billing="standard")
    graph = replace(graph, tools=(*graph.tools[:2], Tool(name="pay_back", kind="write", undo="take_back")))
    tools = [*TOOLS, {"name": "take_back"}]
    stranded, atomic = [("QG018", "pay_back")], replace(graph, runs="atomic")

    assert found(graph, catalogue=tools) == stranded
    assert not found(atomic, catalogue=tools)
    assert not found(replace(graph, runs="stop"))
    assert found(atomic) == stranded
    assert found(atomic, catalogue=tools, rules=[{"action": "take_back", "never": True}]) == stranded


def test_a_colang_rulebook_that_a_guard_does_not_hold_is_named(team, tmp_path):
    policy = tmp_path / "policy.co"
    policy.write_text("define flow pay\n  user ask\n  $ok = execute get_order\n  if $ok\n    execute pay_back\n")
    graph = team(billing="standard")
    assert not found(graph, catalogue=TOOLS, rules=policy)

    (finding,) = verify_graph(
        replace(graph, guards=(Guard(id="team", rules=()),)), catalogue=TOOLS, rules=policy
    ).findings

    assert finding.rule == "QG005"
    assert f"{policy}:5" in finding.message


def test_a_catalogue_adds_what_it_declares_and_never_loosens(team):
    assert found(team(), catalogue=TOOLS, tool_kinds={"read_inbox": {"untrusted": False}})
    trusting = replace(team(), tools=tuple(replace(tool, untrusted=False) for tool in team().tools))
    assert not found(trusting, catalogue=TOOLS)
    assert found(trusting, catalogue=TOOLS, tool_kinds={"get_order": {"untrusted": True}})


def test_a_tool_that_nothing_describes_is_taken_for_the_worst_and_listed(team):
    result = verify_graph(team(tools=()))
    assert not result.passed
    assert any("`pay_back`" in sentence and "no catalogue" in sentence for sentence in result.assumptions)


def test_a_certificate_stops_verifying_when_its_model_gains_the_dangerous_edge(team, tmp_path):
    certificate = verify_graph(team(handoff=False)).certificate
    assert checker.main([str(certificate.save(tmp_path / "certificate.json"))]) == 0

    document = json.loads(json.dumps(certificate.document))
    edges = document["model"]["edges"]
    inbox = next(edge for edge in edges if edge.get("assign", {}).get("untrusted input was read") == ["true"])
    paying = next(edge["from"] for edge in edges if edge.get("event") == "pay_back at billing_tools")
    inbox["to"] = next(edge["from"] for edge in edges if edge["to"] == paying)

    assert checker.check(document | {"digest": checker.digest(document)}).outcome == "failed"


def test_sarif_fits_its_schema_and_has_the_path_as_a_code_flow(team):
    log = verify_graph(team()).sarif
    jsonschema.validate(log, json.loads((Path(__file__).parents[1] / "data/sarif-2.1.0.schema.json").read_text()))
    steps = log["runs"][0]["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"]
    assert [step["location"]["physicalLocation"].get("region", {}).get("startLine") for step in steps[1:]] == [
        2,
        3,
        2,
        5,
        6,
    ]


def test_every_rule_id_is_documented():
    page = (Path(__file__).parents[4] / "docs/graphs.md").read_text(encoding="utf-8")
    assert all(f"| `{id}` |" in page for id in RULES)


def test_a_file_reads_the_same_however_it_was_saved(team, tmp_path):
    file = tmp_path / "graph.json"
    file.write_text(json.dumps(team().to_dict(), indent=2), encoding="utf-8-sig", newline="\r\n")
    assert read_graph(file) == read_graph(team().to_dict()) == team()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "truncated"),
        ("[" * 100_000, "Expected `object`"),
        ('{"format": "qls-graph/2", "nodes": [], "edges": []}', "qls-graph/2"),
        ('{"nodes": [{"id": "a", "kind": "tools", "gaurd": "g"}], "edges": []}', r"`gaurd` - at `\$.nodes\[0\]`"),
        ('{"nodes": [], "edges": []}', "no node `__start__`"),
    ],
    ids=["empty", "deep", "later", "misspelt", "no start"],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, cause):
    (tmp_path / "graph.json").write_text(text)
    with pytest.raises(GraphError, match=f"graph.json: .*{cause}"):
        verify_graph(tmp_path / "graph.json")


@pytest.mark.parametrize(
    ("field", "part", "message"),
    [
        ("edges", Edge(source="desk_model", target="biling_model", line=4), "agent.yaml:4: .*mean `billing_model`"),
        ("nodes", Node(id="desk_model", kind="model"), "two nodes are called `desk_model`"),
        ("nodes", Node(id="other", kind="tools", guard="teem"), "no guard `teem`"),
        ("stores", Store(id="notes", readers=("desk",)), "no node `desk`"),
        ("tools", Tool(name="read_inbox", kind="read"), "same name"),
    ],
)
def test_a_name_that_is_unknown_or_given_twice_is_an_error(team, field, part, message):
    with pytest.raises(GraphError, match=message):
        verify_graph(team(**{field: (*getattr(team(), field), part)}))


def test_sarif_says_what_an_id_means_and_what_to_do_and_knows_a_finding_in_any_checkout(team):
    (run,) = verify_graph(team()).sarif["runs"]
    assert run["tool"]["driver"]["rules"][0]["shortDescription"]["text"] == RULES["QG010"]
    assert "Fix: Cut this path" in run["results"][0]["message"]["text"]
    assert verify_graph(team(file=str(Path.cwd() / "agent.yaml"))).sarif["runs"] == [run]


def test_broken_json_is_named_by_its_line(tmp_path):
    (tmp_path / "graph.json").write_text('{\n"name": "é",\n"nodes": [,]\n}', encoding="utf-8")
    with pytest.raises(GraphError, match=r"graph\.json:3: is not"):
        read_graph(tmp_path / "graph.json")
