"""Describes a compiled graph for the verifier, and replays what it finds: `stalwart_agents.langchain.graph`."""

from stalwart_langgraph.graphs.export import export_graph
from stalwart_langgraph.graphs.replay import Replay, replay_witness

__all__ = ["Replay", "export_graph", "replay_witness"]
