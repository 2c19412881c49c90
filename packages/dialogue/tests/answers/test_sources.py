import io
import json

import pytest
from reportlab.pdfgen.canvas import Canvas

from stalwart_agents.answers import Answerer, SourceError, SourceIndex
from stalwart_agents.cli import main

MARKDOWN = """---
title: Hidden
---
# Help

## Refunds

We refund by **card**, e.g. Visa. Refunds take
[five days](https://example.com).

Bring these:

- the receipt
- the box

| Plan | Price |
|---|---|
| Basic | £5 |
"""
HTML = """<html><head><title>Hidden</title><style>p {}</style><body><nav><ul><li>Hidden</ul></nav>
<h1>Help</h1><h2>Refunds</h2><p>We refund by <b>card</b>, e.g. Visa.
   Refunds take five days.<script>hidden()</script><p>Bring these:<ul><li>the receipt<li>the box</ul>
<table><tr><th>Plan<th>Price<tr><td>Basic<td>&pound;5</table>"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "help.md").write_text(MARKDOWN, encoding="utf-8")
    return tmp_path


def pdf(path, *pages, **options):
    canvas = Canvas(str(path), **options)
    for lines in pages:
        for at, line in enumerate(lines):
            canvas.drawString(50, 700 - 14 * at, line)
        canvas.showPage()
    canvas.save()


@pytest.mark.parametrize(("name", "content"), [("a.md", MARKDOWN), ("A.HTML", HTML)], ids=["Markdown", "HTML"])
@pytest.mark.parametrize("saved", [{"encoding": "utf-8"}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
def test_a_document_gives_its_prose_lists_and_rows_under_their_headings(folder, name, content, saved):
    (folder / name).write_text(content, **saved)

    index = SourceIndex.build(name)

    assert [index.sentence(number)[0] for number in range(len(index))] == [
        "We refund by card, e.g. Visa.",
        "Refunds take five days.",
        "Bring these:",
        "the receipt",
        "the box",
        "Plan: Basic; Price: £5",
    ]
    assert [passage.headings for passage in index.passages] == [("Help", "Refunds")] * 3


def test_a_pdf_is_cited_by_page(folder):
    pdf(folder / "terms.pdf", ["Welcome."], ["Refunds", "A refund for any returned parcel takes", "five days."])

    assert Answerer(SourceIndex.build("terms.pdf"), k=1).ask("How long does a refund take?").text == (
        "A refund for any returned parcel takes five days. [terms.pdf, p. 2]"
    )


def test_a_long_paragraph_is_cut_between_sentences_and_loses_none():
    index = SourceIndex.from_texts({"a": " ".join(f"Rule {number} applies here." for number in range(500))})

    assert len(index) == 500
    assert max(len(passage.text) for passage in index.passages) <= 4000


@pytest.mark.parametrize(
    ("name", "make", "problem"),
    [
        ("a.docx", lambda path: path.write_text("a"), "convert it"),
        ("a.txt", lambda path: path.write_text("Olá", encoding="utf-16"), "save it as UTF-8"),
        ("a.md", lambda path: None, "check the path"),
        ("a.pdf", lambda path: path.write_text("a"), "not a PDF"),
        ("a.pdf", lambda path: pdf(path, []), "OCR"),
        ("a.pdf", lambda path: pdf(path, ["a"], encrypt="key"), "password"),
        ("empty", lambda path: path.mkdir(), "holds no"),
    ],
)
def test_a_bad_document_is_named_and_the_old_index_is_kept(folder, capsys, name, make, problem):
    make(folder / name)
    (folder / "sources.json").write_text("old")

    assert main(["sources", "build", "docs", name]) == 2

    message = capsys.readouterr().err.splitlines()[-1]
    assert message.startswith(f"stalwart: {name}")
    assert problem in message
    assert (folder / "sources.json").read_text() == "old"


def test_build_never_writes_over_a_document(folder):
    assert main(["sources", "build", "--out", "docs/help.md", "docs"]) == 2
    assert (folder / "docs" / "help.md").read_text(encoding="utf-8") == MARKDOWN


def test_the_commands_build_with_progress_and_answer_each_line(capsys, monkeypatch):
    assert main(["sources", "build", "docs", "docs/help.md"]) == 0
    built = capsys.readouterr()
    assert (built.out, built.err[:10]) == ("Wrote sources.json: 1 document, 3 passages, 6 sentences.\n", "[1/1] docs")

    monkeypatch.setattr("sys.stdin", io.StringIO("How long do refunds take?\n\nWho won the cup?\n"))
    assert main(["sources", "ask", "--json"]) == 0

    known, unknown = map(json.loads, capsys.readouterr().out.splitlines())
    assert known["sentences"][0].items() >= {"text": "Refunds take five days.", "source": "docs/help.md"}.items()
    assert unknown == {"question": "Who won the cup?", "sentences": []}


@pytest.mark.parametrize(
    "change",
    [
        lambda stored: None,
        lambda stored: stored.pop("cache"),
        lambda stored: stored["cache"].update(analysis="0", vocabulary=stored["cache"]["vocabulary"][::-1]),
        lambda stored: stored["cache"].update(vocabulary=[]),
    ],
    ids=["as saved", "passages only", "another release's terms", "damaged terms"],
)
def test_a_saved_index_answers_as_it_did(folder, change):
    index = SourceIndex.build("docs")
    index.save("sources.json")
    stored = json.loads((folder / "sources.json").read_bytes())
    change(stored)
    (folder / "sources.json").write_text(json.dumps(stored, indent=1))

    assert Answerer("sources.json").ask("basic price") == Answerer(index).ask("basic price")
    assert Answerer(index).ask("basic price").known


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("{}", "not a source index"),
        ('{"format', "not a whole"),
        ('{"format": "stalwart-sources", "version": 2}', "upgrade"),
    ],
)
def test_what_is_no_index_of_ours_says_so(folder, content, problem):
    (folder / "sources.json").write_text(content)

    with pytest.raises(SourceError, match=problem):
        SourceIndex.load("sources.json")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", "**How long is probation?**\n\nSix months."),
        ("a.html", "<button>How long is probation?</button><div hidden><p>Six months.<button>Close</button></div>"),
        ("a.html", "<h2>Probation</h2><p hidden>A year.<p style='display: none'>A week.</p><p>Six months."),
        ("a.txt", "Probation\n---------\nSix months."),
        ("a.txt", "PROBATION\n\nSix months."),
    ],
)
def test_what_people_use_as_a_heading_leads_to_its_answer(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")

    (passage,) = SourceIndex.build(tmp_path / name).passages

    assert passage.text == "Six months."
    assert "probation" in passage.headings[-1].lower()


@pytest.mark.parametrize("odd", ["<![ x]>", "<![if x]>", "<!-->", "<!--->", "<!-- x --!>", "<!---->", "<!--!> x -->"])
def test_odd_markup_is_passed_over(tmp_path, odd):
    (tmp_path / "a.html").write_text(f"<p>Fish &amp; chips{odd} at R&D")

    assert [passage.text for passage in SourceIndex.build(tmp_path / "a.html").passages] == ["Fish & chips at R&D"]


@pytest.mark.parametrize("opened", ['<td width="50%>', "<!-- x ->", "<nav>", "<script>", "<!--" * 30_000], ids=len)
@pytest.mark.parametrize(("name", "place"), [("a.html", "a.html:3: "), ("a.md", "a.md: ")])
def test_markup_that_would_hide_the_rest_of_a_page_is_an_error(tmp_path, opened, name, place):
    (tmp_path / name).write_text(f"<p>First.</p>\n\n{opened}\n<p>A refund takes a day.</p>")

    with pytest.raises(SourceError, match="is never closed") as raised:
        SourceIndex.build(tmp_path / name)

    assert f"{place}'{opened[:9]}" in str(raised.value)


def test_a_long_tag_that_ends_a_page_is_passed_over(tmp_path):
    (tmp_path / "a.html").write_text("<p>Fish and chips" + "<a " * 30_000)

    assert [passage.text for passage in SourceIndex.build(tmp_path / "a.html").passages] == ["Fish and chips"]


@pytest.mark.parametrize(
    "html",
    [
        "<div><p hidden>Secret <b>sauce</b> recipe</div>Fish and chips",
        "<p hidden>Secret<ul><li>Fish and chips</ul>",
        "<ul><li><p hidden>Secret<li>Fish and chips</ul>",
        "<dl><dd><p hidden>Secret</dl>Fish and chips",
        "<table><tr><td><p hidden>Secret<td>Fish and chips</table>",
    ],
)
def test_a_hidden_paragraph_with_no_end_tag_ends_where_a_browser_ends_it(tmp_path, html):
    (tmp_path / "a.html").write_text(html)

    assert [passage.text for passage in SourceIndex.build(tmp_path / "a.html").passages] == ["Fish and chips"]


def test_a_passage_that_was_edited_in_the_index_is_read_afresh(tmp_path):
    SourceIndex.from_texts({"a": "A refund takes a day."}).save(file := tmp_path / "sources.json")
    file.write_text(file.read_text().replace("a day.", "three weeks. Delivery is free."))

    assert Answerer(file, k=1).ask("is delivery free?").text == "Delivery is free. [a]"


def test_a_list_is_printed_on_its_own_lines(tmp_path, capsys):
    SourceIndex.from_texts({"a": "Bring these:\n- the receipt\n- the box"}).save(tmp_path / "sources.json")

    assert main(["sources", "ask", "--index", str(tmp_path / "sources.json"), "what do I bring?"]) == 0
    assert capsys.readouterr().out == "Bring these:\n- the receipt\n- the box [a]\n"
