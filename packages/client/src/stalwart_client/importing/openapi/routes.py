"""Keeps a value in a path from leading to another operation, which was not the one checked."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import compress

from stalwart_client.importing.openapi.operations import PLACEHOLDER

_Fixed = tuple[bool, ...]


class Routes:
    """The methods and paths of a document."""

    def __init__(self, routes: Iterable[tuple[str, str]]) -> None:
        # By method and length, then by which segments are fixed, then by those segments.
        self._index: dict[tuple[str, int], dict[_Fixed, dict[tuple[str, ...], list[str]]]] = defaultdict(dict)
        for method, template in routes:
            segments = _segments(template)
            fixed = tuple("{" not in segment for segment in segments)
            alike = self._index[method.lower(), len(segments)].setdefault(fixed, {})
            alike.setdefault(tuple(compress(segments, fixed)), []).append(template)

    def rival(self, method: str, template: str, path: str) -> str | None:
        """Give another operation's template that a server might take `path`, once decoded, to mean.

        `/users/{name}` with "logout" is `/users/logout`, and many servers decode %2F before they route.
        """
        segments = _segments(path)
        is_moved = len(segments) != len(_segments(template))
        for fixed, alike in self._index.get((method.lower(), len(segments)), {}).items():
            for other in alike.get(tuple(compress(segments, fixed)), ()):
                if (is_moved or _literal(other) > _literal(template)) and _matches(other, segments):
                    return other
        return None


def _segments(path: str) -> list[str]:
    """Split a path as the most lenient servers do, which mind neither letter case nor spare slashes."""
    return re.findall(r"[^/\\]+", path.lower())


def _matches(template: str, segments: list[str]) -> bool:
    # Unlike a plain regular expression, a glob takes no longer than the text, however many placeholders it has.
    globs = ("?*".join(map(glob.escape, PLACEHOLDER.split(each)[::2])) for each in _segments(template))
    return all(map(fnmatchcase, segments, globs))


def _literal(template: str) -> int:
    return len(PLACEHOLDER.sub("", template).replace("/", ""))
