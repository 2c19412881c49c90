"""Stalwart over HTTP. docs/server.md is its manual."""

from stalwart_server.app import create_app
from stalwart_server.graphs import ResumeServer
from stalwart_server.service import Service

__all__ = ["ResumeServer", "Service", "create_app"]
