"""Connections that others can read: TLS checks turned off, and cleartext addresses."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from stalwart_verify.code import syntax
from stalwart_verify.code.flow import Source
from stalwart_verify.code.rules import Fault, listed, snake
from stalwart_verify.code.syntax import HOLE, inner, label, positional

_CLEARTEXT = re.compile(r"(?i)(http|ws|ftp)://(?:[^/@]*@)?([\w.\0-]+)")
_SIDES = re.compile(r"PROTOCOL_TLS_\w+|\w+_AUTH\b|create_default_context\(\)")
_TLS_NAMES = re.compile("verif|ssl|tls|cert|unauthorized|check_hostname|https")


def _is_opted_into(node: SgNode) -> bool:
    """Say whether this runs only under an option about TLS, which leaves the choice to the program's user."""
    for each in node.ancestors():
        if each.kind() in syntax.FUNCTIONS or each.kind() in ("except_clause", "catch_clause"):
            break
        condition = inner(each)[1] if each.kind() == "conditional_expression" else each.field("condition")
        if each.kind() in ("switch_case", "expression_case", "case_clause"):
            condition = inner(each)[0]
        if condition and listed(condition.text(), "tls_options"):
            return True
    return False


def _is_served(source: Source, node: SgNode) -> bool:
    """Say whether this sets up a server, to which `CERT_NONE` means only that its clients need no certificate."""
    around = node.ancestors()
    if any(source.callee(each).startswith("uvicorn.") for each in around if each.kind() in syntax.CALLS):
        return True
    definition = next((each for each in reversed(around) if each.kind().endswith("_definition")), source.root)
    versions = (each.value for each in source.settings if each.name.endswith(("ssl_version", "protocol")))
    named = [value.text() for each in versions if definition in each.ancestors() for value in source.values(each)]
    sides = set(_SIDES.findall(" ".join([definition.text(), *named])))
    return bool(sides) and sides <= {"PROTOCOL_TLS_SERVER", "CLIENT_AUTH"}


def _is_for_server(source: Source, name: str, setting: SgNode) -> bool:
    """A parameter's default is for whatever the parameter is given to."""
    is_default = setting.kind() in syntax.DEFAULTS
    uses = source.scope(setting).find_all(kind="identifier", regex=f"^{name}$")[1:] if is_default else []
    return all(_is_served(source, each) for each in uses or [setting])


def tls_off(source: Source) -> Iterator[Fault]:
    def sets(name: str, value: SgNode, rules: str) -> bool:
        values = source.values(value)
        spelt = (syntax.literal(each) if each.kind() in syntax.STRINGS else each.text() for each in values)
        return bool(values) and all(listed(f"{name}={text.lower()}", rules) for text in spelt)

    found: list[tuple[str, SgNode]] = []
    for name, target, value, node in source.settings:
        # An object's own field of this name configures nothing by itself.
        if not _TLS_NAMES.search(name) or target.text() in ("self.check_hostname", "self.verify_mode"):
            continue
        on_client = target.kind() in syntax.MEMBERS and listed(source.name(inner(target)[0]), "tls_clients")
        is_off = sets(name, value, "tls_off") or (on_client and sets(name, value, "tls_off_in_client"))
        if is_off and not (name.endswith(("cert_reqs", "verify_mode")) and _is_for_server(source, name, node)):
            found.append((label(target), node))
    for callee, call in source.calls:
        if listed(callee, "tls_off_calls"):
            found.append((callee, call))
        elif source.language == "python" and listed(callee, "requests", "tls_clients"):
            for name, value in source.options(call).items():
                # To a database's client, `ssl=False` asks for no TLS at all; only to aiohttp does it mean no check.
                if sets(snake(name), value, "tls_off_in_client") and (name != "ssl" or "aiohttp" in source.text):
                    found.append((name, value))
    for name, node in found:
        if not _is_opted_into(node):
            yield Fault("tls-check-off", node, f"`{name}` turns off the check of the server's certificate.")


def cleartext(source: Source) -> Iterator[Fault]:
    addresses = [setting.value for setting in source.settings if listed(setting.name, "address_names")]
    for callee, call in source.calls:
        if listed(callee, "requests"):
            # The address comes after the method, and in Go after the context too.
            last = 3 if callee.endswith("Context") else 2 if re.search("(?i)(request|stream)$", callee) else 1
            options = source.options(call)
            addresses += positional(call)[:last] + [options[name] for name in ("url", "uri") if name in options]
    for address in addresses:
        for text, at in source.texts(address):
            match = _CLEARTEXT.match(text)
            if match and not listed(match[2].lower().rstrip(HOLE), "local_hosts") and not _is_opted_into(at):
                host = match[2].rstrip(HOLE).replace(HOLE, "*")
                yield Fault(
                    "cleartext-url", at, f"`{host}` is reached over {match[1].lower()}, which is not encrypted."
                )
