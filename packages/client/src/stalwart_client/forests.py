"""The client's methods for proving forests."""

from stalwart_client.screening import Screening


class Forests(Screening):
    pass
