"""What every route of the API does around its own work: the token, the request, the thread, errors and metrics."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

import msgspec
from fastapi import FastAPI, Request, Response
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from stalwart_agent.storage import MAX_AT_ONCE
from stalwart_agents import errors
from stalwart_agents.errors import ApprovalError, StalwartError
from stalwart_client.router.messages import AccessError, decode, encode
from stalwart_client.router.wire import KEY_HEADER, Problem
from stalwart_server.access import NO_OPERATOR, Tokens

logger = logging.getLogger("stalwart_agents")

#: The most requests that wait or run at once. Any more are told to come back.
MAX_WAITING = 1000
_THREADS = {"slow": MAX_AT_ONCE, "quick": 10, "serial": 1}
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30)
_STATUS: dict[type, int] = {
    AccessError: 403,
    ApprovalError: 409,
    errors.StateConflict: 409,
    errors.StorageError: 503,
    errors.ModelKeyMissing: 503,
    errors.ModelUnavailable: 503,
}


class Asked(NamedTuple):
    """A request that has been let in and read."""

    #: Its body, or its query.
    message: Any
    path: dict[str, str]
    key: str | None
    by_operator: bool


@dataclass(frozen=True)
class Endpoint:
    verb: Literal["GET", "POST"]
    path: str
    about: str
    #: It may block.
    act: Callable[[Asked], Any]
    request: Any
    answer: Any
    needs: Literal["nothing", "api", "operator"] = "api"
    keyed: bool = False
    #: Whose threads run it. What may wait for a model or a tool is `slow`, since a tool may wait for a receipt.
    #: What takes turns anyway is `serial`: handing a lock from thread to thread costs a sixth of a check.
    lane: Literal["quick", "slow", "serial"] = "quick"


class Api:
    """Serves endpoints on an app. msgspec reads the messages: it keeps an amount exact, where pydantic would round."""

    def __init__(self, app: FastAPI, tokens: Tokens) -> None:
        self._app, self._tokens, self._waiting = app, tokens, 0
        self.endpoints: list[Endpoint] = []
        self._lanes = {lane: ThreadPoolExecutor(threads, f"stalwart-{lane}") for lane, threads in _THREADS.items()}
        self.metrics = CollectorRegistry()
        ProcessCollector(registry=self.metrics)
        labels = ("method", "route", "status")
        self._seconds = Histogram(
            "stalwart_request_seconds", "Requests.", labels, registry=self.metrics, buckets=_SECONDS
        )
        app.exception_handler(HTTPException)(_http_problem)

    def counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"stalwart_{name}", about, labels, registry=self.metrics)

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.shutdown()

    def add(self, endpoint: Endpoint) -> None:
        async def handle(request: Request) -> Response:
            started = time.perf_counter()
            self._waiting += 1
            try:
                response = await self._respond(endpoint, request)
            finally:
                self._waiting -= 1
            self._seconds.labels(endpoint.verb, endpoint.path, response.status_code).observe(
                time.perf_counter() - started
            )
            return response

        self.endpoints.append(endpoint)
        self._app.add_route(endpoint.path, handle, [endpoint.verb], include_in_schema=False)

    async def _respond(self, endpoint: Endpoint, request: Request) -> Response:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        token = token if scheme.lower() == "bearer" else ""
        by_operator = self._tokens.is_operator(token)
        if endpoint.needs == "operator" and not self._tokens.has_operator:
            return problem(403, Problem("AccessError", NO_OPERATOR))
        if endpoint.needs != "nothing" and not (by_operator or self._tokens.is_caller(token)):
            cure = "send the server's token as `Authorization: Bearer …`; the client reads it from QLS_API_KEY"
            return problem(401, Problem("AccessError", f"the token is missing or wrong: {cure}"))
        if endpoint.needs == "operator" and not by_operator:
            return problem(403, Problem("AccessError", "this needs the operator token (QLS_OPERATOR_TOKEN)"))
        if self._waiting > MAX_WAITING:
            return problem(429, Problem("StorageError", f"more than {MAX_WAITING:,} requests are waiting"))
        try:
            given = await request.body() if endpoint.verb == "POST" else dict(request.query_params)
        except ClientDisconnect:
            return Response(status_code=400)
        key = request.headers.get(KEY_HEADER)

        def work() -> Response:
            asked = Asked(_read(given, endpoint.request), request.path_params, key and unquote(key), by_operator)
            answer = endpoint.act(asked)
            return answer if isinstance(answer, Response) else Response(encode(answer), media_type="application/json")

        try:
            return await asyncio.get_running_loop().run_in_executor(self._lanes[endpoint.lane], work)
        except StalwartError as error:
            return self._failed(error)
        except Exception:
            logger.exception("%s %s failed", endpoint.verb, endpoint.path)
            return problem(500, Problem("StalwartError", "the request failed; the server's log says why"))

    def _failed(self, error: StalwartError) -> Response:
        status, told = _STATUS.get(type(error), 400), Problem.of(error)
        if isinstance(error, AccessError) and not self._tokens.has_operator and "operator token" in told.message:
            told.message += ", and none is set: start with --operator-token, or set QLS_OPERATOR_TOKEN"
        return problem({"unknown": 404, "not_permitted": 403}.get(told.why, status), told)


def _read(given: bytes | dict[str, str], shape: Any) -> Any:
    if shape is None:
        if isinstance(given, bytes) and given.strip() not in (b"", b"{}"):
            raise errors.UsageError("this request takes no body, so nothing was done")
        return None
    if isinstance(given, bytes):
        return decode(given.removeprefix(b"\xef\xbb\xbf") or b"{}", shape)
    try:
        return msgspec.convert(given, shape, strict=False)
    except msgspec.ValidationError as error:
        raise errors.UsageError(f"the query cannot be read: {error}") from None


def problem(status: int, told: Problem, headers: Any = None) -> Response:
    usual = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}
    told.message = told.message.encode(errors="replace").decode()
    return Response(encode(told), status, headers or usual.get(status), "application/json")


async def _http_problem(request: Request, error: HTTPException) -> Response:
    missing = {404: "there is no such route", 405: f"this route takes no {request.method}"}.get(error.status_code)
    message = f"{missing}: /openapi.json lists the routes" if missing else error.detail
    return problem(error.status_code, Problem("UsageError", message), error.headers)
