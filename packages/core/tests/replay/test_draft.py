import json

import jsonschema_rs
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from stalwart_agents import Catalogue, CatalogueError, Guardrail, RuleSheetError
from stalwart_agents.files import parse_yaml
from stalwart_agents.guardrails.sheet_tests import run_sheet_tests
from stalwart_agents.replay.draft import draft_kinds, draft_rules, sheet_schema
from stalwart_agents.replay.python_tools import tools_in
from stalwart_agents.replay.writing import flow
from stalwart_agents.rules.lint import lint


def read(text):
    return parse_yaml(text, "draft", RuleSheetError).plain()


def uncommented(sheet):
    return read(sheet.replace("\n  # - ", "\n  - "))


def test_the_drafts_change_nothing_allow_nothing_and_pass_their_own_tests(catalogue):
    sheet = read(draft_rules(catalogue))

    assert Catalogue(catalogue, read(draft_kinds(catalogue))).version == catalogue.version
    assert sheet["rules"] is None
    assert [(each.test.expect, each.failure) for each in run_sheet_tests(sheet, catalogue)] == [
        ("allow", None),
        ("confirm", None),
    ]
    assert jsonschema_rs.is_valid(json.loads(sheet_schema()), sheet)


def test_the_suggestions_compile_and_lint_when_uncommented(catalogue):
    policy = Guardrail(catalogue, uncommented(draft_rules(catalogue)), record=False).policy

    assert {"issue_refund:allow", "set_password:requires_confirmation"} < {rule.name for rule in policy.book.rules}
    assert [finding for finding in lint(policy) if finding.severity != "note"] == []
    assert [each.failure for each in run_sheet_tests(uncommented(draft_rules(catalogue)), catalogue)] == [None, None]


def test_a_guess_comes_first():
    draft = draft_kinds(Catalogue([{"name": "get_order"}, {"name": "frobnicate"}]))

    assert read(draft) == {"frobnicate": "write", "get_order": "read"}
    assert draft.index("Review these first") < draft.index("frobnicate") < draft.index("get_order")


ODD = st.sampled_from(["no", "010", "*", "a: b", "#x", "x\nget_all: read", "é\u2028\x85", "'\"\\", "[a]", " pad ", "~"])


@given(name=ODD | st.text(min_size=1).filter(str.strip), argument=ODD | st.text(), description=st.text())
def test_odd_names_stay_text(name, argument, description):
    properties = {argument: {"type": "string"}, f"{argument} amount": {"type": "number"}}
    schema = {"properties": properties, "required": list(properties)}
    catalogue = Catalogue([{"name": name, "description": description, "parameters": schema}])

    kinds, sheet = read(draft_kinds(catalogue)), draft_rules(catalogue)

    assert list(kinds) == [name]
    assert Guardrail(catalogue, read(sheet), kinds, record=False).policy.rules == ()
    assert Guardrail(catalogue, uncommented(sheet), kinds, record=False).kinds == {name: catalogue.tools[name].kind}


SCALARS = st.none() | st.booleans() | st.integers() | st.text() | ODD


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=20) | ODD, inner)))
def test_any_value_is_read_back_as_it_was_written(value):
    text = f"value: {flow(value)}"

    assert read(text) == yaml.safe_load(text) == {"value": value}


def test_a_python_files_own_public_functions_are_its_tools(tmp_path):
    (tmp_path / "shop.py").write_text(
        "from os.path import join\nfrom stalwart_agents import tool\nclass Order: ...\n"
        "def get_order(order_id: str): ...\ndef _helper(): ...\n@tool(kind='read')\ndef tally(): ...\n"
    )

    catalogue = Catalogue(tools_in(tmp_path / "shop.py"))

    assert list(catalogue.tools) == ["get_order", "tally"]
    assert read(draft_kinds(catalogue)) == {"get_order": "read"}  # The decorator stays in charge of its own tool.


@pytest.mark.parametrize("source", [".db", "depot_tools.db"])
def test_a_file_inside_a_package_imports_the_rest_of_it(tmp_path, source):
    (package := tmp_path / "depot_tools").mkdir()
    (package / "__init__.py").touch()
    (package / "db.py").write_text("STOCK = 7")
    (package / "tools.py").write_text(f"from {source} import STOCK\ndef get_stock(): return STOCK")

    assert [function() for function in tools_in(package / "tools.py")] == [7]


def test_a_tools_list_says_which_they_are(tmp_path):
    (tmp_path / "shop.py").write_text("def get_order(): ...\ndef main(): ...\ntools = [get_order]\n")

    assert list(Catalogue(tools_in(tmp_path / "shop.py")).tools) == ["get_order"]


@pytest.mark.parametrize("line", ["import no_such_module", "def (", "raise SystemExit(0)"])
def test_a_python_file_that_fails_is_named_with_its_line(tmp_path, line):
    (tmp_path / "shop.py").write_text(f"x = 1\n{line}\n")

    with pytest.raises(CatalogueError, match=r"shop\.py:2: running it raised"):
        tools_in(tmp_path / "shop.py")
