"""Finds e-mail addresses, working outwards from each @ so that the cost stays linear."""

import re
from collections.abc import Iterator

from stalwart_dialogue.personal.findings import Finding
from stalwart_dialogue.personal.words import listed

_DOMAIN = re.compile(r"[@＠]((?:[^\W_][\w-]{0,62}+\.){1,8}(?:xn--[a-z0-9-]{2,59}|[^\W\d_]{2,24}))(?![^\W_])")
# Matched against the text before the @, reversed. RFC 5321 allows 64 characters, and Markdown escapes a _.
_LOCAL = re.compile(r"[\w.%+'’\\-]{0,63}[^\W_]")
_REMOTE = re.compile(r":[\w~/.-]+/")


def find_emails(text: str) -> Iterator[Finding]:
    for domain in _DOMAIN.finditer(text):
        at = domain.start()
        local = _LOCAL.match(text[max(at - 64, 0) : at][::-1])
        if not local:
            continue
        start = at - local.end()
        labels = domain[1].lower().split(".")
        if labels[-1] in listed("files") or not listed("placeholders").isdisjoint((labels[-1], ".".join(labels[-2:]))):
            continue
        # git@host:team/repo and ssh://git@host name a server.
        if local[0] == "tig" and (_REMOTE.match(text, domain.end()) or text.endswith("://", 0, start)):
            continue
        yield Finding("email", start, domain.end())
