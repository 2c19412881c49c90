"""Stands round the methods of a guard that holds a validator of ours. Any other guard keeps its own methods.

A validator sees neither its guard, nor the other validators, nor the outcome. From in there it could not stop another
validator's fix from passing a refused call, or `use` from dropping it.
"""

from collections.abc import Awaitable, Callable
from functools import partial, wraps
from inspect import getattr_static
from typing import Any, NoReturn

from guardrails import AsyncGuard, Guard  # type: ignore[import-untyped]

from stalwart_agents import UsageError
from stalwart_agents.guardrails import Guardrail, Verdict
from stalwart_agents.guardrails.adapting import off_loop, report
from stalwart_guardrails_ai.calls import call_in, context_in
from stalwart_guardrails_ai.panel import Member, Panel
from stalwart_guardrails_ai.rounds import Round

_REWRITTEN = "Another validator rewrote the call, and only a call that was checked may run: validate the new one."


def _ours(guard: Any) -> list[Any]:
    return [each for each in guard._validators if isinstance(getattr(each, "member", None), Member)]


def _begin(guard: Any, text: object) -> tuple[Round, Panel]:
    if not isinstance(text, str):
        raise UsageError(f"a guard takes text, not a {type(text).__name__}: validate `gai.as_json(call)`")
    validators = _ours(guard)
    members: tuple[Member, ...] = tuple(each.member for each in validators)
    panel = members[0].panel(members)
    return Round(guard, validators), panel


def _parse(guard: Any, parse: Callable[..., Any], llm_output: str, *args: Any, **options: Any) -> Any:
    (this, panel), outcome = _begin(guard, llm_output), None
    # A guard merges its results into the metadata, which the caller may go on to use for someone else.
    metadata = dict(options.pop("metadata", None) or {})
    with this.validating():
        verdict = this.verdict = panel.check(call_in(llm_output), context_in(metadata))
        try:
            outcome = _held(parse(llm_output, *args, metadata=metadata, **options), verdict, llm_output)
        finally:
            _release(panel.rail, verdict, outcome)
    this.gave(outcome)
    return outcome


def _parse_async(guard: Any, parse: Callable[..., Any], llm_output: str, *args: Any, **options: Any) -> Awaitable[Any]:
    # Made now, in the caller: the coroutine may be handed to another task.
    this, panel = _begin(guard, llm_output)
    metadata = dict(options.pop("metadata", None) or {})

    async def run() -> Any:
        outcome = None
        with this.validating():
            verdict = this.verdict = await off_loop(panel.rail, panel.check, call_in(llm_output), context_in(metadata))
            try:
                outcome = _held(await parse(llm_output, *args, metadata=metadata, **options), verdict, llm_output)
            finally:
                await off_loop(panel.rail, _release, panel.rail, verdict, outcome)
        this.gave(outcome)
        return outcome

    return run()


def _held(outcome: Any, verdict: Verdict, checked: str) -> Any:
    """Let an outcome pass only with the very call that was allowed. A guard takes any changed value for a cure."""
    if outcome.validation_passed and not (verdict.proceed and outcome.validated_output == checked):
        outcome.validation_passed, outcome.validated_output = False, None
        outcome.error = _REWRITTEN if verdict.proceed else verdict.reason
    return outcome


def _release(rail: Guardrail, verdict: Verdict, outcome: Any) -> None:
    """Take back a call that we admitted and the guard did not pass: it will not run, so it uses up no limit."""
    if verdict.proceed and not (outcome is not None and outcome.validation_passed):
        report(rail.ran, verdict, "failed")


def _validate_async(guard: Any, _: object, *args: Any, **options: Any) -> Any:
    return guard.parse(*args, **options)


def _use(guard: Any, use: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Keep our validators where a release's `use` replaces what was there."""
    before = _ours(guard)
    use(*args, **options)
    kept = {id(each) for each in _ours(guard)}
    if dropped := [each for each in before if id(each) not in kept]:
        on = options.get("on", "output")
        use(*dropped, *guard.get_validators(on), on=on)
    return guard


def _call(*_: Any, **__: Any) -> NoReturn:
    raise UsageError(
        "a guard that wraps a model hands its validators no tool's name: call the model yourself,"
        " and pass each of its calls to `guard.validate(gai.as_json(call), ...)`"
    )


class _Around:
    def __init__(self, method: Any, hook: Callable[..., Any]) -> None:
        self._method, self._hook = method, hook

    def __get__(self, guard: Any, owner: type | None = None) -> Any:
        method = self._method.__get__(guard, owner)
        if guard is None:  # As in a subclass's `Guard.parse(self, …)`.
            return wraps(method)(lambda guard, *args, **options: self.__get__(guard)(*args, **options))
        return partial(self._hook, guard, method) if _ours(guard) else method


def install() -> None:
    """Put the hooks in place, once. `Guard.validate` needs none, since it goes straight to `parse`."""
    hooks: dict[type, dict[str, Callable[..., Any]]] = {
        Guard: {"parse": _parse, "use": _use, "__call__": _call},
        AsyncGuard: {"parse": _parse_async, "validate": _validate_async, "__call__": _call},
    }
    for owner, by_name in hooks.items():
        for name, hook in by_name.items():
            if not isinstance(method := getattr_static(owner, name), _Around):
                setattr(owner, name, _Around(method, hook))
