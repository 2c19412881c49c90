"""Reads Markdown, text, HTML and PDF files into passages."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from html.parser import HTMLParser
from itertools import zip_longest
from pathlib import Path

import msgspec
from msgspec.structs import replace

from stalwart_agents.errors import Location
from stalwart_agents.files import MAX_FILE_BYTES, StrPath, read_text
from stalwart_dialogue.answers.errors import SourceError

_PARAGRAPH_BREAK = re.compile(r"\n(?:[^\S\n]*+\n)+")
_ITEM = re.compile(r"(?:[-*•+]|[0-9]{1,3}[.)])\s")
_RULE = re.compile(r"^[ \t]*+[=_~-]{3,}+[ \t]*+$", re.MULTILINE)
_TITLE = re.compile(r"[A-ZÀ-Þ][^\W\d]*+(?:[ &/'-]++[^\W\d]++){0,4}")
_QUESTION = re.compile(r"(?:(?!\. ).){1,300}\?")
_UNSEEN = re.compile(r"display:\s*none")
_FRONT_MATTER = re.compile(r"\A---\n(?:[\w-]+:.*\n)(?:.*\n){0,200}?---\n")
_ODD_COMMENT_END = re.compile(r"(?<=<!--)-?>|(?<!<!)--!>")
_SPACES = re.compile(r"[ \t\r\n\f]+")

_HIDDEN = frozenset(("script", "style", "template", "noscript", "svg", "nav", "title", "select"))
_HIDEABLE = frozenset(("div", "span", "section", "p"))
_HEADINGS = {f"h{level}": level for level in range(1, 7)} | {"dt": 7, "summary": 7}
_BLOCKS = frozenset(
    {"p", "div", "section", "article", "main", "aside", "header", "footer", "blockquote", "pre", "dd", "details", "hr"}
    | {"figure", "figcaption", "caption", "address", "form", "table"}
)
#: A paragraph needs no end tag: it ends where one of these starts or ends.
_ENDS_PARAGRAPH = _BLOCKS.union(_HEADINGS, ("ul", "ol", "li", "dl", "tr", "td", "th", "nav", "menu", "fieldset"))


class Passage(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A paragraph, a list or a table's row. Each of its lines ends a sentence."""

    source: str
    text: str
    #: The headings that it stands under, outermost first.
    headings: tuple[str, ...] = ()
    page: int | None = None


def read_document(path: StrPath) -> list[Passage]:
    reader = READERS.get(Path(path).suffix.lower())
    if not Path(path).exists():
        raise SourceError("cannot be read (No such file or directory): check the path", Location(str(path)))
    if reader is None:
        raise SourceError("is not Markdown, text, HTML or PDF, by its ending: convert it", Location(str(path)))
    return list(reader(Path(path), Path(path).as_posix().encode(errors="replace").decode()))


def files_in(paths: Iterable[StrPath]) -> list[Path]:
    """List each file once. A folder stands for the documents in and below it, except hidden ones."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        files = [path]
        if path.is_dir():
            files = sorted(
                file
                for file in path.rglob("*")
                if file.suffix.lower() in READERS
                and file.is_file()
                and not any(part.startswith(".") for part in file.relative_to(path).parts)
            )
            if not files:
                raise SourceError("holds no Markdown, text, HTML or PDF file: check the path", Location(str(path)))
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def plain_passages(text: str, source: str, page: int | None = None) -> Iterator[Passage]:
    """Cut text at its blank lines. A line's end is a space, unless a list item follows."""
    paragraphs: list[str] = []
    for paragraph in _PARAGRAPH_BREAK.split(_RULE.sub("\n", text.replace("\r\n", "\n"))):
        lines = filter(None, map(str.strip, paragraph.split("\n")))
        paragraphs.append("".join(("\n" if _ITEM.match(line) else " ") + line for line in lines).strip())
    return _with_questions(_with_titles([Passage(source, each, (), page) for each in paragraphs if each]))


def _with_titles(passages: list[Passage]) -> list[Passage]:
    """Let a few bare words, with prose after them, head what follows."""
    kept: list[Passage] = []
    title: tuple[str, ...] = ()
    for passage, following in zip_longest(passages, passages[1:]):
        if following and _TITLE.fullmatch(passage.text) and not _TITLE.fullmatch(following.text):
            title = (passage.text,)
        else:
            kept.append(replace(passage, headings=title))
    return kept


def _with_questions(passages: list[Passage]) -> Iterator[Passage]:
    """Let a question on its own head the passage after it."""
    asked: tuple[str, ...] = ()
    for passage, following in zip_longest(passages, passages[1:]):
        if following and following.headings == passage.headings and _QUESTION.fullmatch(passage.text):
            asked = (passage.text,)
        else:
            yield replace(passage, headings=passage.headings + asked)
            asked = ()


def _text_of(path: Path) -> str:
    text = read_text(path, SourceError)
    if "\0" in text:
        raise SourceError("is not UTF-8 text: save it as UTF-8", Location(str(path)))
    return text


def _text(path: Path, source: str) -> Iterator[Passage]:
    return plain_passages(_text_of(path), source)


def _markdown(path: Path, source: str) -> Iterator[Passage]:
    from markdown_it import MarkdownIt

    html = MarkdownIt().enable("table").render(_FRONT_MATTER.sub("", _text_of(path)))
    return _Html(source, numbered=False).read(html)


def _html(path: Path, source: str) -> Iterator[Passage]:
    return _Html(source, numbered=True).read(_text_of(path))


def _pdf(path: Path, source: str) -> Iterator[Passage]:
    import pypdf

    at = Location(str(path))
    # pypdf logs each fault that it repairs, and Python prints those where nobody listens.
    if not (logger := logging.getLogger("pypdf")).handlers:
        logger.addHandler(logging.NullHandler())
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SourceError(f"is larger than the limit of {MAX_FILE_BYTES >> 20} MB: split it", at)
        pages = [page.extract_text().encode(errors="replace").decode() for page in pypdf.PdfReader(path).pages]
    except SourceError:
        raise
    except OSError as cause:
        raise SourceError(f"cannot be read ({cause.strerror}): check the path", at) from None
    except pypdf.errors.FileNotDecryptedError:
        raise SourceError("is locked with a password: save a copy without one", at) from None
    except Exception as cause:  # noqa: BLE001 - a damaged file raises errors of any type from inside pypdf
        raise SourceError(f"is not a PDF that can be read ({cause}): export it again", at) from None
    if not any(map(str.strip, pages)):
        raise SourceError("has no text, and may be a scan: run it through OCR first", at)
    for number, page in enumerate(pages, 1):
        yield from plain_passages(_with_paragraphs(page), source, number)


def _with_paragraphs(page: str) -> str:
    """Put back a page's paragraph breaks: a line that stops well short, before a capital, ends one."""
    lines = [line.strip() for line in page.splitlines()]
    width = max(map(len, lines), default=0)
    return "".join(
        line + ("\n\n" if len(line) < 0.7 * width and following[:1].isupper() else "\n")
        for line, following in zip(lines, [*lines[1:], ""], strict=False)
    )


class _Html(HTMLParser):
    def __init__(self, source: str, *, numbered: bool) -> None:
        super().__init__()
        #: The file, and whether the HTML's lines are its own.
        self._source, self._numbered = source, numbered
        self._passages: list[Passage] = []
        self._headings: dict[int, str] = {}
        #: The last heading, until a passage follows it.
        self._headed: str | None = None
        self._text: list[str] = []
        #: The tag whose content is not shown, and how deep in tags of its name we are.
        self._hidden, self._hidden_depth = "", 0
        #: That tag as written, and its line.
        self._hiding = "", 0
        self._lists = 0
        #: Where the last button's text starts.
        self._button = 0
        self._preformatted = False
        #: A table's column names, and the cells of the row being read, with whether each is a header.
        self._columns: list[str] = []
        self._cells: list[bool] = []

    def read(self, html: str) -> Iterator[Passage]:
        # The parser misses some ends of comments that a browser accepts, and fails on a `<![` that it does not know.
        # A last tag brings out any text that is held back: `close` would cost the square of an open tag's length.
        self.feed(_ODD_COMMENT_END.sub(" -->", html).replace("<![", "<! [") + "<br>")
        if self._hidden not in ("", "p") or self.rawdata:
            what, line = self._hiding if self._hidden else (self.rawdata, self.getpos()[0])
            at = Location(self._source, line if self._numbered else None)
            raise SourceError(f"{what[:40]!r} is never closed, which hides all that follows: close it", at)
        self._flush()
        return _with_questions(self._passages)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._hidden == "p" and tag in _ENDS_PARAGRAPH:
            self._hidden = ""
        marked = any(name == "hidden" or (name == "style" and _UNSEEN.search(value or "")) for name, value in attrs)
        if self._hidden:
            self._hidden_depth += tag == self._hidden
        elif tag in _HIDDEN or (tag in _HIDEABLE and marked and not self._after_question()):
            self._hidden, self._hidden_depth = tag, 1
            self._hiding = self.get_starttag_text() or tag, self.getpos()[0]
        elif tag in ("ul", "ol"):
            # A list stays with the paragraph that introduces it.
            before = self._passages[-1] if self._passages and not self._taken(keep=True) else None
            if before and before.text.endswith(":") and before.headings == tuple(self._headings.values()):
                self._text = [self._passages.pop().text]
            self._lists += 1
        elif tag in ("td", "th"):
            self._cells.append(tag == "th")
            self._text.append("\0")
        else:
            self._boundary(tag)
            self._preformatted |= tag == "pre"
            self._button = len(self._text) if tag == "button" else self._button
            if tag == "table":
                self._columns = []

    def handle_endtag(self, tag: str) -> None:
        if self._hidden == "p" and tag != "p" and tag in _ENDS_PARAGRAPH:
            self._hidden = ""
        if self._hidden:
            self._hidden_depth -= tag == self._hidden
            self._hidden = self._hidden if self._hidden_depth else ""
        elif tag in _HEADINGS and not self._cells:
            level = _HEADINGS[tag]
            self._headings = {above: text for above, text in self._headings.items() if above < level}
            if heading := self._taken().replace("\n", " "):
                self._headings[level] = self._headed = heading
        elif tag == "button":
            # Of a page's buttons, only one that unfolds an answer says anything.
            if not "".join(self._text[self._button :]).strip().endswith("?"):
                del self._text[self._button :]
            self._button = len(self._text)
        elif tag in ("ul", "ol"):
            self._lists = max(self._lists - 1, 0)
            self._boundary("p")
        else:
            self._boundary(tag)
            self._preformatted &= tag != "pre"

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._text.append(data if self._preformatted else _SPACES.sub(" ", data))

    def _after_question(self) -> bool:
        """Say whether a question was just read, whose answer may be folded away until it is clicked."""
        last = self._passages[-1].text if self._passages else ""
        before = "".join(self._text[-4:]).strip() or (last if self._headed is None else self._headed)
        return before.endswith("?")

    def _boundary(self, tag: str) -> None:
        if tag in ("tr", "table"):
            self._flush()
        elif tag in ("li", "br") or tag in _BLOCKS or tag in _HEADINGS:
            if self._cells:
                self._text.append(" ")
            elif tag in ("li", "br") or (self._lists and tag in _BLOCKS):
                self._text.append("\n")
            else:
                self._flush()

    def _taken(self, keep: bool = False) -> str:
        lines = (line.strip() for line in "".join(self._text).split("\n"))
        self._text = self._text if keep else []
        return "\n".join(filter(None, lines))

    def _flush(self) -> None:
        text = self._taken()
        if self._cells:
            text = self._row([cell.strip() for cell in text.replace("\n", " ").split("\0")[1:]])
        if text:
            self._passages.append(Passage(self._source, text, tuple(self._headings.values())))
            self._headed = None

    def _row(self, cells: list[str]) -> str:
        """Write a row so that it stands alone, each cell after its column's name."""
        headers, self._cells = self._cells, []
        if all(headers):
            self._columns = cells
            return ""
        names = self._columns if len(self._columns) == len(cells) else [""] * len(cells)
        return "; ".join(f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=True) if cell)


READERS: dict[str, Callable[[Path, str], Iterator[Passage]]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), _markdown),
    **dict.fromkeys((".txt", ".text", ".rst"), _text),
    **dict.fromkeys((".html", ".htm"), _html),
    ".pdf": _pdf,
}
