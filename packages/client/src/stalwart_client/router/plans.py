"""Reads turns with the catalogue and vocabulary in force, and learns that vocabulary from feedback."""

import time

from msgspec.structs import replace

from stalwart_agents.errors import UsageError, did_you_mean
from stalwart_agents.language import get_language
from stalwart_agents.language.skim import skim_of
from stalwart_agents.secret import Signer
from stalwart_client.router.catalogues import HEADS, Catalogues, Head, catalogue_of, in_force, own_head, vocabulary_of
from stalwart_client.router.heard import Heard
from stalwart_client.router.messages import Conversation, Learnt, Turn, VocabularyVersion
from stalwart_client.router.ready import Ready
from stalwart_client.router.records import Archive, named
from stalwart_dialogue.learning import MAX_RECORDS, Feedback, learn
from stalwart_dialogue.personal import Scanner
from stalwart_dialogue.reader import Plan, Reader, Vocabulary
from stalwart_dialogue.reader.reader import MAX_TURN


class Plans(Catalogues):
    def __init__(self, archive: Archive) -> None:
        super().__init__(archive)
        self._heard = Heard(archive)
        self._heads: Ready[Head] = Ready()
        self._readers: Ready[Reader] = Ready()
        self._pseudonym = Signer(archive.secret, "feedback")

    def read(self, turn: Turn) -> Plan:
        conversation = turn.conversation
        if not conversation.turns:
            raise UsageError("the conversation has no turn to read")
        reader, text = self._reader(conversation), conversation.turns[-1]
        plan = reader.read(text, turn.context, now=conversation.now)
        # No other turn can make a check stricter, so no other waits for the disk.
        if skim_of(text, reader.language).negative:
            self._heard.note(conversation)
        return plan

    def _head(self, agent: str) -> Head:
        """Give what is in force, or what was until another process changed it within the last second."""

        def look() -> Head:
            with self._archive.open() as records:
                return in_force(records, agent)

        return self._heads.get((agent, self._changes, int(time.monotonic())), look)

    def _reader(self, conversation: Conversation) -> Reader:
        agent, language = conversation.agent, conversation.language

        def build() -> Reader:
            with self._archive.open() as records:
                learnt = Vocabulary(vocabulary_of(records, agent, head.vocabulary).phrases)
            return Reader(self._catalogue(agent, digest), language=language, vocabulary=learnt)

        head = self._head(agent)  # A plan only proposes, so it may lag.
        digest = conversation.catalogue or head.catalogue
        return self._readers.get((digest, language, head.vocabulary and (agent, head.vocabulary)), build)

    def feedback(self, agent: str, record: Feedback, key: str | None = None) -> int:
        if len(record.text) > MAX_TURN:
            raise UsageError(f"a turn of more than {MAX_TURN:,} characters is never read, so it cannot be rated")
        with self._archive.open() as records:
            digest = catalogue_of(records, agent)
        if record.meant and digest and record.meant not in (tools := self._catalogue(agent, digest).tools):
            cure = did_you_mean(record.meant, tools, "give the name of one of its tools")
            raise UsageError(f"`meant` names no tool of `{agent}`: {cure}")
        user = record.user and self._pseudonym(ascii(record.user).encode())
        kept, shelf = replace(record, text=Scanner().mask(record.text), user=user), ("feedback", named(agent, "agent"))

        def add() -> int:
            number = 1 + (records.get(("feedback-counts", ""), agent, int) or 0)
            records.put(shelf, number, kept)
            records.put(("feedback-counts", ""), agent, number)
            if number > MAX_RECORDS:
                records.delete(shelf, number - MAX_RECORDS)
            return number

        with self._archive.open(shelf) as records:
            return records.once(shelf, key, kept, int, add)

    def feedback_records(self, agent: str) -> list[Feedback]:
        with self._archive.open() as records:
            return list(records.all(("feedback", named(agent, "agent")), Feedback).values())

    def forget_feedback(self, agent: str, user: str) -> int:
        shelf, pseudonym = ("feedback", named(agent, "agent")), self._pseudonym(ascii(user).encode())
        with self._archive.open(shelf) as records:
            theirs = [name for name, record in records.all(shelf, Feedback).items() if record.user == pseudonym]
            if not theirs:
                catalogue_of(records, agent)
            for name in theirs:
                records.delete(shelf, name)
        return len(theirs)

    def learn(self, agent: str, language: str = "en") -> Learnt:
        with self._archive.open() as records:
            head = in_force(records, agent)
            vocabulary = vocabulary_of(records, agent, head.vocabulary)
        catalogue, had = self._catalogue(agent, head.catalogue), Vocabulary(vocabulary.phrases)
        # Mining takes seconds, so it holds no lock.
        thumbs = self.feedback_records(agent)
        proposal = learn(catalogue, had, thumbs, language=get_language(language))
        published, reason = proposal.publishable, proposal.reason
        if not published and (unnamed := sum(not each.user for each in thumbs)) > 1:
            reason += f"; {unnamed:,} thumbs have no `user`, so they count as one person's: pass it to `feedback`"
        with self._changing(agent) as records:
            now = in_force(records, agent)
            if (now.catalogue, now.vocabulary) != (head.catalogue, head.vocabulary):
                published, reason = False, "the catalogue or the vocabulary changed while it was checked: learn again"
                vocabulary = vocabulary_of(records, agent, now.vocabulary)
            elif published:
                number, phrases = records.next_number(("vocabularies", agent)), proposal.vocabulary.to_json()["tools"]
                vocabulary = VocabularyVersion(number=number, parent=head.vocabulary, at=time.time(), phrases=phrases)
                records.put(("vocabularies", agent), number, vocabulary)
                records.put(HEADS, agent, replace(own_head(records, agent), vocabulary=number))
        return Learnt(
            published=published,
            reason=reason,
            vocabulary=vocabulary,
            added=proposal.added,
            checks=proposal.checks,
            gained=proposal.gained,
        )

    def vocabularies(self, agent: str) -> list[VocabularyVersion]:
        with self._archive.open() as records:
            return list(records.all(("vocabularies", named(agent, "agent")), VocabularyVersion).values())

    def revert_vocabulary(self, agent: str, number: int | None = None) -> VocabularyVersion:
        with self._changing(agent) as records:
            head, last = own_head(records, agent), records.next_number(("vocabularies", agent)) - 1
            if number is None and not head.vocabulary:
                raise UsageError(f"the agent `{agent}` has no learnt vocabulary in force, so there is none to revert")
            if number is None:
                number = vocabulary_of(records, agent, head.vocabulary).parent
            if type(number) is not int or not 0 <= number <= last:
                raise UsageError(f"the agent `{agent}` has no vocabulary {number!r}: give a number from 0 to {last}")
            records.put(HEADS, agent, replace(head, vocabulary=number))
            return vocabulary_of(records, agent, number)
