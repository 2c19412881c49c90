"""`stalwart chat`."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from stalwart_agent.agent import Agent
from stalwart_agent.held import Decision
from stalwart_agents import StalwartError
from stalwart_agents.cli.commands import Parser
from stalwart_agents.cli.output import say, tell, tell_error
from stalwart_client import Client

EXAMPLE = Path(__file__).parents[1] / "example" / "agent.yaml"

_ABOUT = "Talk to an agent in the terminal, one message a line. With no agent.yaml here, it is a bundled shop desk."
_TRY = (
    f"This is the bundled example, {EXAMPLE}. It needs no model and no key. Try:",
    "  list my orders",
    "  refund $15 on order 4411",
    "  refund $900 on order 4411",
    "  charge my card $12 for order 4412 and book a courier for it",
    "  how long does delivery take?",
)
_DECISIONS: dict[str, Decision] = {"approve": "approve", "skip": "skip", "cancel all": "cancel_all"}


def main(argv: list[str]) -> int:
    parser = Parser("stalwart chat", _ABOUT, example="stalwart chat agent.yaml --user u-17")
    parser.add_argument("file", nargs="?", help="the file that declares the agents (default: agent.yaml)")
    parser.add_argument("--name", help="the agent to start with (default: the file's first)")
    parser.add_argument("--user", default="you", help="whose conversation it is (default: %(default)s)")
    parser.add_argument("--example", action="store_true", help="talk to the bundled example")
    options = parser.parse_args(argv)
    if options.example and options.file:
        parser.error("give a file or --example, not both")
    is_example = options.example or not (options.file or Path("agent.yaml").exists())
    if is_example:
        agent = Agent.from_file(EXAMPLE, options.name, record=False, client=Client(storage="memory"))
    else:
        agent = Agent.from_file(options.file or "agent.yaml", options.name)
    opening = [f"This is {agent.name}, with {', '.join(agent.tools) or 'no tools of its own'}. To leave, type exit."]
    for line in _TRY if is_example else opening if sys.stdin.isatty() else ():
        tell(line)
    with agent:
        for waiting in agent.waiting(options.user):
            say(waiting.wording)
        return max((_answer(agent, text, options.user) for text in _messages()), default=0)


def _messages() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from filter(None, (line.removeprefix("\ufeff").strip() for line in sys.stdin))
        return
    with suppress(ImportError):
        import readline  # noqa: F401 - importing it gives `input` editing and history
    with suppress(EOFError):
        while (text := input("> ").strip()).lower() not in ("exit", "quit"):
            yield from filter(None, [text])


def _answer(agent: Agent, text: str, user: str) -> int:
    decision = _DECISIONS.get(text.lower().replace("_", " "))
    try:
        reply = agent.confirm(user, decision) if decision and agent.waiting(user) else agent.chat(text, user)
    except StalwartError as error:
        tell_error(error)
        return 2
    for line in reply.text.split("\n"):
        say(line)
    if any(not each.approvers for each in reply.waiting) and sys.stdin.isatty():
        say("(yes, no, skip, or cancel all)" if reply.waiting[0].tool else "(yes or no)")
    sys.stdout.flush()
    return 0
