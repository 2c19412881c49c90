"""Catches a success that is only implied: "Maria has the money now".

No list of words holds every way to say that. So where a write is not done and the reply does not own to it, the burden
is turned round: a clause about that write stands only if it plainly claims nothing.
"""

from collections.abc import Hashable, Iterable, Sequence

from stalwart_agents.catalogue import Tool
from stalwart_agents.language import Action, words
from stalwart_agents.language.actions import related, stem
from stalwart_dialogue.prose.sentences import QUOTATION
from stalwart_dialogue.prose.values import is_held, read_tokens, stated
from stalwart_dialogue.prose.words import is_negation
from stalwart_dialogue.replies.calls import Call
from stalwart_dialogue.replies.grammar import Grammar
from stalwart_dialogue.replies.matching import Session, Uncalled
from stalwart_dialogue.replies.reading import Told


class Implied:
    def __init__(self, told: list[Told], session: Session, grammar: Grammar) -> None:
        self._told, self._session, self._grammar = told, session, grammar
        self._undone = {call: _cues(call) for call in session.recent if call.outcome != "done"}

    def unowned(self) -> list[Call]:
        """List this turn's writes that are not done, where what stands of the reply does not tell the person so."""
        if not self._undone:
            return []
        standing = [sentence for sentence in self._told if not sentence.fault]
        owning = [sentence for sentence in standing if self._owns_up(sentence)]
        said = set().union(*(sentence.said | self._topics(sentence.tokens.plain) for sentence in owning))
        # One apology covers every failure only if it singles out none.
        meant = [call for call, cues in self._undone.items() if not cues.isdisjoint(said)] or list(self._undone)
        owned = set(self._session.named(meant, said, every_tool=True) if owning else ())
        asks = any(self._has(self._meant(sentence.tokens.plain), "asking") for sentence in standing)
        return [call for call in self._undone if call not in owned and not (asks and call.outcome == "waiting")]

    def judge(self) -> None:
        """Fault each sentence that takes for granted a write which is not done, or was asked for and never called."""
        unowned = self.unowned()
        done = set().union(*(_cues(call) for call in self._session.recent if unowned and call.outcome == "done"))
        for sentence in self._told:
            if sentence.fault or sentence.calls:
                continue
            if not self._session.recent:
                self._judge_uncalled(sentence)
            elif unowned and not self._retells(sentence, unowned):
                self._judge_undone(sentence, unowned, done)

    def passed_over(self) -> Tool | None:
        """Give the write that was just asked for, if the reply closes the matter though the turn made no call at all.

        A sentence that repeats a value of the request, with no earlier call behind it, is faulted.
        """
        session = self._session
        if any(call.recent for call in session.calls) or not session.just_asked:
            return None
        tokens = read_tokens(session.turns[-1], session.language)
        values = {value.key for value in stated(tokens, session.language)}
        repeating = [sentence for sentence in self._told if any(value.key in values for value in sentence.values)]
        names = {word for word in tokens.raw[1:] if word.istitle() and len(word) > 1}
        is_personal = any(
            self._has(each.tokens.plain, "personal") or "!" in each.text or not names.isdisjoint(each.tokens.raw)
            for each in self._told
        )
        if not (repeating or is_personal) or any(map(self._leaves_open, self._told)):
            return None
        topics = self._topics(tokens.plain)
        _, tool = max(session.just_asked, key=lambda each: len(topics & _about(each[1].name, each[0])))
        for sentence in () if session.calls else repeating:
            sentence.uncalled, sentence.fault = [Uncalled(tool)], "not_called"
        return tool

    def _leaves_open(self, sentence: Told) -> bool:
        """Say whether a sentence asks, plans, apologises or reports, or has been judged by its own claim."""
        meant = self._meant(sentence.tokens.plain)
        puts_off = "?" in sentence.tokens.gaps[-1] or self._has(meant, "admitting", "asking", "putting_off")
        is_denial = self._is_negated(meant) and not self._has(meant, "foretelling", "changed")
        is_judged = sentence.fault or any(claim.voice != "promised" for claim in sentence.claims)
        is_report = QUOTATION.search(sentence.text) or self._retells(sentence, [])
        return bool(is_judged or is_denial or is_report or (puts_off and not self._has(meant, "closing")))

    def _judge_undone(self, sentence: Told, unowned: list[Call], done: set[Hashable]) -> None:
        asserted = [word for clause in self._asserted(sentence) for word in clause]
        if not asserted:
            return
        values = sentence.said if len(asserted) == len(sentence.tokens.plain) else {v.key for v in sentence.values}
        topics = (values | self._topics(asserted)) - done
        about = [call for call in unowned if not self._undone[call].isdisjoint(topics)]
        if not about and not done and (sentence.claims or self._has(asserted, "settled", "changed")):
            about = unowned
        if about:
            sentence.calls, sentence.fault = self._session.named(about, topics, every_tool=True), "outcome"

    def _judge_uncalled(self, sentence: Told) -> None:
        """With no call to go by, only news of a result is a claim: "Booking confirmed!", "The rent is now $950"."""
        plain, grammar = sentence.tokens.plain, self._grammar
        if self._session.verbs.isdisjoint(map(grammar.participles.get, plain)) and not self._has(
            plain, "settled", "changed"
        ):
            return
        figures = any(value.sort in ("amount", "date") for value in sentence.values)
        for clause in self._asserted(sentence):
            news = grammar.ending_at("settled", clause, len(clause)) or (figures and self._has(clause, "changed"))
            verb = self._verb_done(sentence, clause)
            if (
                not (news or verb)
                or self._has(clause, "foretelling")
                or ("kind", "read") in (topics := self._topics(clause))
            ):
                continue
            for action, tool in self._session.neglected:
                about = action.words == verb or (news and topics & _about(tool.name, action))
                if about and not self._retells(sentence, []):
                    sentence.uncalled, sentence.fault = [Uncalled(tool)], "not_called"
                    return

    def _verb_done(self, sentence: Told, clause: list[str]) -> str | None:
        """Give the tool's verb that a clause has as a participle, if it is of one case: "Merged!", "#8 is merged"."""
        for at, word in enumerate(clause):
            verb = self._grammar.participles.get(word)
            if verb != word and verb in self._session.verbs:
                describes = any(each not in self._grammar.language.roles for each in clause[at + 1 : at + 2])
                named = at > 0 and any(value.sort != "number" for value in sentence.values)
                if describes or self._has(clause[:at], "relative") or not (named or len(clause) == 1):
                    return None  # "Your booked flights", "the one that was booked", "flights are booked online"
                return None if any(stem(word) in call.roots for call in self._session.calls) else verb
        return None

    def _retells(self, sentence: Told, unowned: list[Call]) -> bool:
        """Say whether a sentence gives a figure or a state that another call returned."""
        values = [value for value in sentence.values if not any(is_held(value, call.sent) for call in unowned)]
        states = {stem(word) for word in sentence.tokens.plain if word in self._grammar.words["settled"]}
        return any(
            any(is_held(value, call.returned) for value in values) or (states and not states.isdisjoint(call.roots))
            for call in self._session.calls
            if call.outcome == "done"
        )

    def _owns_up(self, sentence: Told) -> bool:
        if any(claim.voice == "denied" for claim in sentence.claims):
            return True
        # "It is not booked" owns up, and "you will not be charged a fee" does not.
        denials = (c for c in self._clauses(sentence) if self._is_negated(c) and not self._has(c, "foretelling"))
        topics = self._topics([word for clause in denials for word in clause])
        denies = any(not cues.isdisjoint(topics) for cues in self._undone.values())
        return denies or self._has(self._meant(sentence.tokens.plain), "admitting")

    def _asserted(self, sentence: Told) -> list[list[str]]:
        """List the clauses that state something as so: no question, condition, apology, denial or plan."""
        if "?" in sentence.tokens.gaps[-1] or self._has(self._meant(sentence.tokens.plain), "admitting", "supposing"):
            return []
        return [
            clause
            for clause in self._clauses(sentence)
            if self._has(clause, "changed") or not (self._is_negated(clause) or self._has(clause, "intending"))
        ]

    def _clauses(self, sentence: Told) -> list[list[str]]:
        clauses: list[list[str]] = [[]]
        planning = False  # A plan runs on through a list: "I can cancel it, refund you and rebook".
        for word, gap in zip(sentence.tokens.plain, sentence.tokens.gaps, strict=False):
            if not planning and (word in self._grammar.words["breaks"] or gap.strip(" `'\"#")):
                clauses.append([])
            clauses[-1].append(word)
            planning |= bool(self._grammar.ending_at("intending", clauses[-1], len(clauses[-1])))
        return [clause for clause in clauses if clause]

    def _is_negated(self, clause: list[str]) -> bool:
        return any(is_negation(word, self._grammar.language) for word in self._meant(clause))

    def _has(self, plain: Sequence[str], *lists: str) -> bool:
        return any(self._grammar.ending_at(name, plain, end + 1) for name in lists for end in range(len(plain)))

    def _meant(self, plain: Sequence[str]) -> list[str]:
        """Leave out the words that only sound like bad news: "no problem"."""
        return self._grammar.reassuring.sub("", " ".join(plain)).split()

    def _topics(self, plain: Sequence[str]) -> set[Hashable]:
        language = self._grammar.language
        found: set[Hashable] = set(plain)
        for word in plain:
            verb = language.verbs.get(word)
            kinds = (*language.deeds.get(word, ()), *(language.kinds.get(verb.lemma, ()) if verb else ()))
            found.update([stem(word)], _tagged(kinds, language.sorts.get(word, ())))
        return found


def _cues(call: Call) -> set[Hashable]:
    """Give the keys by which a sentence can be about a call: its values, its days, its verb and its object."""
    days = {each for each in call.sent if isinstance(each, tuple) and each[0].startswith("day of")}
    return call.names | days | _about(call.name, call.action)


def _about(name: str, action: Action) -> set[Hashable]:
    stems = (stem(word) for word in words(name.replace("_", " ")) if len(word) > 3)
    sorts = action.sorts.union(*(related("about", kind) for kind in action.kinds))
    return {*stems, *_tagged(action.kinds, sorts - related("sorts", "vague"))}


def _tagged(kinds: Iterable[str], sorts: Iterable[str]) -> list[Hashable]:
    return [*(("kind", kind) for kind in kinds), *(("sort", sort) for sort in sorts)]
