"""Every example in the docs runs, prints what its page shows, and links to something that exists."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
MANUAL = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
EVERY_PAGE = sorted({*MANUAL, *ROOT.glob("*.md"), *ROOT.glob("examples/**/*.md"), *ROOT.glob("benchmarks/*.md")})


def environment(page):
    """Give the environment that runs a page: the one its `<!-- environment: NAME -->` line names, or the engine's."""
    named = re.search(r"^<!-- environment: (\S+) -->$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return named[1] if named else "core"


def name(page):
    return page.relative_to(ROOT).as_posix()


def follow(page, folder):
    """Follow a page in a process of its own, with a scratch folder and a scratch home."""
    home, scratch = folder / "home", folder / "scratch"
    home.mkdir()
    scratch.mkdir()
    if (ROOT / "examples").exists():
        shutil.copytree(ROOT / "examples", scratch / "examples")
    env = {key: value for key, value in os.environ.items() if not re.match("STALWART_|COLUMNS|FORCE_COLOR", key)}
    path = sysconfig.get_path("scripts") + os.pathsep + env["PATH"]
    env |= {"HOME": str(home), "USERPROFILE": str(home), "PATH": path, "PYTHONUTF8": "1", "PYTHONOPTIMIZE": ""}
    command = [sys.executable, Path(__file__).with_name("run_page.py"), page]
    return subprocess.run(
        command, cwd=scratch, env=env, input="", capture_output=True, encoding="utf-8", timeout=300, check=False
    )


def anchors(page):
    """Give the anchors that GitHub makes of a page's headings."""
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    titles = [tokens[n + 1].children for n, token in enumerate(tokens) if token.type == "heading_open"]
    return {
        re.sub(r"[^\w -]", "", "".join(part.content for part in title).lower()).replace(" ", "-") for title in titles
    }


def broken_links(page):
    for token in MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")):
        for link in filter(None, (child.attrGet("href") or child.attrGet("src") for child in token.children or ())):
            url = urlsplit(link)
            if url.scheme or url.netloc:
                continue
            target = page.parent / unquote(url.path) if url.path else page
            if not target.exists() or (
                url.fragment and target.suffix == ".md" and unquote(url.fragment) not in anchors(target)
            ):
                yield link


@pytest.mark.parametrize(
    "page", [page for page in MANUAL if environment(page) == os.environ.get("DOCS_ENVIRONMENT", "core")], ids=name
)
def test_a_page_does_what_it_says(page, tmp_path):
    done = follow(page, tmp_path)

    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)


def test_every_page_belongs_to_a_distribution():
    assert {environment(page) for page in MANUAL} <= {folder.name for folder in ROOT.glob("packages/*")}


@pytest.mark.parametrize("page", EVERY_PAGE, ids=name)
def test_relative_links_resolve(page):
    assert list(broken_links(page)) == []


def test_the_site_lists_every_page_and_no_link_leaves_it():
    pages = {page.name: page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md")}

    assert set(re.findall(r"[\w-]+\.md", (ROOT / "zensical.toml").read_text(encoding="utf-8"))) == pages.keys()
    assert [name for name, text in pages.items() if "](../" in text] == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `log`, kept\n[a](page.md#the-log-kept) [b](#gone) ![c](gone.png) `[d](code)`", "utf-8")

    assert list(broken_links(page)) == ["#gone", "gone.png"]


@pytest.mark.parametrize(
    ("blocks", "complaint"),
    [
        (["python\nx = 1", "python\nassert x == 1"], None),
        (["python\nx = 1", "python\nassert x == 2"], 'page.md", line 5'),
        (['json title="a.json"\n[1]', "python\nimport json\nassert json.load(open('a.json')) == [1]"], None),
        (["console\n$ stalwart --help > help.txt && seq 5\n1\n2\n…\n5"], None),
        (["console\n$ stalwart --help > help.txt && seq 5\n1\n5"], "does not print"),
        (["console\n$ stalwart no-such-command"], "exits 2, not 0"),
        (["console\n$ stalwart no-such-command  # exits 2"], None),
    ],
)
def test_only_a_wrong_page_fails(blocks, complaint, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("".join(f"```{block}\n```\n" for block in blocks), encoding="utf-8")

    done = follow(page, tmp_path)

    assert (done.returncode != 0) == (complaint is not None), done.stderr
    assert (complaint or "") in done.stderr
