"""Reads gateway.yaml. Paths in it are relative to it, and `${NAME}` is a variable of the environment."""

import ipaddress
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stalwart_agents.errors import InputError, UsageError
from stalwart_agents.files import Node, StrPath, load
from stalwart_agents.guardrails.options import Mode
from stalwart_agents.rules.saved import COMPILED, SAVED, RuleSource
from stalwart_mcp.source import McpServer

FORMAT = 1
WORDS = (
    *("version", "upstreams", "rules", "tool_kinds", "catalogue", "facts", "user", "language"),
    *("storage", "mode", "watch", "record", "memory_mb", "ask_timeout", "http"),
)
UPSTREAM_WORDS = (
    *("command", "args", "env", "cwd", "url", "headers"),
    *("tools", "prefix", "resources", "prompts", "timeout", "start_timeout"),
)
HTTP_WORDS = ("host", "port", "tokens", "hosts", "origins", "max_body_mb")
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,31}")
MIN_TOKEN = 16

_MB = 1024 * 1024
_VARIABLE = re.compile(r"\$\$\{|\$\{([^}]*)\}")
_TOKEN = re.compile(rf"[!-~]{{{MIN_TOKEN},}}")
_USER = re.compile(r"[^/#\x00-\x1f]{1,200}")


@dataclass(frozen=True)
class Offer:
    """An upstream server, and how much of it the gateway offers."""

    server: McpServer
    #: Names or globs of its own; all its tools where not given.
    tools: Sequence[str] | None = None
    prefix: str = ""
    resources: bool = True
    prompts: bool = True


@dataclass(frozen=True, kw_only=True)
class Http:
    host: str = "127.0.0.1"
    port: int = 8700
    #: Each user's bearer tokens.
    tokens: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)
    #: The `Host` and `Origin` headers to accept, besides loopback's own hosts.
    hosts: Sequence[str] = ()
    origins: Sequence[str] = ()
    max_body: int = 8 * _MB

    def __post_init__(self) -> None:
        if not self.tokens and (not self.is_loopback or self.hosts or self.origins):
            raise UsageError("a gateway that more than this machine's own programs can reach needs `http.tokens`")
        if not 0 <= self.port <= 0xFFFF:
            raise UsageError("a port is a whole number up to 65535")

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"


@dataclass(frozen=True, kw_only=True)
class Config:
    """gateway.yaml, read. Most fields are `Guardrail`'s options."""

    upstreams: Sequence[Offer]
    rules: RuleSource | None = None
    tool_kinds: StrPath | Mapping[str, Any] | None = None
    catalogue: StrPath | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    #: Whom a client with no token acts for.
    user: str | None = None
    language: str = "en"
    storage: str | None = field(default=None, repr=False)
    mode: Mode = "enforce"
    watch: bool = False
    record: bool | StrPath = True
    memory: int = 400 * _MB
    ask_timeout: float = 900
    #: It serves stdio where this is not given.
    http: Http | None = None


def read_config(path: StrPath) -> Config:
    """Read a gateway.yaml.

    Raises:
        InputError: it is wrong, at the line that it names.
    """
    root, folder = load(path, "gateway", InputError), Path(path).absolute().parent
    words = root.mapping("the gateway's configuration", WORDS)
    if "version" in words and words["version"].number("`version`") != FORMAT:
        words["version"].fail(f"this release reads version {FORMAT} of gateway.yaml: upgrade Stalwart")
    upstreams = words["upstreams"].mapping("`upstreams`") if "upstreams" in words else {}
    if not upstreams:
        words.get("upstreams", root).fail("name a server under `upstreams`, as in `git: { command: [mcp-server-git] }`")
    fields: dict[str, Any] = {"upstreams": [_offer(name, node, folder) for name, node in upstreams.items()]}
    for word, node in words.items():
        what = f"`{word}`"
        if word in ("rules", "tool_kinds", "catalogue"):
            fields[word] = folder / SAVED if (word, node.value) == ("rules", COMPILED) else _path(node, what, folder)
        elif word in ("user", "language"):
            fields[word] = _text(node, what)
        elif word == "facts":
            fields[word] = {name: _fact(fact) for name, fact in node.mapping(what).items()}
        elif word == "storage":
            url, file = _text(node, what), _text(node, what).removeprefix("sqlite:///")
            fields[word] = url if file in (url, ":memory:") else f"sqlite:///{_within(folder, file)}"
        elif word == "mode":
            fields[word] = node.choice(what, ("enforce", "shadow"))
        elif word == "watch":
            fields[word] = node.flag(what)
        elif word == "record":
            is_flag = str(node.value).lower() in ("true", "false", "yes", "no", "on", "off")
            fields[word] = node.flag(what) if is_flag else _path(node, what, folder)
        elif word == "memory_mb":
            fields["memory"] = int(_positive(node, what) * _MB)
        elif word == "ask_timeout":
            fields[word] = _positive(node, what)
        elif word == "http":
            fields[word] = _http(node)
    return Config(**fields)


def _offer(name: str, node: Node, folder: Path) -> Offer:
    if not NAME.fullmatch(name):
        raise InputError("an upstream's name is up to 32 letters, digits, dots, hyphens and underscores", node.key_at)
    words = node.mapping(f"the upstream `{name}`", UPSTREAM_WORDS)
    if ("command" in words) == ("url" in words):
        node.fail(f"the upstream `{name}` needs either a `command` or a `url`")
    for word, needs in (("args", "command"), ("env", "command"), ("cwd", "command"), ("headers", "url")):
        if word in words and needs not in words:
            words[word].fail(f"`{word}` means nothing without `{needs}`: remove it")
    options: dict[str, Any] = {"name": name, "cwd": _path(words["cwd"], "`cwd`", folder) if "cwd" in words else folder}
    options |= {word: _positive(words[word], f"`{word}`") for word in ("timeout", "start_timeout") if word in words}
    for word in words.keys() & {"env", "headers"}:
        options[word] = {key: _text(value, f"`{key}`") for key, value in words[word].mapping(f"`{word}`").items()}
    place = words.get("command") or words["url"]
    try:
        if "url" in words:
            server = McpServer(url=_text(place, "`url`"), **options)
        else:
            server = McpServer(command=_command(place, words.get("args")), **options)
    except UsageError as error:
        place.fail(str(error))
    prefix = words["prefix"].text("`prefix`") if "prefix" in words else ""
    if prefix and not NAME.fullmatch(prefix):
        words["prefix"].fail("a `prefix` is up to 32 letters, digits, dots, hyphens and underscores")
    if "tools" in words and words["tools"].value is None:
        words["tools"].fail("`tools` is empty: name those to offer, write `[]` for none, or remove it for all")
    tools = [item.text("each of `tools`").strip() for item in words["tools"].items()] if "tools" in words else None
    shared = {word: words[word].flag(f"`{word}`") for word in ("resources", "prompts") if word in words}
    return Offer(server, tools, prefix, **shared)


def _command(command: Node, arguments: Node | None) -> list[str]:
    if arguments is None and isinstance(command.value, str):
        # Split first, so that a variable with a space in it stays one argument.
        return [_expanded(part, command) for part in McpServer.parse(command.value).command]
    return [
        _text(part, "each part of a command") for part in (*command.items(), *(arguments.items() if arguments else ()))
    ]


def _http(node: Node) -> Http:
    words = node.mapping("`http`", HTTP_WORDS)
    fields: dict[str, Any] = {}
    for word, given in words.items():
        what = f"`{word}`"
        if word == "host":
            fields[word] = _text(given, what)
        elif word == "port":
            port = _text(given, what)
            fields[word] = int(port) if port.isdecimal() and len(port) < 6 else -1
        elif word == "max_body_mb":
            fields["max_body"] = max(1, int(_positive(given, what) * _MB))
        elif word == "tokens":
            fields[word] = _tokens(given)
        else:
            fields[word] = [_text(item, f"each of {what}") for item in given.items()]
    try:
        return Http(**fields)
    except UsageError as error:
        node.fail(str(error))


def _tokens(node: Node) -> dict[str, list[str]]:
    if not node.mapping("`tokens`"):
        node.fail("`tokens` is empty: give each user one, as in `ana: ${ANA_TOKEN}`")
    tokens: dict[str, list[str]] = {}
    seen: set[str] = set()
    for user, given in node.mapping("`tokens`").items():
        if not _USER.fullmatch(user):
            raise InputError("a user's name is up to 200 characters, without `/` or `#`", given.key_at)
        for item in given.items() or [given]:
            token = _text(item, "a token").strip()
            if not _TOKEN.fullmatch(token):
                item.fail(
                    f"a token is at least {MIN_TOKEN} ASCII characters, with no space: try `openssl rand -hex 24`"
                )
            if token in seen:
                item.fail("this token is given twice: each must name one user")
            seen.add(token)
            tokens.setdefault(user, []).append(token)
    return tokens


def _text(node: Node, what: str) -> str:
    return "" if node.value == "" else _expanded(node.text(what), node)


def _expanded(text: str, node: Node) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1] is None:
            return "${"
        return os.environ.get(found[1]) or node.fail(
            f"the environment variable `{found[1]}` is empty or not set: set it"
        )

    if "\0" in text:  # Most likely from a Windows path in double quotes.
        node.fail("this holds a null character: write it in single quotes, where `\\0` is no escape")
    return _VARIABLE.sub(value, text)


def _fact(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {name: _fact(item) for name, item in node.value.items()}
    if isinstance(node.value, list):
        return [_fact(item) for item in node.value]
    return _expanded(node.value, node) if isinstance(node.value, str) else node.value


def _path(node: Node, what: str, folder: Path) -> Path:
    return _within(folder, _expanded(node.text(what), node))


def _within(folder: Path, path: str) -> Path:
    return folder / os.path.expanduser(path)  # noqa: PTH111 - Path's raises for `~nobody`.


def _positive(node: Node, what: str) -> float:
    number = node.number(what)
    if number <= 0:
        node.fail(f"{what} must be more than 0")
    return float(number)
