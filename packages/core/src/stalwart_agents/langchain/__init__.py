"""Guards a LangChain agent or a LangGraph graph. It needs the `langgraph` extra."""

from typing import Any

from stalwart_agents._forward import forwarded

with forwarded("stalwart_langgraph", "langgraph"):
    from stalwart_langgraph import *  # noqa: F403
    from stalwart_langgraph import __all__ as __all__


def __getattr__(name: str) -> Any:
    """Give `ResumeServer`, which alone needs the `server` extra."""
    if name != "ResumeServer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with forwarded("stalwart_server", "server"):
        from stalwart_server import ResumeServer
    return ResumeServer
