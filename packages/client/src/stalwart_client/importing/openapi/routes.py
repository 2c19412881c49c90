"""Keeps a value in a path from leading to another operation, which was not the one checked."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from stalwart_client.importing.openapi.operations import PLACEHOLDER


class Routes:
    """The methods and paths of a document."""

    def __init__(self, routes: Iterable[tuple[str, str]]) -> None:
        self._templates: dict[tuple[str, int], list[str]] = defaultdict(list)
        self._pattern = cache(_pattern)
        for method, template in routes:
            self._templates[method.lower(), template.count("/")].append(template)

    def rival(self, method: str, template: str, path: str) -> str | None:
        """Give another operation's template that a server might take `path`, once decoded, to mean.

        `/users/{name}` with "logout" is `/users/logout`, and many servers decode %2F before they route.
        """
        is_longer = path.count("/") > template.count("/")
        for other in self._templates.get((method.lower(), path.count("/")), ()):
            if self._pattern(other).fullmatch(path) and (is_longer or _literal(other) > _literal(template)):
                return other
        return None


def _pattern(template: str) -> re.Pattern[str]:
    return re.compile("[^/]+".join(map(re.escape, PLACEHOLDER.split(template)[::2])))


def _literal(template: str) -> int:
    return len(PLACEHOLDER.sub("", template))
