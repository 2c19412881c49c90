"""The rules in force, which can be replaced while checks run."""

import logging
import time
from pathlib import Path
from threading import RLock
from typing import Any

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.errors import StalwartError, UsageError
from stalwart_agents.guardrails.judge import Judge
from stalwart_agents.rules.policy import Policy
from stalwart_agents.rules.saved import RuleSource, file_of, load_sheet

logger = logging.getLogger("stalwart_agents")


class LiveRules:
    """Holds one judge at a time. A check takes it once, so it never sees part of one sheet and part of another."""

    def __init__(self, source: RuleSource | None, catalogue: Catalogue, *, watch: bool) -> None:
        if watch and not _files(source):
            raise UsageError("`watch` needs `rules` to be a file")
        self._watch = watch
        self._lock = RLock()
        self.load(source, catalogue)

    def load(self, source: RuleSource | None, catalogue: Catalogue | None = None) -> None:
        """Put rules in force, unless they are bad."""
        files = _files(source)
        stamp = _stamp(files)
        sheet = None if source is None else load_sheet(source)
        with self._lock:
            self.judge: Judge = Judge(Policy(sheet, catalogue or self.judge.policy.catalogue))
            self.source, self._sheet = _anchored(source), sheet
            self._files, self._loaded, self._seen = files, stamp, stamp

    def bind(self, catalogue: Catalogue) -> None:
        """Put new tools under the rules in force. The file is not read: it may hold edits that nobody has approved."""
        with self._lock:
            self.judge = Judge(Policy(self._sheet, catalogue))

    def look(self) -> None:
        """Load a watched sheet that has changed."""
        if not self._watch:
            return
        stamp, seen = _stamp(self._files), self._seen
        self._seen = stamp
        # Half a sheet can be valid and lack its restrictions, so the file must have been left alone for a second.
        if stamp != self._loaded and (stamp == seen or (stamp and time.time() - max(stamp)[0] > 1)):
            self._loaded = stamp
            try:
                self.load(self.source)
            except (StalwartError, Warning) as error:
                logger.error("the rules were not reloaded, and the old ones remain in force: %s", error)


def _anchored(source: RuleSource | None) -> Any:
    """Make a source's paths absolute, so that a reload finds them wherever the program has moved to."""
    if isinstance(source, list | tuple):
        return [file_of(each) or each for each in source]
    return file_of(source) or source


def _files(source: RuleSource | None) -> list[Path]:
    return list(filter(None, map(file_of, source if isinstance(source, list | tuple) else [source])))


def _stamp(files: list[Path]) -> list[tuple[float, int]]:
    try:
        return [(status.st_mtime, status.st_size) for status in map(Path.stat, files)]
    except OSError:
        return []
