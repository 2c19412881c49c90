import json
from collections import Counter

import pytest
from msgspec.structs import replace

from stalwart_verify.graphs import Edge, GraphError, Guard, Node, Rule, Store, page_of, verify_graph


def test_a_damaged_graph_is_refused_or_answered_and_its_proof_checks(team, damaged, tmp_path):
    rule = Rule(id="r", name="r", tools=("pay_back",), after=(("get_order",),), not_after=("read_inbox",))
    graph = team(rules=(rule,), stores=(Store(id="notes", writers=("billing_tools",), readers=("desk_model",)),))
    first = Node(
        id="first", kind="tools", tools=("get_order",), always=True, guard="team", unheard=("team",), asks=True
    )
    ways = Edge(source="__start__", target="first", kind="next"), Edge(source="first", target="desk_model", kind="join")
    outcomes = Counter()
    for document in damaged(replace(graph, nodes=(*graph.nodes, first), edges=graph.edges + ways).to_dict(), 500):
        (tmp_path / "graph.json").write_text(json.dumps(document))
        try:
            result = verify_graph(tmp_path / "graph.json")
        except GraphError as error:
            outcomes["refused"] += error.at is not None
            continue
        outcomes[result.passed] += 1
        assert result.certificate is None or result.certificate.check()
        assert json.dumps([result.sarif, page_of(result), *(each.to_dict() for each in result.findings)])
    assert min(outcomes["refused"], outcomes[True], outcomes[False]) > 10


def test_a_misspelt_guard_is_not_one_that_hears_of_every_call(team):
    nodes = (replace(node, unheard=("taem",)) if node.tools else node for node in team().nodes)
    with pytest.raises(GraphError, match="no guard `taem`: did you mean `team`"):
        verify_graph(replace(team(), nodes=tuple(nodes)))


def test_a_never_rule_that_a_guard_lacks_is_found_whatever_else_is_said_of_it(team):
    rule = Rule(id="r", name="r", tools=("pay_back",), never=True)
    result = verify_graph(team(billing="standard", rules=(rule,), guards=(Guard(id="team", rules=()),)))
    assert [finding.rule for finding in result.findings] == ["QG005"]
