"""Learns a team's users' words for its tools from their thumbs. docs/learning.md is its manual."""

from stalwart_agents.errors import ThumbRefused
from stalwart_dialogue.learning.cases import MAX_RECORDS
from stalwart_dialogue.learning.checks import Check
from stalwart_dialogue.learning.feedback import Feedback
from stalwart_dialogue.learning.proposal import Proposal, check_vocabulary, learn

__all__ = ["MAX_RECORDS", "Check", "Feedback", "Proposal", "ThumbRefused", "check_vocabulary", "learn"]
