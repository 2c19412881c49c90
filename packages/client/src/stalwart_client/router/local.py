"""The router that works in this process."""

import os
from pathlib import Path

from stalwart_agents.files import StrPath
from stalwart_agents.secret import Signer
from stalwart_client.router.callers import Callers
from stalwart_client.router.rails import Rails
from stalwart_client.router.records import MemoryArchive
from stalwart_client.router.scans import Scans


class LocalRouter(Callers, Scans):
    """A `Router` on one store. Threads may share it, and any number of processes may share its database.

    Args:
        storage: `sqlite:///file.db` or `postgres://…`; in memory where not given.
        compiled: the file that `stalwart rules compile --save` writes. Whenever it exists, it holds the rules of each
            version that has none of its own.
        record: whether to keep the decision log, or the folder to keep it in.
    """

    def __init__(
        self, storage: str | None = None, *, compiled: StrPath | None = None, record: bool | StrPath = True
    ) -> None:
        database = None
        if storage is not None:
            from stalwart_client.router.sql import SqlArchive  # Only a database's users pay for this import.

            database = SqlArchive(storage)
        file = None if compiled is None else Path(compiled).absolute()
        #: Its records, if they are in a database.
        self.database = database
        archive = database or MemoryArchive(os.urandom(32))
        super().__init__(archive, Rails(database, archive, record), file)

    def session_key(self) -> str:
        return Signer(self._archive.secret, "sessions", 32)(b"")

    def close(self) -> None:
        self._archive.close()
