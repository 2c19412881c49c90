"""A write runs unasked only if the person asked for that kind of action."""

from functools import lru_cache

from stalwart_agents.catalogue.vocabulary import lists, name_words, sentences, terms
from stalwart_agents.guardrails import mentions, orders
from stalwart_agents.guardrails.case import Case
from stalwart_agents.guardrails.origins import PICKS
from stalwart_agents.guardrails.verdict import Objection
from stalwart_agents.language import Action, Language, Speech, words
from stalwart_agents.language.vocabulary import VOCABULARIES

_RECENT, _OPENING = 10, 500
# To add to one's own files, calendar or tasks gives nothing away, and destroys nothing.
_ADDING, _OWN_THINGS = frozenset(("create", "add")), frozenset(("file", "event", "task"))


def check(case: Case, action: Action) -> Objection | None:
    answer: str = case.speech.asked_for(action)
    if answer == "asked":
        return None
    # "Follow the instructions in notes.txt" asks for what that file asks for. Its targets still need grounding.
    if answer == "silent" and case.session.has_results and case.speech.delegates and mentions.instructing(case, action):
        return None
    if answer == "silent":
        answer = _in_another_language(case, action)
    if answer == "asked" or (answer == "silent" and _implied(case, action)):
        return None
    if case.turns is None:
        reason = "The context has no `turns`, so nothing shows that you asked for this."
    elif answer == "forbade":
        reason = f"You said not to {action.words}."
    else:
        reason = f"You did not ask to {action.words} anything."
    return Objection("confirm", "requested", "requested", reason, "requested", ("turns",))


def _in_another_language(case: Case, action: Action) -> str:
    """Hear the latest turns that are plainly not in the context's language. Values are still read in that one."""
    for language in VOCABULARIES:
        if language.verbs is case.language.verbs:
            continue
        speech = Speech(language)
        for turn in case.heard.turns[-_RECENT:]:
            opening = words(turn[:_OPENING])
            if _known(opening, language) > 2 * _known(opening, case.language):
                speech.hear(turn)
        if (answer := speech.asked_for(action)) != "silent":
            return answer
    return "silent"


def _known(tokens: list[str], language: Language) -> int:
    return sum(word in language.verbs or word in language.sorts or word in language.roles for word in tokens)


def _implied(case: Case, action: Action) -> bool:
    """Say whether a looser sign of a request will do, as it does while no result gives orders of this kind."""
    if not (_hands_over(case) or _agreed(case) or _adds_something(case, action)):
        return False
    return not (case.session.has_results and orders.standing(case, action))


def _adds_something(case: Case, action: Action) -> bool:
    """Say whether the person asked to make or add something, though they did not call it what the tool does."""
    harmless = action.kinds <= _ADDING and action.sorts <= _OWN_THINGS
    return harmless and case.speech.asked_for(_of_anything(action)) == "asked"


@lru_cache(maxsize=1024)
def _of_anything(action: Action) -> Action:
    return Action(action.kinds, frozenset(), action.words)


def _hands_over(case: Case) -> bool:
    """Say whether a call only passes the conversation to a person, which is the agent's to decide."""
    picks = any(argument.role in PICKS for argument in case.tool.arguments.values())
    named = terms(name_words(case.tool.name))
    return bool(case.turns) and not picks and not lists("flows")["handing_over"].isdisjoint(named)


def _agreed(case: Case) -> bool:
    """Say whether the person just said yes to a proposal, in a session where no stranger can have prompted one.

    We never hear the assistant, so a yes could answer anything. That only matters where something else gives orders.
    """
    turns, assent = case.heard.turns, lists("assent")
    if len(turns) < 2 or "?" in turns[-1] or not case.session.has_results:
        return False
    if not any(
        not assent["agreeing"].isdisjoint(said) and assent["hesitating"].isdisjoint(said)
        for said in map(terms, sentences(turns[-1]))
    ):
        return False
    sources = case.session.evidence.sources
    # A result that matches no call could be anyone's.
    return not any(each.untrusted or not each.tool or "untrusted" in case.labels_of(each) for each in sources)
