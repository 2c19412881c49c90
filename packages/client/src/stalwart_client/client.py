"""The client. Each of its jobs is a base class, in a module of its own."""

from stalwart_client.forests import Forests
from stalwart_client.graphs import Graphs
from stalwart_client.proofs import Proofs
from stalwart_client.routing import Routing


class Client(Routing, Proofs, Graphs, Forests):
    """Works in this process. It needs no key, and reaches no network but a server's or a model's that you name."""
