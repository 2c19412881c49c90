"""Checks calls and records what became of them. The guardrail decides; this picks the guardrail and its context."""

import logging
from contextlib import suppress
from hashlib import blake2s
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from stalwart_agents.catalogue.calls import BadCallError, read_call
from stalwart_agents.catalogue.results import read_result
from stalwart_agents.errors import ApprovalError, RuleSheetError, StalwartError, UsageError
from stalwart_agents.guardrails import CallRecord, Guardrail, Verdict
from stalwart_agents.guardrails.sentence import as_sentence
from stalwart_agents.ledger.session import call_digest
from stalwart_client.router.catalogues import HEADS, find, in_force, rules_of
from stalwart_client.router.content import sheet_of
from stalwart_client.router.heard import MARKS
from stalwart_client.router.messages import DEFAULT_AGENT, Call, Check, Conversation, Report, Results, RuleFile
from stalwart_client.router.plans import Plans
from stalwart_client.router.rails import Rails
from stalwart_client.router.ready import Ready
from stalwart_client.router.records import Archive, keys_of, named
from stalwart_dialogue.reader import Plan

logger = logging.getLogger("stalwart_agents")

_STRICTNESS = {"allow": 0, "confirm": 1, "refuse": 2}
_BEHIND = "this is an old copy of the session: restore what `to_json` gave last, or start a new session"


class Checks(Plans):
    def __init__(self, archive: Archive, rails: Rails, compiled: Path | None) -> None:
        super().__init__(archive)
        self._compiled, self._rails = compiled, rails
        self._rule_files: Ready[list[RuleFile]] = Ready()
        self._guardrails: Ready[Guardrail] = Ready()
        #: The latest calls allowed here, which spares their outcomes a search of the ledger.
        self._admitted: Ready[tuple[Guardrail, Verdict | CallRecord]] = Ready()

    def guardrail(self, agent: str) -> Guardrail:
        """Give the guardrail in force for an agent, for an operator: its `pending`, `approve`, `prune` and the rest."""
        with self._archive.open() as records:
            digest = in_force(records, agent).catalogue
        return self._guardrail(agent, digest)

    @property
    def _has_compiled(self) -> bool:
        return _stamp(self._compiled) is not None

    def _guardrail(self, agent: str, digest: str) -> Guardrail:
        def load() -> list[RuleFile]:
            with self._archive.open() as records:
                return rules_of(records, find(records, agent, digest))

        def make() -> Guardrail:
            try:
                return self._rails.make(self._catalogue(agent, digest), self._compiled if stamp else sheet_of(files))
            except RuleSheetError as error:
                cure = f"mend the compiled rules, or register `{agent}` with `rules=` of its own"
                raise UsageError(f"the rules cannot be put in force ({error}): {cure}") from None

        files = self._rule_files.get(digest, load)
        stamp = None if files else _stamp(self._compiled)
        return self._guardrails.get((digest, stamp), make)

    def _setting(self, conversation: Conversation) -> tuple[list[Guardrail], dict[str, Any]]:
        """Give a conversation's guardrails, that in force first, and its context."""
        named(conversation.id, "session")
        with self._archive.open() as records:
            current = in_force(records, conversation.agent).catalogue
            standing = self._heard.standing(records, conversation)
        digests = (current,) if conversation.catalogue in (None, current) else (current, conversation.catalogue or "")
        return [self._guardrail(conversation.agent, digest) for digest in digests], _context(conversation, standing)

    def check(self, call: Call, key: str | None = None) -> Check:
        try:
            return self._check(call, key)
        except StalwartError as error:
            return unchecked(call, error)

    def _check(self, call: Call, key: str | None) -> Check:
        conversation, (proposed, arguments) = call.conversation, _filed(call.tool, call.arguments)
        session, agent = named(conversation.id, "session"), conversation.agent
        vouched = {"facts": call.facts, "confirmation": call.token} if call.facts is not None or call.token else {}
        digest = self._head(agent).catalogue
        rail = self._guardrail(agent, digest)
        if conversation.catalogue not in (None, digest):
            rails, context = self._setting(conversation)
            rail = _strictest(rails, proposed, context | vouched)
        shelf, request, verdict = ("checks", session), proposed.get("id"), None
        with self._rails.hold(rail, session) as records:
            keyed = [] if key is None else [(keys_of(shelf), named(key, "key"))]
            records.fetch((HEADS, agent), (HEADS, DEFAULT_AGENT), (MARKS, session), *keyed)
            if (earlier := records.recall(shelf, key, request, Check)) is not None:
                return replace(earlier, arguments=arguments, facts=call.facts)
            if (standing := self._heard.standing(records, conversation)) == "behind":
                return _refusal(call, "context", _BEHIND)
            if in_force(records, agent).catalogue == digest:
                verdict = rail.check_call(proposed, _context(conversation, standing) | vouched)
                if verdict.proceed and key is not None:  # Any other answer can be worked out again.
                    records.remember(shelf, key, request, _check_of(verdict, session))
        if verdict is None:  # Another process has just put another version in force.
            self._changes += 1
            return self._check(call, key)
        if verdict.ticket:
            self._admitted.get((session, verdict.ticket.seq, verdict.decision_id), lambda: (rail, verdict))
        if verdict.confirmation:
            if (token := rail.status(verdict.confirmation["id"]).token) not in (None, call.token):
                return self._check(replace(call, token=token), key)  # The yes came by another channel or process.
            if standing == "latest" and conversation.turns:
                self._heard.note(conversation)  # A no holds only while the turns are those that it was said to.
        return _check_of(verdict, session, arguments, call.facts)

    def answer(self, conversation: Conversation, confirmation: dict[str, Any], yes: bool) -> str | None:
        if confirmation.get("session") != conversation.id:
            raise ApprovalError("this confirmation belongs to another session: answer it there", "unknown")
        return self.guardrail(conversation.agent).answer(confirmation, yes)

    def ran(self, report: Report, key: str | None = None) -> dict[str, Any]:
        conversation, check = report.conversation, report.check
        if not check.proceed:
            self._ran_unallowed(report, key)
            return report.context
        place = conversation.id, check.seq, check.decision_id
        rail, record = self._admitted.get(place, lambda: self._find_admitted(conversation, check))
        rail.ran(record, report.outcome, *report.result)
        if report.outcome == "ran" and report.result and conversation.turns:
            result = {"tool": check.tool, "arguments": check.arguments, "result": report.result[0]}
            with suppress(UsageError):  # The outcome is recorded, even if its tool has left the catalogue since.
                return (
                    self._reader(conversation).answered(Plan(outcome="run", context=report.context), [result]).context
                )
        return report.context

    def _ran_unallowed(self, report: Report, key: str | None) -> None:
        (rail, *_), context = self._setting(report.conversation)
        call, _ = _filed(report.check.tool, report.check.arguments)
        alike, asked = rail.history(context, call_id=call.get("id", "")), report.check.confirmation
        running = any(each.approved and each.outcome == "pending" for each in alike)
        if running and asked and rail.status(asked.get("id")).state == "used":
            raise UsageError("`ran` takes the check that allowed this call: after a yes, the one that `confirm` gave")
        if report.outcome != "failed":
            logger.warning("`%s` ran, though its check said %s", report.check.tool, report.check.decision)
            rail.adopt(call | {"id": key and f"report {named(key, 'key')}"}, context, "unknown", *report.result)

    def _find_admitted(self, conversation: Conversation, check: Check) -> tuple[Guardrail, CallRecord]:
        rail, (call, _) = self.guardrail(conversation.agent), _filed(check.tool, check.arguments)
        for record in rail.history(conversation.id, call_id=call.get("id", "")):
            if (record.seq, record.decision_id) == (check.seq, check.decision_id):
                return rail, record
        raise UsageError("`ran` takes a check that this session allowed: no such call was admitted, or it has ended")

    def answered(self, results: Results) -> Plan:
        plan = self._reader(results.conversation).answered(results.plan, results.results)
        rails, context = self._setting(results.conversation)
        for each in results.results:
            _take_in(rails, context, _filed(each["tool"], each.get("arguments"))[0], each["result"])
        return plan


def _context(conversation: Conversation, standing: str) -> dict[str, Any]:
    # With no turns, nothing shows that the person asked for a write, so they are asked.
    context: dict[str, Any] = {
        "session": conversation.id,
        "turns": conversation.turns if standing == "latest" else None,
    }
    if conversation.user or conversation.now or conversation.language != "en":
        context |= {"user": conversation.user, "now": conversation.now, "language": conversation.language}
    return context


def _check_of(verdict: Verdict, session: str, arguments: Any = None, facts: dict[str, Any] | None = None) -> Check:
    return Check(
        decision=verdict.decision,
        check=verdict.check,
        rule=verdict.rule,
        reason=verdict.reason,
        decision_id=verdict.decision_id,
        session=session,
        tool=verdict.tool,
        arguments=arguments,
        facts=facts,
        confirmation=verdict.confirmation,
        seq=verdict.ticket.seq if verdict.ticket else None,
    )


def _take_in(rails: list[Guardrail], context: dict[str, Any], call: dict[str, Any], result: object) -> None:
    """Settle the check that a result belongs to, or else record a call that ran unchecked."""
    earlier = rails[0].history(context, call_id=call.get("id", ""))
    if waiting := [each for each in earlier if each.outcome != "failed" and each.ticket.result is None]:
        rails[0].ran(waiting[-1], "ran", result)
    elif not earlier or (earlier[-1].outcome != "failed" and earlier[-1].result != read_result(result).value):
        verdict = rails[0].check_call(call, context) if all(r.preview(call, context).proceed for r in rails) else None
        if verdict is not None and verdict.proceed:
            rails[0].ran(verdict, "ran", result)
        else:  # It counts against limits, but unlocks and grounds nothing. `adopt` would skip an id that it knows.
            rails[0].adopt(call | {"id": None} if earlier else call, context, "unknown", result)


def _filed(tool: str, arguments: object) -> tuple[dict[str, Any], Any]:
    """Give a call with its digest as its id, by which any replica finds it again; and a copy of its arguments."""
    proposed = {"tool": tool, "arguments": arguments}
    try:
        call = read_call(proposed)
    except BadCallError:
        return proposed, None  # The guardrail refuses it, and says why.
    return {"tool": tool, "arguments": call.arguments, "id": call_digest(call.identity)}, call.arguments


def _strictest(rails: list[Guardrail], call: object, context: dict[str, Any]) -> Guardrail:
    """Pick who decides. Keeping to an old version must not escape the rules in force, nor the reverse."""
    return (
        rails[0] if len(rails) == 1 else max(rails, key=lambda rail: _STRICTNESS[rail.preview(call, context).decision])
    )


def unchecked(call: Call, error: StalwartError) -> Check:
    """Refuse a call that could not be checked."""
    return _refusal(call, "error", f"the call could not be checked, because {error}")


def _refusal(call: Call, check: str, reason: str) -> Check:
    return Check(
        decision="refuse",
        check=check,
        rule=check,
        reason=as_sentence(reason),
        decision_id=blake2s(ascii(reason).encode(), digest_size=12).hexdigest(),
        session=call.conversation.id,
        tool=str(call.tool),
        arguments=_filed(call.tool, call.arguments)[1],
    )


def _stamp(file: Path | None) -> tuple[int, int, int] | None:
    """Give what changes when a file is replaced; None if it is not there."""
    try:
        status = file.stat() if file else None
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as cause:
        raise UsageError(f"{file} cannot be read ({cause.strerror})") from None
    return status and (status.st_ino, status.st_mtime_ns, status.st_size)
