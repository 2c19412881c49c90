"""Sends an operation's request, with the host's credentials, and says whether a failure may have had an effect."""

import logging
import os
import re
import threading
from base64 import b64encode
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

from stalwart_agents.catalogue.results import MAX_RESULT_BYTES
from stalwart_agents.errors import NothingHappened, StalwartError
from stalwart_agents.values import NotJsonError, decode, exact
from stalwart_client.importing.openapi.encoding import NotSent, Values, build
from stalwart_client.importing.openapi.operations import Credential, Operation, Place, is_json
from stalwart_client.importing.openapi.routes import Routes
from stalwart_client.loopback import is_loopback
from stalwart_client.models import VARIABLE

# A timeout, a conflict with a request still in progress, and a proxy's word for a client that left.
_MAY_HAVE_RUN = (408, 409, 499)
# httpx logs each request's whole address, so its line is dropped while one with a key in its query is being sent.
_KEY_IN_ADDRESS = ContextVar("key_in_address", default=False)
logging.getLogger("httpx").addFilter(lambda _: not _KEY_IN_ADDRESS.get())


class OperationError(StalwartError):
    """An API hung, or answered with an error: `status` is its code, if any. The call may or may not have run."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class OperationRejected(OperationError, NothingHappened):
    """An API answered that the request was at fault, so it had no effect."""


@dataclass(kw_only=True)
class Api:
    """How the operations of one document are reached. Any thread may use it."""

    routes: Routes
    base_url: str | None
    auth: str | Mapping[str, str]
    headers: Mapping[str, str] = field(repr=False)
    transport: httpx.BaseTransport | None
    timeout: float
    #: By whether it goes by the proxy that the environment names.
    _clients: dict[bool, httpx.Client] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def close(self) -> None:
        with self._lock:
            while self._clients:
                self._clients.popitem()[1].close()

    def call(
        self,
        operation: Operation,
        arguments: Mapping[str, Any],
        /,
        *,
        headers: Mapping[str, str] | None = None,
        meta: object = None,
    ) -> Any:
        """Give the answer's JSON with exact numbers, or its text, or its status where it has no body."""
        # Not the address itself, whose query may hold a key.
        who = f"{operation.method.upper()} {operation.path}"
        secrets = self._secrets(operation)
        headers = {**self.headers, **(headers or {})}
        request = self._request(operation, arguments, secrets, headers)
        before = _KEY_IN_ADDRESS.set(any(credential.where == "query" for credential in secrets))
        try:
            response, content = self._send(request)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.LocalProtocolError) as cause:
            raise NotSent(f"{who} could not be sent to {request.url.host} ({type(cause).__name__})") from None
        except httpx.HTTPError as cause:
            raise OperationError(f"{who} got no whole answer ({type(cause).__name__})") from None
        finally:
            _KEY_IN_ADDRESS.reset(before)
        text = content.decode(response.encoding or "utf-8", errors="replace")
        if response.is_success:
            return _result(response, text)
        for secret in (*secrets.values(), *map(_presented, secrets, secrets.values()), *_secret_headers(headers)):
            token = secret.rpartition(" ")[2]  # An answer may repeat it without its `Bearer` or `Basic`.
            for spelt in (secret, token, quote(token, safe=""), token.replace("/", "\\/")):
                text = text.replace(spelt, "[secret]")
        status = response.status_code
        error = OperationRejected if response.is_client_error and status not in _MAY_HAVE_RUN else OperationError
        detail = "a redirect is never followed, so check `base_url`" if response.is_redirect else text[:500]
        raise error(f"{who} answered {status} {response.reason_phrase}: {detail}".rstrip(": "), status)

    def _secrets(self, operation: Operation) -> dict[Credential, str]:
        """Read the first set of credentials that the host has named variables for."""
        if isinstance(self.auth, str):
            variables = dict.fromkeys(next(filter(None, operation.security), []), self.auth)
        else:
            named = (each for each in operation.security if each and all(one.scheme in self.auth for one in each))
            variables = {credential: self.auth[credential.scheme] for credential in next(named, [])}
        if unset := [variable for variable in variables.values() if not os.environ.get(variable, "").strip()]:
            if not VARIABLE.fullmatch(unset[0]):  # It may be the secret, and an error goes to the model and the logs.
                raise NotSent("`auth` names an environment variable that is set, and not the credential itself")
            raise NotSent(f"this API needs a credential: set {unset[0]} in the environment")
        return {credential: os.environ[variable].strip() for credential, variable in variables.items()}

    def _request(
        self,
        operation: Operation,
        arguments: Mapping[str, Any],
        secrets: Mapping[Credential, str],
        headers: Mapping[str, str],
    ) -> httpx.Request:
        server = self.base_url or operation.server
        if not server.lower().startswith(("http://", "https://")) or "{" in server:
            raise NotSent("the document names no whole address for this API: give a `base_url`")
        if unknown := [name for name in arguments if name not in operation.places]:
            raise NotSent(f"this operation has no argument `{unknown[0]}`")
        try:
            values: Values = [(operation.places[name], value) for name, value in exact(arguments).items()]
            values += [(Place(each.where, each.name), _presented(each, secret)) for each, secret in secrets.items()]
            request = build(operation, server, self.routes, values, headers)
        except (NotJsonError, UnicodeError, httpx.InvalidURL) as cause:
            raise NotSent(f"no request can be made of this call ({type(cause).__name__})") from None
        in_clear = request.url.scheme == "http" and not self.base_url and not is_loopback(request.url.host)
        if in_clear and (secrets or _secret_headers(headers)):
            raise NotSent("the document's address is not encrypted, and this call has a credential: give a `base_url`")
        request.extensions["timeout"] = httpx.Timeout(self.timeout).as_dict()
        return request

    def _send(self, request: httpx.Request) -> tuple[httpx.Response, bytearray]:
        proxied = request.url.scheme == "https" or not is_loopback(request.url.host)
        with self._lock:
            if (client := self._clients.get(proxied)) is None:
                client = self._clients[proxied] = httpx.Client(transport=self.transport, trust_env=proxied)
        # The client did not build this request, so it holds no cookie that another person's call was given.
        response = client.send(request, stream=True)
        try:
            content = bytearray()
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_RESULT_BYTES:
                    raise OperationError(f"the answer is larger than the limit of {MAX_RESULT_BYTES >> 20} MB")
            return response, content
        finally:
            response.close()


def _secret_headers(headers: Mapping[str, str]) -> list[str]:
    return [text for name, text in headers.items() if text and re.search("(?i)auth|token|secret|api.?key|cookie", name)]


def _presented(credential: Credential, secret: str) -> str:
    token = b64encode(secret.encode()).decode() if credential.prefix == "Basic" else secret
    return f"{credential.prefix} {token}".strip()


def _result(response: httpx.Response, text: str) -> Any:
    if not text.strip():
        return {"status": response.status_code}
    try:
        return decode(text) if is_json(response.headers.get("content-type", "")) else text
    except (ValueError, ArithmeticError, RecursionError):
        return text  # It ran, whatever it says.
