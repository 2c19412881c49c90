"""Who may reach the server: the two tokens, and the door that turns away web pages and oversized bodies."""

import hmac
import re
from collections.abc import Collection
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stalwart_agents import UsageError
from stalwart_agents.secret import Signer

#: The most bytes in one request's body.
MAX_BODY = 16 * 1024 * 1024
NO_OPERATOR = "this needs the operator token, and none is set: start with --operator-token, or set QLS_OPERATOR_TOKEN"

_TOO_LARGE = f"the body is larger than the limit of {MAX_BODY:,} bytes"
_HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")


class Tokens:
    """The API token is for callers. The operator token does all that it does, and what only an operator may."""

    def __init__(self, api: str, operator: str | None = None) -> None:
        self._api, self._operator = api.strip(), (operator or "").strip()
        if not re.fullmatch(r"[!-~]+", self._api) or not re.fullmatch(r"[!-~]*", self._operator):
            raise UsageError("a token travels in a header, so it must be ASCII with no spaces")
        if self._api == self._operator:
            raise UsageError("the operator token must differ from the API token, or every caller is an operator")

    @property
    def has_operator(self) -> bool:
        return bool(self._operator)

    def is_operator(self, token: str) -> bool:
        return self.has_operator and _same(token, self._operator)

    def is_caller(self, token: str) -> bool:
        return _same(token, self._api)

    def sign(self, message: bytes) -> str:
        """Give a digest that only an operator's server can make, and that a new operator token voids."""
        return Signer(self._operator.encode(), "console", 32)(message)


def _same(given: str, token: str) -> bool:
    return hmac.compare_digest(given.strip().encode(errors="replace"), token.encode())


class Door:
    """Stands before every route, the console's too."""

    def __init__(self, app: ASGIApp, hosts: Collection[str]) -> None:
        self._app, self._hosts = app, {"localhost", *(_name_in(host) or host for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            status, error, message = refusal
            await JSONResponse({"error": error, "message": message}, status)(scope, receive, send)
            return
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MAX_BODY:
                raise HTTPException(413, _TOO_LARGE)
            return message

        await self._app(scope, counted, send)

    def _refusal(self, scope: Scope) -> tuple[int, str, str] | None:
        headers = Headers(scope=scope)
        host, length = headers.get("host", ""), headers.get("content-length", "")
        # A page can point a name of its own at this address, but it cannot do that with an address.
        if (name := _name_in(host)) not in self._hosts and not _is_address(name):
            return 403, "AccessError", "the server does not go by this name: start it with --allow-host NAME"
        if not _is_own(headers, host) and not _opens_console(scope, headers):
            return 403, "AccessError", "a page of another site may not call this server"
        if length.isdecimal() and int(length) > MAX_BODY:
            return 413, "UsageError", _TOO_LARGE
        return None


def _name_in(host: str) -> str:
    found = _HOST.fullmatch(host.lower())
    return (found[1] or found[2]) if found else ""


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


def _is_own(headers: Headers, host: str) -> bool:
    """Say whether a request came from no page, or from one of ours. No script can set either header."""
    if site := headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    return headers.get("origin") in (None, f"http://{host}", f"https://{host}")


def _opens_console(scope: Scope, headers: Headers) -> bool:
    """Tell a link that was followed. The page that held it sees nothing of the answer."""
    is_page = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
    return is_page and scope["path"].startswith("/console")
