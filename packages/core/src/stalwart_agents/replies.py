"""Replies held to what was done, and the personal-data scanner. They need the `dialogue` extra."""

from stalwart_agents._forward import forwarded

with forwarded("stalwart_dialogue", "dialogue"):
    from stalwart_dialogue.replies import *  # noqa: F403
    from stalwart_dialogue.replies import __all__ as __all__
