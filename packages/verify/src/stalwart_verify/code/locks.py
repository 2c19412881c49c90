"""Reads which packages a lock file installs."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from stalwart_agents.errors import InputError, Location
from stalwart_agents.files import read_text

_INCLUDE = re.compile(r"(?:-r|--requirement)[\s=]*(.+)")
_FORMATS = "requirements.txt, pyproject.toml, uv.lock or poetry.lock"
_MANAGERS = ("poetry", "uv", "pdm", "rye", "hatch", "pixi")
_PIN = "pin it with `==`, or check a lock file"


class Pin(NamedTuple):
    name: str
    version: Version
    at: Location


def read_lock(file: Path, within: tuple[Path, ...] = ()) -> Iterator[Pin | InputError]:
    """Give each pinned package, and an error for each part of the file that pins none."""
    try:
        text = read_text(file)
        if text.lstrip().startswith("{"):
            raise InputError(f"is JSON, and only these are read: {_FORMATS}", Location(str(file)))
        if file.suffix.lower() != ".toml" and not re.search(r"(?m)^\[", text):
            yield from _requirements(file, text, within)
        elif "package" in (document := tomllib.loads(text)):
            yield from _locked(file, text, document["package"])
        else:
            yield from _project(file, text, document)
    except InputError as error:
        yield InputError(f"the file {error.problem}", error.at)
    except tomllib.TOMLDecodeError as error:
        yield InputError(f"the file is not valid TOML ({error}): give {_FORMATS}", Location(str(file)))
    except (KeyError, TypeError, AttributeError, ValueError, RecursionError):
        yield InputError(f"the file is not laid out as {_FORMATS} is", Location(str(file)))


def _pin(name: str, version: str, at: Location) -> Pin | InputError:
    try:
        return Pin(canonicalize_name(name), Version(version), at)
    except InvalidVersion:
        return InputError(f"`{name}` has no exact version: {_PIN}", at)


def _requirement(text: str, at: Location) -> Pin | InputError:
    try:
        requirement = Requirement(text)
    except (InvalidRequirement, SyntaxError):  # It is not quoted, as an address may hold a password.
        return InputError("this is not a package's name and version: write `name==version`", at)
    exact = [each.version for each in requirement.specifier if each.operator in ("==", "===")]
    return _pin(requirement.name, exact[0] if exact else "", at)


def _requirements(file: Path, text: str, within: tuple[Path, ...]) -> Iterator[Pin | InputError]:
    held = ""
    for number, line in enumerate([*text.split("\n"), ""], 1):
        if not held:
            at = Location(str(file), number)
        held += re.sub(r"(^|\s)#.*", "", line).rstrip()
        if held.endswith("\\"):
            held = held[:-1] + " "
            continue
        entry, held = held.strip(), ""
        if include := _INCLUDE.fullmatch(entry):
            other = file.parent / include[1].strip("\"'")
            if other.resolve() not in within:
                yield from read_lock(other, (*within, file.resolve(), other.resolve()))
        elif re.fullmatch(r"(-e\s*|--editable[\s=]+)?\.(/|\[.*\])?", entry):
            continue  # The project itself.
        elif entry and (not entry.startswith("-") or entry.startswith(("-e", "--editable"))):
            yield _requirement(re.split(r"\s--", entry)[0], at)


def _lines(text: str, pattern: str) -> dict[str, int]:
    """Find the first line on which the pattern's group has each text, as TOML's parser keeps no places."""
    numbered = reversed(list(enumerate(text.split("\n"), 1)))
    return {found: number for number, line in numbered for found in re.findall(pattern, line)}


def _locked(file: Path, text: str, packages: list[dict[str, Any]]) -> Iterator[Pin | InputError]:
    lines = _lines(text, r'^name = "(.*)"')
    for package in packages:
        at, source = Location(str(file), lines.get(package["name"])), package.get("source", {})
        if {"editable", "virtual", "directory"} & {*source, source.get("type")}:
            continue  # The project's own code.
        if {"git", "url", "path", "file"} & {source.get("type")} or (
            "type" not in source and source.keys() - {"registry"}
        ):
            yield InputError(f"`{package['name']}` is not from an index, so no advisory names it: use a release", at)
        else:
            yield _pin(package["name"], package["version"], at)


def _keys(table: object) -> Iterator[str]:
    """Give the keys that have a value, at any depth."""
    for key, value in table.items() if isinstance(table, dict) else ():
        if value:
            yield from (key, *_keys(value))


def _project(file: Path, text: str, document: dict[str, Any]) -> Iterator[Pin | InputError]:
    project, lines = document.get("project", {}), _lines(text, r"""(?=(?:"([^"]+)"))""")
    elsewhere = [*project.get("dynamic", ()), *_keys({name: document.get("tool", {}).get(name) for name in _MANAGERS})]
    if any(re.fullmatch("(dev-|optional-|extra-)?dependencies", key) for key in elsewhere):
        yield InputError(
            "the dependencies are not all listed under `[project]`: check a lock file", Location(str(file))
        )
    groups = [*project.get("optional-dependencies", {}).values(), *document.get("dependency-groups", {}).values()]
    for group in [project.get("dependencies", []), *groups]:
        for entry in group:
            if isinstance(entry, str):  # Anything else includes another group.
                yield _requirement(entry, Location(str(file), lines.get(entry)))
