"""The router that is a `stalwart serve`. It only serialises, and tries again where that is safe."""

import random
import time
from collections.abc import Callable
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import httpx
from msgspec.structs import asdict, replace

from stalwart_agents.errors import StalwartError, StorageError, UsageError
from stalwart_agents.values import NotJsonError, exact
from stalwart_client.loopback import is_loopback
from stalwart_client.router.checks import unchecked
from stalwart_client.router.messages import AccessError, Call, Check, decode, encode
from stalwart_client.router.records import named
from stalwart_client.router.wire import KEY_HEADER, METHODS, ROUTES, Problem

#: Seconds before each further try. A `Retry-After` replaces one, unless it asks for more than `MAX_WAIT`.
WAITS, MAX_WAIT = (0.1, 0.5, 2.0), 30
#: The server itself waits 30 seconds for its database.
TIMEOUT = httpx.Timeout(60, connect=5)

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_NO_KEY = "a server needs its API token: set QLS_API_KEY, or pass `api_key=`"


class HttpRouter:
    """Threads may share it. The operator token, if there is one, is sent only where it is needed."""

    def __init__(self, url: str, api_key: str, operator_token: str = "") -> None:
        self._api_key, self._operator_token = api_key.strip(), operator_token.strip()
        try:
            base = httpx.URL(url.strip())
        except (httpx.InvalidURL, AttributeError):
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host or base.userinfo or base.query:
            raise UsageError("`router_url` must be a server's address alone, such as http://127.0.0.1:8700")
        if not all(token.isascii() and token.isprintable() for token in (self._api_key, self._operator_token)):
            raise UsageError("a token travels in a header, so it must be ASCII")
        # A proxy that the environment names would see the token of a server on this machine.
        self._http = httpx.Client(base_url=base, timeout=TIMEOUT, trust_env=not is_loopback(base.host))
        self._name, self._session_key = f"at {base}", ""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in ROUTES:
            raise AttributeError(name)
        return partial(self._call, name)

    def check(self, call: Call, key: str | None = None) -> Check:
        try:
            # The encoder would send NaN as null, and so have another call checked than the one that runs.
            check: Check = self._call("check", replace(call, arguments=exact(call.arguments)), key)
        except NotJsonError as error:
            return unchecked(call, UsageError(f"an argument {error}"))
        except StalwartError as error:
            return unchecked(call, error)
        return check

    def session_key(self) -> str:
        self._session_key = self._session_key or self._call("session_key")
        return self._session_key

    def close(self) -> None:
        self._http.close()

    def _call(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        route, method = ROUTES[name], METHODS[name]
        given = method.signature.bind(self, *arguments, **keywords).arguments
        del given["self"]
        operating = self._operator_token if route.operator or name == "register" else ""
        if not (token := operating or self._api_key or self._operator_token):
            raise AccessError(_NO_KEY)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        if method.keyed:
            key = given.pop("key", None)
            headers[KEY_HEADER] = uuid4().hex if key is None else quote(named(key, "key"))
        body = encode(given[method.message] if method.message else given)
        if route.verb == "GET":  # A query has only text, so the types are checked here.
            query = {field: value for field, value in asdict(decode(body, method.request)).items() if value is not None}
            request = self._http.build_request("GET", route.path, params=query, headers=headers)
        else:
            request = self._http.build_request("POST", route.path, content=body, headers=headers)
        response = self._send(request, repeatable=route.repeatable)
        try:
            answer = decode(response.content, method.answer if response.is_success else Problem)
        except UsageError:
            cause = f"it answered {response.status_code}, and not as `stalwart serve` does; check `router_url`"
            raise StorageError(self._name, cause) from None
        if isinstance(answer, Problem):
            raise answer.raised(self._name)
        return answer

    def _send(self, request: httpx.Request, *, repeatable: bool) -> httpx.Response:
        waits = (wait * random.uniform(0.5, 1) for wait in WAITS)
        while True:
            wait = next(waits, None)
            try:
                response = self._http.send(request)
            except httpx.RequestError as error:
                if wait is None or not (repeatable or isinstance(error, _NEVER_SENT)):
                    cause = f"it did not answer ({type(error).__name__}); is `stalwart serve` running there?"
                    raise StorageError(self._name, cause) from error
            else:
                may_clear = response.status_code == 429 or (response.is_server_error and repeatable)
                if wait is None or not may_clear or (wait := _retry_after(response, wait)) > MAX_WAIT:
                    return response
            time.sleep(wait)


def _retry_after(response: httpx.Response, otherwise: float) -> float:
    """Read the header as RFC 9110 gives it: seconds, or a date."""
    text = response.headers.get("Retry-After", "").strip()
    try:
        if text.isdecimal():
            return float(text)
        return max(parsedate_to_datetime(text).replace(tzinfo=UTC).timestamp() - time.time(), 0)
    except ValueError:
        return otherwise
