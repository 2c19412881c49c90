"""Starts an app on a port, with the tokens that the environment gives."""

import os
import socket

import uvicorn
from starlette.types import ASGIApp

from stalwart_agents import StorageError, UsageError, secret
from stalwart_agents.cli.output import tell

HOST, PORT = "127.0.0.1", 8700


def api_token(given: str | None = None) -> str:
    """Give the API token. With none set, make this user's own, and say where it is."""
    if token := (given or os.environ.get("QLS_API_KEY", "")).strip():
        return token
    token, file = secret.Signer(secret.from_home(), "api token", 32)(b""), secret.home() / "api-token"
    try:
        file.touch(mode=0o600)
        if file.read_bytes() != token.encode():
            file.write_bytes(token.encode())
    except OSError as cause:
        raise StorageError(str(file), f"{cause.strerror}; set QLS_API_KEY") from None
    tell(f"QLS_API_KEY is not set, so the API token is in {file}")
    return token


def listen(host: str, port: int) -> socket.socket:
    """Take the port, before anything else is changed. Port 0 takes a free one."""
    if not 0 <= port < 2**16:
        raise UsageError("--port must be from 0 to 65535")
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as cause:
        why = str(cause.strerror).partition(" (while")[0]
        raise UsageError(f"cannot listen on {host}:{port} ({why}): choose another with --port or --host") from None


def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Serve until a signal comes, and then finish the requests that are under way."""
    host, port = listener.getsockname()[:2]
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    tell(f"Serving at http://{f'[{host}]' if ':' in host else host}:{port}")
    # A proxy that reuses a connection as we close it would lose a request, so we wait longer than proxies do.
    options = uvicorn.Config(app, log_level="warning", access_log=False, server_header=False, timeout_keep_alive=75)
    uvicorn.Server(options).run([listener])
