"""Stalwart checks every tool call an LLM agent proposes, before it runs. Start at `stalwart_agents.guardrails`."""

from importlib import import_module
from typing import TYPE_CHECKING

from stalwart_agents.errors import (
    AgentFileError,
    ApprovalError,
    CatalogueError,
    HunterUnavailable,
    InputError,
    ModelKeyMissing,
    ModelUnavailable,
    NothingHappened,
    NotVerified,
    RulebookNotHeld,
    RuleSheetError,
    RunTooLong,
    StalwartError,
    StateConflict,
    StorageError,
    ThumbRefused,
    ToolUnavailable,
    TraceError,
    UsageError,
)

if TYPE_CHECKING:
    from stalwart_agents.agent import Agent as Agent
    from stalwart_agents.agent import AgentFile as AgentFile
    from stalwart_agents.agent import Conversation as Conversation
    from stalwart_agents.agent import Reply as Reply
    from stalwart_agents.agent import Tool as Tool
    from stalwart_agents.agent import VerifyResult as VerifyResult
    from stalwart_agents.agent import Waiting as Waiting
    from stalwart_agents.agent import current_user as current_user
    from stalwart_agents.agent import export as export
    from stalwart_agents.agent import load as load
    from stalwart_agents.agent import render as render
    from stalwart_agents.agent import verify as verify
    from stalwart_agents.catalogue import Catalogue
    from stalwart_agents.catalogue.words import MARK, TOOL_WORDS, tool
    from stalwart_agents.guardrails import Guardrail

__version__ = "0.1.0+src"
# The names that need the `agent` extra are left out, so that `import *` works without it.
__all__ = [
    "MARK",
    "TOOL_WORDS",
    "AgentFileError",
    "ApprovalError",
    "Catalogue",
    "CatalogueError",
    "Guardrail",
    "HunterUnavailable",
    "InputError",
    "ModelKeyMissing",
    "ModelUnavailable",
    "NotVerified",
    "NothingHappened",
    "RuleSheetError",
    "RulebookNotHeld",
    "RunTooLong",
    "StalwartError",
    "StateConflict",
    "StorageError",
    "ThumbRefused",
    "ToolUnavailable",
    "TraceError",
    "UsageError",
    "__version__",
    "tool",
]

# Loaded on first use, so that `stalwart --help` need not load the engine.
_HOMES = {
    "MARK": "catalogue",
    "TOOL_WORDS": "catalogue",
    "Catalogue": "catalogue",
    "tool": "catalogue",
    "Guardrail": "guardrails",
    **dict.fromkeys(("Agent", "AgentFile", "Conversation", "Reply", "Tool", "VerifyResult", "Waiting"), "agent"),
    **dict.fromkeys(("current_user", "export", "load", "render", "verify"), "agent"),
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
