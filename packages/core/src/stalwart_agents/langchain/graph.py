"""Exports a LangGraph graph for the verifier, and replays what it finds. It needs the `langgraph` extra."""

from stalwart_agents._forward import forwarded

with forwarded("stalwart_langgraph", "langgraph"):
    from stalwart_langgraph.graphs import Replay, export_graph, replay_witness

__all__ = ["Replay", "export_graph", "replay_witness"]
