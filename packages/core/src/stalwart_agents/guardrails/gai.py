"""Stalwart's checks as Guardrails AI validators. They need the `guardrails` extra."""

from stalwart_agents._forward import forwarded

with forwarded("stalwart_guardrails_ai", "guardrails"):
    from stalwart_guardrails_ai import *  # noqa: F403
    from stalwart_guardrails_ai import __all__ as __all__
