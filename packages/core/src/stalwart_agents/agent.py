"""`Agent` and agent.yaml. They need the `agent` extra."""

from stalwart_agents._forward import forwarded

with forwarded("stalwart_agent", "agent"):
    from stalwart_agent import *  # noqa: F403
    from stalwart_agent import __all__ as __all__
