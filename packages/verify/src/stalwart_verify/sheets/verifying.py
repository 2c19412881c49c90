"""Can an action start, if need be after a yes, while a variable is falsy?"""

from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

from stalwart_agents.errors import Location, RuleSheetError, did_you_mean
from stalwart_agents.rules.rulebook import Names
from stalwart_verify.certificate import Certificate
from stalwart_verify.model import Invariant, Trace
from stalwart_verify.results import Profile, Verification
from stalwart_verify.sheets.answers import answer
from stalwart_verify.sheets.calls import Call
from stalwart_verify.sheets.editing import written
from stalwart_verify.sheets.globs import is_glob
from stalwart_verify.sheets.logic import Formula, every, no
from stalwart_verify.sheets.proof import Case, Check, Proof, prove
from stalwart_verify.sheets.questions import Question, read_question
from stalwart_verify.sheets.scenario import Scenario
from stalwart_verify.sheets.sheet import Sheet
from stalwart_verify.sheets.staged import StagedHistory
from stalwart_verify.sheets.summary import ASSUMPTIONS, AnyHistory
from stalwart_verify.sheets.tools import Tools
from stalwart_verify.sheets.witness import Wanted, find

_ASSUMPTIONS = (*ASSUMPTIONS, "This sheet was in force from the session's start, and no call is undone.")


def verify(sheet: Sheet, action: str, variable: str, profile: Profile = "patch") -> Verification:
    """Say whether `action` can start while `variable` is falsy. Text that is no sheet raises `RuleSheetError`."""
    result = partial(Verification, action=action, variable=variable, assumptions=_ASSUMPTIONS)
    tools = Tools(sheet.catalogue, [sheet.book], action)
    if problem := _unknown(action, tools):
        return result(status=None, reason=problem)
    try:
        question = read_question(sheet, tools, action, variable)
    except RuleSheetError as error:
        return result(status=None, reason=f"The variable cannot be read: {error.problem}")
    tools = Tools(sheet.catalogue, [sheet.book, question.book], action)
    asked = set(tools.selected(question.book.rules[-1].selector))
    names = [name for name in tools.named(Names(at=sheet.node.at, patterns=(action,))) if name in asked]
    cases = [_case(sheet, tools, name, question, variable) for name in names]
    # That a tool never starts is an answer only to the question whether it can.
    bars_all = question.rule.get("never") and not {"when", "unless"} & question.rule.keys()
    if not cases or (not bars_all and all(case.history.is_impossible(_starts(case)) for case in cases)):
        cure = "ask about `false` to prove that, or mend the rules that refuse it"
        return result(
            status=None, reason=f"No such call to `{action}` can ever start, so there is nothing to ask: {cure}."
        )

    unproved = [case for case in cases if not case.history.is_impossible(_starts(case), no(case.variable.formula))]
    if not unproved:
        proof = prove(cases)
        if proof is None or not isinstance(proof.evidence, Invariant):
            reason = "z3 finds no such call, but its reasoning is more than a certificate can carry."
            return result(status="STALL", reason=f"{_place(sheet, tools, names[0])}: {reason}")
        reason = f"`{action}` cannot start while `{variable}` is falsy."
        return result(status="UNSAT", reason=reason, certificate=_certificate(proof, sheet, profile))
    for case in unproved:
        if scenario := find(_wanted(sheet, case.tool, question), tools, [sheet, question.patched()], [sheet]):
            at, proof = _place(sheet, tools, case.tool), prove([case]) if profile != "fast" else None
            found = result(
                status="SAT",
                reason=f"`{case.tool}` can start while `{variable}` is falsy: the answer is {scenario.play(sheet)}.",
                location=at,
                witness=scenario.reproduction(),
                certificate=_certificate(proof, sheet, profile)
                if proof and isinstance(proof.evidence, Trace)
                else None,
            )
            return _repaired(found, question) if profile == "patch" else found
    at = _place(sheet, tools, unproved[0].tool)
    reason = (
        f"{at}: the rules for `{unproved[0].tool}` hold a test that we do not model, and no sample shows a way past."
    )
    return result(status="STALL", reason=reason, location=at)


def _unknown(action: str, tools: Tools) -> str | None:
    if tools.catalogue:
        if any(name == action or fnmatchcase(name, action) for name in tools.names):
            return None
        return f"No tool is called `{action}`: {did_you_mean(action, tools.names, 'name a tool of the catalogue.')}"
    if is_glob(action) or any(fnmatchcase(action, pattern) for pattern in tools.patterns):
        return None
    return f"The sheet names no tool `{action}`: {did_you_mean(action, tools.patterns, 'give the tools as well.')}"


def _case(sheet: Sheet, tools: Tools, tool: str, question: Question, variable: str) -> Case:
    history = AnyHistory(tools, admitted_by=sheet.book)
    said = answer(sheet.book, Call(history.world, tools, tool), history)
    rules = [Check(f"the rule {say.rule.name!r} refuses", say.refuses, say.rule.at.line) for say in said.says]
    holds = no(question.is_falsy(said, history))
    is_taken = variable in history.world.slots or variable in history.prerequisites
    return Case(tool, history, rules, Check(f"({variable})" if is_taken else variable, holds))


def _starts(case: Case) -> Formula:
    return every(*(no(rule.formula) for rule in case.rules))


def _wanted(sheet: Sheet, tool: str, question: Question) -> Wanted:
    def claim(staged: StagedHistory) -> Formula:
        said = answer(sheet.book, staged.call, staged)
        return every(no(said.refused), question.is_falsy(said, staged))

    def shows(scenario: Scenario) -> bool:
        return scenario.play(sheet).starts and question.was_falsy(scenario)

    return Wanted(tool=tool, claim=claim, shows=shows)


def _place(sheet: Sheet, tools: Tools, tool: str) -> Location:
    rules = tools.rules(sheet.book, tool)
    return Location(sheet.file, rules[0].at.line if rules else None)


def _certificate(proof: Proof, sheet: Sheet, profile: Profile) -> Certificate | None:
    if profile == "fast":
        return None
    return Certificate(**proof._asdict(), file=sheet.file, source=sheet.text, assumptions=_ASSUMPTIONS)


def _repaired(found: Verification, question: Question) -> Verification:
    again = verify(question.patched(), found.action, found.variable, "proof")
    if again.status != "UNSAT":
        return found
    return replace(
        found,
        corrective_action=f"Add this rule: {written(question.rule)}",
        patched_policy=question.patched().text,
        patched_certificate=again.certificate,
    )
