"""Holds a reply to what was done, and to the reply rules."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal, NamedTuple, TypeAlias

from stalwart_agents.catalogue import Catalogue, Tool
from stalwart_agents.errors import UsageError
from stalwart_agents.guardrails import CallRecord
from stalwart_agents.language import Action, action_of, get_language
from stalwart_dialogue.personal import Finding, Scanner, masked
from stalwart_dialogue.prose.model import Message, Model, written_by
from stalwart_dialogue.replies.calls import Call, read_calls
from stalwart_dialogue.replies.grammar import grammar_of
from stalwart_dialogue.replies.matching import Session, Uncalled, bare
from stalwart_dialogue.replies.phrasings import Phrasings, Source
from stalwart_dialogue.replies.reading import Told, read_reply
from stalwart_dialogue.replies.rules import ReplyRules, folded
from stalwart_dialogue.replies.truth import judge

Composer: TypeAlias = Literal["model", "template"]

MAX_REPLY = 200_000

# A noncharacter, which marks where a sentence was taken out.
_GAP = "\uffff"
_EMPTIED = re.compile(rf"\s*+(?:[-*•+>]|#+|[0-9]+[.)])?\s*+{_GAP}[{_GAP}\s]*")
_EMPTY_TABLE = re.compile(r"^(?:\|.*+\n)?\|[-:| ]++\r?\n(?!\|)", re.MULTILINE)
_BLANK_LINES = re.compile(r"\n(?:[ \t]*\r?\n){2,}")
_INSTRUCTION = (
    "Write the reply to the person, in the language `{language}`. These are the outcomes of this turn's actions. "
    "State nothing else as done, and copy amounts, dates and identifiers exactly.\n{outcomes}"
)


class Change(NamedTuple):
    """One thing that was changed. It holds no text of the reply, so it is safe to log."""

    #: `outcome`, `value`, `not_called`, `untold`, `banned`, `offer`, `disclaimer`, `masked` or `held`.
    reason: str
    #: The tool or the kind of personal data, where there is one.
    about: str | None = None
    #: The sentence's place in the reply as it was given, where a sentence was replaced or removed.
    span: tuple[int, int] | None = None


@dataclass(frozen=True, slots=True)
class Checked:
    #: What to show the person.
    text: str
    changes: tuple[Change, ...] = ()

    @property
    def held(self) -> bool:
        """Whether the whole text was held back."""
        return any(change.reason == "held" for change in self.changes)

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(change.reason for change in self.changes))


class ReplyCheck:
    """Makes a reply true to the ledger. It keeps nothing between replies, so one serves any number of threads.

    `tools` is a guardrail's `catalogue`, or any tool list. `rules` and `phrasings` are paths, or the same content as
    mappings.
    """

    def __init__(
        self,
        tools: object = (),
        *,
        rules: Source | None = None,
        phrasings: Source | None = None,
        composer: Composer = "model",
        language: str = "en",
        own_identifiers: Iterable[str | re.Pattern[str]] = (),
    ) -> None:
        if composer not in ("model", "template"):
            raise UsageError(f"`composer` cannot be {composer!r}: use `model` or `template`")
        self.composer = composer
        self.catalogue = tools if isinstance(tools, Catalogue) else Catalogue(tools or [])
        self.language = get_language(language)
        self._grammar = grammar_of(self.language)
        self._rules = ReplyRules(rules, self.catalogue, self._grammar)
        self._phrasings = Phrasings(phrasings, self.catalogue, self._grammar)
        own = [own_identifiers] if isinstance(own_identifiers, str | re.Pattern) else own_identifiers
        self._scanner = Scanner([*own, *self._rules.own_identifiers])
        self._public = set(map(bare, self._rules.public))
        self._writers: dict[Action, list[Tool]] = {}
        for tool in self.catalogue.tools.values():
            if (tool.kind != "read" or tool.kind_by) and not (tool.fetches or tool.searches_web):
                self._writers.setdefault(action_of(tool.name, tool.description), []).append(tool)

    def check(
        self,
        reply: str,
        calls: Iterable[object] = (),
        *,
        earlier: Iterable[object] = (),
        turns: Sequence[str] = (),
        now: date | datetime | None = None,
    ) -> Checked:
        """Give the reply with each misstatement replaced, and the rules applied.

        `calls` are this turn's, and `earlier` the rest of the session's. `turns` are what the person said.
        """
        return self._check(reply, self._session(calls, earlier, turns), now)

    def compose(
        self,
        calls: Iterable[object] = (),
        *,
        model: Model | None = None,
        earlier: Iterable[object] = (),
        turns: Sequence[str] = (),
        now: date | datetime | None = None,
    ) -> Checked:
        """Write the reply for this turn's calls: by their phrasings alone, or by `model`, and then checked."""
        session = self._session(calls, earlier, turns)
        outcomes = list(dict.fromkeys(map(self._phrasings.of, session.recent))) or [self._grammar.texts["nothing"]]
        if self.composer == "template":
            return self._finish(" ".join(outcomes), [], session)
        if model is None:
            raise UsageError('the composer is `model`: pass `model=`, or use composer="template"')
        instruction = _INSTRUCTION.format(language=self.language.code, outcomes="\n".join(outcomes))
        messages: list[Message] = [{"role": "system", "content": self._withhold(instruction, session, hold=False)[0]}]
        messages += ({"role": "user", "content": self._withhold(turn, None, hold=False)[0]} for turn in turns)
        return self._check(written_by(model, messages), session, now)

    def tell(self, call: object) -> str:
        """Word one call's outcome by its phrasing, with its reason where that is a built-in one, which gives none.

        A call that waits is always given its reason, which is the question. No rule is applied until `relay`.
        """
        (read,) = self._session([call], (), ()).calls
        phrasing, waits = self._phrasings.of(read), read.outcome == "waiting"
        if self._phrasings.is_own(read):
            return f"{phrasing} {read.why}" if waits and read.why not in phrasing else phrasing
        # A guardrail's question is in English, and there says by itself that the call waits.
        return (
            read.why if waits and read.why and self.language.code.startswith("en") else f"{phrasing} {read.why}".strip()
        )

    def without_banned(self, text: str) -> str:
        """Take out of a tool's result, or a document's words, each line that has a banned phrase."""
        kept = [line for line in text.split("\n") if not self._rules.broken_by(line, tells_of_write=True)]
        return "\n".join(kept) if kept else self._grammar.texts["empty"]

    def relay(self, reply: str, calls: Iterable[object] = (), *, turns: Sequence[str] = ()) -> Checked:
        """Apply the rules on personal data and disclaimers to a reply that no model wrote, and so is true already."""
        return self._finish(reply, [], self._session(calls, (), turns))

    def screen(self, turn: str) -> Checked:
        """Apply the personal-data rules to a person's turn, before it goes to a model or a log."""
        text, changes = self._withhold(turn, None, hold=True)
        return Checked(text, tuple(changes))

    def _session(self, calls: Iterable[object], earlier: Iterable[object], turns: Sequence[str]) -> Session:
        if isinstance(turns, str) or not isinstance(turns, Sequence) or not all(isinstance(t, str) for t in turns):
            raise UsageError("`turns` must be a list of texts")
        if not (isinstance(calls, Iterable) and isinstance(earlier, Iterable)):
            raise UsageError("`calls` and `earlier` must be lists of calls")
        recent = list(calls)
        # The whole history may be given as `earlier`, this turn's records included.
        again = {call.seq for call in recent if isinstance(call, CallRecord)}
        before = [call for call in earlier if not (isinstance(call, CallRecord) and call.seq in again)]
        read = read_calls([*before, *recent], self.catalogue, self.language, len(recent))
        return Session(read, turns, self._writers, self.language)

    def _check(self, reply: str, session: Session, now: date | datetime | None) -> Checked:
        if not isinstance(reply, str):
            raise UsageError(f"a reply must be text, not {type(reply).__name__}")
        if len(reply) > MAX_REPLY:
            raise UsageError(f"a reply of over {MAX_REPLY:,} characters cannot be checked: shorten it")
        if now is not None and not isinstance(now, date):
            raise UsageError("`now` must be a date or a datetime")
        told = read_reply(reply, self._grammar)
        unowned = judge(told, session, self._grammar, now)
        edits: list[tuple[Told, str]] = []
        changes: list[Change] = []
        said: set[str] = set()
        for sentence in told:
            ran = any(call.outcome == "done" for call in sentence.calls)
            reason = sentence.fault or self._rules.broken_by(sentence.text, tells_of_write=ran)
            if reason:
                # What the sentence told of is told again, rightly and once.
                texts = [*map(self._phrasing, sentence.calls), *map(self._phrasing, sentence.uncalled)]
                edits.append((sentence, " ".join(text for text in dict.fromkeys(texts) if text not in said)))
                said.update(texts)
                changes.append(Change(reason, _tool_of(sentence), sentence.place[:2]))
        text = _edited(reply, edits)
        untold = {self._phrasing(each): each.name for each in unowned}
        untold = {phrasing: tool for phrasing, tool in untold.items() if phrasing not in said and phrasing not in text}
        if untold:
            # After a list, a table or code, more text on the same line would be read as part of it.
            text = ("\n\n" if "\n" in text.strip() else " ").join([text.rstrip(), " ".join(untold)]).lstrip()
            changes += (Change("untold", tool) for tool in untold.values())
        return self._finish(text if text.strip() or not changes else self._grammar.texts["empty"], changes, session)

    def _phrasing(self, write: Call | Uncalled) -> str:
        return self._phrasings.of_uncalled(write.tool) if isinstance(write, Uncalled) else self._phrasings.of(write)

    def _finish(self, text: str, changes: list[Change], session: Session) -> Checked:
        text, withheld = self._withhold(text, session, hold=True)
        ran = {call.name for call in session.calls if call.recent and call.outcome == "done"}
        if any(change.reason == "held" for change in withheld):
            # The person must still learn what was done.
            outcomes = " ".join(dict.fromkeys(map(self._phrasings.of, session.recent)))
            text = f"{text} {self._withhold(outcomes, session, hold=False)[0]}".strip()
        body = folded(text) if self._rules.disclaimers else ""
        due = dict.fromkeys(each.text for each in self._rules.disclaimers if each.is_due(body, ran))
        if due:
            text = "\n\n".join([text.rstrip(), *due]).lstrip()
        return Checked(text, (*changes, *withheld, *(Change("disclaimer") for _ in due)))

    def _withhold(self, text: str, session: Session | None, *, hold: bool) -> tuple[str, list[Change]]:
        """Mask or hold back personal data. With no session the text is the person's own, and so is known."""
        withheld: list[Finding] = []
        for finding in self._scanner.scan(text):
            value, treatment = bare(text[finding.start : finding.end]), self._rules.personal_data[finding.kind]
            known = treatment == "if_known" and (session is None or session.holds(value, finding.kind))
            if treatment != "allow" and not known and value not in self._public:
                withheld.append(finding)
        stopped = [finding for finding in withheld if self._rules.personal_data[finding.kind] == "hold"]
        if stopped and hold:
            return self._rules.held, [Change("held", finding.kind) for finding in stopped]
        return masked(text, withheld), [Change("masked", finding.kind) for finding in withheld]


def _tool_of(sentence: Told) -> str | None:
    names = [each.name for each in sentence.uncalled if each.name] + [call.name for call in sentence.calls]
    return names[0] if names else None


def _edited(reply: str, edits: list[tuple[Told, str]]) -> str:
    """Replace sentences. A line that is left with only its list marker goes too, and a table with no rows.

    What replaces a table's row comes after the rest, so that the table stays whole.
    """
    if not edits:
        return reply
    parts: list[str] = []
    at = 0
    for sentence, replacement in edits:
        (start, end), text = sentence.place[:2], "" if sentence.is_row else replacement
        if reply.startswith("#", sentence.place.line):
            start = max(sentence.place.line, at)  # A phrasing is no heading.
        while not text and reply[end : end + 1] == " ":
            end += 1
        parts += reply[at:start], text or _GAP
        at = end
    lines = ("".join(parts) + reply[at:]).split("\n")
    kept = (
        line.replace(_GAP, "").rstrip(" ") if _GAP in line else line for line in lines if not _EMPTIED.fullmatch(line)
    )
    after = " ".join(text for sentence, text in edits if sentence.is_row and text)
    return _BLANK_LINES.sub("\n\n", _EMPTY_TABLE.sub("", "\n".join([*kept, "", after]))).strip()
