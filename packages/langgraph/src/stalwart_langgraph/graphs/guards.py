"""A guardrail as a graph's description has it, and a copy of it that a replay can use without leaving a trace."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any

from stalwart_agents import Guardrail
from stalwart_agents.guardrails.adapting import outline
from stalwart_langgraph.graphs.parts import runs_undo


def enforces(rail: Guardrail) -> bool:
    """Say whether a guardrail stops anything. In shadow mode it only records."""
    return rail.mode == "enforce"


def describe_rules(rails: Iterable[Guardrail]) -> tuple[list[dict[str, Any]], dict[Guardrail, list[str]]]:
    """Give every guardrail's rules, and the ids of those that each holds.

    One rule may select other tools in each guardrail. It is then cut into parts, `ID`, `ID-2` and so on, each of
    which a guardrail holds for all of its tools or for none.
    """
    rules: dict[str, dict[str, Any]] = {}
    holders: dict[str, dict[str, set[Guardrail]]] = defaultdict(lambda: defaultdict(set))
    held: dict[Guardrail, list[str]] = {rail: [] for rail in rails}
    for rail in held:
        restricts = "rules" in rail.checks and rail.on_fail["refuse"] != "noop"
        in_force = (rule for rule in rail.policy.book.rules if not rule.shadow)
        for rule, said in zip(in_force, outline(rail.policy), strict=True):
            rules[said["id"]] = rules.get(said["id"], {}) | said  # It is conditional if it is so anywhere.
            for tool in said["tools"]:
                holders[said["id"]][tool].update([rail] * (restricts or not rule.restricts))
    described = []
    for id, said in rules.items():
        parts: dict[frozenset[Guardrail], list[str]] = defaultdict(list)
        for tool in sorted(holders[id]):
            parts[frozenset(holders[id][tool])].append(tool)
        for number, (holding, tools) in enumerate(parts.items() or [(frozenset(), [])], 1):
            part = id if number == 1 else f"{id}-{number}"
            described.append(said | {"id": part, "tools": tools})
            for rail in holding:
                held[rail].append(part)
    return described, held


def describe_guard(rail: Guardrail, id: str, rules: list[str], tools: Collection[str]) -> dict[str, Any]:
    listed = rail.catalogue.tools
    refuses = {name for name in tools if name not in listed or listed[name].broken}
    refuses |= {tool.undo for tool in listed.values() if tool.undo and not runs_undo(rail, tool.undo, tools)}
    return {"id": id, "rules": rules, "refuses": sorted(refuses)}


def stand_in(rail: Guardrail, asked: Callable[[], object]) -> Guardrail:
    """Give a guardrail with the same rules and no ledger, log or hook in common, at which everyone says yes.

    The checks of what the person said are off, since a person could have said anything.
    """

    def approve(confirmation: dict[str, Any]) -> None:
        asked()
        roles = other.status(confirmation).approvers
        other.approve(confirmation, by="the replay" if roles else None, roles=roles)

    other = rail.using(checks=rail.checks & {"rules"}, record=False, on_pending=approve, fresh=True)
    return other
