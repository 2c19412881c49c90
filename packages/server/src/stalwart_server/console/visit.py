"""One request of a signed-in operator. A route that takes a `Visit` cannot be reached, or posted to, by anyone else."""

import hmac
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias, TypeVar
from urllib.parse import urlencode

import sqlalchemy as sa
from fastapi import Depends, Form, HTTPException, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from stalwart_agents.ledger.tables import questions
from stalwart_server.console.tables import sign_ins
from stalwart_server.console.text import clipped, templates, visible
from stalwart_server.service import Service

T = TypeVar("T")

COOKIE = "stalwart_console"
PER_PAGE = 25
PageNumber: TypeAlias = Annotated[int, Query(ge=1, le=10**9)]

_STALE = "This form is from another sign-in, so nothing was done. Load its page again."


class SignedOutError(Exception):
    pass


@dataclass(frozen=True)
class Pager:
    """Page `number` of `total` items, or the last page if there is no such one any more."""

    number: int
    total: int

    @property
    def last(self) -> int:
        return max(1, -(-self.total // PER_PAGE))

    @property
    def start(self) -> int:
        return (min(self.number, self.last) - 1) * PER_PAGE

    def of(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.start : self.start + PER_PAGE]


def url_of(request: Request, path: str, /, **query: object) -> str:
    given = urlencode({key: value for key, value in query.items() if value not in (None, "")}, errors="replace")
    return f"{request.scope.get('root_path', '')}/console/{path}" + (given and f"?{given}")


def render(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    def url(path: str, /, **query: object) -> str:
        return url_of(request, path, **query)

    def here(**changes: object) -> str:
        return url(request.url.path.partition("/console/")[2], **{**request.query_params, **changes})

    page = templates.get_template(f"{template}.html").render({"visit": None, "url": url, "here": here} | values)
    return HTMLResponse(page, status)


class Operator:
    def __init__(self, request: Request, csrf: Annotated[str, Form()] = "") -> None:
        self.request = request
        self.service: Service = request.app.state.service
        cookie = request.cookies.get(COOKIE, "").encode()
        self._own = sign_ins.c.id == self.service.tokens.sign(b"cookie " + cookie)
        found = self.read(sa.select(sign_ins).where(self._own, sign_ins.c.until > time.time()))
        if not found:
            raise SignedOutError
        self.name: str = found[0].name
        self.notice: str | None = found[0].notice
        self.csrf = self.service.tokens.sign(b"form " + cookie)
        if request.method != "GET" and not hmac.compare_digest(csrf.encode(errors="replace"), self.csrf.encode()):
            raise HTTPException(403, _STALE)
        request.state.visit = self

    def read(self, query: Any) -> Sequence[Any]:
        with self.service.store.transaction(None) as transaction:
            return transaction.execute(query)

    def count_waiting(self) -> int:
        return int(self.read(sa.select(sa.func.count()).where(questions.c.open_until > time.time()))[0][0])

    def show(self, template: str, status: int = 200, **values: Any) -> Response:
        if self.notice:
            self._write(sa.update(sign_ins).values(notice=None))
        return render(self.request, template, status, visit=self, **values)

    def done(self, notice: str, path: str, /, anchor: str = "", **query: object) -> Response:
        """Answer a form with a page that says what came of it, and that is safe to load again."""
        self._write(sa.update(sign_ins).values(notice=visible(clipped(notice, 1000))))
        return RedirectResponse(url_of(self.request, path, **query) + (anchor and f"#{anchor}"), 303)

    def sign_out(self) -> None:
        self._write(sa.delete(sign_ins))

    def _write(self, statement: Any) -> None:
        with self.service.store.transaction("console sign-ins") as transaction:
            transaction.execute(statement.where(self._own))


Visit: TypeAlias = Annotated[Operator, Depends(Operator)]
