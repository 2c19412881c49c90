"""Random text, files and values through every way in: only a StalwartError may come out. ROUNDS=2000 runs longer."""

import json
import os
import random
import re
from contextlib import suppress
from datetime import datetime
from io import BytesIO

import pytest
from reportlab.pdfgen.canvas import Canvas

from stalwart_agents.errors import StalwartError, UsageError
from stalwart_dialogue.answers import Answerer, SourceIndex
from stalwart_dialogue.compute import compute
from stalwart_dialogue.learning import Feedback, learn
from stalwart_dialogue.personal import Scanner
from stalwart_dialogue.reader import Plan, Reader, Vocabulary
from stalwart_dialogue.replies import Attempt, ReplyCheck
from stalwart_dialogue.wordings import search_wordings

ROUNDS = int(os.environ.get("ROUNDS", "100"))
NOW = datetime.fromisoformat("2027-03-01T09:00")
WORDS = re.findall(
    r"\S+",
    """
cancel refund charge order orders email saying transfer savings checking weather flights stock list show it that the
my a to from on of and or but not don't yes no please then called for second last one sorry meant I I've have been was
sent refunded cancelled failed done now Ana Paris TX Elm Road tomorrow Friday March next at pm noon twenty half
million dollars euros cents percent total average plus minus times off squared VAT split how many call card IBAN
cancele reembolse o pedido de para não sim reais mil amanhã foi reembolsei
""",
)
VALUES = re.findall(
    r"\S+",
    """
0 1 7 12 -5 4411 2027 9999 0000 1.5 1,250.00 1.250,00 $20 R$ £0.5 20% 5k 1e9 1e-99 2nd 3/4 1/0 31/02/2027 2027-03-01
0001-01-01 9999-12-31T23:59 25:61 7:30pm A-1 #7 @x a@b.co a.txt /a/b https://a.co/?b=1 x^2 a=2 (3,4) [[1,2]] {"a":1}
[[]] {} 4111 1111 +44 GB82WEST12345698765432 529.982.247-25 ２０ ² ½ ٣ ① İ ß ǅ ﬁ é 🙂 ✅ ＠
999999999999999999999999999999999999
""",
)
MARKS = [
    *"  ,.?!:;-+*/()[]{}\"'`“”|#<>%=_\\\n\t",
    "\r\n",
    "\n\n",
    "\n- ",
    "\n| ",
    "\0",
    "\ud800",
    "\u200b",
    "\uffff",
    "\u0301",
]
TAGS = re.findall(
    r"<div hidden>|\S+",
    """
<p> </p> <h1> </h1> <h2> </h2> <ul> </ul> <li> <table> </table> <tr> <td> <th> </td> <pre> <script> </script> <button>
</button> <summary> </summary> <br> <!-- --> <![ <![CDATA[ <? <!x &#0; &#xd800; &amp <div hidden> </div> --- ``` |-|-|
""",
)
SCHEMAS = [
    *({"type": each} for each in ("string", "number", "integer", "boolean", "array", "object", ["null"], [])),
    *({"enum": each} for each in ([], [None], [1, "a"], [[1]], [{}], [True], ["true", "false"], [""], [1.5])),
    *({"type": "string", "format": each} for each in ("date", "time", "date-time", "email")),
    {"type": "array", "items": {"type": "number"}},
    {"type": "array", "items": True},
    {"type": "number", "maximum": 1, "default": 0.5},
    {"type": "object", "properties": {"id": True}, "required": ["id", "other"]},
    {"anyOf": [True, {"$ref": "#"}]},
    {"const": 7},
    True,
]


def text(chance, *more, longest=14):
    pools = [WORDS, WORDS, WORDS, VALUES, MARKS, *more]
    pieces = (chance.choice(chance.choice(pools)) for _ in range(chance.randrange(longest)))
    return "".join(piece + " " * (chance.random() < 0.85) for piece in pieces)


def value(chance, depth=0):
    kind = chance.randrange(3 if depth > 2 else 5)
    if kind == 3:
        return [value(chance, depth + 1) for _ in range(chance.randrange(4))]
    if kind == 4:
        names = chance.sample(["id", "order_id", "amount", "total", "currency", "to", "", "7"], chance.randrange(4))
        return {name: value(chance, depth + 1) for name in names}
    return text(chance, longest=3) if kind else chance.choice([None, True, 0, -1, 2.5, 1e300, float("nan"), 10**400])


def rounds(share=1.0):
    return map(random.Random, range(int(ROUNDS * share)))


@pytest.mark.parametrize("language", ["en", "pt-BR"])
def test_any_conversation_gives_plans_that_can_be_stored(readers, language):
    reader = readers[language]
    for chance in rounds():
        context = None
        for _ in range(4):
            plan = reader.read(f"{chance.choice(WORDS[:9])} " * chance.randrange(2) + text(chance), context, now=NOW)
            calls = plan.chain or [{"tool": step.selection.tool} for step in plan.steps if step.selection.tool]
            with suppress(StalwartError):
                plan = reader.answered(plan, [{**call, "result": value(chance)} for call in calls[:1]])
            assert Plan.from_json(json.loads(json.dumps(plan.to_json(), allow_nan=False))) == plan
            context = plan.context


def test_a_call_that_runs_fits_its_schema_however_odd():
    for chance in rounds(0.3):
        names = chance.sample(["order_id", "amount", "to", "day", "text", "_", "7", "é", "a.b", "limit"], 3)
        schema = {
            "type": "object",
            "properties": {name: chance.choice(SCHEMAS) for name in names},
            "required": names[:2],
        }
        name = chance.choice(["cancel_order", "show_order", "_", "7", "a.b", "the", "order__"])
        reader, context = (
            Reader(
                [{"name": name, "description": text(chance).encode(errors="replace").decode(), "inputSchema": schema}]
            ),
            None,
        )
        for _ in range(6):
            plan = reader.read(f"{name} " * chance.randrange(2) + text(chance), context, now=NOW)
            context = plan.context
            for step in plan.steps if plan.outcome == "run" else ():
                assert step.kind != "tool" or set(names[:2]) <= step.selection.arguments.keys()
        if chance.random() < 0.2:
            with suppress(StalwartError):
                search_wordings(reader.catalogue, {name: [text(chance)]}, language=chance.choice(["en", "pt-BR"]))


def test_a_long_number_beside_a_sign_is_read_at_once(readers):
    assert readers["en"].read(f"hello + {'9' * 36}_").outcome == "unread"


@pytest.mark.parametrize(
    "misuse",
    [
        lambda reader: reader.confirmed(None),
        lambda reader: reader.answered(reader.read("hi"), None),
        lambda reader: Feedback.on("hi", up=True),
        lambda reader: Vocabulary(["haul"]),
        lambda reader: ReplyCheck().check("Done.", None),
    ],
)
def test_an_argument_of_the_wrong_type_is_a_usage_error(readers, misuse):
    with pytest.raises(UsageError):
        misuse(readers["en"])


def test_any_thumbs_give_a_proposal(tools):
    for chance in rounds(0.03):
        records = [Feedback(text=text(chance), up=False, meant="list_orders", user=str(n)) for n in range(20)]

        assert len(learn(tools, None, records).checks) == 5


@pytest.mark.parametrize("language", ["en", "pt-BR"])
def test_any_calculation_has_a_finite_answer_or_none(language):
    signs = ["+", "-", "*", "/", "%", "of", "off", "squared", "(", ")", "total", "average", "plus"]
    for chance in rounds(3):
        said = " ".join(chance.choice(chance.choice([signs, VALUES[:18], VALUES])) for _ in range(chance.randrange(7)))
        with suppress(StalwartError):
            found = compute(chance.choice([said, said, "the total of those"]), language=language, over=value(chance))
            assert found is None or found.value.is_finite()


@pytest.mark.parametrize("language", ["en", "pt-BR"])
def test_any_reply_is_checked_and_a_change_says_so(tools, language):
    check = ReplyCheck(tools, language=language, rules={"banned": ["guarantee*"], "offers": []})
    for chance in rounds():
        arguments = {"order_id": value(chance, 2), "amount": value(chance, 2)}
        outcome = chance.choice(["done", "done", "failed", "waiting"])
        calls = [
            Attempt(chance.choice(["issue_refund", "charge_card", "get_order"]), arguments, outcome, value(chance))
        ]
        reply = text(chance, longest=30)
        with suppress(StalwartError):
            checked = check.check(reply, calls[: chance.randrange(3)], turns=[text(chance)], now=NOW)
            assert (checked.text == reply) or checked.changes


def test_findings_lie_apart_and_in_order_in_any_text():
    scanner = Scanner(["Elm Road"])
    for chance in rounds(3):
        scanned = text(chance, VALUES, longest=30)
        places = [at for finding in scanner.scan(scanned) for at in (finding.start, finding.end)]

        assert [0, *places, len(scanned)] == sorted([0, *places, len(scanned)])


@pytest.mark.parametrize("ending", [".md", ".html", ".txt"])
def test_any_document_is_answered_from_in_its_own_words(tmp_path, ending):
    for chance in rounds(0.4):
        (tmp_path / f"a{ending}").write_bytes(text(chance, TAGS, TAGS, longest=60).encode(errors="replace"))
        with suppress(StalwartError):
            SourceIndex.build(tmp_path / f"a{ending}").save(tmp_path / "index.json")
            answer = Answerer(tmp_path / "index.json", floor=0).ask(text(chance))
            assert all(sentence.text in sentence.passage for sentence in answer.sentences)


def test_any_composed_answer_cites_a_source():
    index = SourceIndex.from_texts({"a": "A refund of $20 takes 5 days. Ana is not in Paris on 1 March."})
    for chance in rounds():
        written = text(chance, ["[1]", "[0]", "[99]"], longest=30)
        answer = Answerer(index, floor=0, composer="compose", model=lambda _, written=written: written).ask("refund")

        assert {sentence.source for sentence in answer.sentences} == {"a"}


@pytest.mark.parametrize("name", ["a.pdf", "a.json"])
def test_a_damaged_pdf_or_index_is_read_or_refused(tmp_path, name):
    pdf = Canvas(file := BytesIO(), pageCompression=0, invariant=True)
    pdf.drawString(72, 700, "A refund takes five days. Delivery is free.")
    pdf.save()
    SourceIndex.from_texts({"a": "A refund takes five days.\n\nDelivery is free."}).save(tmp_path / "whole")
    whole = file.getvalue() if name == "a.pdf" else (tmp_path / "whole").read_bytes()
    for chance in rounds(0.4):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.choice(b"019AQ/ (]\xff")
        (tmp_path / name).write_bytes(damaged)
        with suppress(StalwartError):
            index = (SourceIndex.build if name == "a.pdf" else SourceIndex.load)(tmp_path / name)
            assert Answerer(index, floor=0).ask("refund delivery").text
