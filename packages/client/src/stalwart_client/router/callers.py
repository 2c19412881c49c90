"""Lets a server's callers register tools, where that cannot loosen what an operator has set."""

from msgspec.structs import replace

from stalwart_client.router.catalogues import HEADS, Head, find, own_head, rules_of
from stalwart_client.router.checks import Checks
from stalwart_client.router.content import digest_of
from stalwart_client.router.messages import DEFAULT_AGENT, AccessError, Content, Version
from stalwart_client.router.records import Records


class Callers(Checks):
    def register_for_caller(self, agent: str, content: Content, key: str | None = None) -> Version:
        """`register`, for someone who may not set rules. What is in force already is always accepted, unchanged.

        A tool's kind, schema and description all bear on its checks, so any change to an operator's catalogue could
        loosen it, and so could the same tools under another agent's name, or any tool under a compiled sheet.

        Raises:
            AccessError: it takes an operator.
        """

        def require_open(records: Records) -> None:
            if content.rules:
                raise AccessError("setting rules needs the operator token")
            if self._has_compiled:
                raise AccessError("registering tools that the compiled rules go by needs the operator token")
            names = {tool.name for tool in content.tools}
            for owner, head in records.all(HEADS, Head).items():
                if not self._is_held(head):
                    continue
                tools = records.get(("tools", owner), head.catalogue, Content) or Content([])
                if owner == _owner(records, agent) or any(tool.name in names for tool in tools.tools):
                    raise AccessError(f"changing the tools that `{owner}` is held to needs the operator token")

        with self._archive.open() as records:
            if self._is_held(own_head(records, _owner(records, agent))):
                current = find(records, agent, None)
                rules = rules_of(records, current) if content.rules is None else content.rules
                if digest_of(replace(content, rules=rules)) == current.id:
                    return current
            require_open(records)
        return self._register(agent, content, key, require_open)

    def _is_held(self, head: Head) -> bool:
        """Say whether an operator chose a catalogue, or has compiled rules that go by its tools."""
        return bool(head.catalogue) and (not head.by_caller or self._has_compiled)


def _owner(records: Records, agent: str) -> str:
    return agent if own_head(records, agent).catalogue else DEFAULT_AGENT
