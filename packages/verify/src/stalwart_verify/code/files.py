"""Chooses the files to check: those in a folder, and those that a module imports."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from stalwart_agents.errors import InputError
from stalwart_agents.files import StrPath, read_text
from stalwart_verify.code import syntax
from stalwart_verify.code.names import Names

_OTHERS = {"node_modules", "bower_components", "site-packages", "vendor", "_vendor", "third_party", "__pycache__"}
_TESTS = {"test", "tests", "__tests__", "__mocks__", "testdata"}
# Anywhere but beside one of `_PROJECTS`, these are ordinary names for a folder of tools.
_BUILT = {"build", "dist", "out", "coverage"}
_PROJECTS = {"package.json", "tsconfig.json", "pyproject.toml", "setup.py"}
_SKIPPED = re.compile(r"test_.*\.py|conftest\.py|.*_test\.(py|go)|.*\.(test|spec|min|d)\.[cm]?[jt]sx?")


def language_of(file: Path) -> str | None:
    return syntax.LANGUAGES.get(file.suffix.lower())


def source_files(folder: Path, unreadable: Callable[[OSError], None]) -> Iterator[Path]:
    """Give a folder's own source, without tests, others' packages, environments and what was built."""
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        here = Path(parent)
        if here.resolve() in seen or (here != folder and ("pyvenv.cfg" in names or "conda-meta" in folders)):
            folders.clear()
            continue
        seen.add(here.resolve())
        skipped = _OTHERS | _TESTS | (_BUILT if _PROJECTS.intersection(names) else set())
        folders[:] = sorted(name for name in folders if name not in skipped and not name.startswith("."))
        yield from (here / name for name in sorted(names) if language_of(Path(name)) and not _SKIPPED.fullmatch(name))


def local_imports(module: StrPath, *, root: StrPath | None = None) -> list[Path]:
    """Give a module's file, and then every local file that it imports, at any remove. Nothing is run.

    A Python import is sought beside the file, beside its top package, and in `root`. A file that cannot be read is
    listed all the same, for `check_code` to report.
    """
    found = {Path(module).resolve(): Path(module)}
    files = [Path(module)]
    roots = [Path(module).parent, *([Path(root)] if root is not None else [])]
    for file in files:
        with suppress(InputError, RecursionError):
            for each in imported_files(file, Names(read_text(file), language_of(file) or "python"), roots):
                if found.setdefault(each.resolve(), each) is each:
                    files.append(each)
    return files


def imported_files(file: Path, source: Names, roots: list[Path]) -> Iterator[Path]:
    candidates = _python_files(file, source, roots) if source.language == "python" else _script_files(file, source)
    return (Path(os.path.normpath(each)) for each in dict.fromkeys(candidates) if os.path.isfile(each))  # noqa: PTH113


def _loaded(source: Names) -> list[str]:
    """Give the modules that are loaded by a call, such as `require`."""
    return [source.name(call) for callee, call in source.calls if callee in syntax.LOADERS]


def _python_files(file: Path, source: Names, roots: list[Path]) -> Iterator[StrPath]:
    top = file.parent
    while (top / "__init__.py").is_file() and top.resolve() != top.resolve().parent:
        yield top / "__init__.py"
        top = Path(os.path.normpath(top / ".."))
    imported = [name for node in source.nodes(syntax.IMPORTS) for _, name in syntax.imported(node)]
    wanted: dict[Path, list[list[str]]] = defaultdict(list)
    for name in imported + _loaded(source):
        dots = len(name) - len(name.lstrip("."))
        for folder in [file.parent.joinpath(*[".."] * (dots - 1))] if dots else (top, *roots):
            wanted[folder].append(name[dots:].split("."))
    for folder, names in wanted.items():
        # What is installed beside a package is no part of it.
        own = folder.name not in _OTHERS or (file.is_relative_to(folder) and file.relative_to(folder).parts[0])
        yield from _modules(str(folder), [parts for parts in names if own in (True, parts[0])])


def _modules(folder: str, names: list[list[str]]) -> Iterator[str]:
    """Give the files that some dotted names may stand for. Paths stay text, which is several times as quick."""
    for first in dict.fromkeys(parts[0] for parts in names if parts and parts[0]):
        yield f"{folder}/{first}.py"
        if os.path.isdir(f"{folder}/{first}"):  # noqa: PTH112
            yield f"{folder}/{first}/__init__.py"
            yield from _modules(f"{folder}/{first}", [parts[1:] for parts in names if parts[:1] == [first]])


def _script_files(file: Path, source: Names) -> Iterator[Path]:
    statements = source.nodes(["import_statement", "export_statement"])
    for name in [syntax.label(path) for each in statements if (path := each.field("source"))] + _loaded(source):
        if name.startswith(".") and "node_modules" not in name:
            stem = re.sub(r"\.[cm]?[jt]sx?$", "", name)  # TypeScript imports `a.ts` as `a.js`.
            for ending in (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"):
                yield from (file.parent / f"{stem}{ending}", file.parent / name / f"index{ending}")
