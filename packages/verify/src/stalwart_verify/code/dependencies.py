"""Checks the packages of a lock file against known advisories."""

import json
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

from packaging.utils import canonicalize_name
from packaging.version import Version

from stalwart_agents.errors import InputError, Location
from stalwart_agents.files import StrPath
from stalwart_verify.code.locks import Pin, read_lock
from stalwart_verify.code.osv import Match, matches
from stalwart_verify.findings import SEVERITIES, Finding, Hunt, Severity, Undecided

_TIMEOUT = 300


def check_dependencies(lock: StrPath, *, advisories: StrPath | None = None, gate: Severity | None = "low") -> Hunt:
    """Check requirements.txt, pyproject.toml, uv.lock or poetry.lock against a folder or zip of OSV advisories.

    Without `advisories`, pip-audit is asked, which sends the packages' names and versions to its service. Whatever
    could not be checked is `undecided`, and fails the gate. `asked` is the number of pinned packages.
    """
    entries = list(read_lock(Path(lock)))
    pins = list({entry[:2]: entry for entry in reversed(entries) if isinstance(entry, Pin)}.values())
    results: list[Match | InputError] = [entry for entry in entries if isinstance(entry, InputError)]
    if not entries:
        results.append(InputError("the file lists no package: give the lock file", Location(str(lock))))
    if pins:
        results += _audit(pins, Location(str(lock))) if advisories is None else matches(pins, Path(advisories))
    findings, seen = [], set[tuple[Pin, str]]()
    for match in sorted((each for each in results if isinstance(each, Match)), key=lambda each: each.ids[0]):
        names = {(match.pin, name) for name in match.ids}
        if not names & seen:  # Several databases publish one fault, each under its own id.
            findings.append(_finding(match))
        seen |= names
    findings.sort(key=lambda finding: (SEVERITIES.index(finding.severity), finding.location.line or 0))
    undecided = [
        Undecided(message=f"could not check: {each.problem}", location=each.at or Location(str(lock)))
        for each in results
        if isinstance(each, InputError)
    ]
    return Hunt(file=str(lock), findings=tuple(findings), undecided=tuple(undecided), asked=len(pins), gate=gate)


def _finding(match: Match) -> Finding:
    cure = f"Upgrade to {min(match.fixed)} or later." if match.fixed else "No release is known to mend it: replace it."
    return Finding(
        severity=match.severity,
        rule="vulnerable-dependency",
        message=f"`{match.pin.name}` {match.pin.version} is affected by {', '.join(match.ids)}. {cure}",
        location=match.pin.at,
        reproduction=None,
        fix=None,
        subject=f"{match.pin.name}/{match.ids[0]}",
    )


def _audit(pins: list[Pin], lock: Location) -> Iterator[Match | InputError]:
    """Ask pip-audit about exactly these versions, so that it installs and builds nothing."""
    program = which("pip-audit")
    if not program and not find_spec("pip_audit"):
        yield InputError("no advisories were given: name a folder of OSV's, or `pip install pip-audit`", lock)
        return
    command = [program] if program else [sys.executable, "-P", "-m", "pip_audit"]
    command += ["--no-deps", "--disable-pip", "--format=json", "--progress-spinner=off", "--requirement"]
    while pins:
        # A lock may hold two versions of one package, which pip-audit refuses in one run.
        batch = {pin.name: pin for pin in pins}
        pins = [pin for pin in pins if batch[pin.name] != pin]
        try:
            with TemporaryDirectory() as folder:
                file = Path(folder, "requirements.txt")
                file.write_text("".join(f"{pin.name}=={pin.version}\n" for pin in batch.values()), encoding="utf-8")
                run = subprocess.run([*command, file], capture_output=True, timeout=_TIMEOUT, check=False)
            answers = {canonicalize_name(each["name"]): each for each in json.loads(run.stdout)["dependencies"]}
            for pin in batch.values():
                faults = answers.get(canonicalize_name(pin.name), {}).get("vulns")
                if faults is None:
                    yield InputError(f"pip-audit does not know `{pin.name}` {pin.version}: give advisories", pin.at)
                for fault in faults or ():
                    yield Match(
                        pin, [fault["id"], *fault.get("aliases", ())], list(map(Version, fault["fix_versions"]))
                    )
        except (OSError, subprocess.TimeoutExpired, ValueError, KeyError, TypeError):
            yield InputError("pip-audit failed: run it yourself to see why, or give a folder of advisories", lock)
            return
