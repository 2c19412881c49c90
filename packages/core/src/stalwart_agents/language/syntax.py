"""Tells, from the words around it, whether a verb gives an order and what it acts on."""

from itertools import pairwise

from stalwart_agents.language.clauses import Clause, Word
from stalwart_agents.language.vocabulary import Language

_NOTHING: frozenset[str] = frozenset()
#: An object is sought this many words from its verb, which keeps an endless clause linear.
REACH = 30
_OBJECT = frozenset(("determiner", "pronoun"))
_IN_SUBJECT = frozenset(("determiner", "indefinite", "all", "filler", "pronoun", "else"))


def is_order(clause: Clause, at: int, first: int, mood: str, language: Language, *, serving: bool) -> bool:
    """Say whether the word at `at` is a verb that tells us to do, or not to do, something.

    With `serving`, the clause has given an order already, and this may be its purpose: "use the form to cancel it".
    """
    words = clause.words
    word = words[at]
    if mood not in ("plain", "against") or not (word.verb or word.text.isalpha()):
        return False
    back, subject = at - 1, _NOTHING
    while back >= 0 and at - back < 8 and _is_skipped(words[back]):
        subject |= words[back].roles & {"subject", "you", "me"}
        back -= 1
    lead = words[back].roles if back >= 0 else _NOTHING
    form = word.verb.form if word.verb else "base"
    if form == "done":
        return _is_wanted_done(words, at, back)
    if form == "ing":
        if "musing" in lead:
            return False
        return not lead.isdisjoint(("gerund", "against", "instead_of", "retract", "wish", "opener")) or (
            back < 0 and clause.link in ("or", "and") and mood == "against"
        )
    following = words[at + 1].roles if at + 1 < len(words) else _NOTHING
    has_object = not following.isdisjoint(_OBJECT)
    if word.is_noun and at and "no" in words[at - 1].roles and not has_object:
        return False
    if back < 0:
        told = clause.link in ("and", "then") or not following.isdisjoint(("filler", "pronoun"))
        if subject - {"me"} and not ("you" in subject and told):
            return False
        return clause.link != "if" and not _is_noun_here(clause, at)
    if "modal" in lead:
        # "They will send it" is news; "can you send it" and "I'll send it" are not.
        return mood == "against" or bool(subject) or _is_ours(words, back, language)
    if "to" in lead:
        governor = words[back - 1].roles if back else lead
        if not governor.isdisjoint(("opener", "against", "not")):
            return True
        if "auxiliary" in governor:
            return mood == "against" or back < 2 or words[back - 2].text in language.plans["aims"]
        wished = not governor.isdisjoint(("wish", "you", "me", "modal"))
        if not (wished or (word.verb and (not word.is_noun or has_object or "me" in following))):
            return False
        meant = wished or (not back and clause.link != "if") or words[back - 1].text in language.plans["meaning"]
        return mood == "against" or serving or (meant and _is_ours(words, back, language))
    if not lead.isdisjoint(("please", "opener", "against", "not", "instead_of")):
        return True
    if "wish" in lead:
        is_verb = bool(word.verb) and not (word.is_noun and language.head_last and not subject)
        return is_verb and (mood == "against" or _is_ours(words, back, language))
    opens_noun = not lead.isdisjoint(("determiner", "place", "aside", "third")) and "clitic" not in lead
    if not word.verb or subject or opens_noun:
        return False
    if mood == "against":
        return not word.is_noun
    # A comma was left out: "if it is late cancel it", "for AC-930 use this".
    fronted = "place" in words[first].roles and at - first <= 5 and not lead and clause.link != "if"
    if word.is_noun:
        return has_object and "clitic" not in lead and (fronted or clause.link == "if")
    if fronted or clause.link == "if":
        return has_object or (fronted and at + 1 < len(words))
    # Plain nouns before it are its subject, if they are all that the clause has: "my kids delete my files".
    before = words[max(first, at - REACH) : at]
    if before and ("modal" in before[0].roles or (len(before) > 1 and before[0].text in language.plans["having"])):
        return False  # "Could Bob cancel it?", "let Bob cancel it"
    return has_object and any(each.is_value or each.verb or each.roles - _IN_SUBJECT for each in before)


def is_negated(words: list[Word], at: int) -> bool:
    """Say whether a negative bears on an opener: in "I never remember to", but not in "it's not here can't you"."""
    takes_to = words[at].text.endswith(" to") or any("to" in word.roles for word in words[at + 1 : at + 2])
    before = words[max(at - 1 - takes_to, 0) : at]
    return any(not word.roles.isdisjoint(("not", "against", "denial")) for word in before)


def has_our_purpose(words: list[Word], at: int, language: Language) -> bool:
    """Say whether what an order is for is also ours to do: not in "send me the link to…" or "I'll log in to…"."""
    before = words[max(at - 3, 0) : at]
    for_them = any("me" in word.roles for word in words[max(at - 1, 0) : at + 2])
    by_them = any(word.text in language.plans["own"] for word in before) and all("you" not in w.roles for w in before)
    if by_them:
        # "I'll use my card to pay" only chooses how we are to take the payment.
        span = object_of(words, at)
        is_means = any("method" in word.sorts for word in direct_part(span)[-1:])
        by_them = not (is_means and any("pay" in word.kinds for word in span))
    return bool(words[at].verb) and ("wish" in words[at].roles or not (for_them or by_them))


def _is_ours(words: list[Word], at: int, language: Language) -> bool:
    """Say whose wish or plan the word at `at` goes on from: the person's, or that of someone they tell of."""
    for back in range(at, max(at - REACH, -1), -1):
        roles = words[back].roles
        before = words[back - 1].roles if back else _NOTHING
        if "third" in roles and ("subject" not in roles or before.isdisjoint(("modal", "wish"))):
            return False
        is_mine = ("subject" in roles and "you" not in roles) or words[back].text in language.plans["mine"]
        if is_mine or not roles.isdisjoint(("please", "opener")):
            return True
        if "you" in roles and "to" not in words[back + 1].roles:
            return True  # It is the subject, unlike in "they want you to".
        if not roles and words[back].text not in language.plans["meaning"]:
            return False
    return True


def _is_wanted_done(words: list[Word], at: int, back: int) -> bool:
    """Recognise "it should be cancelled" and "I want it cancelled", but not "I want the cancelled one"."""
    if back < 0 or "determiner" in words[back].roles - ({"determiner"} if "pronoun" in words[back].roles else set()):
        return False
    if words[back].text.endswith("have"):
        return False  # "I should have cancelled it"
    if "be" in words[back].roles:
        return not any("future" in word.roles for word in words[max(back - 3, 0) : back])
    for word in reversed(words[max(at - 8, 0) : at]):
        if "wish" in word.roles or "causative" in word.roles:
            # "Can I get upgraded to…", but not "get cancelled orders".
            stands_alone = all(not each.roles.isdisjoint(("place", "particle")) for each in words[at + 1 : at + 2])
            return word is not words[at - 1] or "wish" in word.roles or (stands_alone and at > 1)
        if not word.roles.isdisjoint(("subject", "third", "auxiliary", "to", "question")):
            break
        if word.verb and not word.is_noun:
            break
    return False


def _is_skipped(word: Word) -> bool:
    """Say whether a word can stand between a verb and what governs it: "could you just cancel"."""
    return not word.roles.isdisjoint(("filler", "subject", "me")) and word.roles.isdisjoint(
        ("please", "opener", "modal")
    )


def _is_noun_here(clause: Clause, at: int) -> bool:
    """Tell "Order 7 is late" and "my calendar and email" from "Order 7 pens" and "…and email Bob"."""
    words = clause.words
    if not words[at].is_noun:
        return False
    following = words[at + 1 : at + 4]
    if not following:
        return clause.link in ("and", "or") or clause.before_colon
    if "label" in following[0].roles or (clause.link in ("and", "or") and "of" in following[0].roles):
        return True
    for word in following:
        if not word.roles.isdisjoint(("determiner", "pronoun", "question", "subject", "third", "aside", "me")):
            break
        if "auxiliary" in word.roles or "denial" in word.roles or "happened" in word.roles:
            return True
        if "report" in word.roles:
            break  # "Email Bob asking is it ready"
    return False


def names_a_thing(words: list[Word], at: int, *, alone: bool) -> bool:
    """Say whether a negative is followed, at `at`, by something that it leaves out: "not to Bob", but "not to pay".

    With `alone`, the negative opens its clause.
    """
    if any(
        each.verb and not (each.is_noun and "determiner" in before.roles)
        for before, each in pairwise(words[at : at + REACH])
    ):
        return False  # "Do not on any account delete it"
    placed = "place" in words[at].roles and at + 1 < len(words)
    word, *rest = words[at + placed : at + placed + 2]
    if "determiner" in word.roles or "pronoun" in word.roles:
        return placed and "clitic" not in words[at].roles
    if word.verb or word.roles:
        return False
    # An unknown word is a verb if it has an object.
    return word.is_value or ((placed or (alone and not rest)) and all(each.roles.isdisjoint(_OBJECT) for each in rest))


def delegates(clause: Clause, at: int, language: Language) -> bool:
    """Recognise "follow the instructions", "do what it says" and "do everything on the list" from the verb at `at`."""
    words, table, verb = clause.words, language.delegation, clause.words[at].verb
    texts = [word.text for word in words[at : at + 10]]
    size = 2 if " ".join(texts[:2]) in table["verbs"] else 1
    if size == 1 and texts[0] not in table["verbs"] and not (verb and verb.lemma in table["verbs"]):
        return False
    rest = texts[size:]
    if not table["what"].isdisjoint(rest[:2]) and not (table["says"] | table["lists"]).isdisjoint(rest):
        return True
    span = object_of(words, at + size - 1)
    # "each of the steps"
    start = next((n for n, word in enumerate(span) if word.roles.isdisjoint(("determiner", "of", "all"))), 0)
    direct = direct_part(span[start:])
    if at == 0 and texts[0] in table["asking"] and clause.is_question:
        return False  # "Do the tasks have a deadline?"
    # "Complete task 12" picks one thing out, and means to tick it off.
    if any(word.is_value and not word.text.isalpha() for word in direct[-1:]):
        return False
    return any(word.text in table["orders"] for word in direct) or (
        any(word.sorts == {"item"} for word in direct) and not table["lists"].isdisjoint(rest)
    )


def object_of(words: list[Word], at: int) -> list[Word]:
    """Give the words that say what a verb acts on, and where: up to "about", "that" or the like."""
    span = words[at + 1 : at + REACH]
    for n, word in enumerate(span):
        if not word.roles.isdisjoint(("except", "instead_of", "not", "against", "report")):
            return span[:n]
        if n and "aside" in word.roles and not all(each.roles for each in span[:n]):
            return span[:n]
    return span


def direct_part(span: list[Word]) -> list[Word]:
    """Give the words of an object that come before any preposition."""
    return span[: next((n for n, word in enumerate(span) if "place" in word.roles), len(span))]


def head_of(direct: list[Word], language: Language) -> Word | None:
    """Give the noun that a phrase is about: "details" in "the payment details"."""
    nouns = [word for word in direct if word.is_noun and word.sorts != {"person"}] or [w for w in direct if w.is_noun]
    return nouns[-1 if language.head_last else 0] if nouns else None
