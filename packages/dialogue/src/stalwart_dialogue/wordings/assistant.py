"""The tool `search_wordings` of `stalwart mcp`."""

from typing import Any, Literal

import msgspec

from stalwart_agents.guardrails import Guardrail
from stalwart_dialogue import wordings

_MOST_SHOWN = 100


def search_wordings(
    requests: dict[str, list[str]] | None = None,
    language: Literal["en", "pt-BR"] = "en",
    only: list[str] | None = None,
    *,
    rail: Guardrail,
) -> dict[str, Any]:
    """Put a request for each tool in many ways, and report the wordings that reach the wrong tool, or that pass the
    check of what was asked without asking. Mend the first with clearer names and descriptions, and the second with a
    rule that requires confirmation. No tool is run, and nothing is written.

    Args:
        requests: for each tool, requests as its users would put them. Each tool's own name is always tried.
        language: what the users write in.
        only: the tools to search; all of them if left out.
    """
    search = wordings.search_wordings(rail.catalogue, requests, language=language, only=only)
    return {
        "tried": sum(tally.tried for tally in search.tools.values()),
        "found": len(search.findings),
        "findings": [msgspec.to_builtins(each) | {"message": str(each)} for each in search.findings[:_MOST_SHOWN]],
        "never_reached": [name for name, tally in search.tools.items() if not tally.reached],
        "skipped": search.skipped,
    }
