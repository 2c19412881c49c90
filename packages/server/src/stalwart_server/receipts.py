"""`POST /v1/tool-receipts`: a proxy asks whether the call in front of it is one that an agent's check admitted."""

from typing import Any

from msgspec import Struct

from stalwart_agent.receipts import LIFE, Receipts
from stalwart_agents.catalogue.calls import BadCallError, read_call
from stalwart_client import AccessError
from stalwart_client.router.sql import SqlArchive
from stalwart_server.endpoint import Api, Asked, Endpoint
from stalwart_server.mcp_calls import read_mcp_call

_SPENT = ("receipts", "")
#: A spent receipt is remembered long after it has expired, since clocks differ.
_REMEMBERED = 12 * LIFE


class Presented(Struct, frozen=True, forbid_unknown_fields=True):
    """A receipt with its call: the `tool` and `arguments`, or the text of the MCP request."""

    receipt: str
    tool: str = ""
    arguments: Any = None
    mcp: str | None = None


class Admitted(Struct, frozen=True):
    """The call may go on to its tool. The receipt is now spent."""

    tool: str
    decision_id: str


def add_receipts(api: Api, receipts: Receipts, database: SqlArchive) -> None:
    def admit(asked: Asked) -> Admitted:
        shown: Presented = asked.message
        tool, arguments = (shown.tool, shown.arguments) if shown.mcp is None else read_mcp_call(shown.mcp)
        call = receipts.call_of(shown.receipt)
        if call is None:
            raise AccessError("this receipt is forged, has expired, or is from an agent on another database")
        if _identity(tool, arguments) != call.ticket.identity:
            raise AccessError("this receipt is for another tool, or for other arguments")
        if call.outcome != "pending":
            raise AccessError("this receipt's call has been reported already")
        with database.open(("receipts", call.ticket.id)) as records:
            if records.get(_SPENT, call.ticket.id, bool):
                raise AccessError("this receipt has been used: it admits one call, once")
            records.put(_SPENT, call.ticket.id, True, life=_REMEMBERED)
        return Admitted(call.tool, call.decision_id)

    about = "Admit one call, once, on its receipt. Anything else is answered 403."
    api.add(Endpoint("POST", "/v1/tool-receipts", about, admit, Presented, Admitted))


def _identity(tool: str, arguments: object) -> bytes | None:
    try:
        return read_call({"tool": tool, "arguments": arguments}).identity
    except BadCallError:
        return None
