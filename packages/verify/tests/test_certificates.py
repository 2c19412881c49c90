import ast
import copy
import json
import random
import subprocess
import sys
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from stalwart_agents.cli import main
from stalwart_verify import checker
from stalwart_verify.certificate import Certificate, CertificateError, check_certificate
from stalwart_verify.colang import verify
from stalwart_verify.model import Edge, Goal, Invariant, Model
from stalwart_verify.search import decide

VALUES = ["null", "true", "7"]
POLICY = "define flow a\n  user a\n  $ok = $auth\n  if not $ok\n    stop\n  execute pay\n"


def can_happen(document):
    """Answer a certificate's question by visiting every state: slow, obvious, and sharing no code with the checker."""
    model, names = document["model"], sorted(document["model"]["variables"])

    def inside(state, cube):
        return all(state[name] in values for name, values in cube.items())

    states = [dict(zip(names, each, strict=True)) for each in product(*(model["variables"][name] for name in names))]
    seen, waiting = set(), [(0, state) for state in states if inside(state, model["initial"])]
    while waiting:
        at, state = waiting.pop()
        if (key := (at, *(state[name] for name in names))) in seen:
            continue
        seen.add(key)
        for edge in model["edges"]:
            if edge["from"] == at and inside(state, edge.get("guard", {})):
                for goal in document["question"]:
                    falsy = "falsy" not in goal or not json.loads(state[goal["falsy"]])
                    if goal["event"] == edge.get("event") and inside(state, goal.get("when", {})) and falsy:
                        return True
                copied, assign = (
                    {name: state[other] for name, other in edge.get("copy", {}).items()},
                    edge.get("assign", {}),
                )
                waiting += [
                    (edge["to"], state | copied | dict(zip(assign, each, strict=True)))
                    for each in product(*assign.values())
                ]
    return False


def random_certificate(chance):
    def cube(most):
        return {
            name: frozenset(chance.sample(VALUES, chance.randint(1, 2)))
            for name in chance.sample("abc", chance.randint(0, most))
        }

    edges = []
    for source, target in [(0, 1), (1, 2), (2, 3), *((chance.randrange(4), chance.randrange(4)) for _ in range(3))]:
        assign = cube(1)
        copied = {name: chance.choice("abc") for name in "abc" if name not in assign and chance.random() < 0.15}
        edges.append(Edge(source, target, cube(2), assign, copied))
    model = Model(variables=dict.fromkeys("abc", VALUES), initial=cube(2), edges=[*edges, Edge(3, 0, event="pay")])
    question = [chance.choice([Goal("pay", falsy="a"), Goal("pay", cube(2))])]
    return Certificate(model=model, question=question, evidence=decide(model, question), file="model", source="")


def mutant(document, chance):
    """Change, drop or swap a few parts of a certificate, and make its digest right again."""
    document = copy.deepcopy(document)
    for _ in range(chance.randint(1, 3)):
        slots, waiting = (
            [],
            [document[part] for part in ("model", "question", "invariant", "trace") if part in document],
        )
        while waiting:
            holder = waiting.pop()
            for key in holder if isinstance(holder, dict) else range(len(holder)):
                slots.append((holder, key))
                waiting += [holder[key]] if isinstance(holder[key], dict | list) else []
        holder, key = chance.choice(slots)
        alike = [other[name] for other, name in slots if type(other[name]) is type(holder[key])]
        if chance.random() < 0.4:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(chance.choice(alike if chance.random() < 0.9 else [None, True, -1, "", [], {}]))
    return document | {"digest": checker.digest(document)}


@pytest.fixture
def saved(tmp_path):
    return verify(POLICY, "pay", "auth").certificate.save(tmp_path / "certificate.json")


def test_the_search_agrees_with_visiting_every_state_and_its_evidence_checks():
    claims = Counter()
    for seed in range(400):
        certificate = random_certificate(random.Random(seed))
        claims[certificate.document["claim"]] += 1
        assert (certificate.document["claim"] == "SAT") is can_happen(certificate.document), seed
        assert certificate.check().outcome == "verified", seed
    assert min(claims.values()) > 100


def test_no_mutant_with_a_false_claim_passes():
    chance, outcomes = random.Random(1), Counter()
    originals = [random_certificate(chance).document for _ in range(60)] + [
        verify(POLICY, "pay", "auth").certificate.document
    ] * 20
    for _ in range(5000):
        document = mutant(chance.choice(originals), chance)
        passed = bool(checker.check(document))
        try:
            true = can_happen(document) is (document["claim"] == "SAT")
        except (KeyError, TypeError, AttributeError, ValueError):
            true = None
        outcomes[document["claim"], true, passed] += 1
        assert true or not passed, document
    assert min(outcomes["UNSAT", False, False], outcomes["SAT", False, False], outcomes["UNSAT", True, True]) > 40


def test_an_invariant_may_cover_states_with_several_cubes_together():
    flag, edges = ["false", "true"], [Edge(0, 1, {"a": frozenset(["true"])}), Edge(1, 0, event="pay")]
    model = Model(variables={"a": flag, "b": flag}, initial={}, edges=edges)
    halves = [{"a": frozenset(["false"]), "b": frozenset([value])} for value in flag]
    for cubes, outcome in ((halves, "verified"), (halves[:1], "failed")):
        evidence = Invariant({1: cubes})
        assert (
            Certificate(model=model, question=[Goal("pay", falsy="a")], evidence=evidence, file="m", source="")
            .check()
            .outcome
            == outcome
        )


@pytest.mark.parametrize(
    ("change", "outcome", "words"),
    [
        ({"model": "sha256:0"}, "not_self_contained", "model is not in"),
        ({"invariant": None}, "not_self_contained", "invariant is not in"),
        ({"invariant": []}, "failed", "meets a goal"),
        ({"invariant": [{"at": at, "excluded": [{}]} for at in range(99)]}, "failed", "first state"),
        ({"question": []}, "failed", "asks nothing"),
        ({"question": [{"event": "other"}]}, "failed", "void"),
        ({"claim": "SAT"}, "failed", "unknown key"),
        ({"format": "stalwart-certificate/2"}, "failed", "format"),
    ],
)
def test_what_shows_nothing_is_not_verified(saved, change, outcome, words):
    document = json.loads(saved.read_text()) | change
    assert check_certificate(document).outcome == "failed"
    result = check_certificate(document | {"digest": checker.digest(document)})
    assert (result.outcome, words in result.reason, bool(result)) == (outcome, True, False)


@pytest.mark.parametrize("text", ["", "[]", "{", "[" * 100_000, '{"format": 1, "format": 2}', "\udc80"], ids=len)
def test_a_file_that_is_no_certificate_fails(tmp_path, text):
    (tmp_path / "file").write_text(text, errors="surrogateescape")
    assert check_certificate(tmp_path / "file").outcome == "failed"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_certificate_that_an_editor_saved_again_still_checks(saved, encoding):
    saved.write_text(json.dumps(json.loads(saved.read_text()), indent=2), encoding=encoding, newline="\r\n")
    assert check_certificate(saved).outcome == "verified"


def test_a_certificate_that_does_not_check_is_never_written(tmp_path):
    model = Model(variables={}, initial={}, edges=[Edge(0, 1, event="pay")])
    with pytest.raises(CertificateError, match="does not check"):
        Certificate(model=model, question=[Goal("pay")], evidence=Invariant({}), file="m", source="").save(
            tmp_path / "c"
        )
    assert not (tmp_path / "c").exists()


def test_the_printed_checker_is_short_and_runs_with_the_standard_library_alone(saved, tmp_path, capsys):
    assert main(["check", "--print-source"]) == 0
    source = capsys.readouterr().out
    assert len(source.splitlines()) < 500
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {getattr(node, "module", node.names[0].name) for node in imports} <= sys.stdlib_module_names
    (tmp_path / "checker.py").write_text(source)
    (tmp_path / "bad.json").write_text(saved.read_text().replace("pay", "log"))
    command = [sys.executable, "-I", "-S", tmp_path / "checker.py"]
    for name, code in ((saved.name, 0), ("bad.json", 1), ("missing.json", 2)):
        assert subprocess.run([*command, tmp_path / name], capture_output=True, check=False).returncode == code
        assert main(["check", str(tmp_path / name)]) == code


def test_the_same_question_gives_the_same_certificate_in_any_process():
    text = (Path(__file__).parent / "colang/bugs/stale-guard.1.co").read_text()
    program = f"from stalwart_verify.colang import verify; r = verify({text!r}, 'transfer_funds', 'is_authenticated'); "
    program += "print(r.certificate.digest, r.patched_certificate.digest, r.witness)"
    runs = [
        subprocess.run([sys.executable, "-c", program], env={"PYTHONHASHSEED": seed}, capture_output=True, check=True)
        for seed in "12"
    ]
    assert runs[0].stdout == runs[1].stdout


@pytest.mark.parametrize("claim", ["UNSAT", "SAT"])
def test_a_certificate_that_the_first_release_saved_still_verifies(claim):
    outcome = check_certificate(Path(__file__).parent / "data" / f"certificate-1-{claim.lower()}.json")
    assert (outcome.outcome, outcome.reason.partition(":")[0]) == ("verified", claim)
