"""The `Router` protocol as HTTP. The client and the server both work from this one table."""

from collections.abc import Iterator
from inspect import signature
from typing import Any, Literal, NamedTuple, get_type_hints

import msgspec
from msgspec import Struct

from stalwart_agents import errors
from stalwart_agents.errors import ApprovalError, InputError, Location, StalwartError, StorageError
from stalwart_client.router.messages import AccessError
from stalwart_client.router.protocol import Router

KEY_HEADER = "Idempotency-Key"


class Route(NamedTuple):
    verb: Literal["GET", "POST"]
    path: str
    #: Whether it needs the operator token.
    operator: bool = False
    #: Whether sending it twice, under one key if it takes one, does no more than sending it once.
    repeatable: bool = True


#: By the protocol's method. Names may hold any character, so they travel in a query or a body, never in a path.
ROUTES = {
    "register": Route("POST", "/v1/catalogues"),
    "agents": Route("GET", "/v1/agents"),
    "versions": Route("GET", "/v1/catalogues"),
    "version": Route("GET", "/v1/catalogues/version"),
    "bundle": Route("GET", "/v1/catalogues/bundle"),
    "restore": Route("POST", "/v1/catalogues/restore", operator=True),
    "configure": Route("POST", "/v1/settings", operator=True),
    "session_key": Route("GET", "/v1/session-key"),
    "read": Route("POST", "/v1/plans"),
    "answered": Route("POST", "/v1/plans/results"),
    "check": Route("POST", "/v1/tool-checks"),
    "answer": Route("POST", "/v1/tool-checks/answers"),
    "ran": Route("POST", "/v1/outcomes"),
    "feedback": Route("POST", "/v1/feedback"),
    "feedback_records": Route("GET", "/v1/feedback"),
    "forget_feedback": Route("POST", "/v1/feedback/forget", repeatable=False),
    "learn": Route("POST", "/v1/vocabularies", operator=True, repeatable=False),
    "vocabularies": Route("GET", "/v1/vocabularies"),
    "revert_vocabulary": Route("POST", "/v1/vocabularies/revert", operator=True, repeatable=False),
    "record_scan": Route("POST", "/v1/scans"),
    "projects": Route("GET", "/v1/projects"),
    "scans": Route("GET", "/v1/scans"),
    "triage": Route("POST", "/v1/scans/triage", operator=True),
}


class Method:
    """What one method sends and gives. A lone message is the whole body; other arguments go by their names."""

    def __init__(self, name: str) -> None:
        function = getattr(Router, name)
        hints, self.signature = get_type_hints(function), signature(function)
        self.answer, self.keyed = hints.pop("return"), hints.pop("key", None) is not None
        first = next(iter(hints), "")
        self.message = first if len(hints) == 1 and issubclass(hints[first], Struct) else None
        self.request: type[Any] = (
            hints[first]
            if self.message
            else msgspec.defstruct(name.title().replace("_", ""), self._fields(hints), forbid_unknown_fields=True)
        )

    def _fields(self, hints: dict[str, Any]) -> Iterator[Any]:
        for name, shape in hints.items():
            parameter = self.signature.parameters[name]
            yield (name, shape) if parameter.default is parameter.empty else (name, shape, parameter.default)


METHODS = {name: Method(name) for name in ROUTES}


class Problem(Struct, omit_defaults=True):
    """Why a request was not done. `error` names the exception that the client raises."""

    error: str
    message: str
    #: For an `ApprovalError`.
    why: str = ""
    #: For an input that cannot be read.
    at: Location | None = None

    @classmethod
    def of(cls, error: StalwartError) -> "Problem":
        if isinstance(error, InputError):
            return cls(type(error).__name__, error.problem, at=error.at)
        return cls(type(error).__name__, str(error), error.why if isinstance(error, ApprovalError) else "")

    def raised(self, server: str) -> StalwartError:
        kind = AccessError if self.error == "AccessError" else getattr(errors, self.error, None)
        if kind in (errors.CatalogueError, errors.RuleSheetError, InputError):
            return kind(self.message, self.at)  # type: ignore[no-any-return]
        if kind in (AccessError, errors.UsageError, errors.ThumbRefused):
            return kind(self.message)
        return ApprovalError(self.message, self.why) if kind is ApprovalError else StorageError(server, self.message)
