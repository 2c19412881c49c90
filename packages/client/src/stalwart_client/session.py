"""One conversation. It carries the turns and the reader's context; what was called and approved is in the ledger."""

import hmac
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stalwart_agents.catalogue.results import read_result
from stalwart_agents.errors import UsageError
from stalwart_agents.guardrails.options import one_of
from stalwart_agents.secret import Signer
from stalwart_agents.values import canonical, exact
from stalwart_client.router import Router
from stalwart_client.router.messages import Call, Check, Conversation, Outcome, Report, Results, Turn, decode, encode
from stalwart_dialogue.reader import Plan
from stalwart_dialogue.stored import VERSION, restore

_NO_RESULT: Any = object()
_PLAIN = (dict, list, str, int, float, Decimal, bool, type(None))


class _Stored(Struct):
    conversation: Conversation
    context: dict[str, Any]
    opened_at: int


class Session:
    """Get one from `Client.session`. Its checks may run in parallel; give it one turn at a time."""

    def __init__(
        self, router: Router, conversation: Conversation, context: dict[str, Any] | None = None, opened_at: int = 0
    ) -> None:
        self._router, self._context = router, context or {}
        self._opened_at = opened_at or int(time.time())
        self._conversation = replace(conversation, opened=self._opened_at)

    def __repr__(self) -> str:
        return f"<Session {self.id} of {self._conversation.agent!r}>"

    @property
    def id(self) -> str:
        """The conversation's name in the ledger."""
        return self._conversation.id

    def read(self, turn: str) -> Plan:
        """Read what the person said into a plan. The turn also grounds later checks."""
        if not isinstance(turn, str):
            raise UsageError(f"a turn must be text, not {type(turn).__name__}")
        turns = [*self._conversation.turns, turn.encode(errors="replace").decode()]
        # The person said it, even if the router fails to read it.
        self._conversation = replace(self._conversation, turns=turns)
        plan = self._router.read(Turn(self._now(), self._context))
        self._context = plan.context
        return plan

    def answered(self, plan: Plan, results: Iterable[Mapping[str, Any]]) -> Plan:
        """Report results of a plan's calls or `chain`, each `{"tool", "arguments", "result"}`; give what is left."""
        given = list(results) if isinstance(results, Iterable) else [results]
        if not isinstance(plan, Plan):
            raise UsageError("`answered` takes a `Plan`: restore one from JSON with `Plan.from_json`")
        if not all(isinstance(each, Mapping) and "result" in each for each in given):
            raise UsageError("`results` must be a list of mappings, each with `tool`, `arguments` and `result`")
        reported = [{**each, "result": _plain(each["result"])} for each in given]
        left = self._router.answered(Results(self._now(), plan, reported))
        self._context = left.context
        return left

    def check_tool_call(self, tool: str, arguments: object = None, *, facts: Mapping[str, Any] | None = None) -> Check:
        """Check a call that is about to run. If it may, its yes is spent and its limits are reserved.

        `facts` is what you vouch for, for a rule's `requires`: never the model's or the person's words.
        """
        if not isinstance(tool, str) or not isinstance(facts, Mapping | None):
            raise UsageError("`check_tool_call` takes a tool's name, its arguments, and `facts` as a mapping")
        return self._router.check(Call(self._now(), tool, arguments, None if facts is None else dict(facts)))

    def confirm(self, check: Check, yes: bool) -> Check:
        """Relay the person's answer to a `confirm`, and check that call again. Run it only if that may proceed."""
        if not isinstance(check, Check) or check.confirmation is None:
            raise UsageError("`confirm` takes a check whose decision is `confirm`")
        if not isinstance(yes, bool):
            raise UsageError(f"`yes` must be True or False, not {type(yes).__name__}: the text 'no' would be true")
        token = self._router.answer(self._now(), check.confirmation, yes)
        return self._router.check(Call(self._now(), check.tool, check.arguments, check.facts, token))

    def ran(self, check: Check, outcome: Outcome = "ran", result: Any = _NO_RESULT) -> None:
        """Report what became of a call. Say `failed` only if nothing happened; after a timeout, `unknown`.

        One that ran without being allowed counts against limits, and unlocks nothing.
        """
        if not isinstance(check, Check) or check.session != self.id:
            raise UsageError("`ran` takes a check of this session")
        one_of(outcome, get_args(Outcome), "outcome")
        reported = [] if result is _NO_RESULT else [_plain(result)]
        self._context = self._router.ran(Report(self._now(), check, outcome, reported, self._context))

    def to_json(self) -> dict[str, Any]:
        """Give the session as sealed, plain JSON. It holds what the person typed and what tools returned."""
        stored = msgspec.json.encode(_Stored(self._conversation, self._context, self._opened_at))
        document = {"version": VERSION, **msgspec.json.decode(stored)}
        return document | {"seal": _seal(self._router, document)}

    @classmethod
    def from_json(cls, router: Router, given: Mapping[str, Any] | str | bytes) -> "Session":
        """Restore what `to_json` gave, unless it was changed or its ledger is another."""
        document = decode(given, dict[str, Any]) if isinstance(given, str | bytes) else given
        stored = restore(document, _Stored, "the session")
        try:
            genuine = hmac.compare_digest(str(document.get("seal")), _seal(router, document))
        except (ValueError, TypeError):
            genuine = False
        if not genuine:
            raise UsageError(
                "the session was changed, or is from another store (one in memory ends with its client):"
                " pass what `to_json` gave, unchanged, to a client on the same storage"
            )
        return cls(router, stored.conversation, stored.context, stored.opened_at)

    def _now(self) -> Conversation:
        """Give the conversation with its clock moved on. A stopped one would date calls out of a limit's window."""
        conversation = self._conversation
        if conversation.now is None:
            return conversation
        return replace(
            conversation, now=conversation.now + timedelta(minutes=max(time.time() - self._opened_at, 0) // 60)
        )


def _seal(router: Router, document: Mapping[str, Any]) -> str:
    sealed = [exact(document[name]) for name in _Stored.__struct_fields__]
    return Signer(router.session_key().encode(), "session")(canonical(sealed))


def _plain(result: object) -> Any:
    """Take a result out of what no message can carry, such as an SDK's object, a list of them or an exception."""
    if type(result) in _PLAIN:
        with suppress(UsageError):
            encode(result)
            return result
    read = read_result(result)
    return (
        {"isError": True, "content": [{"type": "text", "text": read.encoded.decode()}]} if read.flagged else read.value
    )
