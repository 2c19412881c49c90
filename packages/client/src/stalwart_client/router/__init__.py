"""The `Router` protocol, its messages, and the router that works in this process. docs/client.md is its manual."""

from stalwart_client.router.local import LocalRouter
from stalwart_client.router.protocol import Router

__all__ = ["LocalRouter", "Router"]
