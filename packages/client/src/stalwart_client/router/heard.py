"""Tells an old copy of a session from the latest, without keeping anyone's words.

Calls and results are in the ledger, but turns travel with the session. An old copy could lack a "don't", or the turn at
which the person declined. So at those moments the store notes how many turns there were, and their keyed digest.
"""

import time
from typing import Literal

from msgspec import Struct

from stalwart_agents.secret import Signer
from stalwart_client.router.messages import Conversation
from stalwart_client.router.records import Archive, Records

MARKS = ("heard", "")
#: Seconds for which a note is kept. A session that is older than this, and has none, may have lost one.
MARK_LIFE = 90 * 86_400


class Mark(Struct, frozen=True, array_like=True):
    count: int
    #: Empty once two copies have each heard something that the other has not.
    digest: str


class Heard:
    def __init__(self, archive: Archive) -> None:
        self._archive, self._sign = archive, Signer(archive.secret, "turns")

    def standing(self, records: Records, conversation: Conversation) -> Literal["latest", "behind", "apart"]:
        """Say whether a copy has every turn that was noted, has fewer, or has gone another way."""
        mark, turns = records.get(MARKS, conversation.id, Mark), conversation.turns
        if mark is None:
            return "apart" if 0 < conversation.opened < time.time() - MARK_LIFE else "latest"
        if mark.digest == self._digest(turns[: mark.count]):
            return "latest"
        return "behind" if len(turns) < mark.count else "apart"

    def note(self, conversation: Conversation) -> None:
        """Note that no check may go by less than these turns."""
        turns = conversation.turns
        with self._archive.open(("heard", conversation.id)) as records:
            digest = self._digest(turns) if self.standing(records, conversation) == "latest" else ""
            earlier = records.get(MARKS, conversation.id, Mark) or Mark(0, "")
            if (mark := Mark(max(len(turns), earlier.count), digest)) != earlier:
                records.put(MARKS, conversation.id, mark, life=MARK_LIFE)

    def _digest(self, turns: list[str]) -> str:
        return self._sign(ascii(turns).encode())
