"""Reads a question as people write it, and lists the questions that a policy's own guards suggest."""

import keyword
import re
from collections import defaultdict

from stalwart_agents.errors import UsageError
from stalwart_agents.rules.colang.expressions import BadExpression, read
from stalwart_agents.rules.colang.lines import STRING
from stalwart_agents.rules.colang.program import Program, action_name
from stalwart_verify.colang.graph import Graph, event_of
from stalwart_verify.colang.guards import Site
from stalwart_verify.colang.leads import Leads
from stalwart_verify.colang.logic import Junction, atoms, formula, is_definite, written
from stalwart_verify.colang.words import needs_guard
from stalwart_verify.results import Property

_NAME = re.compile(rf"{STRING.pattern}|(?<![\w.$])([A-Za-z_]\w*)\b(?!\s*\()", re.DOTALL)
_DOLLAR = re.compile(rf"({STRING.pattern})|\$", re.DOTALL)
_VERB = re.compile(r"^(?:execute|exec|run|await|start|do)_")


def actions(program: Program) -> dict[str, int]:
    """Give all that a question can ask about, each with a line at which it starts."""
    specs = [each for flow in program.flows.values() for each in flow.specs()]
    return {event_of(spec): line for line, spec in specs[::-1] if spec.kind in ("action", "bot", "flow", "send")}


def event_named(action: str, known: dict[str, int]) -> str:
    """Read `transfer_funds`, `TransferFundsAction`, `execute transfer_funds` and `execute_transfer_funds` alike.

    Where a flow has an action's name, that means the action, and `flow transfer funds` the flow.
    """
    name = action_name(action.strip())
    spellings = [name, _VERB.sub("", name)]
    meanings = [*spellings, name.replace("_", " ", 1), *(f"{kind} {n}" for kind in ("flow", "send") for n in spellings)]
    return next((each for each in meanings if each in known), spellings[-1])


def condition_named(variable: str) -> str:
    """Read a variable, or a condition such as `check.decision == "allow"`, with or without `$`."""
    text = _NAME.sub(
        lambda found: f"${found[1]}" if found[1] and not keyword.iskeyword(found[1]) else found[0], variable.strip()
    )
    try:
        read(text or "?")
    except BadExpression as cause:
        raise UsageError(
            f"`{variable[:80]}` is neither a variable nor a condition ({cause}): write, say, `is_admin`"
        ) from None
    if not is_definite(formula(text)) or not any(atom.term.variables for atom in atoms(formula(text))):
        raise UsageError(f"`{variable[:80]}` must depend on variables, and on nothing else: write, say, `is_admin`")
    return text


def properties(graph: Graph) -> list[Property]:
    by_action: dict[str, list[Site]] = defaultdict(list)
    sites = Leads(graph).meant
    # A check or a log that also runs with no guard has no rule: it just happens to be in a branch.
    free = {site.event for site in sites if not site.guards and not needs_guard(site.event)}
    for site in sites:
        if site.guards and site.event not in free:
            by_action[site.event].append(site)
    rows = []
    for guarded in by_action.values():
        lines = {each.condition: each.line for site in guarded[::-1] for each in site.guards[::-1]}
        required = [dict.fromkeys(each.condition for each in site.guards) for site in guarded]
        conditions = [each for each in required[0] if all(each in others for others in required)]
        if not conditions:
            # Each way to the action has guards of its own, and one lot of them must hold.
            ways = dict.fromkeys(Junction(True, tuple(map(formula, each))) for each in required)
            conditions = [written(Junction(False, tuple(ways)))]
        for condition in conditions:
            action, variable = guarded[0].spec.name, _DOLLAR.sub(lambda found: found[1] or "", condition)
            description = f"`{action}` starts only while `{condition}` holds."
            rows.append(
                Property(
                    action=action,
                    variable=variable,
                    line=lines.get(condition, min(lines.values())),
                    description=description,
                )
            )
    return sorted(rows, key=lambda row: row["line"] or 0)
