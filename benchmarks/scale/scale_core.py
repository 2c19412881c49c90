"""The engine's features, at the usual size and at ten times it, on the generated tools of a company that runs vans."""

import json
import os
from itertools import count, islice, product

from harness import case, command, main

from stalwart_agents.guardrails import Guardrail
from stalwart_agents.rollback import rollback

THINGS = ["van", "driver", "route", "parcel", "depot", "invoice", "permit", "tyre", "shift", "toll"]
SORTS = ["city", "night", "cold", "leased", "rural", "spare", "bulk", "express", "return", "partner"]
ASKED = "Please charge 40 to {key}."


def subjects(tools):
    return ["_".join(words) for words in islice(product(SORTS, THINGS, ["record"]), tools // 5)]


def tools(number=50):
    """Five tools a subject, with the arguments and descriptions that a real list has."""

    def tool(name, description, **more):
        key = {"type": "string", "description": f"The id of the {subject.replace('_', ' ')}.", "maxLength": 40}
        schema = {"type": "object", "properties": {"record_id": key, **more}, "required": ["record_id", *more][:2]}
        return {"name": f"{name}_{subject}", "description": description, "input_schema": schema}

    listed = []
    for subject in subjects(number):
        words = subject.replace("_", " ")
        amount = {"type": "number", "minimum": 0, "description": f"How much, in pounds, for the {words}."}
        page = {"type": "object", "properties": {"size": {"type": "integer"}, "cursor": {"type": "string"}}}
        listed += [
            tool("get", f"Look up one {words}. Returns its owner, status and balance."),
            tool(
                "list", f"List each {words} of an account, newest first.", status={"enum": ["open", "shut"]}, page=page
            ),
            tool("charge", f"Charge a fee to a {words}.", amount=amount, note={"type": "string"}),
            tool("refund", f"Give back a fee that was charged to a {words}.", amount=amount),
            tool("send", f"E-mail a summary of the {words}.", to={"type": "string", "format": "email"}),
        ]
    return listed


def sheet(number=50):
    """Three rules and a test a subject."""
    rules, tests = [], []
    for subject in subjects(number):
        rules += [
            {"action": f"charge_{subject}", "allow": True, "when": {"amount_at_most": 50}},
            {"action": f"charge_{subject}", "limit": {"sum": "amount", "at_most": 10**9}},
            {"action": f"send_{subject}", "never": True, "unless": "domain_in(to, ['example.com'])"},
        ]
        tests += [{"call": call(f"charge_{subject}", "R-1", amount=90), "expect": "confirm"}]
    return {"rules": rules, "tests": tests}


def call(tool, key, **more):
    return {"tool": tool, "arguments": {"record_id": key, **more}}


def rail_of(number=50, **options):
    undo = {f"charge_{subject}": {"undo": f"refund_{subject}"} for subject in subjects(number)}
    return Guardrail(tools(number), sheet(number), undo, **{"record": False} | options)


def charge(rail, session, key, tool="charge_city_van_record"):
    """Check and report one allowed write, and give its verdict."""
    context = {"turns": [ASKED.format(key=key)], "session": session, "run": "one"}
    verdict = rail.check_call(call(tool, key, amount=40), context)
    assert verdict.proceed
    rail.ran(verdict, result={"record_id": key, "charged": 40})
    return verdict


def project(folder, number=50):
    (folder / "tools.json").write_text(json.dumps(tools(number)))
    (folder / "rules.yaml").write_text(json.dumps(sheet(number), indent=1))


def traces(folder, number):
    """Write conversations of three calls each: a read, an allowed write, and a write that is asked about."""
    project(folder)
    with (folder / "traces.jsonl").open("w") as file:
        for at in range(number):
            key, subject = f"R-{1000 + at}", subjects(50)[at % 10]
            messages = [{"role": "user", "content": f"Charge 40 to {key}, then refund {at % 30 + 1} of it."}]
            for verb, more in (("get", {}), ("charge", {"amount": 40}), ("refund", {"amount": at % 30 + 1})):
                function = {"name": f"{verb}_{subject}", "arguments": json.dumps({"record_id": key, **more})}
                result = json.dumps({"record_id": key, "status": "open", "history": list(range(at % 40))})
                messages += [
                    {"role": "assistant", "tool_calls": [{"id": verb, "type": "function", "function": function}]},
                    {"role": "tool", "tool_call_id": verb, "content": result},
                ]
            print(json.dumps({"user": f"u-{at % 7}", "messages": messages}), file=file)


def history(number, **options):
    """Make so many decisions, each with its outcome, and give the id of the first."""
    os.environ["STALWART_SECRET"] = "for the benchmark"
    rail = rail_of(**options)
    first, *_ = [charge(rail, f"s-{at // 10}", f"R-{at}").decision_id for at in range(number)]
    rail.close()
    return first


@case("Build a guardrail", "library", "50 tools, 30 rules")
def build(scale, folder):
    listed, rules = tools(50 * scale), sheet(50 * scale)

    def run():
        assert Guardrail(listed, rules, record=False).kinds["get_city_van_record"] == "read"

    yield run


def checking(scale, **options):
    rail, keys = rail_of(50 * scale, **options), (f"R-{at}" for at in count())
    for key in islice(keys, 100 * scale):
        charge(rail, "s", key)
    yield lambda: charge(rail, "s", next(keys))
    rail.close()


@case("Check and report a write", "library, in memory", "50 tools, 100 earlier calls", grows=1)
def check_in_memory(scale, folder):
    yield from checking(scale)


@case("Check and report a write", "library, on SQLite", "50 tools, 100 earlier calls", grows=1)
def check_on_sqlite(scale, folder):
    yield from checking(scale, storage=f"sqlite:///{folder}/runs.db")


@case("Ask, approve and check again", "library", "100 questions waiting", grows=1)
def approve(scale, folder):
    rail, numbers = rail_of(), count()

    def ask():
        at = next(numbers)
        proposed = call("refund_city_van_record", f"R-{at}", amount=9)
        context = {"turns": [f"Refund 9 on R-{at}."], "session": f"s-{at}"}
        return proposed, context, rail.check_call(proposed, context).confirmation

    def run():
        proposed, context, confirmation = ask()
        assert rail.check_call(proposed, context | {"confirmation": rail.approve(confirmation)}).proceed

    for _ in range(100 * scale):
        ask()
    yield run


@case("Take in a result, and ground an id in it", "library", "200 records, 27 kB")
def take_in(scale, folder):
    rail, sessions = rail_of(), count()
    records = [
        {
            "record_id": f"R-{at}",
            "owner": f"u{at}@example.com",
            "balance": at / 4,
            "note": f"Left at gate {at} by van 7.",
        }
        | {"since": "2027-01-04"}
        for at in range(200 * scale)
    ]
    result = json.dumps(records)

    def run():
        context = {"turns": ["Charge 40 to my latest."], "session": f"s-{next(sessions)}"}
        rail.ran(rail.check_call(call("list_city_van_record", "A-1", status="open"), context), result=result)
        assert rail.check_call(call("charge_city_van_record", "R-199", amount=40), context).proceed
        rail.end(context["session"])

    yield run


@case("Make writes, and roll them back", "library", "10 writes")
def undo(scale, folder):
    rail, sessions = rail_of(), count()

    def run():
        session = f"s-{next(sessions)}"
        for at in range(10 * scale):
            charge(rail, session, f"R-{at}")
        assert len(rollback(rail, session, execute=lambda name, arguments: "done").undone) == 10 * scale

    yield run


@case("Start", "`stalwart --help`", "any", grows=1)
def start(scale, folder):
    yield command(folder, "--help")


@case("Draft a sheet", "`stalwart init`", "50 tools")
def draft(scale, folder):
    project(folder, 50 * scale)
    yield command(folder, "init", "tools.json", "--force")


@case("Lint and test a sheet", "`stalwart rules check`", "50 tools, 30 rules, 10 tests")
def lint_and_test(scale, folder):
    project(folder, 50 * scale)
    yield command(folder, "rules", "check")


@case("Replay", "`stalwart replay`", "100 conversations")
def replay(scale, folder):
    traces(folder, 100 * scale)
    yield command(folder, "replay", "traces.jsonl", "--rules", "rules.yaml")


@case("Suggest rules", "`stalwart rules suggest`", "50 conversations")
def suggest(scale, folder):
    traces(folder, 50 * scale)
    yield command(folder, "rules", "suggest", "traces.jsonl", "--rules", "rules.yaml")


@case("Sum the log", "`stalwart report`", "2,000 decisions")
def report(scale, folder):
    history(2000 * scale, record=folder)
    yield command(folder, "report", "--log", folder)


@case("Explain a decision", "`stalwart explain`", "2,000 decisions")
def explain(scale, folder):
    yield command(folder, "explain", history(2000 * scale, record=folder), "--log", folder)


@case("Export the audit trail", "`stalwart audit`", "200 decisions")
def audit(scale, folder):
    history(200 * scale, storage=f"sqlite:///{folder}/runs.db")
    yield command(folder, "audit", "sqlite:///runs.db", "--csv")


if __name__ == "__main__":
    main()
