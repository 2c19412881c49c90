"""What a `Client` needs of a router."""

from typing import Any, Protocol

from stalwart_client.router.messages import (
    Bundle,
    Call,
    Check,
    Content,
    Conversation,
    Learnt,
    Report,
    Results,
    Scan,
    Settings,
    Triage,
    Turn,
    Version,
    VocabularyVersion,
)
from stalwart_dialogue.learning import Feedback
from stalwart_dialogue.reader import Plan


class Router(Protocol):
    """Does catalogues, plans, checks, outcomes, feedback and scans. Every argument and answer is plain data.

    All its state is in its store, so any replica can answer any request. Given a `key`, a request that is sent again
    within an hour records nothing and gets the first answer; another request under that key is a `UsageError`.
    """

    def register(self, agent: str, content: Content, key: str | None = None) -> Version:
        """Put a catalogue in force. Content that the agent has had before keeps its version."""

    def agents(self) -> list[str]:
        """List the agents that have a catalogue of their own."""

    def versions(self, agent: str) -> list[Version]:
        """List an agent's versions, oldest first."""

    def version(self, agent: str, which: int | str | None = None) -> Version:
        """Give a version by its number or id; with neither, the one in force."""

    def restore(self, agent: str, which: int | str) -> Version:
        """Put an earlier version in force."""

    def bundle(self, agent: str, which: int | str | None = None) -> Bundle:
        """Give a version with its content, and the agent's settings and vocabulary."""

    def configure(self, agent: str, changes: dict[str, Any]) -> Settings:
        """Change the settings that are named, and give them all."""

    def session_key(self) -> str:
        """Give the key that seals stored sessions. It is the same for as long as the ledger is."""

    def read(self, turn: Turn) -> Plan:
        """Read a turn into a plan."""

    def answered(self, results: Results) -> Plan:
        """Take results into the ledger, and give what is left of their plan."""

    def check(self, call: Call, key: str | None = None) -> Check:
        """Check a call, and admit it if it may run. Whatever goes wrong, the answer is a refusal."""

    def answer(self, conversation: Conversation, confirmation: dict[str, Any], yes: bool) -> str | None:
        """Relay the person's own answer, never an approver's; give the token of a yes that counts."""

    def ran(self, report: Report, key: str | None = None) -> dict[str, Any]:
        """Record an outcome, and give the reader's next context."""

    def feedback(self, agent: str, record: Feedback, key: str | None = None) -> int:
        """Keep a thumb, and give its number."""

    def feedback_records(self, agent: str) -> list[Feedback]:
        """List an agent's latest thumbs, oldest first."""

    def forget_feedback(self, agent: str, user: str) -> int:
        """Delete one person's thumbs, and say how many there were."""

    def learn(self, agent: str, language: str = "en") -> Learnt:
        """Mine an agent's thumbs, and publish the vocabulary if it passes every check."""

    def vocabularies(self, agent: str) -> list[VocabularyVersion]:
        """List the vocabularies that were published, oldest first."""

    def revert_vocabulary(self, agent: str, number: int | None = None) -> VocabularyVersion:
        """Put a vocabulary in force; with no number, the one that the present one replaced."""

    def record_scan(self, scan: Scan, key: str | None = None) -> Scan:
        """Keep a scan, and give it compared with the project's last of the same file."""

    def projects(self) -> list[str]:
        """List the projects that have a scan."""

    def scans(self, project: str) -> list[Scan]:
        """List a project's scans, oldest first, with each finding's present triage."""

    def triage(self, project: str, finding: str, state: Triage, note: str = "") -> None:
        """Set the state of a finding, by its id, in every scan of a project."""

    def close(self) -> None:
        """Close any connections."""
