"""The client's methods for proving agent graphs."""

from collections.abc import Mapping
from typing import Any

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.files import StrPath
from stalwart_agents.rules.saved import RuleSource
from stalwart_client.screening import Screening
from stalwart_verify.findings import Severity
from stalwart_verify.graphs import GraphResult, GraphSource, verify_graph


class Graphs(Screening):
    def verify_graph(
        self,
        graph: GraphSource,
        *,
        catalogue: object = None,
        tool_kinds: StrPath | Mapping[str, Any] | None = None,
        rules: RuleSource | None = None,
        session_steps: int | None = None,
        gate: Severity = "medium",
    ) -> GraphResult:
        """Search every route through an exported graph, across turns, for a call that lacks its safeguard.

        `catalogue`, `tool_kinds` and `rules` are as `Guardrail` takes them, and add to what the export says.
        `session_steps` leaves out longer paths. `gate` is the mildest severity that makes `passed` false.
        """
        tools = None if catalogue is None else Catalogue(catalogue)
        self._screen_tools(tools)
        return verify_graph(
            graph, catalogue=tools, tool_kinds=tool_kinds, rules=rules, session_steps=session_steps, gate=gate
        )
