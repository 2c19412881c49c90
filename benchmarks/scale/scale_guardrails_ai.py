"""The Guardrails AI validators, at the usual size and at ten times it. The framework's own time is included."""

import os
from itertools import count

from harness import case, main

os.environ |= {"OTEL_SDK_DISABLED": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
RULES = [{"action": "book_berth", "allow": True, "when": {"nights_at_most": 3}}]
serial = count()


def book_berth(boat_id: str, nights: int): ...


def marina(folder, *, turns=0, others=0, nights=2):
    """Give the operation that books a berth in a new session, with a yes if it needs one."""
    (folder / ".guardrailsrc").write_text("enable_metrics=false\n", encoding="utf-8")
    os.environ |= {"HOME": str(folder), "USERPROFILE": str(folder)}
    from guardrails import Guard

    from stalwart_agents.guardrails import gai

    tools = [book_berth, *({"name": f"get_record_{n}", "parameters": {"type": "object"}} for n in range(others))]
    guard = Guard().use(gai.ToolCall(tools, RULES, on_fail=gai.ask))
    past = [f"Is berth B-{n} free on Monday?" for n in range(turns)]
    results = {f"call-{n}": {"berth": f"B-{n}", "free": True} for n in range(turns)}

    def run():
        boat = f"SV-{next(serial)}"
        text = gai.as_json({"name": "book_berth", "args": {"boat_id": boat, "nights": nights}})
        context = {"turns": [*past, f"Book a berth for {boat}, {nights} nights"], "results": results, "session": boat}
        outcome = guard.validate(text, metadata={"stalwart": context})
        if nights > 3:
            context["confirmation"] = gai.approve(gai.asked(guard))
            outcome = guard.validate(text, metadata={"stalwart": context})
        assert outcome.validation_passed

    return run


@case("A write, in a conversation first seen", "Guardrails AI", "20 earlier turns and results")
def long_conversation(scale, folder):
    yield marina(folder, turns=20 * scale)


@case("A write, among many tools", "Guardrails AI", "30 tools", grows=1)
def many_tools(scale, folder):
    yield marina(folder, others=30 * scale)


@case("Ask and approve", "Guardrails AI", "20 earlier turns and results")
def approve(scale, folder):
    yield marina(folder, turns=20 * scale, nights=9)


if __name__ == "__main__":
    main()
