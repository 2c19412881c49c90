"""Runs the code checks on files and folders."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from stalwart_agents.errors import InputError, Location
from stalwart_agents.files import StrPath, read_text
from stalwart_verify.code import network, secrets, shell
from stalwart_verify.code.files import imported_files, language_of, source_files
from stalwart_verify.code.flow import Source
from stalwart_verify.code.rules import RULES
from stalwart_verify.findings import SEVERITIES, Finding, Hunt, Severity, Undecided

_CHECKS = (secrets.credentials, shell.injections, network.tls_off, secrets.logged, network.cleartext)


def check_code(paths: StrPath | Iterable[StrPath], *, gate: Severity | None = "low") -> Hunt:
    """Check files and folders of Python, JavaScript, TypeScript and Go, and the local files that they import.

    No code is run. What cannot be read or parsed is `undecided`, and fails the gate as any finding does. `asked` is
    the number of files that were checked.
    """
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    findings: list[Finding] = []
    undecided: list[Undecided] = []

    def give_up(problem: str, at: Location) -> None:
        undecided.append(Undecided(message=f"could not check: {problem}", location=at))

    def unreadable(error: OSError) -> None:
        give_up(f"the folder cannot be read ({error.strerror})", Location(str(error.filename)))

    files: list[Path] = []
    for path in given:
        found = list(source_files(path, unreadable)) if path.is_dir() else [path]
        if not found:
            give_up("no source of its own is here: name the tools' files or their folder", Location(str(path)))
        files += found
    roots = list(dict.fromkeys(path if path.is_dir() else path.parent for path in given))
    seen, checked, resolved = set(), 0, cache(os.path.realpath)
    for file in files:
        if (real := resolved(file)) in seen:
            continue
        seen.add(real)
        try:
            source = _parse(file)
            findings += _findings(str(file), source)
            files += imported_files(file, source, roots)
            checked += 1
        except InputError as error:
            give_up(f"the file {error.problem}", error.at or Location(str(file)))
        except RecursionError:
            give_up("the code is nested too deeply: simplify it", Location(str(file)))
    findings.sort(key=lambda finding: (SEVERITIES.index(finding.severity), finding.location))
    name = ", ".join(map(str, given))
    return Hunt(file=name, findings=tuple(findings), undecided=tuple(undecided), asked=checked, gate=gate)


def _parse(file: Path) -> Source:
    if file.exists() and not file.is_file():
        raise InputError("is not an ordinary file")
    text, language = read_text(file), language_of(file)
    if language is None:
        raise InputError("is not Python, JavaScript, TypeScript or Go, by its ending")
    source = Source(text, language)
    if broken := source.broken():
        at = Location(str(file), broken.range().start.line + 1)
        raise InputError(f"does not parse as {language} here: mend the syntax, or write it more plainly", at)
    return source


def _findings(file: str, source: Source) -> Iterable[Finding]:
    """Give one finding for each rule that a line breaks."""
    problems = {
        (fault.rule, fault.node.range().start.line + 1): fault.problem for check in _CHECKS for fault in check(source)
    }
    line, counted = 1, 0
    for offset, what in sorted(secrets.known_credentials(source.text)):
        line, counted = line + source.text.count("\n", counted, offset), offset
        problems["credential-in-source", line] = f"{what[0].upper()}{what[1:]} is written in the source."
    for (rule, line), problem in problems.items():
        yield Finding(
            severity=RULES[rule]["severity"],
            rule=rule,
            message=f"{problem} {RULES[rule]['cure']}",
            location=Location(file, line),
            reproduction=None,
            fix=None,
        )
