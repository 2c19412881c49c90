"""Keeps a value in a path from leading to another operation, which was not the one checked."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress

from stalwart_client.importing.openapi.operations import PLACEHOLDER

_Fixed = tuple[bool, ...]


class Routes:
    """The methods and paths of a document."""

    def __init__(self, routes: Iterable[tuple[str, str]]) -> None:
        # By method and length, then by which segments are fixed, then by those segments.
        self._index: dict[tuple[str, int], dict[_Fixed, dict[tuple[str, ...], list[str]]]] = defaultdict(dict)
        for method, template in routes:
            segments = template.split("/")
            fixed = tuple("{" not in segment for segment in segments)
            alike = self._index[method.lower(), len(segments)].setdefault(fixed, {})
            alike.setdefault(tuple(compress(segments, fixed)), []).append(template)

    def rival(self, method: str, template: str, path: str) -> str | None:
        """Give another operation's template that a server might take `path`, once decoded, to mean.

        `/users/{name}` with "logout" is `/users/logout`, and many servers decode %2F before they route.
        """
        segments, is_longer = path.split("/"), path.count("/") > template.count("/")
        for fixed, alike in self._index.get((method.lower(), len(segments)), {}).items():
            for other in alike.get(tuple(compress(segments, fixed)), ()):
                if (is_longer or _literal(other) > _literal(template)) and _matches(other, path):
                    return other
        return None


def _matches(template: str, path: str) -> bool:
    return bool(re.fullmatch("[^/]+".join(map(re.escape, PLACEHOLDER.split(template)[::2])), path))


def _literal(template: str) -> int:
    return len(PLACEHOLDER.sub("", template))
