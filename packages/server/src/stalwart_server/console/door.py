"""Signing in and out, and what every answer of the console passes through."""

import secrets
import time
from collections.abc import Callable, Coroutine
from importlib.resources import files
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Form, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from stalwart_agents import ApprovalError, StalwartError, StateConflict, StorageError
from stalwart_server.access import NO_OPERATOR
from stalwart_server.console.tables import sign_ins
from stalwart_server.console.visit import COOKIE, SignedOutError, Visit, render, url_of
from stalwart_server.endpoint import logger
from stalwart_server.service import Service

#: Seconds for which a sign-in holds.
SIGNED_IN_FOR = 12 * 3600
MAX_NAME = 200

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none';"
        " base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_STYLE, _ICON = (files(__package__).joinpath(name).read_bytes() for name in ("console.css", "icon.svg"))


class Page(APIRoute):
    """A route that is closed while there is no operator token, and whose every failure is a page."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                if not request.app.state.service.tokens.has_operator:
                    raise HTTPException(403, f"the console is closed: {NO_OPERATOR}")
                if b"%00" in request.scope["query_string"] or "\0" in request.scope["path"]:
                    raise HTTPException(400, "an address cannot hold a NUL character")
                response = await handler(request)
            except SignedOutError:
                response = _to_sign_in(request)
            except (HTTPException, RequestValidationError, StalwartError) as error:
                response = await run_in_threadpool(_problem, request, error)
            response.headers.update(_HEADERS)
            return response

        return handle


def _to_sign_in(request: Request) -> Response:
    if request.method != "GET":
        return render(request, "sign_in", 403, name="", problem="You are signed out, so nothing was done.")
    wanted = request.url.path.partition("/console/")[2] + (request.url.query and f"?{request.url.query}")
    return RedirectResponse(url_of(request, "sign-in", then=wanted), 303)


def _problem(request: Request, error: Exception) -> Response:
    status, message = 409 if isinstance(error, ApprovalError | StateConflict) else 400, str(error)
    if isinstance(error, StorageError):
        logger.warning("%s", error)  # It names the database, which is not for someone who has yet to sign in.
        return render(request, "problem", 503, problem="The database cannot be reached. Try again in a moment.")
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        message = "; ".join(f"`{each['loc'][-1]}`: {each['msg']}" for each in error.errors())
    visit = getattr(request.state, "visit", None)
    return render(request, "problem", status, problem=message[:1].upper() + message[1:], visit=visit)


router = APIRouter()
_pages = APIRouter(route_class=Page)


@router.get("/console.css")
async def style() -> Response:
    return Response(_STYLE, media_type="text/css")


@router.get("/icon.svg")
async def icon() -> Response:
    return Response(_ICON, media_type="image/svg+xml")


@_pages.get("/sign-in")
def sign_in_form(request: Request) -> Response:
    return render(request, "sign_in", name="", problem="")


@_pages.post("/sign-in")
def sign_in(
    request: Request, name: Annotated[str, Form()] = "", token: Annotated[str, Form()] = "", then: str = ""
) -> Response:
    service: Service = request.app.state.service
    name = name.strip()
    if not service.tokens.is_operator(token):
        return render(request, "sign_in", 403, name=name[:MAX_NAME], problem="That is not the operator token.")
    if not (name and name.isprintable() and len(name) <= MAX_NAME):
        return render(request, "sign_in", 400, name="", problem=f"Give a name of 1 to {MAX_NAME} printable characters.")
    cookie, now = secrets.token_urlsafe(32), time.time()
    row = {"id": service.tokens.sign(b"cookie " + cookie.encode()), "name": name, "until": now + SIGNED_IN_FOR}
    with service.store.transaction("console sign-ins") as transaction:
        transaction.execute(sa.delete(sign_ins).where(sign_ins.c.until <= now))
        transaction.execute(sa.insert(sign_ins), row)
    # Whatever `then` holds, it comes after /console/, so it leads to no other site.
    response = RedirectResponse(url_of(request, then), 303)
    # Behind a proxy that ends TLS, only the browser's own header says so.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    response.set_cookie(COOKIE, cookie, path=url_of(request, "").rstrip("/"), httponly=True, secure=secure)
    return response


@_pages.post("/sign-out")
def sign_out(visit: Visit) -> Response:
    visit.sign_out()
    return RedirectResponse(url_of(visit.request, "sign-in"), 303)


@_pages.get("/{rest:path}")
def nowhere(visit: Visit) -> Response:
    raise HTTPException(404, "there is no such page")


router.include_router(_pages)
