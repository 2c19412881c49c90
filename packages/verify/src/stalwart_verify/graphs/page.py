"""One HTML page that draws a graph and marks each finding's path. It has no script, and loads nothing."""

import re
from collections.abc import Sequence
from importlib.resources import files

from stalwart_verify.findings import Hop, Hunt
from stalwart_verify.graphs.drawing import MAX_NODES, Drawing, text
from stalwart_verify.graphs.results import RULES, GraphFinding, GraphResult

_MAX_FINDINGS, _MAX_HOPS = 200, 40
_VIA = {"turn": "in the next turn", "error": "on an error", "handoff": "by a hand-off", "join": "after a join"}
_LEGEND = {"next": "always", "route": "may", "handoff": "hand-off", "error": "on error", "turn": "next turn or store"}


def page_of(result: GraphResult, others: Sequence[Hunt] = ()) -> str:
    """Give the page for a result of `verify_graph`, and for any checks of its code and packages.

    Choosing a finding on it marks that finding's path.
    """
    graph, findings = result.graph, result.findings[:_MAX_FINDINGS]
    drawing = Drawing(graph, findings)
    total = len(result.findings)
    every, passed = total + sum(len(hunt.findings) for hunt in others), all(h.passed for h in (result, *others))
    verdict = f"{_count(every, 'finding')}: {'it may run' if passed else 'it must not run'}"
    verdict = verdict if every else "Not proved" if result.undecided or not passed else "No findings"
    depth = "at any depth" if result.session_steps is None else f"up to {_count(result.session_steps, 'step')}"
    sizes = ((len(graph.nodes), "node"), (len(graph.tools), "tool"), (len(graph.rules), "rule"))
    cards = [_card(number, finding, drawing.marks(number)) for number, finding in enumerate(findings)]
    if total > len(findings):
        cards.append(f"<p>And {total - len(findings)} more, which the text and the SARIF list.</p>")
    if unread := "".join(f"<li>{_prose(each.message)}</li>" for each in result.undecided):
        cards.insert(0, f"<section><h2>What could not be read</h2><ul>{unread}</ul></section>")
    elif not total:
        held = "".join(f"<li><b>{id}</b> {meaning}</li>" for id, meaning in RULES.items())
        cards.append(f'<section class="clean"><h2>On no route is any of these true</h2><ul>{held}</ul></section>')
    beside = [(each.location, each.message) for hunt in others for each in hunt.findings]
    beside += [(each.location, each.message) for hunt in others for each in hunt.undecided]
    if listed := "".join(f"<li>{text(at)}: {_prose(message)}</li>" for at, message in beside[:_MAX_FINDINGS]):
        cards.insert(0, f"<section><h2>In the code and the packages</h2><ul>{listed}</ul></section>")
    legend = "".join(f'<span><i class="{kind}"></i>{meaning}</span>' for kind, meaning in _LEGEND.items())
    if not drawing.whole:
        legend += f"<span>The graph is too large to draw whole: only paths are, up to {MAX_NODES} nodes.</span>"
    assumed = "".join(f"<li>{_prose(each)}</li>" for each in result.assumptions)
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    style += "".join(f"main:has(#pick-{n}:checked) #path-{n}{{display:inline}}" for n in range(len(findings)))
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{text(result.file)}: {_count(every, "finding")}</title>
<style>{style}</style>
<header>
<h1>{text(result.file)}</h1>
<p class="verdict {"passed" if passed else "failed"}">{verdict}</p>
<p>{", ".join(_count(*size) for size in sizes)}. Every route was searched, across turns, {depth}.</p>
</header>
<main>
<div>
{"".join(cards)}
<section><h2>What was assumed</h2><ul>{assumed}</ul></section>
</div>
<figure><figcaption>{legend}</figcaption><div>{"" if drawing.empty else drawing.svg()}</div></figure>
</main>
</html>
"""


def _card(number: int, finding: GraphFinding, marked: bool) -> str:
    hops = [f'<li value="{step}">{_hop(hop)}</li>' for step, hop in enumerate(finding.path, 1)]
    place = text(finding.location)
    if len(hops) > _MAX_HOPS:
        hops[_MAX_HOPS // 2 : -_MAX_HOPS // 2] = [f'<li class="gap">{len(hops) - _MAX_HOPS} more steps</li>']
    return (
        f'<label class="finding"><input type="radio" name="finding" id="pick-{number}"{" checked" * (not number)}>'
        f'<span class="head"><b class="{finding.severity}">{finding.severity}</b><b>{finding.rule}</b>'
        f'<span title="{place}">{place.rpartition("/")[2]}</span></span><p>{_prose(finding.message)}</p>'
        f'<div class="more"><ol>{"".join(hops)}</ol><p>{_prose(finding.advice)}</p>'
        f"{'' if marked else '<p>This path is not in the drawing.</p>'}</div></label>"
    )


def _hop(hop: Hop) -> str:
    call = f" calls <mark>{text(hop.call)}</mark>" if hop.call else ""
    via = f"through the store {text(hop.store)}" if hop.store else _VIA.get(hop.via, "")
    return f"<code>{text(hop.node)}</code>{call} <small>{via}</small>"


def _prose(sentence: str) -> str:
    return re.sub("`([^`]*)`", r"<code>\1</code>", text(sentence))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
