"""Checks every tool call of an OpenAI Agents SDK agent. Import it as `stalwart_agents.guardrails.openai_agents`."""

from stalwart_openai_agents.guarding import Guard, Question, guard
from stalwart_openai_agents.runs import Attempt

__all__ = ["Attempt", "Guard", "Question", "guard"]
