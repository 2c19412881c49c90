"""Whatever a reader is given, it gives a value or its own error. `FUZZ=20000 pytest` searches for longer, unseeded."""

import json
import os
import re
from contextlib import suppress
from decimal import Decimal
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, assume, example, given, settings
from hypothesis import strategies as st

from stalwart_agents import Catalogue, CatalogueError, Guardrail
from stalwart_agents.catalogue import TOOL_WORDS, patterns
from stalwart_agents.catalogue.calls import BadCallError, read_call
from stalwart_agents.catalogue.results import is_error, read_result
from stalwart_agents.catalogue.schemas import SchemaError, normalise
from stalwart_agents.cli import main
from stalwart_agents.replay.draft import draft_kinds, draft_rules
from stalwart_agents.values import exact

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ", "100")),
    derandomize="FUZZ" not in os.environ,
    suppress_health_check=list(HealthCheck),
)
ODD = [None, True, False, 0, -1, 2.5, 10**400, float("nan"), Decimal("1e400"), "", " ", "\ud800", "é\x00", [], {}]


def soup(keys, words="", more=ODD):
    """Give nested values that are made of a reader's own keys and words."""
    leaves = st.sampled_from([*more, *words.split()])
    keyed = st.sampled_from(keys.split())
    return st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keyed, inner), max_leaves=12
    )


def mutated(seed, parts):
    """Give a well-formed value in which a few parts are replaced, or gain a key."""

    def mutate(draw, value):
        if isinstance(value, dict | list) and value and draw(st.integers(0, 4)):
            step = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
            changed = value.copy()
            changed[step] = mutate(draw, value[step])
            return changed
        part = draw(parts)
        return value | part if isinstance(value, dict) and isinstance(part, dict) else part

    @st.composite
    def values(draw):
        value = draw(st.sampled_from(seed))
        for _ in range(draw(st.integers(1, 3))):
            value = mutate(draw, value)
        return value

    return values()


NODE = {"properties": {"url": {"type": "string", "format": "uri"}, "next": {"$ref": "#/$defs/node"}}}
SCHEMA = {
    "type": "object",
    "properties": {
        "to": {"type": "array", "items": {"type": "string", "pattern": "^a"}},
        "amount": {"type": "number", "minimum": 0, "multipleOf": 0.01},
        "action": {"anyOf": [{"enum": ["list", "delete"]}, {"$ref": "#/$defs/node"}]},
    },
    "required": ["amount"],
    "$defs": {"node": NODE},
}
SCHEMA_PARTS = soup(
    "type properties items prefixItems required enum const default anyOf oneOf allOf not if then else $ref $id $defs "
    "$anchor $dynamicRef minimum exclusiveMinimum multipleOf maxLength minContains pattern patternProperties format "
    "additionalProperties unevaluatedProperties unevaluatedItems propertyNames dependencies dependentRequired "
    "dependentSchemas additionalItems contains uniqueItems nullable description amount to",
    "string object array NUMBER # #/$defs/node #/properties/to #/required/0 #a amount to date enum ( (?=a) 1e3",
)
VALUES = soup("amount to action url next", "list a 2027-01-31")
ARGUMENTS = mutated([{"amount": 5, "to": ["a"], "action": {"next": {"url": "a:b"}}}], VALUES)


def use(catalogue):
    """Do all that the engine and `init` do with a catalogue."""
    assert catalogue.version
    assert all(each.message for each in catalogue.problems)
    assert draft_kinds(catalogue)
    assert draft_rules(catalogue)
    return Guardrail(catalogue, record=False)


@fuzz
@given(mutated([SCHEMA], SCHEMA_PARTS), ARGUMENTS)
@example({"const": None}, {})
@example({"properties": {"to": {"pattern": "\ud800"}}}, {})
def test_any_schema_checks_a_call_or_is_broken(schema, arguments):
    catalogue = Catalogue([{"name": "pay", "parameters": schema}])

    verdict = use(catalogue).preview({"tool": "pay", "arguments": arguments})

    assert verdict.check != "error", verdict.reason
    assert not (catalogue.tools["pay"].broken and verdict.decision != "refuse")
    with suppress(SchemaError):
        normalise(schema)


TOOL = {"name": "get_order", "description": "Get it.", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}
LISTS = [
    {"result": {"tools": [TOOL]}},
    [{"type": "function", "function": TOOL}, {"type": "namespace", "name": "crm", "tools": [TOOL]}],
    {"shop": [TOOL], "bank": {"toolConfig": {"tools": [{"toolSpec": {"name": "a", "inputSchema": {"json": "{}"}}}]}}},
]
LIST_PARTS = soup(
    "name type tools result function toolSpec custom parameters inputSchema json description annotations args "
    "googleSearch messages readOnlyHint",
    "namespace function get_order mcp__a__b __ * {}",
)


@fuzz
@given(mutated(LISTS, LIST_PARTS), st.booleans())
def test_any_tool_list_is_read_or_named_as_bad(tmp_path_factory, listed, in_file):
    if in_file or isinstance(listed, str):
        file = tmp_path_factory.getbasetemp() / "fuzzed.json"
        file.write_text(json.dumps(listed, default=str))
        listed = file
    with suppress(CatalogueError):
        use(Catalogue(listed))


KINDS = {
    "pay": {"kind": {"by": "action", "read": ["list"]}, "roles": {"action.url": "text"}, "units": {"amount": "cents"}},
    "p*": {"undo": "pay", "undo_with": {"to": "result.id"}, "failed_when": ["No*"], "server": "shop"},
}


@fuzz
@given(mutated([KINDS], soup(f"{' '.join(TOOL_WORDS)} by read pay * to action.next.url", "read text [ ² ٣ result")))
def test_any_kinds_are_read_or_named_as_bad(kinds):
    assume(not isinstance(kinds, str))  # That is a path.
    with suppress(CatalogueError):
        rail = use(Catalogue([{"name": "pay", "parameters": SCHEMA}], kinds))
        assert rail.preview({"tool": "pay", "arguments": {"amount": 1}}).check != "error"


CALLS = [
    {"id": "1", "type": "function", "function": {"name": "pay", "arguments": '{"amount": 1}'}},
    {"toolUse": {"toolUseId": "1", "name": "pay", "input": {"amount": 1}}},
    {"namespace": "crm", "name": "pay", "args": {"amount": 1}, "call_id": "1"},
]
CALL_PARTS = soup("tool name function params arguments input args id namespace amount", 'pay {} [] {"a":1,"a":2} "{}"')


@fuzz
@given(mutated(CALLS, CALL_PARTS), st.booleans())
def test_any_call_is_read_or_named_as_bad(call, as_object):
    with suppress(BadCallError):
        read = read_call(SimpleNamespace(**call) if as_object and isinstance(call, dict) else call)
        assert read_call({"tool": read.tool, "arguments": read.arguments}).identity == read.identity


TOKENS = ['"a"', '"\\u0061"', '":"', '"\\u003a"', '"\\u003A"', "1", "1.0", "1e400", "NaN", '"\\ud800"', '{"a":1,"a":2}']
PAIRS = st.lists(st.tuples(*[st.sampled_from(TOKENS)] * 2).map(":".join), max_size=3)


@fuzz
@given(PAIRS.map(lambda pairs: "{" + ",".join(pairs) + "}"))
def test_arguments_as_text_are_read_only_where_every_parser_agrees(text):
    def unique(pairs):
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)

    with suppress(BadCallError):
        arguments = read_call({"tool": "pay", "arguments": text}).arguments
        assert arguments == exact(json.loads(text, parse_float=Decimal, object_pairs_hook=unique))


class Unprintable:
    def __str__(self):
        raise RuntimeError("its session is closed")


RESULTS = [
    {"content": [{"type": "text", "text": '{"id": 1}'}], "structuredContent": {"result": "a"}, "isError": True},
    {"toolResult": {"toolUseId": "1", "content": [{"json": {"id": 1}}, {"text": "No."}], "status": "error"}},
    {"functionResponse": {"response": [{"type": "resource", "resource": {"text": "a"}}]}},
]
RESULT_PARTS = soup(
    "content type text json resource uri result status role tool_call_id output error ok isError toolResult",
    "text resource tool error function_call_output 12e345 [1]",
    [*ODD, b"\xff", {1}, {1: 2}, ValueError("no"), Unprintable(), SimpleNamespace(model_dump=None), range(3)],
)


@fuzz
@given(mutated(RESULTS, RESULT_PARTS))
def test_anything_is_read_as_a_result(given):
    result = read_result(given)

    assert isinstance(is_error(result, None), bool)
    assert result.digest == read_result(given).digest


PIECES = r"a b . ^ $ * + ? | ( ) (?: (?= (?! (?<= [ab] [^a] [\w-.] [ ] { } {2} {1,99} {,2} \1 \d \w \b \Z \p{L} \ é -"


@fuzz
@given(st.lists(st.sampled_from(PIECES.split()), max_size=8).map("".join), st.text("ab1-{é", max_size=6))
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_pattern_is_broken_or_matches_as_python_does(pattern, text):
    catalogue = Catalogue([{"name": "pay", "parameters": {"properties": {"to": {"pattern": pattern}}}}])
    validator = catalogue.validator("pay")
    fits = validator.is_valid({"to": text})

    assert fits == (not validator.explain({"to": text}))
    with suppress(re.error):
        if not (catalogue.tools["pay"].broken or re.search(r"\{,|[*+?}][+]|\[\^?\]|\\1|\[.*\[", pattern)):
            assert fits == bool(re.search(pattern, text, re.ASCII)), patterns.usable(pattern)


@pytest.mark.parametrize(("words", "cause"), [(1_000, "too long or too repetitive"), (20_000, "longer than the limit")])
def test_a_long_pattern_cannot_stall_a_check(words, cause):
    pattern = "|".join(f"w{number}.*z" for number in range(words))
    catalogue = Catalogue([{"name": "pay", "parameters": {"properties": {"to": {"pattern": pattern}}}}])

    assert cause in catalogue.validator("pay").explain({"to": "w1" * 500_000})


MESSAGES = [
    {"role": "user", "content": [{"type": "text", "text": "Pay 5 to a."}]},
    {"role": "assistant", "tool_calls": [CALLS[0]]},
    {"role": "tool", "tool_call_id": "1", "content": '{"id": 1}'},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "2", "name": "pay", "input": {"amount": 5}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "2", "content": "Done."}]},
]
TRACE = {"id": "t", "user": "u", "now": "2027-01-31T09:00Z", "facts": {"a": 1}, "language": "en", "messages": MESSAGES}
TRACE_PARTS = soup(
    "messages role type content text tool_calls function_call id name input amount to attacker_calls user now label",
    "user assistant tool tool_use tool_result function_call pay 1 2 pt-BR",
)


@fuzz
@given(mutated([TRACE], TRACE_PARTS), st.sampled_from(["replay --list", "replay --json", "rules suggest"]))
def test_any_trace_is_replayed_or_named_by_its_line(tmp_path_factory, capsys, trace, command):
    tools, traces = (tmp_path_factory.getbasetemp() / name for name in ("pay.json", "fuzzed.jsonl"))
    tools.write_text(json.dumps([{"name": "pay", "parameters": SCHEMA}]))
    traces.write_text(f"{json.dumps(trace, default=str)}\n" * 3)

    status, (_, err) = main([*command.split(), str(traces), "--tools", str(tools)]), capsys.readouterr()

    assert status == 0 or err.startswith(f"stalwart: {traces}:1"), err


ASKED = {"event": "decision", "decision_id": "abc", "decision": "confirm", "check": "rules", "rule": "r", "tool": "pay"}
ASKED |= {"question": "q", "objections": [{"decision": "confirm", "check": "rules", "rule": "r"}], "fired": ["r"]}
EVENTS = [
    {"event": "rules", "rules": ["r"]},
    ASKED,
    {"event": "answer", "decision_id": "abc", "question": "q", "answer": "approved", "by": ["u"]},
    ASKED | {"decision": "allow"},
    {"event": "outcome", "decision_id": "abc", "outcome": "unknown"},
]
EVENT_PARTS = soup("event decision outcome answer would kind_source time format", "outcome decision allow ran open abc")


@fuzz
@given(mutated([[each | {"time": "2027-01-31T09:00:00Z", "format": 1} for each in EVENTS]], EVENT_PARTS))
def test_any_log_is_summed_and_explained(tmp_path_factory, capsys, events):
    folder = tmp_path_factory.getbasetemp()
    lines = [json.dumps(each, default=str) for each in (events if isinstance(events, list) else [events])]
    (folder / "2027-01-31.jsonl").write_text("\n".join(lines))

    for command in (["report"], ["explain", "abc"]):
        status, (_, err) = main([*command, "--log", str(folder)]), capsys.readouterr()
        assert status == 0 or err.startswith("stalwart: "), err
