"""The engine installs and runs outside the checkout, in each way that the docs offer, and brings nothing heavy.

Other people's packages are fetched once, by name. Installs after that have the index switched off, so that they
cannot reach the unrelated project that holds our name there.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PROJECTS = {
    file.parent: tomllib.loads(file.read_text(encoding="utf-8"))["project"]
    for file in (ROOT / "pyproject.toml", *ROOT.glob("packages/*/pyproject.toml"))
}
CORE = PROJECTS[ROOT / "packages/core"]
#: All that the engine may bring: no solver, web framework, agent framework or pydantic.
LIGHT = {"stalwart-agents", "jsonschema-rs", "msgspec", "pyyaml", "rich", "markdown-it-py", "mdurl", "pygments"}
LIGHT |= {"sqlalchemy", "typing-extensions"}
CHECK = """
import importlib.metadata, json, sys
import stalwart_agents
from stalwart_agents.guardrails import Guardrail

argument, condition, good, bad = json.loads(sys.argv[1])
schema = {"type": "object", "properties": {argument: {"type": "string"}}}
rules = {"rules": [{"action": "get_orders", "never": True, "unless": condition}]}
rail = Guardrail([{"name": n, "input_schema": schema} for n in ("get_orders", "cancel_order")], rules)
calls = [("get_orders", good), ("get_orders", bad), ("cancel_order", good)]
context = {"turns": ["cancel it"], "session": "s-1"}
print(json.dumps({
    "decisions": [rail.preview({"tool": t, "arguments": {argument: v}}, context).decision for t, v in calls],
    "file": stalwart_agents.__file__,
    "version": stalwart_agents.__version__,
    "installed": [d.name for d in importlib.metadata.distributions()],
}))
"""
PLAIN = ["region", "region == 'north'", "north", "south"]
SQL = ["query", "select_only(query)", "SELECT 1", "DROP TABLE orders"]


def run(*command, cwd=None, env=None):
    inherited = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "VIRTUAL_ENV")}
    done = subprocess.run(command, cwd=cwd, env=inherited | (env or {}), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def requirements(project):
    extras = project.get("optional-dependencies", {}).values()
    return [*project["dependencies"], *(line for extra in extras for line in extra)]


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """A copy of the work tree, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("clone")
    shutil.copytree(ROOT / "packages", folder / "packages", ignore=shutil.ignore_patterns("__pycache__", ".*", "dist"))
    shutil.copytree(ROOT / "docs", folder / "docs")  # `stalwart mcp` ships some of the pages.
    for file in (ROOT / "pyproject.toml", ROOT / ".gitignore", ROOT / "LICENSE", *ROOT.glob("*.md")):
        shutil.copy(file, folder)
    return folder


@pytest.fixture(scope="session")
def git_url(clone):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    env = {"GIT_CONFIG_GLOBAL": os.devnull}
    run("git", "init", cwd=clone, env=env)
    run("git", "add", ".", cwd=clone, env=env)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Test", cwd=clone, env=env)
    return f"git+{clone.as_uri()}"


@pytest.fixture(scope="session")
def offline(tmp_path_factory):
    """The options that make an installer use fetched wheels of other people's packages, and no index."""
    folder = tmp_path_factory.mktemp("wheels")
    theirs = [line for line in requirements(CORE) if not line.startswith(CORE["name"])]
    for pins, wanted in (("core", theirs), ("packaging", ["hatchling", "editables"])):
        run(sys.executable, "-m", "pip", "download", "-d", folder, "-c", ROOT / f"constraints/{pins}.txt", *wanted)
    return ["--no-index", "--find-links", folder]


@pytest.fixture(scope="session")
def dist(clone, tmp_path_factory):
    """The sdist, and the wheel built from it."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, clone / "packages/core")
    return folder


class Target:
    """An empty environment outside the checkout."""

    def __init__(self, folder, offline):
        self.folder, self.offline = folder, offline
        venv.create(folder / "env", symlinks=os.name != "nt")
        self.scripts = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
        self.python = shutil.which("python", path=self.scripts)

    def pip(self, *arguments, cwd=None):
        pip = sys.executable, "-m", "pip", "--python", self.python
        run(*pip, "install", "--no-compile", *self.offline, *arguments, cwd=cwd or self.folder)

    def uv(self, *arguments, cwd):
        env = {"UV_PROJECT_ENVIRONMENT": str(self.folder / "env"), "UV_CACHE_DIR": str(self.folder / "cache")}
        run(sys.executable, "-m", "uv", *arguments, "--python", self.python, cwd=cwd, env=env)

    def works(self, case=PLAIN, source=None):
        """Run the command and three checks, and give the names of what is installed."""
        options = {"cwd": self.folder, "env": {"HOME": str(self.folder), "USERPROFILE": str(self.folder)}}
        assert "replay" in run(self.scripts / "stalwart", "--help", **options)
        found = json.loads(run(self.python, "-c", CHECK, json.dumps(case), **options))
        assert found["decisions"] == ["allow", "refuse", "confirm"]
        assert found["version"] == CORE["version"]
        assert any(Path(found["file"]).is_relative_to(folder) for folder in (self.folder, source or self.folder))
        return {re.sub(r"[_.]", "-", name.lower()) for name in found["installed"]} - {PROJECTS[ROOT]["name"]}


@pytest.fixture
def target(tmp_path, offline):
    return Target(tmp_path, offline)


def test_the_wheel_holds_every_module_and_data_file(clone, dist):
    source = clone / "packages/core/src"
    files = {file.relative_to(source).as_posix() for file in source.rglob("*") if file.is_file()}
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        shipped = set(wheel.namelist())
    metadata = {name for name in shipped if ".dist-info/" in name}

    assert {"stalwart_agents/py.typed", "stalwart_agents/language/data/en.toml"} <= shipped
    assert shipped - metadata == {name for name in files if "__pycache__" not in name}
    assert any(name.endswith("/LICENSE") for name in metadata)


def test_the_wheel_installs_by_name_and_version(target, dist):
    target.pip("--find-links", dist, f"stalwart-agents=={CORE['version']}")

    assert target.works() == LIGHT


def test_the_sdist_installs(target, dist):
    target.pip(next(dist.glob("*.tar.gz")))

    assert target.works() == LIGHT


@pytest.mark.parametrize("fragment", ["", "#subdirectory=packages/core"])
def test_a_git_url_installs(target, git_url, fragment):
    target.pip(git_url + fragment)

    assert target.works() == LIGHT


def test_pip_installs_a_clone(target, clone):
    target.pip(".", cwd=clone)

    assert target.works() == LIGHT


def test_an_extra_brings_only_what_it_needs(target, clone):
    target.pip(".[sql]", cwd=clone)

    assert target.works(SQL) == LIGHT | {"sqlglot"}


def test_uv_installs_a_clone(target, clone, offline):
    target.uv("pip", "install", ".[sql]", *offline, cwd=clone)

    assert target.works(SQL, source=clone) == LIGHT | {"sqlglot"}


def test_uv_syncs_a_clone_and_takes_our_names_from_it(target, clone):
    # This locks every extra for every platform, so it needs the index for other people's packages.
    target.uv("sync", "--extra", "sql", cwd=clone)
    locked = tomllib.loads((clone / "uv.lock").read_text(encoding="utf-8"))["package"]

    assert "sqlglot" in target.works(SQL, source=clone)
    assert {key for each in locked if each["name"].startswith("stalwart") for key in each["source"]} == {"editable"}


def test_an_extra_installs_another_of_our_distributions_from_wheels(tmp_path, offline, clone, dist):
    run(sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", tmp_path, clone / "packages/verify")
    theirs = {"ast-grep-py", "packaging", "z3-solver"}
    run(sys.executable, "-m", "pip", "download", "-d", tmp_path, "-c", ROOT / "constraints/verify.txt", *theirs)
    target = Target(tmp_path, [*offline, "--find-links", tmp_path])
    target.pip("--find-links", dist, f"stalwart-agents[verify]=={CORE['version']}")

    assert target.works() == LIGHT | {"stalwart-agents-verify", *theirs}


def test_each_extra_of_a_clone_names_every_distribution_of_ours_that_it_needs():
    by_name = {project["name"]: project for project in PROJECTS.values()}
    extras = PROJECTS[ROOT]["optional-dependencies"]
    assert extras.keys() == CORE["optional-dependencies"].keys()
    for lines in extras.values():
        named = {CORE["name"], *(re.match(r"[\w-]+", line)[0] for line in lines)}
        needed = {Requirement(line).name for name in named for line in by_name[name]["dependencies"]}
        assert needed & by_name.keys() <= named


def test_no_requirement_on_our_own_names_could_be_met_by_an_index():
    ours = {project["name"] for project in PROJECTS.values()}
    assert "+" in CORE["version"]  # An index refuses to hold a version with a local label.
    for project in PROJECTS.values():
        assert project["version"] == CORE["version"]
        for line in requirements(project):
            wanted = Requirement(line.replace("{root:uri}", "file:///clone"))
            if wanted.name in ours:
                assert (wanted.url or "").startswith("file:///clone/") or wanted.specifier == f"=={CORE['version']}"


def test_constraints_hold_pins_and_no_addresses():
    lines = [line for file in ROOT.glob("constraints/*.txt") for line in file.read_text(encoding="utf-8").splitlines()]

    assert lines
    assert [line for line in lines if not re.fullmatch(r"(?!stalwart)[\w.-]+==[\w.]+( ; [^/]+)?", line)] == []
