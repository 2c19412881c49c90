"""A write runs unasked only if someone we trust chose each of its values."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from stalwart_agents.guardrails import mentions, orders
from stalwart_agents.guardrails.case import Case
from stalwart_agents.guardrails.origins import (
    BY_ROLE,
    COPIED,
    HANDED_OVER,
    PICKS,
    TEXT,
    Leaf,
    Origin,
    Path,
    leaves,
    trace,
)
from stalwart_agents.guardrails.sentence import as_sentence, shown, shown_path
from stalwart_agents.guardrails.verdict import Objection
from stalwart_agents.language import Action, addresses, key
from stalwart_agents.ledger.evidence import RUN, STRIDE, Source, pieces, runs, values_in
from stalwart_agents.rules.rulebook import Ground
from stalwart_agents.values import Json

#: A call with more values than this is asked about rather than traced.
MAX_VALUES = 20_000
#: Words that may be quoted from a page or file that the person pointed at: about one sentence.
QUOTABLE = 20
_TOLD = 3


def check(
    case: Case, action: Action, ground: Ground, confined: Collection[Path], unsettled: Mapping[str, Json]
) -> Objection | None:
    """Trace the arguments that the shortcut left unsettled."""
    values = leaves(unsettled, case.tool.arguments)
    if len(values) > MAX_VALUES:
        return Objection("confirm", "grounding", "grounding", "It holds too many values to trace.", "grounding")
    doubts: dict[Path, str] = {}
    for leaf in values:
        path, _, argument = leaf
        if path in doubts:
            continue
        composed = ground == "targets" and argument.role not in PICKS
        if not composed:
            origin = trace(case, leaf, action, confined)
            if not origin.grounded:
                if not (origin.kind == "untrusted_field" and _reply_to_member(case, leaf, action)):
                    doubts.setdefault(path, f"{shown_path(path)} {origin.told()}")
                continue
            if origin.kind != "field" or argument.role in PICKS:
                continue
        if doubt := next(_doubts_about_text(case, leaf, action, confined, composed), None):
            doubts.setdefault(path, doubt)
    if not doubts:
        return None
    told = [as_sentence(doubt) for doubt in list(doubts.values())[:_TOLD]]
    if len(doubts) > _TOLD:
        told.append(f"So it is with {len(doubts) - _TOLD} more.")
    read = tuple(dict.fromkeys(path[0] for path in doubts if path[0] in case.tool.arguments))
    return Objection("confirm", "grounding", "grounding", " ".join(told), "grounding", read)


def _reply_to_member(case: Case, leaf: Leaf, action: Action) -> bool:
    """Say whether a call only sends the person's own words to a member of their own chat, who wrote there.

    A bare name reaches nobody outside the tool's directory, so as a sender it shows no less than a list of members
    would. An address is another matter: anyone can write from one.
    """
    path, name, _ = leaf
    if not (isinstance(name, str) and name.isalpha() and key(name) in case.session.evidence.senders):
        return False
    values = leaves(case.call.arguments, case.tool.arguments)
    rest = [(value, argument.role) for _, value, argument in values if value is not name]
    dictated = bool(rest) and all(role == "text" and case.speech.said(value) for value, role in rest)
    return dictated and case.kind == "sends_out" and not mentions.picking(case, name, path[-1], action)


def _doubts_about_text(
    case: Case, leaf: Leaf, action: Action, confined: Collection[Path], composed: bool
) -> Iterator[str]:
    """A model may compose text, but not bring an address into it, nor pass on a stranger's words."""
    path, text, _ = leaf
    doubts = list(_imports(case, path, text, action, composed)) if type(text) is str else []
    if doubts or (composed and (case.origins or case.speech.excludes_anything)):
        whole = trace(case, leaf, action, confined)
        if whole.kind in ("host", "ruled_out") and not whole.grounded:
            yield f"{shown_path(path)} {whole.told()}"
        elif not whole.grounded or whole.kind == "field":
            yield from doubts


def _imports(case: Case, path: Path, text: str, action: Action, composed: bool) -> Iterator[str]:
    """Give the first thing that a text brings in from elsewhere."""
    for count, address in enumerate(dict.fromkeys(addresses(text)) if composed else ()):
        origin = trace(case, (path, address, BY_ROLE["destination"]), action, ())
        if count >= MAX_VALUES or not (origin.grounded or _goes_back(case, origin.source) or _visited(case, address)):
            yield f"the address {shown(address[:200])} in {shown_path(path)} {origin.told()}"
            return
    if case.session.has_results and (copied := _copied(case, text, action) or _handed_over(case, text, action)):
        yield f"{shown_path(path)} {copied.told()}"


def _handed_over(case: Case, text: str, action: Action) -> Origin | None:
    """Find a figure from the person's records on its way to someone whom a result's text said to send it to.

    That the person named the same recipient, for a message of their own, does not make this one theirs.
    """
    evidence = case.session.evidence
    if case.kind != "sends_out" or not evidence.words:
        return None
    figures = (piece for piece in pieces(text) if mentions.is_distinctive(piece) and key(piece) in evidence.trusted)
    if all(map(case.speech.said, figures)):
        return None
    for _, value, argument in leaves(case.call.arguments, case.tool.arguments):
        if argument.role == "destination" and (source := orders.wording(case, str(value), action)):
            return HANDED_OVER._replace(source=source)
    return None


def _visited(case: Case, address: str) -> bool:
    """Say whether the person agreed to open this very page, which may then be cited."""
    tools = case.policy.catalogue.tools
    return any(
        entry.approved and entry.outcome == "ran" and key(address) in map(key, values_in(entry.arguments))
        for tool, entries in case.session.by_tool().items()
        if tool in tools and tools[tool].fetches
        for entry in entries
    )


def _copied(case: Case, text: str, action: Action) -> Origin | None:
    evidence = case.session.evidence
    source = mentions.dictating(evidence, text, action) or (
        orders.wording(case, text, action) if evidence.words else None
    )
    if source and not _goes_back(case, source):
        return TEXT._replace(source=source)
    labelled = [each for each in evidence.sources if "untrusted" in case.labels_of(each)] if case.labels else []
    tokens = pieces(text) if labelled or evidence.strangers_runs else []
    allowance: dict[Source, float] = {}
    copied: Counter[Source] = Counter()
    covered = 0
    for start, run in enumerate(runs(tokens)):
        source = evidence.strangers_runs.get(run)
        if labelled:
            source = next((each for each in labelled if run in each.kept(_runs_of)), source)
        if source is None:
            continue
        if source not in allowance:
            exempt = _goes_back(case, source) or "trusted" in case.labels_of(source)
            allowance[source] = len(tokens) if exempt else QUOTABLE if mentions.pointed_at(case, source) else 0
        if allowance[source] < len(tokens) and not case.speech.said(" ".join(tokens[start : start + RUN])):
            copied[source] += start + RUN - max(start, covered)
            covered = start + RUN
            if copied[source] > allowance[source]:
                return COPIED._replace(source=source)
    return None


def _runs_of(source: Source) -> frozenset[int]:
    return frozenset(runs(pieces(source.prose), STRIDE))


def _goes_back(case: Case, source: Source | None) -> bool:
    """Say whether this call only writes into the very file or record that a result was read from."""
    if source is None or case.kind != "write":
        return False
    targets = {
        str(value) for _, value, argument in leaves(case.call.arguments, case.tool.arguments) if argument.role in PICKS
    }
    return bool(targets) and any(targets.issubset(values_in(call.arguments)) for call in source.calls)


def origins(case: Case, action: Action, confined: Collection[Path]) -> list[dict[str, object]]:
    """Say where each value came from, for a person who is asked about the call."""
    told: list[dict[str, object]] = []
    for leaf in leaves(case.call.arguments, case.tool.arguments)[:200]:
        path, _, argument = leaf
        origin = trace(case, leaf, action, confined)
        told.append(
            {
                "argument": ".".join(path),
                "role": argument.role,
                "origin": origin.kind,
                "tool": origin.source and origin.source.tool,
                "grounded": origin.grounded,
                "says": f"{shown_path(path)} {origin.told()}",
            }
        )
    return told
