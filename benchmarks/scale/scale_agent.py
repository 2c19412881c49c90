"""An agent and its file, at the usual size and at ten times it."""

import asyncio
import json
import os
import subprocess
import sys
from itertools import count, islice, product

from harness import case, main

from stalwart_agents import Agent, verify

os.environ["LANGSMITH_TRACING"] = "false"

SORTS = "red blue green amber black white small large early late".split()  # noqa: SIM905
THINGS = "kayak canoe tent stove paddle helmet rope lantern trailer bicycle locker wetsuit anchor compass sled".split()  # noqa: SIM905
TOOLS = '''
def get_{0}_{1}({1}_id: str) -> dict:
    """Look up a {0} {1}."""
    return {{"state": "free"}}

@tool(writes=True, undo="return_{0}_{1}")
def rent_{0}_{1}({1}_id: str) -> str:
    """Rent a {0} {1}."""
    return "rented"

@tool(writes=True)
def return_{0}_{1}({1}_id: str) -> None:
    """Return a {0} {1}."""
'''


def project(folder, scale, *, agents=1):
    """Write a team with 30 tools to each unit of scale. Its first agent hands off to all the others."""
    kinds = list(islice(product(SORTS, THINGS), 10 * scale))
    (folder / "tools.py").write_text("from stalwart_agents import tool\n" + "".join(TOOLS.format(*k) for k in kinds))
    team = {
        f"desk{n}": {
            "tools": [f"{verb}_{sort}_{thing}" for sort, thing in kinds[n::agents] for verb in ("get", "rent")]
        }
        for n in range(agents)
    }
    team["desk0"]["hands_off_to"] = list(team)[1:]
    rules = [{"action": f"rent_{sort}_{thing}", "allow": True} for sort, thing in kinds if thing != "canoe"]
    file = folder / "agent.yaml"
    file.write_text(json.dumps({"agents": team, "tools": [{"python": "tools.py"}], "rulebook": {"rules": rules}}))
    return file


def talk(desk, text, expected, user="u"):
    numbers = count(100)

    def turn():
        assert expected in desk.chat(text.format(next(numbers)), user).text

    return turn


@case("Start a team", "library", "3 agents, 30 tools")
def start(scale, folder):
    file = project(folder, scale, agents=3 * scale)
    yield lambda: Agent.from_file(file, record=False).close()


@case("Verify a team", "library", "3 agents, 30 tools")
def verified(scale, folder):
    file = project(folder, scale, agents=3 * scale)

    def run():
        assert verify(file).exit_code == 0

    yield run


@case("A turn that writes", "library", "30 tools", grows=1)
def turn(scale, folder):
    with Agent.from_file(project(folder, scale), record=False) as desk:
        yield talk(desk, "rent the red kayak K-{}", "Done")


@case("A turn and its yes", "library, SQLite", "15 earlier turns", grows=1)
def confirmed(scale, folder):
    with Agent.from_file(project(folder, 1), record=False, storage=f"sqlite:///{folder}/runs.db") as desk:
        read, ask, yes = (
            talk(desk, *each)
            for each in (("show the red tent T-{}", "free"), ("rent the red canoe C-{}", "?"), ("yes", "Done"))
        )
        for _ in range(15 * scale):
            read()
        yield lambda: (ask(), yes())


@case("Turns at once", "`achat`", "10 users")
def together(scale, folder):
    async def everyone(desk):
        replies = await asyncio.gather(*(desk.achat("show the red tent T-7", f"u{n}") for n in range(10 * scale)))
        assert all("free" in reply.text for reply in replies)

    with Agent.from_file(project(folder, 1), record=False) as desk:
        yield lambda: asyncio.run(everyone(desk))


@case("A conversation", "`stalwart chat`", "20 turns")
def chat(scale, folder):
    project(folder, 1)
    said = "".join(f"rent the red kayak K-{n}\n" for n in range(20 * scale))
    line, env = [sys.executable, "-m", "stalwart_agents", "chat"], os.environ | {"HOME": str(folder)}

    def run():
        done = subprocess.run(line, input=said, cwd=folder, env=env, capture_output=True, text=True, check=True)
        assert done.stdout.count("Done") == 20 * scale

    yield run


if __name__ == "__main__":
    main()
