"""Guards a LangChain agent or a LangGraph graph. It needs the `langgraph` extra."""

from typing import Any

from stalwart_agents._forward import forwarded

with forwarded("stalwart_langgraph", "langgraph"):
    from stalwart_langgraph import (
        Guard,
        RollbackNode,
        StalwartMiddleware,
        StalwartToolNode,
        TurnNode,
        arollback,
        atomic,
        guard_of,
        rollback,
        stalwart_rollback_node,
        stalwart_turn_node,
    )

__all__ = [
    "Guard",
    "RollbackNode",
    "StalwartMiddleware",
    "StalwartToolNode",
    "TurnNode",
    "arollback",
    "atomic",
    "guard_of",
    "rollback",
    "stalwart_rollback_node",
    "stalwart_turn_node",
]


def __getattr__(name: str) -> Any:
    """Give `ResumeServer`, which alone needs the `server` extra."""
    if name != "ResumeServer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with forwarded("stalwart_server", "server"):
        from stalwart_server import ResumeServer
    return ResumeServer
