"""Varies how requests are put, and reports the wordings that go wrong. docs/wordings.md is its manual."""

from stalwart_dialogue.wordings.search import Finding, Search, Tally, search_wordings

__all__ = ["Finding", "Search", "Tally", "search_wordings"]
