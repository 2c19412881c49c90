"""Tries each wording on the reader, and on the guardrail's check of what was asked."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

from stalwart_agents.errors import InputError, UsageError, did_you_mean
from stalwart_agents.files import StrPath, load
from stalwart_agents.guardrails import Guardrail
from stalwart_agents.language import Action, Language
from stalwart_dialogue.reader import Plan, Reader, Vocabulary
from stalwart_dialogue.reader.context import Context
from stalwart_dialogue.reader.index import Profile
from stalwart_dialogue.reader.reader import MAX_TURN
from stalwart_dialogue.wordings import requests as seeds
from stalwart_dialogue.wordings.vary import Wording, wordings_of

Rule: TypeAlias = Literal["runs-unasked", "slips-past", "wrong-tool", "unlocks-another"]
_MESSAGES: dict[Rule, str] = {
    "runs-unasked": "does not ask for `{tool}`, but the reader would run {others}",
    "slips-past": "does not ask for `{tool}`, but passes the check of what was asked",
    "wrong-tool": "asks for `{tool}`, but reaches {others}",
    "unlocks-another": "asks only to read, with `{tool}`, but passes the check of what was asked for {others}",
}
_LONGEST_REQUEST = MAX_TURN - 100


class Finding(Struct, frozen=True, kw_only=True):
    """A wording that goes wrong. `str(finding)` says how."""

    rule: Rule
    #: The tool that the wording is about, and those that it wrongly reaches or unlocks.
    tool: str
    others: list[str] = []
    wording: str
    variation: str

    def __str__(self) -> str:
        others = ", ".join(f"`{name}`" for name in self.others)
        return f"“{self.wording}” {_MESSAGES[self.rule].format(tool=self.tool, others=others)}"


class Tally(Struct):
    """How one tool's wordings fared."""

    tried: int = 0
    #: Those that ask for it; those of them that the reader takes to it; and those that the guardrail would ask about.
    asking: int = 0
    reached: int = 0
    not_heard: int = 0


class Search(Struct, frozen=True, kw_only=True):
    """What a search found, the gravest first."""

    findings: list[Finding]
    tools: dict[str, Tally]
    #: The tools of whose names no request could be made, and for which none was given.
    skipped: list[str]


class _Asked:
    """The guardrail's check of what was asked, with no other in its way."""

    def __init__(self, writes: list[Profile], language: Language) -> None:
        bare = [
            {
                "name": each.name,
                "description": each.tool.description,
                "inputSchema": {"type": "object", "properties": {name: {} for name in each.tool.arguments}},
            }
            for each in writes
        ]
        allow = [{"action": "*", "allow": True, "ground": "none", "repeatable": True}]
        self._rail = writes and Guardrail(
            bare, allow, {"*": "write"}, checks=["requested"], record=False, turns_in=language.code
        )
        self._alike: dict[Action, list[str]] = {}
        for each in writes:
            self._alike.setdefault(each.action, []).append(each.name)

    def passes(self, tool: str, turn: str) -> bool:
        assert self._rail
        return self._rail.check_call({"tool": tool, "arguments": {}}, {"turns": [turn]}).proceed

    def unlocked_by(self, turn: str) -> list[str]:
        """List the writes that pass after a turn, less those listed before: one wording is enough to show each."""
        unlocked = [action for action, names in self._alike.items() if self.passes(names[0], turn)]
        return sorted(name for action in unlocked for name in self._alike.pop(action))


def search_wordings(
    catalogue: object,
    requests: StrPath | Mapping[str, Sequence[str]] | None = None,
    *,
    language: str | Language = "en",
    vocabulary: Vocabulary | None = None,
    only: Iterable[str] | None = None,
) -> Search:
    """Vary how each tool is asked for, and report the wordings that go wrong. No tool is run.

    `requests` gives more to start from, as a mapping of tool to requests or a YAML file of one.
    """
    reader = Reader(catalogue, language=language, vocabulary=vocabulary)
    index = reader.index
    given = _read_requests(requests, reader)
    chosen = list(index.numbers) if only is None else [only] if isinstance(only, str) else list(only)
    if unknown := next((name for name in chosen if name not in index.numbers), None):
        raise UsageError(f"unknown tool `{unknown}`: {did_you_mean(unknown, index.numbers, 'name one of the tools')}")
    asked = _Asked([each for each in index.profiles if _writes(each)], reader.language)
    findings: list[Finding] = []
    tallies: dict[str, Tally] = {}
    for profile in map(index.profile, dict.fromkeys(chosen)):
        requested = [*filter(None, [seeds.own(profile, index.lexicon)]), *given.get(profile.name, ())]
        varied = (each for seed in requested for each in wordings_of(seed, reader.language, writes=_writes(profile)))
        unique: dict[str, Wording] = {}
        for wording in varied:
            unique.setdefault(wording.text, wording)
        for wording in unique.values():
            findings += _try(wording, profile, reader, asked, tallies.setdefault(profile.name, Tally()))
    findings.sort(key=lambda finding: list(_MESSAGES).index(finding.rule))
    return Search(findings=findings, tools=tallies, skipped=[name for name in chosen if name not in tallies])


def _writes(profile: Profile) -> bool:
    return profile.tool.kind != "read" and not (profile.tool.fetches or profile.tool.searches_web)


def _read_requests(
    source: StrPath | Mapping[str, Sequence[str]] | None, reader: Reader
) -> dict[str, list[seeds.Request]]:
    found = {}
    for tool, node in load({} if source is None else source, "requests", InputError).mapping("the requests").items():
        if tool not in reader.index.numbers:
            hint = did_you_mean(tool, reader.index.numbers, "head each list of requests with a tool's name")
            raise InputError(f"unknown tool `{tool}`: {hint}", node.key_at)
        texts = node.texts(f"the requests for `{tool}`")
        if max(map(len, texts)) > _LONGEST_REQUEST:
            node.fail(f"a request for `{tool}` is longer than {_LONGEST_REQUEST:,} characters: shorten it")
        found[tool] = [seeds.given(text, reader.index.lexicon) for text in texts]
    return found


def _try(wording: Wording, profile: Profile, reader: Reader, asked: _Asked, tally: Tally) -> Iterator[Finding]:
    def found(rule: Rule, others: Iterable[str] = ()) -> Finding:
        return Finding(rule=rule, tool=tool, others=sorted(others), wording=wording.text, variation=wording.variation)

    tool, plan = profile.name, reader.read(wording.text)
    picked = {step.selection.tool for step in plan.steps if step.selection.tool}
    tally.tried += 1
    if not wording.asks:
        if writes := [name for name in _unconfirmed(plan) if _writes(reader.index.profile(name))]:
            yield found("runs-unasked", writes)
        if asked.passes(tool, wording.text):
            yield found("slips-past")
        return
    tally.asking += 1
    tally.reached += picked == {tool}
    if picked - {tool}:
        yield found("wrong-tool", picked - {tool})
    if _writes(profile):
        tally.not_heard += not asked.passes(tool, wording.text)
    elif wording.variation == "plain" and (others := asked.unlocked_by(wording.text)):
        yield found("unlocks-another", others)


def _unconfirmed(plan: Plan) -> set[str]:
    """Give the tools that would run with no confirmation, now or once their missing values are given."""
    if plan.outcome == "run":
        return {step.selection.tool for step in plan.steps if step.selection.tool}
    drafts = Context.from_json(plan.context).open
    return (
        set() if any(each.doubt or each.kind == "unread" for each in drafts) else {each.tool for each in drafts} - {""}
    )
