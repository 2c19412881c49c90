"""Asks about a call and spends the answer. A yes covers one exact call, once, in its session, until it expires."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy, deepcopy
from datetime import UTC, datetime
from decimal import Decimal
from math import ceil
from typing import Any

import msgspec

from stalwart_agents.catalogue.calls import BadCallError, Call, read_call
from stalwart_agents.errors import ApprovalError, UsageError
from stalwart_agents.guardrails.case import Case
from stalwart_agents.guardrails.checks import grounding
from stalwart_agents.guardrails.judge import Finding, Guard, Judge
from stalwart_agents.guardrails.sentence import call_phrase, question
from stalwart_agents.guardrails.verdict import Objection
from stalwart_agents.ledger import Question, Session
from stalwart_agents.ledger.question import NO_HOLDS_FOR, Cover
from stalwart_agents.ledger.session import call_digest
from stalwart_agents.secret import Signer
from stalwart_agents.values import Json, canonical, exact

#: Seconds for which a confirmation stands where no rule says: for the person, and for an approver.
EXPIRES, EXPIRES_FOR_APPROVER = 3600, 86_400
MAX_PLAN = 200

_DECLINED = Objection(
    "refuse",
    "declined",
    "declined",
    "The person declined this call. Do not try it again: ask them what they want instead.",
)
# These only qualify an allow. A yes to a call that no rule allowed answers them as well.
_IMPLIED = ("grounding", "requested")
_SEALED = (
    *("id", "sentence", "tool", "arguments", "plan", "reason", "rules", "origins", "approvers"),
    *("session", "user", "expires_at", "decision_id"),
)
_CLOSED = {
    "expired": "this confirmation has expired: check the call again, and put the new one to the person",
    "cancelled": "this confirmation was cancelled when its run was rolled back",
    "used": "this confirmation was already used: a yes covers one call, once",
    "declined": "this confirmation was declined: check the call again if the person has changed their mind",
}
UNKNOWN = (
    "this is no confirmation of ours: pass `verdict.confirmation` unchanged, to a guardrail on the same ledger"
    " (a ledger in memory ends with its process)"
)


class Approvals:
    """Makes, seals and reads confirmations. They carry their own terms, so one from `preview` can be answered too."""

    def __init__(self, secret: bytes) -> None:
        self._sign = Signer(secret, "confirmations")

    def token(self, asked: Question) -> str:
        return f"{asked.id}.{self._sign(b'token' + asked.id.encode())}"

    def declined(self, case: Case) -> Objection | None:
        if asked := case.desk.last_asked(call_digest(case.call.identity)):
            recent = max(case.clock, case.at - asked.skew) - asked.answered_at < NO_HOLDS_FOR
            if asked.state == "declined" and recent and asked.heard == self._sign(case.heard.digest):
                return _DECLINED
        return None

    def covering(self, case: Case, objections: Sequence[Objection]) -> Question | None:
        """Find the yes in the context that covers this call and every reason that we now have to ask; give it spent."""
        call, reasons = (
            call_digest(case.call.identity),
            {found.key for found in objections if found.decision == "confirm"},
        )
        for token in filter(None, (case.token, case.plan_token)):
            asked = case.desk.questions.get(token.partition(".")[0])
            if asked is None or not hmac.compare_digest(token.encode(errors="replace"), self.token(asked).encode()):
                continue
            if asked.state_at(case.clock, case.at) != "approved" or asked.user not in (None, case.user):
                continue
            if asked.user is None and asked.confirmation["approvers"] and any(_same(by, case.user) for by in asked.by):
                continue  # Nobody knew whose session it was when its own user approved it.
            if asked.plan and case.plan is not None and asked.plan != _plan_digest(_read_plan(case.plan)):
                continue
            for place, cover in enumerate(asked.covers):
                if cover.call == call and reasons.issubset(cover.reasons) and cover.tool in ("", case.tool.digest):
                    left = asked.covers[:place] + asked.covers[place + 1 :]
                    return msgspec.structs.replace(asked, covers=left, state="approved" if left else "used")
        return None

    def ask(self, case: Case, judge: Judge, guard: Guard, finding: Finding, decision_id: str) -> Question:
        """Give the question about a call: the one that stands, or a new one."""
        plan = _read_plan(case.plan) if case.plan is not None else []
        planned = any(call.identity == case.call.identity for call in plan)
        steps = list(_planned(case, judge, plan, finding)) if planned else [(case.call, guard, finding)]
        covers = [
            Cover(call_digest(call.identity), _reasons(found.objections), each.tool.digest)
            for call, each, found in steps
        ]
        objections = [
            objection for _, _, found in steps for objection in found.objections if objection.decision == "confirm"
        ]
        heard = self._sign(case.heard.digest)

        digest = call_digest(case.call.identity)
        if standing := case.desk.last_asked(digest):
            stands = standing.state_at(case.clock, case.at) in ("open", "approved")
            if stands and standing.covers == covers and standing.user == case.user:
                return msgspec.structs.replace(standing, heard=heard)
        serial = len(case.desk.asked.get(digest, ()))
        while True:
            question_id = self._sign(msgspec.json.encode(("id", case.desk.id, case.user, covers, serial)))
            if question_id not in case.desk.questions and not case.desk.forgot("question", [question_id]):
                break
            serial += 1

        approvers = sorted({objection.approver for objection in objections if objection.approver})
        rules = [rule.rule for _, each, found in steps for rule in each.every if rule.name in found.fired]
        seconds = min(
            (rule.expires for rule in rules if rule.expires), default=EXPIRES_FOR_APPROVER if approvers else EXPIRES
        )
        asked = Question(
            id=question_id,
            session=case.desk.id or "",
            user=case.user,
            covers=covers,
            plan=_plan_digest(plan) if planned else None,
            approvers=approvers,
            heard=heard,
            run=case.current_run(),
            undoes=case.undoes.seq if case.undoes else None,
            deadline=ceil(case.clock) + seconds,
            skew=case.at - case.clock,
        )
        phrases = [call_phrase(call.tool, call.arguments, each.tool.arguments) for call, each, _ in steps]
        why = dict.fromkeys(objection.reason for objection in objections if objection.check != "confirmation")
        confirmation = {
            "id": asked.id,
            "sentence": question(phrases, why),
            "tool": case.call.tool,
            "arguments": plain(case.call.arguments),
            "reason": " ".join(dict.fromkeys(objection.reason for objection in objections)),
            "rules": list(dict.fromkeys(objection.rule for objection in objections)),
            "origins": grounding.origins(case, guard.action, finding.confined),
            "approvers": list(approvers),
            "session": case.session_id,
            "user": case.user,
            "expires_at": datetime.fromtimestamp(ceil(case.at) + seconds, UTC).isoformat(),
            "decision_id": decision_id,
        }
        if planned:
            confirmation["plan"] = [{"tool": call.tool, "arguments": plain(call.arguments)} for call, _, _ in steps]
        terms = urlsafe_b64encode(msgspec.json.encode(asked)).decode()
        confirmation["seal"] = f"{terms}.{self._seal(terms, confirmation)}"
        asked.confirmation = confirmation
        return asked

    def _seal(self, terms: str, confirmation: Mapping[str, Any]) -> str:
        # Only the calls hold numbers, which a host's JSON may spell in another way.
        shown = {**confirmation, "arguments": exact(confirmation.get("arguments"))}
        shown["plan"] = exact(shown.get("plan"))
        return self._sign(canonical(["seal", terms, *map(shown.get, _SEALED)]))

    def unseal(self, confirmation: object) -> Question:
        """Read a confirmation that a host hands back, unless what it shows has been changed."""
        if not isinstance(confirmation, Mapping):
            raise ApprovalError(UNKNOWN, "unknown")
        terms, _, seal = str(confirmation.get("seal")).partition(".")
        try:
            sealed = {name: exact(confirmation.get(name)) for name in _SEALED}
            genuine = hmac.compare_digest(seal, self._seal(terms, sealed))
        except (ValueError, TypeError):
            genuine = False
        if not genuine:
            raise ApprovalError(UNKNOWN, "unknown")
        asked = msgspec.json.decode(urlsafe_b64decode(terms), type=Question)
        asked.confirmation = deepcopy(dict(confirmation))
        return asked


def approve(asked: Question, clock: float, by: str | None, roles: Collection[str]) -> Question:
    """Give a question as it stands after one person's yes."""
    state = asked.state_at(clock)
    if state == "approved":
        return asked
    if state != "open":
        raise ApprovalError(_CLOSED[state], state)
    missing = [role for role in asked.approvers if role not in roles]
    if asked.approvers:
        if not by or missing == asked.approvers:
            needed = " or ".join(asked.approvers)
            raise ApprovalError(
                f"this call waits for someone with the role {needed}: pass `by=` and `roles=`", "not_permitted"
            )
        if _same(by, asked.user):
            raise ApprovalError("an approver cannot approve a call made in their own session", "not_permitted")
    names = [*asked.by, by] if by else asked.by
    return msgspec.structs.replace(
        asked, approvers=missing, state="open" if missing else "approved", by=names, answered_at=clock
    )


def _same(name: str, user: str | None) -> bool:
    return user is not None and name.strip().casefold() == user.strip().casefold()


def decline(asked: Question, clock: float, by: str | None) -> Question:
    """Give a question as it stands after a no, which also takes back a yes that has not been used."""
    if asked.state == "used":
        raise ApprovalError(_CLOSED["used"], "used")
    if asked.state == "declined":
        return asked
    return msgspec.structs.replace(asked, state="declined", by=[by] if by else [], answered_at=clock)


def superseded(desk: Session, new: Question) -> list[Question]:
    """Close the unanswered questions that a new one about the same call replaces."""
    old = desk.last_asked(new.covers[0].call)
    return [msgspec.structs.replace(old, state="expired")] if old and old.state == "open" and old.id != new.id else []


def plain(value: Json) -> Any:
    """Give a value as `json.dumps` takes it. A decimal that a float would change becomes text."""
    if isinstance(value, dict):
        return {name: item if type(item) is str else plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, Decimal):
        return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"
    return value


def _reasons(objections: Sequence[Objection]) -> tuple[str, ...]:
    keys = {objection.key for objection in objections if objection.decision == "confirm"}
    return tuple(sorted({*keys, *_IMPLIED} if "confirmation" in keys else keys))


def _read_plan(plan: Sequence[Any]) -> list[Call]:
    if len(plan) > MAX_PLAN:
        raise UsageError(f"a `plan` holds at most {MAX_PLAN} calls")
    try:
        return [read_call(call) for call in plan]
    except BadCallError as error:
        raise UsageError(f"a call of the `plan` cannot be read: {error}") from None


def _plan_digest(plan: Sequence[Call]) -> str:
    return call_digest(b"\n".join(call.identity for call in plan))


def _planned(case: Case, judge: Judge, plan: Sequence[Call], finding: Finding) -> Iterator[tuple[Call, Guard, Finding]]:
    """Give the calls of a plan that are still to run, each with what we would ask about it.

    A refusal is left for the call's own check: an earlier step may yet cure it, and no yes answers it.
    """
    if case.session_id is None:
        raise UsageError("a `plan` needs a `session`")
    done = Counter({call.identity: case.session.times_made(call.identity) for call in plan})
    listed = sum(call.identity == case.call.identity for call in plan)
    done[case.call.identity] = min(done[case.call.identity], listed - 1)
    seen: Counter[bytes] = Counter()
    for call in plan:
        if done[call.identity]:
            done[call.identity] -= 1
            continue
        guard = judge.guard(call.tool)
        if isinstance(guard, Objection) or not guard.is_valid(call.arguments):
            cause = guard.reason if isinstance(guard, Objection) else guard.explain(call.arguments)
            raise UsageError(f"a call of the `plan` can never run: {cause}")
        if call.identity == case.call.identity and not seen[call.identity]:
            yield call, guard, finding
        else:
            step = copy(case)
            step.call, step.tool, step.known = call, guard.tool, {}
            step.kind = judge.kind_of(step)
            yield call, guard, judge.weigh(step, guard, guard.enforced[step.kind], seen[call.identity])
        seen[call.identity] += 1
