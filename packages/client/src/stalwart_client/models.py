"""Asks a team's own model. Its key is read from the environment for each request, and goes nowhere but that request."""

import json
import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from stalwart_agents.errors import ModelKeyMissing, ModelUnavailable, UsageError
from stalwart_client.loopback import is_loopback

if TYPE_CHECKING:
    import httpx

MAX_TOKENS = 8192
MAX_ANSWER_BYTES = 4_000_000
#: Seconds before each new attempt, where the provider does not say, and the longest that we wait where it does.
WAITS, MAX_WAIT = (0.5, 2.0), 30

_PASSING = (408, 429, 500, 502, 503, 504, 529)
#: What is surely the name of an environment variable, and no key.
VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]{0,99}|[a-z_]{1,40}")


class _Provider(NamedTuple):
    #: The variables that its own SDK reads the key and the address from.
    key_env: str | None
    url_env: str | None
    url: str | None
    path: str


_PROVIDERS = {
    "anthropic": _Provider("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "/v1/messages"),
    "openai": _Provider("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1", "/chat/completions"),
    "openai-compatible": _Provider(None, None, None, "/chat/completions"),
}


class Model:
    """A model at Anthropic, at OpenAI, or at any address that speaks OpenAI's chat completions."""

    def __init__(
        self,
        provider: str,
        name: str,
        *,
        api_key_env: str | None = None,
        base_url: str | None = None,
        timeout: float = 120,
    ) -> None:
        if provider not in _PROVIDERS:
            raise ModelUnavailable(f"'{provider}:{name}' is not a provider this release knows")
        # What is no variable's name may be the key itself, so it is not repeated.
        if api_key_env is not None and not VARIABLE.fullmatch(api_key_env):
            raise UsageError(
                "`api_key_env` is the name of an environment variable, such as OPENAI_API_KEY, not the key"
            )
        known = _PROVIDERS[provider]
        self.provider, self.name, self._timeout = provider, name, timeout
        self._key_env = api_key_env or known.key_env
        self._key()
        base = (base_url or os.environ.get(known.url_env or "") or known.url or "").rstrip("/")
        self._url = self._address(base.removesuffix("/v1" if provider == "anthropic" else "") + known.path)

    def __repr__(self) -> str:
        return f"<Model {self.provider}:{self.name}>"

    def _key(self) -> str:
        key = os.environ.get(self._key_env or "", "").strip()
        if self._key_env and not key:
            raise ModelKeyMissing(self.provider, self._key_env)
        if not (key.isascii() and key.isprintable()):
            raise ModelUnavailable(f"{self._key_env} holds a character that no key has: copy the key again")
        return key

    def _address(self, text: str) -> "httpx.URL":
        import httpx  # Only those who ask a model pay for this import.

        try:
            url = httpx.URL(text)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise ModelUnavailable("the model needs a `base_url`, such as https://models.example.com/v1")
        if url.scheme == "http" and self._key_env and not is_loopback(url.host):
            raise ModelUnavailable(f"the key would travel to {url.host} unencrypted: use https in `base_url`")
        return url

    def reply(self, system: str, messages: Sequence[Mapping[str, str]]) -> str:
        """Give the model's next message. A failure that may pass is tried again, twice."""
        body: dict[str, Any] = {"model": self.name, "messages": [{"role": "system", "content": system}, *messages]}
        if self.provider == "anthropic":
            body |= {"max_tokens": MAX_TOKENS, "system": system, "messages": list(messages)}
        for wait in WAITS:
            answer = self._post(body)
            if answer.status not in _PASSING and answer.status is not None:
                break
            time.sleep(min(float(answer.retry_after), MAX_WAIT) if answer.retry_after.isdecimal() else wait)
        else:
            answer = self._post(body)
        return self._text(answer)

    def _post(self, body: Mapping[str, Any]) -> "_Answer":
        """Make one request. No exception leaves here, since httpx's hold the request, and so the key."""
        import httpx

        # A proxy could read what goes to this machine in the clear.
        options: dict[str, Any] = {"timeout": self._timeout, "trust_env": not is_loopback(self._url.host)}
        try:
            with httpx.stream("POST", self._url, json=body, headers=self._headers(), **options) as response:
                content = bytearray()
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > MAX_ANSWER_BYTES:
                        return _Answer(response.status_code, "")
        except httpx.HTTPError as error:
            return _Answer(None, type(error).__name__)
        return _Answer(response.status_code, content.decode(errors="replace"), response.headers.get("retry-after", ""))

    def _headers(self) -> dict[str, str]:
        if self.provider == "anthropic":
            return {"x-api-key": self._key(), "anthropic-version": "2023-06-01"}
        return {"authorization": f"Bearer {self._key()}"} if self._key_env else {}

    def _text(self, answer: "_Answer") -> str:
        where = f"the model '{self.provider}:{self.name}' at {self._url.host}"
        if answer.status is None:
            raise ModelUnavailable(f"{where} could not be reached ({answer.body}): check `base_url` and the network")
        if answer.status in (401, 403):  # What these say may quote part of the key.
            raise ModelUnavailable(
                f"{where} refused the key ({answer.status}): check {self._key_env or '`api_key_env`'}"
            )
        if answer.status != 200:
            said = self._without_key(_found(answer.body, "error", "message") or "it gave no reason")
            raise ModelUnavailable(f"{where} answered {answer.status}: {said[:300]}")
        # Half a policy may well be proved, and lack the rest of its rules.
        if (
            _found(answer.body, "stop_reason") == "max_tokens"
            or _found(answer.body, "choices", 0, "finish_reason") == "length"
        ):
            raise ModelUnavailable(f"{where} ran out of tokens before it had finished: ask for less at a time")
        if self.provider == "anthropic":
            blocks = _found(answer.body, "content", kind=list) or []
            text = "".join(str(block.get("text", "")) for block in blocks if isinstance(block, dict))
        else:
            text = _found(answer.body, "choices", 0, "message", "content") or ""
        if not text.strip():
            raise ModelUnavailable(f"{where} sent no text that we can read: check `provider` and `base_url`")
        return self._without_key(text)

    def _without_key(self, text: str) -> str:
        # A local server's stand-in for a key, such as "none", is an ordinary word.
        return text.replace(self._key(), "[key]") if len(self._key()) >= 8 else text


class _Answer(NamedTuple):
    #: None where nothing came back; `body` then names the cause.
    status: int | None
    body: str
    retry_after: str = ""


def _found(document: str, *path: str | int, kind: type = str) -> Any:
    """Give what is at a path in a JSON document, if it is there and of the kind wanted."""
    try:
        value = json.loads(document)
        for step in path:
            value = value[step]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return value if isinstance(value, kind) else None
