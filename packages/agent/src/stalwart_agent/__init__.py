"""agent.yaml and `Agent`. Import them from `stalwart_agents`."""

from stalwart_agent.agent import Agent
from stalwart_agent.conversation import Conversation
from stalwart_agent.declared import AgentFile
from stalwart_agent.loading import load
from stalwart_agent.reply import Reply, Waiting
from stalwart_agent.report import VerifyResult, render
from stalwart_agent.running import current_user
from stalwart_agent.tools import Tool
from stalwart_agent.verifying import export, verify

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
