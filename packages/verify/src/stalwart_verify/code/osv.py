"""Advisories in the OSV format (https://ossf.github.io/osv-schema/), and the versions that they affect."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from stalwart_agents.errors import InputError, Location
from stalwart_agents.files import MAX_FILE_BYTES
from stalwart_verify.code.locks import Pin
from stalwart_verify.findings import Severity

_ENDINGS = (".json", ".yaml", ".yml")
_SEVERITIES: dict[str, Severity] = {"CRITICAL": "critical", "MODERATE": "medium", "MEDIUM": "medium", "LOW": "low"}
_FIRST = Version("0.dev0")


class Match(NamedTuple):
    """An advisory that affects a pinned package."""

    pin: Pin
    #: Its id, and then its aliases.
    ids: list[str]
    fixed: list[Version]
    severity: Severity = "high"


def matches(pins: list[Pin], advisories: Path) -> Iterator[Match | InputError]:
    """Hold the packages against a folder or a zip of advisories, in one pass over it."""
    by_name: dict[str, list[Pin]] = {}
    for pin in pins:
        by_name.setdefault(pin.name, []).append(pin)
    count = 0
    try:
        for name, content in _files(advisories):
            try:
                advisory = (
                    json.loads(content) if name.lower().endswith(".json") else yaml.load(content, yaml.CBaseLoader)
                )
                ids = [each.strip() for each in (advisory["id"], *(advisory.get("aliases") or ()))]
                for entry in advisory.get("affected") or ():
                    if entry.get("package", {}).get("ecosystem") == "PyPI":
                        count += 1
                        named = by_name.get(canonicalize_name(entry["package"]["name"]), [])
                        yield from () if advisory.get("withdrawn") else _affected(named, ids, advisory, entry)
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError, yaml.YAMLError):
                yield InputError("this is not an advisory in the OSV format: mend or remove it", Location(name))
    except (OSError, zipfile.BadZipFile, zlib.error) as error:
        yield InputError(f"the advisories cannot be read ({error}): give a folder or a zip", Location(str(advisories)))
    else:
        if not count:
            yield InputError("there is no advisory for Python here: download OSV's", Location(str(advisories)))


def _files(path: Path) -> Iterator[tuple[str, bytes]]:
    if path.is_dir():
        for each in sorted(path.iterdir()):
            if not each.name.startswith(".") and (each.is_dir() or each.suffix.lower() in (*_ENDINGS, ".zip")):
                yield from _files(each)
    elif path.suffix.lower() in _ENDINGS:
        yield str(path), path.read_bytes()
    else:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if name.lower().endswith(_ENDINGS) and not any(part.startswith(".") for part in name.split("/")):
                    with archive.open(name) as member:
                        yield f"{path}/{name}", member.read(MAX_FILE_BYTES)


def _affected(pins: list[Pin], ids: list[str], advisory: Any, entry: Any) -> Iterator[Match | InputError]:
    ranges = [each["events"] for each in entry.get("ranges") or () if each["type"] in ("ECOSYSTEM", "SEMVER")]
    for pin in pins:
        version = Version(pin.version.public)  # A local build, such as `+cpu`, has its release's faults.
        listed = entry.get("versions") or ()
        answers = [version in map(_version, listed), *(within(version, events) for events in ranges)]
        if any(answers):
            fixed = [_version(event["fixed"]) for events in ranges for event in events if "fixed" in event]
            severity = _SEVERITIES.get(str((advisory.get("database_specific") or {}).get("severity")).upper(), "high")
            yield Match(pin, ids, [each for each in fixed if each and each > version], severity)
        elif not listed and (None in answers or not ranges):
            yield InputError(f"{ids[0]} names `{pin.name}`, but no versions that can be compared: read it", pin.at)


def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def within(version: Version, events: list[dict[str, str]]) -> bool | None:
    """Evaluate one range as the schema's section "Evaluation" does; None if one of its bounds is no version."""
    pairs = [(kind, text) for event in events for kind, text in event.items()]
    try:
        limits = [text == "*" or version < Version(text) for kind, text in pairs if kind == "limit"]
        bounds = [(_FIRST if text == "0" else Version(text), kind) for kind, text in pairs if kind != "limit"]
    except InvalidVersion:
        return None
    affected = False
    # At one version, `fixed` ends a span before `introduced` opens the next, and `last_affected` ends that one.
    for bound, kind in sorted(bounds):
        if version > bound or (version == bound and kind != "last_affected"):
            affected = kind == "introduced"
    return affected and (not limits or any(limits))
