"""A damaged agent.yaml starts an agent, or is an error of ours."""

import json
import random
from copy import deepcopy
from pathlib import Path

import httpx

from stalwart_agents import Agent, AgentFileError, StalwartError, verify

SEED, ROUNDS = 0, 120
WHOLE = {
    "agents": {
        "desk": {"tools": ["get_pet"], "hands_off_to": ["vet"], "on_unread": "refuse", "system": "Be kind."},
        "vet": {"tools": ["book_visit"], "privilege": "high", "model": "openai:none"},
    },
    "tools": [
        {"python": "tools.py"},
        {"openapi": "api.json", "base_url": "https://api.test", "auth": "KEY", "headers": {"A": "b"}, "timeout": 3},
        {"mcp": "listed.json", "tools": ["list_notes"]},
        {"name": "book_visit", "undo": "cancel_visit", "writes": True, "description": "Book a visit."},
        {"name": "spare", "parameters": {"properties": {"a": {"type": "string"}}}, "kind": "read"},
    ],
    "tool_kinds": "kinds.yaml",
    "rulebook": {"rules": [{"action": "book_visit", "allow": True}]},
    "runs": "atomic",
    "max_steps": 20,
    "replies": {
        "composer": "template",
        "language": "en",
        "phrasings": {"book_visit": {"done": "Booked."}},
        "rules": {},
    },
    "stores": {"notes": {"written_by": ["vet"], "read_by": ["get_pet"]}},
    "budget": {"calls": 5, "per": "day"},
    "code": ["tools.py"],
}
ODD = [None, True, 0, -1, 0.5, 10**30, "", " ", ".", "é\n", "\x00", "{x}", "${UNSET}", "~nobody-at-all/x", "x" * 5000]
ODD += [[], {}, [None], [[1]], {"a": {"b": [1]}}, "desk", "get_pet", "tools.py", "api.json", "compiled", "__start__"]


def damage(value, pick):
    holders = [value]
    for each in holders:
        holders += [part for part in (each.values() if isinstance(each, dict) else each) if type(part) in (dict, list)]
    holder, odd = pick.choice([each for each in holders if each]), deepcopy(pick.choice(ODD))
    key = pick.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    if key == "mcp" or pick.random() < 0.2:  # Other text for `mcp` would be a command to run.
        del holder[key]
    elif isinstance(holder, dict) and isinstance(odd, str) and pick.random() < 0.3:
        holder[odd] = holder.pop(key)
    else:
        holder[key] = odd


def test_a_damaged_file_runs_or_is_rejected_at_a_line(write):
    write("tools.py", "".join(f"def {name}(pet_id: str): ...\n" for name in ("get_pet", "book_visit", "cancel_visit")))
    write("api.json", json.dumps({"openapi": "3.1.0", "paths": {"/rooms": {"get": {}}}}))
    write("listed.json", json.dumps({"tools": [{"name": "list_notes"}]}))
    write("kinds.yaml", "get_*: read")
    pick, started, mock = random.Random(SEED), 0, httpx.MockTransport(lambda _: httpx.Response(204))
    for _ in range(ROUNDS):
        given = deepcopy(WHOLE)
        damage(given, pick)
        Path("agent.yaml").write_text(json.dumps(given, indent=1))
        try:
            verify("agent.yaml")
            with Agent.from_file("agent.yaml", record=False, transport=mock) as desk:
                started += bool(desk.chat("book a visit for pet P-7", "u").text)
        except AgentFileError as error:
            assert error.line, error  # noqa: PT017
        except StalwartError:
            pass
    assert started > ROUNDS / 10
