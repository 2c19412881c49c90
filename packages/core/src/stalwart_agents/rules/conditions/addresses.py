"""The domain of an e-mail address and the host of a URL.

Mail and URL parsers disagree about malformed input, and we do not know which one a tool uses. So these grammars take
only the forms that all of them read alike, and everything else is `Unfit`.
"""

import ipaddress
import re
import unicodedata
from collections.abc import Sequence

from stalwart_agents.rules.conditions.doubt import Unfit, unanimous
from stalwart_agents.rules.conditions.operations import text

_HOST = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
# A host that ends in a number is an IPv4 address, perhaps in octal or hex (WHATWG URL, "ends in a number").
_NUMERIC = re.compile(r"[0-9]+|0x[0-9a-f]*")
_URL = re.compile(
    r"(?:(?ai:https?|wss?|ftps?|sftp|ssh|git)://(?:[A-Za-z0-9._~%:-]*+@)?)?"
    r"(?P<host>\[[0-9A-Fa-f:.]++\]|[^\s/?#@:\\\[\]]++)(?::[0-9]{1,5})?(?:[/?#][^\s\\]*+)?"
)
# No quotes, `%` or `!` before the @: relays may read a second address there.
_ADDRESS = r"[\w.+'&=#$*/^{|}~-]++@([^\s@<>,;]++)"
_MAILBOX = re.compile(rf' *+(?:{_ADDRESS}|(?:"[^"\\@<>]*+" *+|[^"\\@<>,;:()\[\]]*+)<{_ADDRESS}>) *+(?:[,;] *+|\Z)')


def host_name(name: str) -> str:
    """Give a host's one spelling: lower case, no trailing dot, and Punycode for other alphabets."""
    try:
        if len(name) > 254:
            raise ValueError
        if ":" in name and "%" not in name:  # After a `%`, `ipaddress` takes any text.
            address = ipaddress.IPv6Address(name.removeprefix("[").removesuffix("]"))
            return str(address.ipv4_mapped or address)
        spelt = name.lower().removesuffix(".")
        if not name.isascii():
            encoded = spelt.encode("idna")
            # What IDNA 2003 rewrites (ß, joiners, full-width letters), IDNA 2008 may send to another host.
            if encoded.decode("idna") != spelt or not unicodedata.is_normalized("NFKC", name):
                raise ValueError
            spelt = encoded.decode()
        if not _HOST.fullmatch(spelt):
            raise ValueError
        return str(ipaddress.IPv4Address(spelt)) if _NUMERIC.fullmatch(spelt.rpartition(".")[2]) else spelt
    except ValueError:
        raise Unfit("does not name a host plainly") from None


def host(url: object) -> str:
    found = _URL.fullmatch(text(url))
    if not found or not found[0].isprintable():
        raise Unfit("is not a plain URL")
    return host_name(found["host"])


def _domains(addresses: str) -> set[str]:
    domains: set[str] = set()
    position = 0 if addresses.isprintable() else len(addresses)
    while found := _MAILBOX.match(addresses, position):
        domains.add(found[1] or found[2])
        position = found.end()
    # An encoded word (RFC 2047) may hide an address in a display name.
    if not domains or position < len(addresses) or "=?" in addresses:
        raise Unfit("is not a plain e-mail address")
    return {host_name(name) for name in domains}


def domain(address: object) -> str:
    first, *others = _domains(text(address))
    if others:
        raise Unfit("holds addresses at several domains")
    return first


def host_pattern(pattern: str) -> str:
    """Read `acme.com`, or `*.acme.com` for everything under it."""
    try:
        return "*." + host_name(pattern[2:]) if pattern.startswith("*.") else host_name(pattern.removeprefix("@"))
    except Unfit:
        raise Unfit('is not a host name: write it as "acme.com" or "*.acme.com"') from None


def _is_listed(name: str, patterns: Sequence[str]) -> bool:
    labels = name.split(".")
    parents = [".".join(labels[start:]) for start in range(1, len(labels))]
    if name in patterns or any(f"*.{parent}" in patterns for parent in parents):
        return True
    # Whoever bars evil.com means www.evil.com too; whoever admits github.io does not mean all that is under it.
    if any(parent in patterns for parent in parents):
        raise Unfit("is under a listed domain, but is not itself listed")
    return False


def host_in(url: object, patterns: Sequence[str]) -> bool:
    return _is_listed(host(url), patterns)


def domain_in(addresses: object, patterns: Sequence[str]) -> bool:
    answers = (_is_listed(name, patterns) for name in _domains(text(addresses)))
    return unanimous(answers, "holds addresses both inside and outside the domains")
