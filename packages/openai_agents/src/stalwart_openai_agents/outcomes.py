"""What became of a tool's body. The SDK turns exceptions and MCP errors into text that looks like any result."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agents import ToolOutputText
from agents.mcp import MCPServer

# How the SDK words an exception. A hand-built tool that delegates to another gives us nothing else to go by.
_SDK_ERROR = "An error occurred while running the tool"


@dataclass
class Outcome:
    """What a tool's body gave, and what the SDK hides behind that."""

    output: Any = None
    error: Exception | None = None
    #: Whether an MCP server flagged its result as an error.
    flagged: bool = False
    #: Whether an agent ran inside it.
    modelled: bool = False

    @property
    def result(self) -> Any:
        """The output, in a wrapping that the engine reads."""
        output = self.output
        if isinstance(output, ToolOutputText) or (isinstance(output, dict) and output.keys() == {"type", "text"}):
            output = [output]
        if isinstance(output, list):
            output = [part.model_dump() if isinstance(part, ToolOutputText) else part for part in output]
        if self.flagged or (isinstance(output, str) and output.startswith(_SDK_ERROR)):
            return {"content": output, "isError": True}
        return output


#: That of the tool whose body is running.
current: ContextVar[Outcome] = ContextVar("stalwart_outcome")


def note_model() -> None:
    """Tell the tool whose body is running, if any, that an agent runs inside it."""
    if outcome := current.get(None):
        outcome.modelled = True


def note_error(error: Exception) -> None:
    current.get().error = error


class _Watcher:
    """A server's `custom_data_extractor`, the only place where the SDK shows a result's `isError`."""

    def __init__(self, theirs: Callable[[Any], Any] | None) -> None:
        self._theirs = theirs

    def __call__(self, call: Any) -> Any:
        if call.is_error and (outcome := current.get(None)):
            outcome.flagged = True
        return self._theirs(call) if self._theirs else None


def watch(server: MCPServer) -> None:
    if not isinstance(theirs := getattr(server, "custom_data_extractor", None), _Watcher):
        server.custom_data_extractor = _Watcher(theirs)
