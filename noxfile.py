"""`nox` runs everything that CI runs. `nox --list` shows the other sessions."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nox
from nox.command import CommandFailed
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

nox.needs_version = ">=2025.10.14"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.download_python = "never"

PYTHONS = ["3.11", "3.12", "3.13", "3.14"]
OURS = "stalwart-agents"
NO_TELEMETRY = {
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "NEMO_GUARDRAILS_NO_USAGE_STATS": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}

if shutil.which("pyenv"):
    # Its shims run only the versions that are switched on, which would hide the rest from `nox -s pythons`.
    installed = subprocess.check_output(["pyenv", "versions", "--bare"], text=True).split()
    os.environ["PYENV_VERSION"] = ":".join(version for version in installed if version.startswith(tuple(PYTHONS)))


@dataclass(frozen=True)
class Environment:
    """Where one distribution, `packages/<name>`, is tested. `constraints/<name>.txt` pins it."""

    name: str

    @property
    def pyproject(self) -> dict[str, Any]:
        return nox.project.load_toml(f"packages/{self.name}/pyproject.toml")

    @property
    def extras(self) -> dict[str, list[str]]:
        """Its extras, less those that only lead to another distribution of ours."""
        extras = self.pyproject["project"].get("optional-dependencies", {})
        return {name: lines for name, lines in extras.items() if not lines[0].startswith(OURS)}

    @property
    def declared(self) -> list[str]:
        return sum(self.extras.values(), self.pyproject["project"]["dependencies"])

    @property
    def paths(self) -> list[str]:
        """Its folder, with its extras, and those of ours that it needs. Ours are installed only by path."""
        wanted = [*self.declared, *self.pyproject["dependency-groups"]["test"]]
        below = [path for line in wanted if line.startswith(OURS) for path in owner_of(line).folders]
        extras = ",".join(self.extras)
        return [*dict.fromkeys(below), f"./packages/{self.name}{f'[{extras}]' if extras else ''}"]

    @property
    def folders(self) -> list[str]:
        ours = [line for line in self.pyproject["project"]["dependencies"] if line.startswith(OURS)]
        return [*(path for line in ours for path in owner_of(line).folders), f"./packages/{self.name}"]

    @property
    def requirements(self) -> list[str]:
        needs = [line for line in self.pyproject["dependency-groups"]["test"] if not line.startswith(OURS)]
        return ["hypothesis", "markdown-it-py", "mypy", "pytest", "pytest-xdist", *needs]

    def install(self, session: nox.Session, *pins: str) -> None:
        running = session.run(
            "python", "-c", "import platform; print(platform.python_version())", silent=True, log=False
        )
        if running and str(running).strip() not in SpecifierSet(self.pyproject["project"]["requires-python"]):
            session.skip("its framework does not support this Python")
        session.install(*pins or ("-c", f"constraints/{self.name}.txt"), *editable(self.paths), *self.requirements)


ENVIRONMENTS = [Environment(file.parent.name) for file in sorted(Path("packages").glob("*/pyproject.toml"))]


def owner_of(requirement: str) -> Environment:
    return next(each for each in ENVIRONMENTS if each.pyproject["project"]["name"] == Requirement(requirement).name)


#: The environments that hold tools only, each with its own constraints file.
TOOLS = {
    "nox": ["nox", "uv"],
    "docs": ["zensical"],
    "lint": ["import-linter", "ruff"],
    "packaging": ["build", "editables", "hatchling", "pip", "pre-commit", "pytest", "pytest-xdist", "uv"],
}

each_environment = nox.parametrize("environment", [nox.param(each, id=each.name) for each in ENVIRONMENTS])


def editable(paths: Iterable[str]) -> list[str]:
    return [argument for path in paths for argument in ("-e", path)]


def install_tools(session: nox.Session, name: str) -> None:
    session.install("-c", f"constraints/{name}.txt", *TOOLS[name])


def pytest(session: nox.Session, *paths: str, env: dict[str, str] | None = None) -> None:
    """Run these tests, or what follows `--` on the command line. In CI, a skipped test fails the session."""
    # `create_tmp` would move TMPDIR into the checkout, which the user who runs PostgreSQL may be unable to enter.
    report = Path(session.virtualenv.location, "report.xml")
    arguments = session.posargs or ["--numprocesses=auto", "--maxprocesses=8", *paths]
    session.run("pytest", f"--junitxml={report}", *arguments, env=NO_TELEMETRY | (env or {}))
    if os.environ.get("CI") == "true" and (skipped := ElementTree.parse(report).findall(".//testcase[skipped]")):
        session.error(f"CI must run every test, but skipped {', '.join(case.attrib['name'] for case in skipped)}")


def run_tests(session: nox.Session, environment: Environment) -> None:
    paths = [f"packages/{environment.name}/tests", "tests/test_docs.py"]
    paths += ["tests/contract/test_thinness.py"] if environment.name == "core" else []
    paths += ["tests/contract/test_commands.py"] if environment.name == "server" else []
    pytest(session, *paths, env={"DOCS_ENVIRONMENT": environment.name})


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, format, and that each layer imports only from below."""
    install_tools(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports", env={"PYTHONPATH": os.pathsep.join(map(str, Path("packages").glob("*/src")))})


@nox.session
@each_environment
def types(session: nox.Session, environment: Environment) -> None:
    """Check a distribution's source with `mypy --strict`."""
    environment.install(session)
    session.run("mypy", "--strict", f"packages/{environment.name}/src")


@nox.session
@each_environment
def tests(session: nox.Session, environment: Environment) -> None:
    """Run a distribution's tests, and the examples on its pages."""
    environment.install(session)
    run_tests(session, environment)


@nox.session(name="packaging")
def wheels(session: nox.Session) -> None:
    """Build the distributions, and install them in each way that the docs offer, the pre-commit hook too."""
    install_tools(session, "packaging")
    pytest(session, "tests/test_packaging.py", "tests/test_pre_commit.py")


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual as a site, in build/site."""
    install_tools(session, "docs")
    session.run("zensical", "build", "--clean", "--strict")


@nox.session(default=False, python=PYTHONS)
@each_environment
def pythons(session: nox.Session, environment: Environment) -> None:
    """Run the tests on every supported Python that is installed."""
    environment.install(session)
    run_tests(session, environment)


@nox.session(default=False, python=PYTHONS[0])
@each_environment
def oldest(session: nox.Session, environment: Environment) -> None:
    """Run the tests on the oldest Python, with each dependency at its declared lower bound."""
    bounds = Path(session.virtualenv.location, "oldest.txt")
    lowest = (line.replace(">=", "==", 1) for line in environment.declared if ">=" in line)
    bounds.write_text("\n".join(lowest), encoding="utf-8")
    environment.install(session, "-r", str(bounds))
    run_tests(session, environment)


@nox.session(default=False)
def mutants(session: nox.Session) -> None:
    """Mutation-test the code that decides a call: all of it, or a part such as `-- ledger.sql`."""
    Environment("core").install(session)
    session.run("python", "tests/mutation/run.py", *session.posargs)


SUITES = nox.project.load_toml("benchmarks/suites.toml") | {
    f"scale-{each.name}": {"package": each.name, "scripts": [f"scale/scale_{each.name}.py"]} for each in ENVIRONMENTS
}


@nox.session(default=False)
@nox.parametrize("suite", [nox.param(name, id=name) for name in SUITES])
def benchmarks(session: nox.Session, suite: str) -> None:
    """Run a suite of benchmarks, and keep what it prints in build/benchmarks: `nox -s benchmarks -- DATA`."""
    settings, data = SUITES[suite], Path(session.invoked_from, *session.posargs[:1])
    if any("DATA" in line for line in settings["scripts"]) and not (session.posargs and data.is_dir()):
        session.error("name the folder that holds the benchmark data: nox -s benchmarks -- DATA")
    environment = Environment(settings["package"])
    environment.install(session)
    session.install("psutil", *(["-r", f"benchmarks/{settings['requirements']}"] if "requirements" in settings else []))
    report = Path("build/benchmarks", f"{suite}.md")
    report.parent.mkdir(parents=True, exist_ok=True)
    missed = []
    with report.open("w", encoding="utf-8") as output:
        for line in settings["scripts"]:
            print(f"\n## {line}\n", file=output, flush=True)
            words = [word.replace("DATA", str(data)) for word in f"benchmarks/{line}".split()]
            try:
                session.run("python", *words, env=NO_TELEMETRY, stdout=output, stderr=output)
            except CommandFailed:
                missed.append(line)
    print(report.read_text(encoding="utf-8"))
    if missed:
        session.error(f"failed, or missed a target: {', '.join(missed)}")


@nox.session(default=False)
def chart(session: nox.Session) -> None:
    """Draw the chart of docs/benchmarks.md from that page's table."""
    session.install("matplotlib")
    session.run("python", "benchmarks/chart.py")


@nox.session(default=False)
def constraints(session: nox.Session) -> None:
    """Pin what is not pinned yet; with `-- --upgrade`, move every pin to the latest release."""
    session.install("uv")
    wanted = TOOLS | {each.name: [*each.paths, *each.requirements] for each in ENVIRONMENTS}
    ours = [nox.project.load_toml(file)["project"]["name"] for file in Path("packages").glob("*/pyproject.toml")]
    for name, requirements in wanted.items():
        source = Path(session.create_tmp(), f"{name}.in")
        source.write_text("\n".join(requirements), encoding="utf-8")
        session.run(
            *("uv", "pip", "compile", source, "--quiet", f"--output-file=constraints/{name}.txt"),
            *("--universal", f"--python-version={PYTHONS[0]}", "--no-header", "--no-annotate", "--no-sources"),
            *(f"--no-emit-package={distribution}" for distribution in ours),
            *session.posargs,
        )
