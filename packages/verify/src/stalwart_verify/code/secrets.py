"""Credentials written in the source, and secrets written to a log."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from stalwart_verify.code import syntax
from stalwart_verify.code.flow import Source, trace
from stalwart_verify.code.rules import FORMATS, Fault, listed, snake
from stalwart_verify.code.syntax import HOLE, arguments, function_of, inner, label, positional, receiver

_IN_ADDRESS = re.compile(
    r"[a-z][a-z0-9+]*://(?P<user>[^\s/:@]*):(?P<a>[^\s/@]+)@(?P<host>[^\s/:]*)"
    r"|(?i:driver|host|server|user|dbname)=.*[ ;](?i:password|pwd)=(?P<b>[^\s;&]+)"
    r"|https?://\S*[?&](?i:(?:api_?)?key|access_token|token|client_secret|password)=(?P<c>[^\s&#]{8,})"
)
_COMPARED = r"""(?i)(password|passwd|secret|key|token)\W{0,2} *[!=]==? *["']"""
_EQUALS = re.compile(r"""=(?<=[!=]=) *["']""")  # Far quicker to find than the names before it.
_STOCK = re.compile(r"(?i).*(pass(word|wd|phrase)|secret|token|key).*|pass|pwd|test|none|null|true|false|empty|string")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{2,}|[A-Z]{2,}|[\W_]|(?<![^\W_])[A-Za-z](?![^\W_])|\d{1,4}(?![^\W_]))++")


def _is_random(text: str) -> bool:
    """Say whether a machine made this up: it is long, varied, and no run of words."""
    return len(text) >= 16 and len(set(text)) >= 8 and not _WORDS.fullmatch(text)


def _is_credential(text: str, *, chosen: bool) -> bool:
    """Say whether a text is a real credential. One `chosen` by a person may be short, but does not name itself."""
    text = re.sub(r"(?i)^(bearer|basic|token) ", "", text)
    if not re.fullmatch(r"[!-~]{6,}", text) or listed(text, "placeholders", "not_secrets"):
        return False
    if _is_random(text):
        return True
    plain = re.fullmatch(r"[A-Za-z_.:/@\[\]-]+", text)
    is_name = re.fullmatch(r"[A-Z0-9]+(_[A-Z0-9]+)+|[a-z0-9]+(\.\w+)+", text) or (plain and _STOCK.fullmatch(text))
    return chosen and not is_name and any(map(str.isalnum, text)) and len(set(text)) > 3


def _is_secret(name: str, *more: str) -> bool:
    return listed(name, "password_names", "key_names", *more) and not listed(name, "about_names")


def known_credentials(text: str) -> Iterator[tuple[int, str]]:
    """Give the offset and the kind of each credential that is known by its form, in comments too."""
    for what, form in FORMATS:
        for match in form.finditer(text):
            in_word = match.start() and text[match.start() - 1].isalnum() and text[match.start() - 2] != "\\"
            if not in_word and len(set(match[0][-16:])) > 5 and not re.search("(?i)example|xxxxx|your", match[0]):
                yield match.start(), what


def credentials(source: Source) -> Iterator[Fault]:
    def written(value: SgNode, name: str, *, chosen: bool) -> Iterator[Fault]:
        for text, at in source.texts(value):
            if _is_credential(text, chosen=chosen) and snake(text) not in name:
                yield Fault("credential-in-source", at, f"A credential is written in the source, for `{name}`.")

    named = [(setting.name, setting.value) for setting in source.settings]
    if any(
        re.search(_COMPARED, source.text[max(0, at.start() - 40) : at.end()]) for at in _EQUALS.finditer(source.text)
    ):
        kind = "comparison_operator" if source.language == "python" else "binary_expression"
        compared = (inner(each) for each in source.root.find_all(kind=kind, regex=_COMPARED))
        named += [(snake(label(sides[0])), sides[1]) for sides in compared]
    for name, value in named:
        if _is_secret(name, "doubtful_names"):
            chosen = listed(name, "password_names")
            yield from written(value, name, chosen=chosen)
            if not chosen and listed(name, "key_names"):
                has_digit = any(re.search(r"[A-Za-z].*\d|\d.*[A-Za-z]", text) for text, _ in source.texts(value))
                yield from written(value, name, chosen=has_digit)
        elif name in ("auth", "basic_auth", "http_auth") and value.kind() == "tuple" and len(inner(value)) == 2:
            yield from written(inner(value)[1], name, chosen=True)
    for callee, call in source.calls:
        if listed(callee, "logins", "key_first", "key_second"):
            index = 0 if listed(callee, "key_first") else 1
            for value in positional(call)[index : index + 1]:
                yield from written(value, label(function_of(call)), chosen=bool(index))
    for value in [setting.value for setting in source.settings] + [a for _, c in source.calls for a in arguments(c)]:
        if value.kind() in syntax.STRINGS and (match := _IN_ADDRESS.match(syntax.literal(value)[:2000])):
            password = match["a"] or match["b"] or match["c"]
            is_default = password == match["user"] and listed(match["host"], "local_hosts")  # guest:guest@localhost
            if HOLE not in password and not is_default and _is_credential(password, chosen=not match["c"]):
                yield Fault("credential-in-source", value, "A credential is written in an address.")


def logged(source: Source) -> Iterator[Fault]:
    def name_of(node: SgNode) -> str:
        if node.kind() in syntax.CALLS:
            given = positional(node)
            return label(given[0]) if given and listed(source.callee(node), "getters") else ""
        return "" if node.kind() in syntax.STRINGS else label(node)

    def is_secret(node: SgNode) -> bool:
        kind, name = node.kind(), name_of(node)
        if kind in syntax.STRINGS or kind in syntax.OPERATIONS:
            return False
        if listed(source.name(node), "environments"):
            return True
        if not _is_secret(snake(name), "doubtful_names"):
            return False
        if _is_secret(snake(name)):
            return not all(map(is_disguised, source.values(node)))
        from_environment = kind not in syntax.NAMES and name.isupper() and "env" in node.text().lower()
        as_bearer = rf"(?i)bearer [\"'`]?\s*(?:\$?\{{|\+\s*|%s\",\s*){re.escape(node.text())}"
        return (from_environment and name != "PWD") or bool(re.search(as_bearer, source.scope(node).text()))

    def is_disguised(value: SgNode) -> bool:
        if value.kind() in syntax.CALLS:
            return bool(re.search("(?i)mask|redact|hash|digest|bool", source.callee(value)))
        if value.kind() in syntax.STRINGS:
            return not _is_credential(syntax.literal(value), chosen=True)
        return value.kind() in ("true", "false", "comparison_operator", "unary_expression", "not_operator")

    def shown(node: SgNode) -> list[SgNode]:
        kind = node.kind()
        if kind in syntax.NAMES:
            return [each.value for each in source.bindings(node) if each.value and each.is_whole]
        if kind in syntax.CALLS:
            if not listed(source.callee(node), "showing"):
                return []
            return arguments(node) + receiver(node)
        if kind in syntax.CHOICES:
            return syntax.branches(node)
        if kind in syntax.OPERATIONS:
            sign = syntax.operator(node)
            return inner(node) if sign in ("+", "%", "or", "||", "??") else inner(node)[1:] * (sign in ("and", "&&"))
        if kind in syntax.PAIRS:
            return inner(node)[1:]
        if kind in syntax.STRINGS:
            return [piece for piece in syntax.pieces(node) if not isinstance(piece, str)]
        holders = syntax.SEQUENCES | syntax.MAPPINGS | syntax.SPREADS | {"concatenated_string"}
        return inner(node) if kind in holders else []

    clean: set[SgNode] = set()
    for callee, call in source.calls:
        if listed(callee, "logs") or (listed(callee, "stream_logs") and "os.Std" in call.text()[:30]):
            stream = source.options(call).get("file") if callee == "print" else None
            if stream and "std" not in stream.text():
                continue
            chained = [each for each in receiver(call) if each.kind() in syntax.CALLS]
            for value in arguments(call) + chained:
                if secret := trace(value, shown, is_secret, clean):
                    name = name_of(secret)
                    what = f"`{name}`" if _is_secret(snake(name), "doubtful_names") else "The whole environment"
                    yield Fault("secret-logged", call, f"{what} is written to a log or to the console.")
                    break
