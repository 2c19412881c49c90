"""The reader, learning, wordings, replies, the scanner and answers, at the usual size and at ten times it."""

import json
import random
from itertools import cycle, islice, product

from harness import case, command, main

from stalwart_dialogue.answers import Answerer, SourceIndex
from stalwart_dialogue.learning import Feedback, learn
from stalwart_dialogue.personal import Scanner
from stalwart_dialogue.reader import Reader
from stalwart_dialogue.replies import Attempt, ReplyCheck

KINDS = "harbour garden museum clinic factory school hotel farm studio airport theatre bakery garage library mine"
THINGS = (
    "invoice permit badge locker parcel voucher meter contract sensor pallet crate licence ladder survey lease ledger"
)
VERBS = {"get": "Look up", "cancel": "Cancel", "renew": "Renew", "approve": "Approve", "archive": "Archive"}
NAMES = [(verb, kind, thing) for kind, thing, verb in product(KINDS.split(), THINGS.split(), VERBS)]


def tools(count):
    return [
        {
            "name": f"{verb}_{kind}_{thing}",
            "description": f"{VERBS[verb]} a {kind} {thing}.",
            "inputSchema": {
                "type": "object",
                "properties": {f"{thing}_id": {"type": "string"}},
                "required": [f"{thing}_id"],
            },
        }
        for verb, kind, thing in NAMES[:count]
    ]


def manual(sentences):
    """Write a manual whose words are as uneven as a language's. Its last paragraph alone is about refunds."""
    chance = random.Random(0)
    words = [
        "".join(chance.choices("bdgklmnprt", k=3)) + chance.choice(["ano", "eli", "oku"]) for _ in range(sentences)
    ]
    words[::40] = islice(cycle(["long", "take", "day"]), len(words[::40]))
    drawn = iter(chance.choices(words, [1 / rank for rank in range(1, sentences + 1)], k=12 * sentences))
    lines = (" ".join(islice(drawn, 12)).capitalize() + (". " if at % 5 else ".\n\n") for at in range(sentences))
    return "".join(lines) + "\n\nA refund takes five days."


@case("Build a reader", "library", "100 tools")
def build(scale, folder):
    listed = tools(100 * scale)
    yield lambda: Reader(listed)


@case("Read 20 turns", "library", "100 tools", grows=1)
def read(scale, folder):
    reader = Reader(tools(100 * scale))

    def run():
        for number, (verb, kind, thing) in enumerate(NAMES[:80:4], 4411):
            plan = reader.read(f"Please {VERBS[verb].lower()} {kind} {thing} {number}")
            assert plan.steps[0].selection.tool == f"{verb}_{kind}_{thing}", plan

    yield run


@case("Learn from thumbs", "library", "200 thumbs")
def thumbs(scale, folder):
    listed, frames = (
        tools(20),
        cycle(["show my pass {}", "where is pass {}?", "pass {}, please", "look up harbour permit {}"]),
    )
    meant = cycle(["get_harbour_badge"] * 3 + ["get_harbour_permit"])
    records = [
        Feedback(text=next(frames).format(n), up=False, meant=next(meant), user=str(n)) for n in range(200 * scale)
    ]

    def run():
        assert learn(listed, None, records).added == {"get_harbour_badge": ["pass"]}

    yield run


@case("Search wordings", "`stalwart wordings`", "5 tools")
def wordings(scale, folder):
    (folder / "tools.json").write_text(json.dumps(tools(5 * scale)))
    yield command(folder, "wordings", "--tools", "tools.json")


@case("Check a reply", "library", "3 writes told")
def reply(scale, folder):
    check, numbers = ReplyCheck(tools(20)), range(4411, 4411 + 3 * scale)
    calls = [
        Attempt("cancel_harbour_permit", {"permit_id": f"P-{n}"}, "done" if n > 4411 else "failed") for n in numbers
    ]
    text = "Thanks for waiting. " + " ".join(f"I have cancelled permit P-{n}." for n in numbers)

    def run():
        assert check.check(text, calls, turns=["Cancel all my permits."]).counts == {"outcome": 1}

    yield run


@case("Scan for personal data", "library", "10 kB")
def scan(scale, folder):
    scanner, line = (
        Scanner(),
        "Order {} came to $1,250.00 on 2027-03-01. Write to jo{}@acme.co.uk or call 020 7946 0{}. ",
    )
    text = "".join(line.format(n, n, 100 + n % 900) for n in range(110 * scale))

    def run():
        assert len(scanner.scan(text)) == 220 * scale

    yield run


@case("Index documents", "`stalwart sources build`", "1,000 sentences")
def index(scale, folder):
    (folder / "manual.md").write_text(manual(1000 * scale))
    yield command(folder, "sources", "build", "manual.md")


@case("Answer a question", "library", "5,000 sentences")
def answer(scale, folder):
    answerer = Answerer(SourceIndex.from_texts({"manual": manual(5000 * scale)}), k=1)

    def run():
        assert answerer.ask("How long does a refund take?").text == "A refund takes five days. [manual]"

    yield run


@case("Answer a question", "`stalwart sources ask`", "5,000 sentences")
def ask(scale, folder):
    SourceIndex.from_texts({"manual": manual(5000 * scale)}).save(folder / "sources.json")
    yield command(folder, "sources", "ask", "How long does a refund take?")


if __name__ == "__main__":
    main()
