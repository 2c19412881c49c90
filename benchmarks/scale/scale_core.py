"""The engine's features, at the usual size and at ten times it."""

import json

from harness import case, command, main

from stalwart_agents.guardrails import Guardrail


def tools(count):
    schema = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
    return [{"name": f"cancel_order_{number}", "parameters": schema} for number in range(count)]


@case("Build a guardrail", "library", "50 tools")
def build(scale, folder):
    listed = tools(50 * scale)
    yield lambda: Guardrail(listed, record=False)


@case("Draft a sheet", "`stalwart init`", "50 tools")
def draft(scale, folder):
    (folder / "tools.json").write_text(json.dumps(tools(50 * scale)))
    yield command(folder, "init", "tools.json", "--force")


if __name__ == "__main__":
    main()
