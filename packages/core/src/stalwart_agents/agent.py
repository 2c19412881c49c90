"""`Agent` and agent.yaml. They need the `agent` extra."""

from stalwart_agents._forward import forwarded

with forwarded("stalwart_agent", "agent"):
    from stalwart_agent import (
        Agent,
        AgentFile,
        Conversation,
        Reply,
        Tool,
        VerifyResult,
        Waiting,
        current_user,
        export,
        load,
        render,
        verify,
    )

__all__ = [
    "Agent",
    "AgentFile",
    "Conversation",
    "Reply",
    "Tool",
    "VerifyResult",
    "Waiting",
    "current_user",
    "export",
    "load",
    "render",
    "verify",
]
