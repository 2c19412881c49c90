"""Finds a guardrail's rule sheet: a file, a mapping, a Colang policy, or what `stalwart rules compile --save` kept."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from stalwart_agents.errors import Location, RuleSheetError
from stalwart_agents.files import Node, StrPath, load, parse_yaml, read_text
from stalwart_agents.rules.sheet import WithColang

RuleSource: TypeAlias = StrPath | Mapping[str, Any] | Sequence[StrPath | Mapping[str, Any]] | Node

COMPILED = "compiled"
SAVED = Path(".stalwart", "rules.json")
FORMAT = "stalwart-rules/1"
_ONE_OF_EACH = "one `.co` file and one sheet: join the rest to those, and give a lone sheet with no list"


class StaleRulesWarning(UserWarning):
    """The sheet has changed since it was compiled, and the compiled rules are the ones in force."""


def save_sheet(path: StrPath, text: str) -> Path:
    """Keep the text of a sheet that has compiled, so that later edits to its file change nothing until saved too."""
    document = json.dumps({"format": FORMAT, "source": Path(path).as_posix(), "text": text}, indent=2)
    draft = SAVED.with_suffix(f".{os.getpid()}")
    try:
        SAVED.parent.mkdir(exist_ok=True)
        draft.write_text(document + "\n", encoding="utf-8")
        draft.replace(SAVED)  # A running process never reads half a file.
    except OSError as cause:
        raise RuleSheetError(f"cannot be written ({cause.strerror})", Location(str(SAVED))) from None
    return SAVED


def file_of(source: object) -> Path | None:
    """Give the file that a source is read from, if it is one."""
    if source == COMPILED:
        return SAVED.absolute()
    return Path(source).absolute() if isinstance(source, str | os.PathLike) else None


def load_sheet(source: RuleSource) -> Node:
    if isinstance(source, Node):
        return source
    if source == COMPILED or (isinstance(source, Path) and source.parts[-2:] == SAVED.parts):
        return _load_saved(SAVED if source == COMPILED else Path(str(source)))
    sources = source if isinstance(source, list | tuple) else [source]
    if not (policies := [str(each) for each in sources if _is_colang(each)]):
        if sources is source and any(isinstance(each, str | os.PathLike) for each in sources):
            raise RuleSheetError(f"a list holds rules, or else {_ONE_OF_EACH}", Location("rules"))
        return load(source, "rules", RuleSheetError)
    sheets = [load_sheet(each) for each in sources if not _is_colang(each)] or [load_sheet([])]
    if len(policies) > 1 or len(sheets) > 1 or isinstance(sheets[0], WithColang):
        raise RuleSheetError(f"a list takes {_ONE_OF_EACH}", Location("rules"))
    return WithColang(sheets[0], policies[0], read_text(policies[0], RuleSheetError))


def parse_rules(text: str, file: str) -> Node:
    """Read the text of a sheet, or of a Colang policy if the file's name says so."""
    return WithColang(load_sheet([]), file, text) if _is_colang(file) else parse_yaml(text, file, RuleSheetError)


def _is_colang(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".co"


def _load_saved(file: Path) -> Node:
    at = Location(str(file))
    if not file.exists():
        raise RuleSheetError("no rules are compiled here: run `stalwart rules compile rules.yaml --save`", at)
    try:
        saved = json.loads(read_text(file, RuleSheetError))
        if saved["format"] != FORMAT:
            raise RuleSheetError(f"has the format {saved['format']}, and we read {FORMAT}: upgrade Stalwart", at)
        source, text = str(saved["source"]), str(saved["text"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise RuleSheetError("is damaged: run `stalwart rules compile --save` again", at) from None
    original = file.parent.parent / source
    if original.is_file() and original.read_text(encoding="utf-8-sig", errors="replace") != text:
        message = f"{source} has changed since it was compiled: run `stalwart rules compile {source} --save`"
        warnings.warn(message, StaleRulesWarning, stacklevel=5)
    return parse_rules(text, source)
