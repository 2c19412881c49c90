"""Proves a team's graph before it runs, once for each graph."""

from collections.abc import Callable
from typing import Any, TypeAlias

import msgspec

from stalwart_agents import HunterUnavailable, NotVerified, StalwartError
from stalwart_agents.rules.policy import Policy
from stalwart_verify.graphs import Graph, GraphResult, verify_graph

#: Called as `verify_graph` is: with a graph, and the guardrail's policy as `rules=`.
Verifier: TypeAlias = Callable[..., GraphResult]

_REMEMBERED = 256
_PROVED: dict[object, GraphResult] = {}


def prove(graph: Graph, policy: Policy, verifier: Verifier | None = None) -> GraphResult:
    """Give the verifier's result, or raise `HunterUnavailable`. A verifier that fails has shown nothing."""
    key = (msgspec.json.encode(graph), policy.version, verifier)
    if (result := _PROVED.get(key)) is None:
        try:
            result = (verifier or verify_graph)(graph, rules=policy)
            result.passed  # noqa: B018 - whatever has no verdict is no result
        except StalwartError:
            raise
        except Exception as cause:
            raise HunterUnavailable(f"the graph could not be verified ({type(cause).__name__}: {cause})") from cause
        if len(_PROVED) >= _REMEMBERED:
            _PROVED.clear()
        _PROVED[key] = result
    return result


def not_verified(result: GraphResult) -> NotVerified:
    findings: list[dict[str, Any]] = [finding.to_dict() for finding in result.findings]
    lines = [*map(str, result.findings), *(each.message for each in result.undecided)]
    return NotVerified("\n".join(["the agent has a way through its checks", *lines]), findings)
