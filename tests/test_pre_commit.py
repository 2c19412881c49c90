"""The hook, installed from this repository by the real `pre-commit`, stops a commit that breaks a rule sheet.

The index is switched off, so the hook cannot have come from the unrelated project that holds our name there.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]


def run(*command, cwd=None, env=None, check=True):
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull} | (env or {})
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def commit(folder, env=None, check=True):
    run(*GIT, "add", ".", cwd=folder)
    return run(*GIT, "commit", "-m", "Change", cwd=folder, env=env, check=check)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Give a user's repository with the manual's configuration and two sheets, and the environment of its commits."""
    ours, theirs, wheels, cache = map(tmp_path_factory.mktemp, ("ours", "theirs", "wheels", "cache"))
    shutil.copytree(ROOT / "packages/core", ours / "packages/core", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in (".pre-commit-hooks.yaml", "pyproject.toml"):
        shutil.copy(ROOT / name, ours)
    run(*GIT, "init", cwd=ours)
    commit(ours)
    needs = tomllib.loads((ours / "packages/core/pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    for pins, wanted in (("core", needs), ("packaging", ["hatchling"])):
        run(sys.executable, "-m", "pip", "download", "-d", wheels, "-c", ROOT / f"constraints/{pins}.txt", *wanted)
    env = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PRE_COMMIT_HOME": str(cache)}

    config = re.search(r"# \.pre-commit-config\.yaml\n(.*?)```", (ROOT / "docs/cli.md").read_text("utf-8"), re.DOTALL)[
        1
    ]
    revision = run(*GIT, "rev-parse", "HEAD", cwd=ours).stdout.strip()
    config = config.replace("STALWART_GIT_URL", ours.as_uri()).replace("COMMIT", revision)
    (theirs / ".pre-commit-config.yaml").write_text(config, encoding="utf-8")
    for name in ("shop", "second shop"):
        shutil.copytree(ROOT / "examples/shop", theirs / name)
    (theirs / "tools.py").write_text("def close_account(account_id: str): ...\n")
    (theirs / "policy.yaml").write_text("- { action: close_account, never: true }\n")
    run(*GIT, "init", cwd=theirs)
    run(sys.executable, "-m", "pre_commit", "install", cwd=theirs, env=env)
    assert commit(theirs, env).stderr.count("Passed") == 2
    return theirs, env


@pytest.fixture
def change(installed):
    """Give a function that edits files and tries to commit them."""
    folder, env = installed

    def change(*edits):
        for name, old, new in edits:
            (folder / name).write_text((folder / name).read_text("utf-8").replace(old, new), encoding="utf-8")
        return commit(folder, env, check=False)

    yield change
    run(*GIT, "reset", "--hard", cwd=folder)


def test_each_changed_sheet_is_linted_and_tested_once(change):
    done = change(
        ("shop/rules.yaml", "amount_at_most: 100", "amount_at_most: 200"),
        ("shop/tool_kinds.yaml", "\n", "\n\n"),
        ("second shop/rules.yaml", "ground: targets", "ground: none"),
    )

    assert done.returncode
    assert done.stderr.count("a large refund waits for a yes: expected confirm, got allow") == 1
    assert re.search(r"^second shop/rules.yaml:\d+.*\[ground-none\]", done.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (("shop/tools.json", '"amount"', '"total"'), "shop/rules.yaml:"),
        (("shop/tool_kinds.yaml", "issue_refund: write", "issue_refund: read"), "expected confirm, got allow"),
        (("tools.py", "close_account", "shut_account"), "policy.yaml:1"),
    ],
)
def test_a_change_to_the_tools_or_kinds_alone_is_held_to_their_sheet(change, edit, complaint):
    done = change(edit)

    assert done.returncode
    assert complaint in done.stderr
