"""Lock files against advisories. pip-audit is a script of the test's own, so nothing leaves the machine."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from stalwart_verify.code import check_dependencies, dependencies
from stalwart_verify.code.osv import within


def advise(name="GHSA-1", events=({"introduced": "0"}, {"fixed": "1.10"}), entry=(), **more):
    package = {"ecosystem": "PyPI", "name": "Acme.Lib"}
    affected = {"package": package, "ranges": [{"type": "ECOSYSTEM", "events": events}], **dict(entry)}
    Path("osv/pypi").mkdir(parents=True, exist_ok=True)
    Path(f"osv/pypi/{name}.json").write_text(json.dumps({"id": name, "affected": [affected], **more}))


def check(text, name="requirements.txt", advisories="osv"):
    Path(name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return check_dependencies(name, advisories=advisories)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(dependencies, "find_spec", lambda name: None)


LOCKS = {
    "requirements.txt": '# ours\nACME_lib[x]=={} ; os_name != "a" \\\n  --hash=sha256:00\n-e .\n--no-index\nb==1 # c',
    "pyproject.toml": '[project]\ndependencies = ["b==1", "acme-lib=={}"]',
    "uv.lock": '[[package]]\nname = "acme-lib"\nversion = "{}"\nsource.registry = "r"\n'
    '[[package]]\nname = "me"\nsource.editable = "."',
    "poetry.lock": '[[package]]\nname = "acme-lib"\nversion = "{}"\n[package.source]\ntype = "legacy"\nurl = "u"',
}


@pytest.mark.parametrize("name", LOCKS)
def test_an_affected_pin_is_found_at_its_line_and_a_mended_one_passes(name):
    advise(database_specific={"severity": "MODERATE"})

    hunt = check(LOCKS[name].format("1.9+cpu"), name)

    [finding] = hunt.findings
    assert (finding.rule, finding.severity, finding.location.line) == ("vulnerable-dependency", "medium", 2)
    assert "Upgrade to 1.10" in finding.message
    assert (hunt.passed, hunt.undecided) == (False, ())
    assert check(LOCKS[name].format("1.10.0"), name).passed


def test_a_zip_is_read_and_each_fault_is_told_once():
    advise()
    advise("PYSEC-1", aliases=["GHSA-1"])
    advise("GHSA-2", withdrawn="2020-01-01T00:00:00Z")
    advise("GHSA-3", entry={"package": {"ecosystem": "npm", "name": "acme-lib"}})
    advise("GHSA-4", entry={"ranges": [], "versions": ["1.0.0"]})
    Path("base.txt").write_text("-r requirements.txt\nacme-lib==1.0")

    hunt = check("-r base.txt", advisories=shutil.make_archive("all", "zip", "osv"))

    assert [each.subject for each in hunt.findings] == ["acme-lib/GHSA-1", "acme-lib/GHSA-4"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("r.txt", text) for text in ["b", "b>=1", "b==1.*", "-e git+https://u:hidden@h/b", "-r none.txt", "", "?"]),
        ("pyproject.toml", '[project]\ndynamic = ["dependencies"]\n[dependency-groups]\na = ["b==1"]'),
        ("pyproject.toml", "[project"),
        ("uv.lock", '[[package]]\nname = "b"\nversion = "1"\nsource.git = "g"'),
        ("uv.lock", "package = 1"),
    ],
)
def test_what_pins_no_version_is_never_clean(name, text):
    advise()

    hunt = check(text, name)

    assert (hunt.passed, hunt.findings) == (False, ())
    assert hunt.undecided[0].message.startswith("could not check")
    assert "hidden" not in repr(hunt)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda: None,
        lambda: Path("osv").mkdir(),
        lambda: Path("osv").write_text("no zip"),
        lambda: advise(entry={"package": {"ecosystem": "npm", "name": "a"}}),
        lambda: (advise(), Path("osv/cut.json").write_text('{"id"')),
        lambda: advise(events=[{"introduced": "0"}, {"fixed": "the next one"}]),
        lambda: advise(entry={"ranges": [{"type": "GIT", "events": [{"introduced": "0"}]}]}),
    ],
)
def test_advisories_that_give_no_answer_are_never_clean(spoil):
    spoil()

    hunt = check("acme-lib==2")

    assert (hunt.passed, hunt.findings, len(hunt.undecided)) == (False, (), 1)


@given(st.lists(st.integers(1, 12), unique=True, min_size=1, max_size=6), st.integers(1, 13), st.randoms())
def test_a_range_holds_just_the_versions_of_its_spans_in_any_order_of_events(bounds, version, random):
    bounds, end, limit = sorted(bounds), random.choice(["fixed", "last_affected"]), random.randint(1, 20)
    spans = zip(bounds[::2], [*bounds[1::2], 99], strict=False)
    expected = version < limit and any(version in range(low, high + (end != "fixed")) for low, high in spans)
    events = [{end if index % 2 else "introduced": f"1.{bound}"} for index, bound in enumerate(bounds)]
    events.append({"limit": f"1.{limit}"})
    random.shuffle(events)

    assert within(Version(f"1.{version}"), events) == expected


def pip_audit(body):
    Path("pip-audit").write_text(f"#!{sys.executable}\nimport json, sys\n{body}")
    Path("pip-audit").chmod(0o755)


def test_pip_audit_is_asked_about_each_pin_and_installs_nothing():
    pip_audit(
        "assert {'--no-deps', '--disable-pip'} <= set(sys.argv)\n"
        "[[name, version]] = [line.split('==') for line in open(sys.argv[-1]).read().split()]\n"
        "faults = [{'id': 'PYSEC-1', 'fix_versions': ['2']}] * (version == '1')\n"
        "print(json.dumps({'dependencies': [{'name': name, 'vulns': faults}]}))\n"
        "sys.exit(len(faults))"
    )

    hunt = check("b==2; os_name == 'nt'\nb==1; os_name != 'nt'", advisories=None)

    assert ([each.location.line for each in hunt.findings], hunt.undecided) == ([2], ())
    assert check("b==2", advisories=None).passed


@pytest.mark.parametrize(
    "body", [None, "sys.exit(1)", "print(json.dumps({'dependencies': [{'name': 'b', 'skip_reason': 'unknown'}]}))"]
)
def test_a_pip_audit_that_is_missing_fails_or_skips_is_never_clean(body):
    if body:
        pip_audit(body)

    hunt = check("b==1", advisories=None)

    assert (hunt.passed, len(hunt.undecided)) == (False, 1)


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("pyproject.toml", "[project]\ndynamic = ['optional-dependencies']", "not all listed"),
        ("pyproject.toml", "[tool.uv]\ndev-dependencies = ['a==1']", "not all listed"),
        ("pyproject.toml", "[tool.poetry.group.docs.dependencies]\na = '1'", "not all listed"),
        ("pyproject.toml", "[tool.hatch.envs.default]\ndependencies = ['a==1']", "not all listed"),
        ("package-lock.json", '{\n"name": "a",\n"lockfileVersion": 3\n}', "is JSON, and only these are read"),
        ("Pipfile.lock", '{"default": {}}', "is JSON, and only these are read"),
        ("requirements.lock", "# Rye's name for it.\na>=1", "`a` has no exact version"),
    ],
)
def test_packages_that_are_listed_in_another_way_are_never_passed_over(tmp_path, name, text, problem):
    (tmp_path / name).write_text(text)

    (undecided,) = check_dependencies(tmp_path / name, advisories=tmp_path).undecided

    assert problem in undecided.message
