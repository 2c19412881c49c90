"""agent.yaml and `Agent`. Import them from `stalwart_agents`."""

from stalwart_agent.agent import Agent
from stalwart_agent.conversation import Conversation
from stalwart_agent.declared import AgentFile
from stalwart_agent.loading import load
from stalwart_agent.reply import Reply, Waiting
from stalwart_agent.running import current_user
from stalwart_agent.tools import Tool

__all__ = ["Agent", "AgentFile", "Conversation", "Reply", "Tool", "Waiting", "current_user", "load"]
