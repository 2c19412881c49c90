"""Reads what people type, in English and Brazilian Portuguese, with no model: values, requests and negation."""

from stalwart_agents.language.actions import Action, action_of, as_write
from stalwart_agents.language.links import addresses
from stalwart_agents.language.speech import Speech
from stalwart_agents.language.tokens import key, words
from stalwart_agents.language.vocabulary import Language, get_language

__all__ = ["Action", "Language", "Speech", "action_of", "addresses", "as_write", "get_language", "key", "words"]
