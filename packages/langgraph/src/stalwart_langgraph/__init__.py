"""Guards a LangChain agent or a LangGraph graph. Import it as `stalwart_agents.langchain`."""

from stalwart_langgraph.failed_runs import arollback, atomic, rollback
from stalwart_langgraph.guard import Guard
from stalwart_langgraph.inspecting import guard_of
from stalwart_langgraph.middleware import StalwartMiddleware
from stalwart_langgraph.nodes import RollbackNode, TurnNode, stalwart_rollback_node, stalwart_turn_node
from stalwart_langgraph.tool_node import StalwartToolNode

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
