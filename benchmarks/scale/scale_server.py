"""`stalwart serve` on SQLite, over one connection, at the usual size and at ten times it."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from itertools import count

import httpx
from harness import case, main

from stalwart_agents import Guardrail

STORAGE = "sqlite:///store.db"
TOOLS = '''
def get_chart(pet_id: str):
    """Look up a pet's chart."""
    return {"pet_id": pet_id, "weight": 12}
'''
AGENT = "{ agents: { desk: { tools: [get_chart] } }, tools: [{ python: tools.py }] }"


def clinic(folder, tools=50):
    """Write this many tools and their rules, and give the options that serve them."""
    schema = {"type": "object", "properties": {"pet_id": {"type": "string"}}, "required": ["pet_id"]}
    names = ["get_chart", "book_visit", "delete_chart", *(f"update_form_{n}" for n in range(tools - 3))]
    rules = [{"action": name, "allow": True, "limit": {"calls": 9, "per": "user"}} for name in names[3::3]]
    rules += [{"action": "book_visit", "allow": True}, {"action": "delete_chart", "approver": "vet"}]
    (folder / "tools.json").write_text(json.dumps([{"name": name, "parameters": schema} for name in names]))
    (folder / "rules.yaml").write_text(json.dumps({"rules": rules}))
    return "--rules", "rules.yaml"


def fill(folder, tool, calls):
    """Have another program check calls on the server's database, and give the first decision's id."""
    os.chdir(folder)
    rail = Guardrail("tools.json", "rules.yaml", storage=STORAGE, record=False)
    made = [rail.check_call({"tool": tool, "arguments": {"pet_id": "P-1"}}, {"session": f"s{n}"}) for n in range(calls)]
    rail.close()
    return made[0].decision_id


@contextmanager
def serving(folder, *arguments):
    """Give an operator's client, for which every error status raises."""
    line = [sys.executable, "-m", "stalwart_agents", "serve", *arguments, "--storage", STORAGE, "--port", "0"]
    env = os.environ | {"HOME": str(folder), "QLS_API_KEY": "caller", "QLS_OPERATOR_TOKEN": "operator"}
    with subprocess.Popen(line, cwd=folder, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            with httpx.Client(
                base_url=next(each.split()[-1] for each in process.stderr if each.startswith("Serving")),
                headers={"Authorization": "Bearer operator"},
                event_hooks={"response": [lambda answer: answer.is_error and answer.raise_for_status()]},
                follow_redirects=True,
                trust_env=False,
                timeout=60,
            ) as http:
                yield http
        finally:
            process.kill()


@case("Start, and answer", "`stalwart serve`", "50 tools")
def start(scale, folder):
    options = clinic(folder, 50 * scale)

    def once():
        with serving(folder, *options) as http:
            assert http.get("/v1/agents").json() == ["default"]

    yield once


@case("Check a write, and report it", "HTTP", "50 tools, 10 turns")
def check(scale, folder):
    pets, earlier = (f"P-{n}" for n in count()), [f"Is there parking on day {n}?" for n in range(10 * scale - 1)]
    with serving(folder, *clinic(folder, 50 * scale)) as http:

        def book():
            pet = next(pets)
            said = {"conversation": {"id": pet, "agent": "default", "turns": [*earlier, f"Book a visit for {pet}."]}}
            made = http.post("/v1/tool-checks", json=said | {"tool": "book_visit", "arguments": {"pet_id": pet}}).json()
            assert made["decision"] == "allow", made
            http.post("/v1/outcomes", json=said | {"check": made, "result": [{"room": 2}]})

        yield book


@case("A turn of a thread", "HTTP", "after 10 turns", grows=1)
def chat(scale, folder):
    (folder / "tools.py").write_text(TOOLS)
    (folder / "agent.yaml").write_text(AGENT)
    pets = (f"P-{n}" for n in count(100))
    with serving(folder, "agent.yaml") as http:

        def turn():
            pet = next(pets)
            reply = http.post("/threads/t/chat", json={"text": f"look up the chart of pet {pet}", "user": "u"}).json()
            assert pet in reply["text"], reply

        for _ in range(10 * scale):
            turn()
        yield turn


@case("List what waits", "HTTP", "100 calls")
def approvals(scale, folder):
    options = clinic(folder)
    fill(folder, "delete_chart", 100 * scale)
    with serving(folder, *options) as http:

        def waiting():
            assert len(http.get("/v1/approvals").json()) == 100 * scale

        yield waiting


@case("Chart the decisions, and find the oldest", "console", "500 decisions", grows=1)
def console(scale, folder):
    options = clinic(folder)
    oldest = fill(folder, "get_chart", 500 * scale)
    with serving(folder, *options) as http:
        http.post("/console/sign-in", data={"name": "benchmark", "token": "operator"})

        def look():
            assert "get_chart" in http.get("/console/decisions").text
            assert http.get("/console/decisions/find", params={"id": oldest}).url.path == "/console/decisions/1"

        yield look


if __name__ == "__main__":
    main()
