"""Which files are checked, and what is said of those that cannot be."""

import os
from pathlib import Path

import pytest

from stalwart_verify.code import check_code, local_imports

PYTHON = "import os\ndef tool(x):\n    os.system(x)\n"
SCRIPT = "export const agent = new Agent({ rejectUnauthorized: false });\n"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def faulty(hunt):
    return {Path(each.location.file).as_posix() for each in hunt.findings}


def test_a_folder_is_checked_without_others_code_tests_or_what_was_built():
    own = ["tools.py", "UPPER.PY", "src/build/make.py", "env/read.py"]
    others = ["node_modules/a/b.py", "vendor/a.py", ".git/a.py", "dist/a.py", "tests/a.py", "test_a.py", "v/lib/a.py"]
    write(dict.fromkeys(own + others, PYTHON) | {"pyproject.toml": "", "v/pyvenv.cfg": "", "a.min.js": SCRIPT})
    Path("src/loop").symlink_to(Path.cwd())

    hunt = check_code([".", "tools.py"])

    assert (faulty(hunt), len(hunt.findings), hunt.asked, hunt.exit_code) == (set(own), 4, 4, 1)


def test_a_skipped_file_is_checked_once_it_is_named_or_imported():
    write({"a.py": "from tests import b", "tests/b.py": PYTHON, "vendor/c.py": PYTHON})
    write(
        {"d.ts": "export * from './tests/e.js'; require('./vendor')", "tests/e.ts": SCRIPT, "vendor/index.js": SCRIPT}
    )

    assert faulty(check_code([".", "vendor/c.py"])) == {"tests/b.py", "vendor/c.py", "tests/e.ts", "vendor/index.js"}


def test_local_imports_are_followed_at_any_remove_and_never_run():
    used = {
        "shop/tools.py": "import json, util.text as t\nfrom . import near\ndef f():\n    from .deep.far import x",
        "shop/__init__.py": "raise SystemExit",
        "shop/near.py": "import importlib\nimportlib.import_module('late')\nfrom shop import tools",
        "shop/deep/far.py": "from ..up import *",
        "shop/up.py": b"\xff",
        "util/text.py": "",
        "late.py": "",
    }
    write(used | {"shop/unused.py": "", "util/unused.py": ""})

    found = local_imports("shop/tools.py")

    assert found[0] == Path("shop/tools.py")
    assert sorted(found) == sorted(map(Path, used))


@pytest.mark.parametrize(
    ("name", "content", "cause", "line"),
    [
        ("a.py", "x = 1\ndef f(:\n", "does not parse", 2),
        ("a.ts", "function f() { g(1", "does not parse", 1),
        ("a.go", "package a\nfunc A() {", "does not parse", 2),
        ("a.py", PYTHON.encode("utf-16"), "UTF-8", 1),
        ("a.rb", "puts 1", "is not Python", None),
        ("a.py", None, "cannot be read", None),
    ],
)
def test_a_file_that_cannot_be_checked_is_never_clean(name, content, cause, line):
    write({} if content is None else {name: content})

    hunt = check_code(name)

    [undecided] = hunt.undecided
    assert (hunt.passed, hunt.asked, undecided.location.line) == (False, 0, line)
    assert undecided.message.startswith("could not check")
    assert cause in undecided.message


def test_a_folder_with_no_source_and_a_pipe_are_not_clean():
    assert not check_code(".").passed
    os.mkfifo("a.py")
    assert not check_code(".").passed


def test_valid_code_that_the_parser_stumbles_on_is_still_checked():
    write({"a.ts": "interface A<in T, out U> {}\ntype B<R> = import('a').B<R>;\n" + SCRIPT, "empty.py": ""})
    write({"b.js": "const a = 1; export { a as null };\n" + SCRIPT})

    hunt = check_code(".")

    assert (hunt.undecided, faulty(hunt)) == ((), {"a.ts", "b.js"})


def test_a_very_long_expression_is_followed_to_its_end():
    write({"a.py": "import os\ndef tool(x):\n    os.system(x" + " + 'a'" * 1500 + ")"})

    assert faulty(check_code("a.py")) == {"a.py"}
