import json
import shutil
import subprocess
from html.parser import HTMLParser
from itertools import combinations, pairwise
from random import Random

import pytest

from stalwart_verify.graphs import END, START, Edge, Graph, Node, page_of, verify_graph
from stalwart_verify.graphs.layout import lay_out

HOSTILE = '"></text></svg><script>alert(1)</script><img src=x>`</code>\u202e\x00'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_hostile_names_stay_text_and_nothing_is_loaded(team):
    document = json.dumps(team(inbox=HOSTILE, file=HOSTILE, assumptions=(HOSTILE,)).to_dict())
    graph = json.loads(document.replace("desk_tools", json.dumps(HOSTILE)[1:-1]))
    html = page_of(verify_graph(graph))

    page, plain = Page(html), Page(page_of(verify_graph(team())))
    assert (page.tags, page.attributes) == (plain.tags, plain.attributes)
    assert not page.tags & {"script", "img", "link", "a"}
    assert not page.attributes & {"src", "href"}
    assert "<script>alert(1)</script>" in page.text
    assert "\u202e" not in html


def test_a_clean_page_says_what_was_shown_and_assumed(team):
    result = verify_graph(team(billing="standard"))
    text = Page(page_of(result)).text
    assert "No findings" in text
    assert all(sentence in text for sentence in result.assumptions)


@pytest.mark.parametrize("at", [3, 2000])
def test_a_large_graph_is_drawn_along_its_paths_if_those_are_short(at):
    ids = [START, *map(str, range(2000)), END]
    nodes = [Node(id=id, kind="step", tools=("pay",) * (id == ids[at])) for id in ids]
    graph = Graph(nodes=tuple(nodes), edges=tuple(Edge(source=one, target=other) for one, other in pairwise(ids)))
    html = page_of(verify_graph(graph))
    assert html.count('<g class="node') == (4 if at == 3 else 0)
    assert "too large to draw whole" in html
    assert len(html) < 30_000


def test_no_two_boxes_overlap():
    for chance in map(Random, range(50)):
        sizes = {str(number): (chance.randint(40, 250), chance.randint(30, 120)) for number in range(12)}
        links = list({(chance.choice([*sizes]), chance.choice([*sizes])): None for _ in range(18)})
        layout = lay_out(sizes, links, "11")
        for one, other in combinations(layout.boxes.values(), 2):
            beside = abs(one.x - other.x) >= (one.width + other.width) / 2
            assert beside or one.y + one.height < other.y or other.y + other.height < one.y
        assert layout.lines.keys() == set(links)


def test_in_a_browser_choosing_a_finding_marks_its_path_alone(team, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("Chromium is not installed")
    # The page's own policy would stop the script that plays the reader.
    reader = """<script>
    const shown = () => [...document.querySelectorAll('.path')].filter(g => getComputedStyle(g).display != 'none')
    const first = shown().map(g => g.id)
    document.querySelectorAll('.finding')[1].click()
    document.title = first + ' then ' + shown().map(g => g.id)
    </script>"""
    html = page_of(verify_graph(team(desk="high", tools=()))).replace("Content-Security-Policy", "none")
    (tmp_path / "page.html").write_text(html + reader, encoding="utf-8")
    options = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path}/profile"]
    command = [browser, *options, "--dump-dom", (tmp_path / "page.html").as_uri()]

    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout

    assert "<title>path-0 then path-1</title>" in shown
