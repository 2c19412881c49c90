"""A file that lists tools, as a source."""

from stalwart_agents.catalogue.sources import read_tools
from stalwart_agents.errors import Location
from stalwart_agents.files import StrPath
from stalwart_client.importing.source import Source, source_of


def read_list(path: StrPath) -> Source:
    """Give the tools of a JSON or YAML list in any provider's shape, or of a saved `tools/list`. Nothing runs them."""
    return source_of(read_tools(path), Location(str(path)), lambda _, tool: tool)
