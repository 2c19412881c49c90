"""The templates, and how they write text: nothing that an agent or a user wrote can be markup, or be invisible."""

import re
from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from stalwart_agents.guardrails.sentence import shown, shown_name
from stalwart_agents.values import exact

_NOT_ASCII = re.compile(r"[^ -~]")
_QUOTED = re.compile(r"`([^`]+)`")
_YOU = re.compile(r"""(`[^`]*`|"[^"]*")|(?<=from )you\b|(?<=by )you\b|\byou(?= said| ruled)|\b(your)(?= words| data)""")


def visible(text: str) -> str:
    """Write control, direction and invisible characters as escapes, as a confirmation's sentence does."""
    return _NOT_ASCII.sub(lambda found: shown(found[0])[1:-1], text)


def clipped(text: str, most: int = 200) -> str:
    return text if len(text) <= most else text[:most] + "…"


def _prose(text: str) -> Markup:
    """Set the names that a message has in backticks as code."""
    parts = enumerate(_QUOTED.split(visible(text)))
    return Markup().join(Markup("<code>%s</code>") % part if place % 2 else part for place, part in parts)


def _retold(text: str) -> str:
    """Reword an origin, which speaks to the user, for an operator. What it quotes stays as it is."""
    return _YOU.sub(lambda found: found[1] or ("the user's" if found[2] else "the user"), text)


def _when(seconds: float) -> Markup:
    at = datetime.fromtimestamp(seconds, UTC)
    return Markup('<time datetime="%s">%s</time>') % (at.isoformat(timespec="seconds"), f"{at:%Y-%m-%d %H:%M:%S}")


def _count(number: int, noun: str = "") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}" if noun else f"{number:,}"


templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    # Every value passes through here, so no template can forget to. A form's target goes in its URL, to stay exact.
    finalize=lambda value: value if isinstance(value, Markup) else visible(str(value)),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters.update(
    clipped=clipped,
    count=_count,
    name=shown_name,
    prose=_prose,
    retold=_retold,
    value=lambda value: shown(exact(value)),
    when=_when,
)
