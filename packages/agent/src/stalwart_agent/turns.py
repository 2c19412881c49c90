"""An agent's model node, which chooses a run's next step: by the reader first, and by the model only where allowed."""

import logging
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeAlias

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.messages.utils import count_tokens_approximately
from langgraph.graph import END
from langgraph.types import Command, interrupt

from stalwart_agent.declared import Member
from stalwart_agent.graph import model_node, tools_node
from stalwart_agent.models import new_id, tool_call
from stalwart_agent.running import this_turn
from stalwart_agent.state import State, Talk, calls_of_run, transcript_of, turns_of, worth_telling
from stalwart_agent.voice import attempt_of
from stalwart_agents import ModelKeyMissing, ModelUnavailable, RunTooLong
from stalwart_dialogue import reader
from stalwart_dialogue.answers.answerer import MAX_QUESTION
from stalwart_dialogue.reader import Plan
from stalwart_dialogue.reader.context import Context
from stalwart_dialogue.replies import Attempt

if TYPE_CHECKING:
    from stalwart_agent.team import Team

logger = logging.getLogger("stalwart_agents")

#: Starts the name of the tool by which a model hands off.
TRANSFER = "transfer_to_"
Move: TypeAlias = Command[str]

_UNREADABLE = "Your last tool call could not be read, so nothing ran. Make it again, with a JSON object as arguments."
_COMPOSE = (
    "Write the reply to my last message, in the language `{language}`. Below is what was done and found. "
    "State nothing else as done, and copy amounts, dates and identifiers exactly.\n\n{told}"
)
#: How many of the person's latest turns a model is shown, to word a reply.
_TURNS_SHOWN = 4


class RunFailed(Exception):
    """Ends a run that cannot go on. Its text is for the person."""


class NeedsGraph(Exception):
    """A step that was taken directly would pause, or ask a model. It has done nothing yet."""


class Step:
    """One visit to a model node. Each method that gives a `Move` ends the visit."""

    def __init__(self, team: "Team", agent: Member, state: State, session: str, *, direct: bool = False) -> None:
        self._is_direct = direct
        self.team, self.agent, self.session, self.voice = team, agent, session, team.voice
        self.state, self.messages, self.talk = state, state["messages"], Talk.of(state)
        self.run, this_turn().talk = self.talk.run, self.talk
        self.calls = calls_of_run(self.messages)
        self.attempts = [attempt_of(proposed) for proposed in worth_telling(self.calls, self.run)]

    def take(self) -> Move:
        self.run.agent = self.agent.name
        self._count_step()
        if self.run.by == "model":
            return self._by_model()
        if self.run.by == "reader":
            return self._go_on()
        text, listener = str(self.messages[-1].text), self.team.listener
        plan = listener.reader.read(text, self.talk.context, now=datetime.now().astimezone())
        self.run.by, self.run.rated = "reader", listener.rating(text, plan, self.talk.user)
        return self._unread(text, plan) if plan.outcome == "unread" else self._follow(plan)

    def _follow(self, plan: Plan) -> Move:
        if plan.question and plan.question.kind == "confirm" and all(map(self._is_asked_anyway, plan.steps)):
            plan = self.team.listener.reader.confirmed(plan)  # The guardrail's question is the only one needed.
        self.talk.context, self.talk.asked_again = plan.context, False
        if plan.outcome == "declined":
            return self._finish(self.voice.text("declined"))
        if plan.outcome == "unread":
            return self._finish(self.voice.text("refused", reason=plan.reason))
        chosen = [step.selection for step in plan.steps if step.kind == "tool"]
        calls = [{"tool": each.tool, "arguments": each.arguments} for each in chosen]
        self.run.plan, self.run.before = plan, len(self.calls)
        self.run.todo = list(plan.chain) if plan.outcome == "ask" else calls
        return self._begin() if self.run.todo else self._conclude(plan)

    def _begin(self) -> Move:
        """Make a plan's first call, unless the plan cannot be finished: not every write can be undone."""
        at = self.agent.name
        for call in self.run.todo:
            at = at and self._nearest_with(call["tool"], at)
            if not at and self.voice.changes(Attempt(**call)):
                return self._finish(self.voice.text("out_of_reach", tool=call["tool"]), self.voice.text("nothing"))
        self._require_steps(self.run.steps + 2 * len(self.run.todo))
        self._require_budget("calls", len(self.run.todo))
        return self._next_call()

    def _nearest_with(self, tool: str, start: str) -> str:
        """Give the agent that lists a tool and is the fewest hand-offs away; no name if there is none."""
        declared = self.team.declared
        return next((name for name in declared.routes(start) if tool in declared.agents[name].tools), "")

    def _is_asked_anyway(self, step: reader.Step) -> bool:
        """Say whether a step is a write that no rule lets run without this person's own yes."""
        if (tool := step.selection.tool) is None:
            return False
        rules = (bound.rule for bound in self.team.rail.policy.by_tool.get(tool, ()))
        is_write = self.voice.changes(Attempt(tool, step.selection.arguments))
        return is_write and not any(rule.allow or rule.approver for rule in rules)

    def _go_on(self) -> Move:
        """Take the result of the reader's last call."""
        plan, made = self.run.plan, [attempt_of(each) for each in self.calls[self.run.before :]]
        assert plan is not None
        outcome = made[-1].outcome if made else "done"
        if plan.outcome == "ask" and outcome != "done":
            return self._conclude(plan)  # The value could not be looked up, so the person is asked for it.
        if outcome == "unknown":
            raise RunFailed
        skipped = outcome == "declined" and this_turn().skips
        if self.run.todo and (outcome == "done" or skipped):
            return self._next_call()
        results = [
            {"tool": each.tool, "arguments": each.arguments, "result": each.result}
            for each in made
            if each.outcome == "done"
        ]
        left = self.team.listener.reader.answered(plan, results)
        if plan.outcome == "ask":
            return self._follow(left)
        self.talk.context = left.context
        return self._conclude(left)

    def _next_call(self) -> Move:
        name, arguments = self.run.todo[0]["tool"], self.run.todo[0]["arguments"]
        if name not in self.agent.tools:
            if not (owner := self._nearest_with(name, self.agent.name)):
                return self._finish(self.voice.text("out_of_reach", tool=name))
            return self._go(model_node(self.team.declared.routes(self.agent.name)[owner]))
        del self.run.todo[0]
        call = tool_call(name, arguments)
        if self.run.plan is not None and self.run.plan.outcome == "ask":
            self.run.lookups.append(str(call["id"]))
        return self._propose(AIMessage("", id=new_id(), tool_calls=[call]))

    def _conclude(self, plan: Plan) -> Move:
        """End a run of the reader's: with its question, or with what was done and worked out."""
        if plan.question:
            return self._finish(plan.question.text)
        if plan.outcome == "unread":
            return self._finish(self.voice.text("refused", reason=plan.reason))
        if self.run.todo:
            return self._finish(self.voice.text("stopped"))
        sums = [str(step.calculation) for step in plan.steps if step.calculation]
        if self.voice.writer == "model" and self.attempts and not sums and self.team.model_of(self.agent):
            # It needs no more than the person may see, so what the reply rules withhold does not reach it.
            request = _COMPOSE.format(language=self.voice.language.code, told=self._told())
            said = [*turns_of(self.state)[-_TURNS_SHOWN:], request]
            try:
                if text := str(self._ask_model([HumanMessage(each) for each in said], []).text).strip():
                    return self._say(self._checked(text))
            except (ModelKeyMissing, ModelUnavailable, RunFailed) as error:  # The run itself has succeeded.
                logger.warning("the phrasings are the reply, since the model could not write it: %s", error)
        return self._finish(*sums)

    def _unread(self, text: str, plan: Plan) -> Move:
        # Whatever answers this turn comes between the reader's last question and the next turn, which may be a "yes".
        context = Context.from_json(plan.context)
        self.talk.context = Context(context.version, mentions=context.mentions).to_json()
        policy = self.agent.words.get("on_unread") or self.talk.settings.get("on_unread")
        if policy == "answer" and (answerer := self.team.answerer(self.talk.settings, self._write)):
            return self._finish(self.voice.without_banned(answerer.ask(text[:MAX_QUESTION]).text))
        if policy in ("model", "ask") and self.team.model_of(self.agent):
            if self._is_direct:
                raise NeedsGraph
            if policy == "ask" and interrupt({"offer": self.messages[-1].id}) != "approve":
                return self._finish(self.voice.text("not_passed"))
            self.run.by = "model"
            return self._by_model()
        self.talk.context = plan.context
        again = self.talk.asked_again = not self.talk.asked_again
        return self._finish(self.voice.text("again") if again else self.voice.text("refused", reason=plan.reason))

    def _by_model(self) -> Move:
        transcript, offered = transcript_of(self.state), self.team.offered(self.agent)
        message = self._ask_model(transcript, offered)
        while message.invalid_tool_calls:
            self._count_step()
            message = self._ask_model([*transcript, HumanMessage(_UNREADABLE)], offered)
        transfers = {TRANSFER + name: name for name in self.agent.hands_off_to}
        calls = [call for call in message.tool_calls if call["name"] not in transfers]
        if calls:
            if self.run.rated and not self.run.rated["called"] and calls[0]["name"] in self.agent.tools:
                self.run.rated["called"] = calls[0]["name"]
            # A hand-off beside other calls is dropped. The model can make it again, once it has their results.
            return self._propose(
                message if calls == message.tool_calls else AIMessage("", tool_calls=calls, id=new_id())
            )
        if message.tool_calls:
            return self._go(model_node(transfers[message.tool_calls[0]["name"]]))
        if not str(message.text).strip() or (self.voice.writer == "template" and self.attempts):
            return self._finish()
        return self._say(self._checked(str(message.text)))

    def _ask_model(self, messages: list[AnyMessage], tools: list[dict[str, Any]], *, system: bool = True) -> AIMessage:
        model = self.team.model_of(self.agent)
        assert model is not None
        if self._is_direct:
            raise NeedsGraph
        self._require_budget("tokens", 1)
        self._spend("model_calls", 1)
        message = model.ask(self.agent.words.get("system") if system else None, messages, tools)
        usage = message.usage_metadata
        used = usage["total_tokens"] if usage else count_tokens_approximately([*messages, message])
        self.talk.spent["tokens"] = self.talk.spent.get("tokens", 0) + used
        return message

    def _write(self, messages: list[dict[str, str]]) -> str:
        """Be the model that composes an answer from documents."""
        return str(self._ask_model(convert_to_messages(messages), [], system=False).text)  # type: ignore[arg-type]

    def _checked(self, text: str) -> str:
        """Hold what a model wrote to what was done. A refusal that stood is told, with its reason, in any case."""
        if self.voice.checks:
            history = self.team.rail.history(self.session)
            ours = {proposed.key for proposed in self.calls}
            earlier = [record for record in history if record.call_id not in ours]
            now = datetime.now().astimezone()
            return self.voice.check(text, self.attempts, earlier=earlier, turns=turns_of(self.state), now=now).text
        latest = {attempt.tool: attempt for attempt in self.attempts}
        reasons = (attempt.why for attempt in latest.values() if attempt.outcome == "refused")
        return "\n".join([text, *(reason for reason in reasons if reason not in text)])

    def _finish(self, *lines: str) -> Move:
        """End the run with a reply that no model wrote."""
        return self._say(self._told(*lines))

    def _told(self, *lines: str) -> str:
        known = map(attempt_of, self.calls)
        return self.voice.reply([*map(self.voice.line, self.attempts), *lines], known, turns_of(self.state))

    def _say(self, text: str) -> Move:
        self.run.plan = None
        return self._go(END, AIMessage(text, id=new_id()))

    def _propose(self, message: AIMessage) -> Move:
        if kind := self.voice.masked_in([call["args"] for call in message.tool_calls]):
            return self._finish(self.voice.text("masked", kind=kind))
        self._count_step()
        self._spend("calls", len(message.tool_calls))
        self.talk.active = time.time()
        return self._go(tools_node(self.agent.name), message)

    def _go(self, node: str, *messages: BaseMessage) -> Move:
        added = {"messages": list(messages)} if messages else {}
        return Command(goto=node, update={"talk": self.talk.stored(), **added})

    def _count_step(self) -> None:
        self.run.steps += 1
        self._require_steps(self.run.steps)

    def _require_steps(self, steps: int) -> None:
        if steps > self.team.declared.max_steps:
            raise RunTooLong(self.team.declared.max_steps, steps)

    def _spend(self, limit: str, amount: int) -> None:
        self._require_budget(limit, amount)
        self.talk.spent[limit] = self.talk.spent.get(limit, 0) + amount

    def _require_budget(self, limit: str, amount: int) -> None:
        budget, talk = self.team.declared.budget, self.talk
        period = {"turn": str(talk.turns), "day": str(datetime.now(UTC).date())}.get(budget.get("per", ""), "")
        if period != talk.period:
            talk.period, talk.spent = period, {}
        if limit in budget and talk.spent.get(limit, 0) + amount > budget[limit]:
            raise RunFailed(self.voice.text("spent", limit=limit.replace("_", " ")))
