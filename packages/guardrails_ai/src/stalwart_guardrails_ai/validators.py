"""The validators: each turns the one verdict of a `validate` into its own result."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from guardrails.validator_base import (  # type: ignore[import-untyped]
    FailResult,
    PassResult,
    Validator,
    register_validator,
)

from stalwart_agents import UsageError
from stalwart_agents.guardrails import OPTIONAL_CHECKS, Guardrail
from stalwart_agents.guardrails.adapting import RuleSource, StrPath
from stalwart_guardrails_ai import answers, hooks, rounds
from stalwart_guardrails_ai.calls import call_in, context_in
from stalwart_guardrails_ai.panel import Member


class _Check(Validator):  # type: ignore[misc]
    #: The optional checks that it runs; None for all that its guardrail has on.
    runs: ClassVar[frozenset[str] | None] = None

    def __init__(
        self,
        tools: object = None,
        rules: RuleSource | None = None,
        tool_kinds: StrPath | Mapping[str, Any] | None = None,
        *,
        guardrail: Guardrail | None = None,
        on_fail: str | Callable[[Any, Any], Any] | None = None,
        **options: Any,
    ) -> None:
        """Take what `Guardrail` takes, or a `guardrail` that is already made. `on_fail` is Guardrails AI's."""
        if isinstance(tools, Guardrail) and guardrail is None:
            tools, guardrail = None, tools
        if isinstance(on_fail, Mapping) or on_fail == "ask":
            raise UsageError("`on_fail` is Guardrails AI's own here: to ask the person, pass `on_fail=gai.ask`")
        given = {"rules": rules, "tool_kinds": tool_kinds, **options}
        settings = {name: value for name, value in given.items() if value is not None}
        if (tools is None) == (guardrail is None) or (guardrail is not None and settings):
            raise UsageError(
                f"`{type(self).__name__}` takes either `tools=` with a guardrail's options, or `guardrail=` alone;"
                " a guard that is read back from JSON has neither, so make it in code"
            )
        if "without_turns" in settings or ("checks" in settings and self.runs is not None):
            raise UsageError("only `ToolCall` takes `checks=`, and every validator refuses a write that has no `turns`")
        # The base class would export and trace anything else that it was given.
        super().__init__(on_fail=on_fail)
        #: For outcomes, approvers and the end of a session.
        self.guardrail = guardrail or Guardrail(tools, **settings)
        settings.pop("checks", None)
        checks = self.guardrail.checks if self.runs is None else self.runs
        self.member = Member(self.guardrail, checks, tools, {"guardrail": guardrail} if guardrail else settings)
        answers.enrol(self.guardrail)
        hooks.install()

    def _validate(self, value: Any, metadata: dict[str, Any]) -> Any:
        this = rounds.current()
        verdict = this.verdict if this and this.holds(self) else None
        if verdict is None:  # It is being called by hand, or by another validator.
            verdict = self.member.panel((self.member,)).check(call_in(value), context_in(metadata))
        if verdict.proceed or (verdict.check in OPTIONAL_CHECKS and verdict.check not in self.member.checks):
            return PassResult()
        # Run in sequence, the next validator gets this in place of the caller's metadata.
        found = {**metadata, "stalwart_verdict": verdict.to_dict()}
        if verdict.confirmation is not None:
            found["stalwart_confirm"] = verdict.confirmation
        where = "" if "stalwart" in metadata else ' The context goes in `metadata["stalwart"]`, which is missing.'
        return FailResult(error_message=verdict.reason + where, metadata=found)

    async def async_validate(self, value: Any, metadata: dict[str, Any]) -> Any:
        """On a guard, the verdict is already made, so it needs no worker thread."""
        this = rounds.current()
        if this and this.holds(self):
            return self._validate(value, metadata)
        return await super().async_validate(value, metadata)


class ToolCall(_Check):
    """Runs every check on a tool call."""


class GroundedArguments(_Check):
    """Asks about a value in a write that the person did not say and no tool returned."""

    runs = frozenset({"grounding"})


class PolicyRules(_Check):
    """Holds a call to the rule sheet."""

    runs = frozenset({"rules"})


class AllowedTool(_Check):
    """Runs only the checks that cannot be switched off: the tool is listed, its schema fits, a write has its yes."""

    runs = frozenset[str]()


# Not as decorators: the framework has no types, and they would hide these classes' own.
register_validator("stalwart/tool_call", data_type="string")(ToolCall)
register_validator("stalwart/grounded_arguments", data_type="string")(GroundedArguments)
register_validator("stalwart/policy_rules", data_type="string")(PolicyRules)
register_validator("stalwart/allowed_tool", data_type="string")(AllowedTool)
