"""The pages in real Chromium."""

import unicodedata
from urllib.parse import urlencode

import pytest

from stalwart_client.router.messages import Content, RuleFile, Scan, ScanFinding, ToolEntry

PAGES = [
    *("", "decisions", "decisions/1", "runs", "session?id=desk/u-8", "projects", "project?name=shop"),
    *("scan?project=shop&number=2", "agents", "agent?name=desk", "catalogue?agent=desk&number=1"),
]
MARKUP = """"'></code></title></svg><img id=planted src=x><script>alert(1)</script>{{7*7}}`<u id=planted>`"""
UNSEEN = "\u202egpj.exe\u200b\x1b[2J\u2066\u3164\U000e0041"

# The least contrast of any text with what is behind it, by WCAG's formula, and the controls that have no name.
AUDIT = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const light = colours => {
    for (const colour of colours) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(c => ((c / 255 + .055) / 1.055) ** 2.4);
    return .2126 * r + .7152 * g + .0722 * b + .05;
  };
  const behind = node => node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
  const hasText = node => [...node.childNodes].some(child => child.nodeType == 3 && child.data.trim());
  const ratios = [...document.querySelectorAll("body *")].filter(node => hasText(node) && node.checkVisibility())
    .map(node => light([getComputedStyle(node).color]) / light(behind(node)));
  return {
    contrast: Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio))),
    dark: light(behind(document.body)) < .2,
    overflow: document.documentElement.scrollWidth - innerWidth,
    nameless: [...document.querySelectorAll("a, button, select, input:not([type=hidden])")]
      .filter(node => !(node.labels?.length || node.ariaLabel || node.textContent.trim())).length,
  };
}"""


@pytest.fixture(scope="module")
def tab(browser, site):
    """A tab that followed a link to the runs, and signed in by keyboard."""
    tab = browser.new_page()
    tab.goto(site.url + "runs")
    tab.get_by_label("Your name").press_sequentially("staff-2")
    tab.keyboard.press("Tab")
    tab.keyboard.type(site.token + "\n")
    tab.wait_for_url(site.url + "runs")
    yield tab
    tab.close()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_every_page_is_legible_fits_and_loads_nothing_from_outside(tab, site, scheme, width):
    requests, complaints = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.emulate_media(color_scheme=scheme)
    tab.set_viewport_size({"width": width, "height": 800})

    for path in PAGES:
        assert tab.goto(site.url + path).status == 200
        found = tab.evaluate(AUDIT)
        assert found.pop("contrast") >= 4.5, path
        assert found == {"dark": scheme == "dark", "overflow": 0, "nameless": 0}, path

    assert site.url + "console.css" in requests
    assert all(url.startswith(site.url) for url in requests)
    assert complaints == []


def test_a_paused_call_is_approved_by_keyboard_alone(tab, site):
    (waiting,) = site.desk.conversation("u-17").waiting()
    tab.goto(f"{site.url}approvals/{waiting.id}")
    stops = []
    for key in ["Tab", "Enter", *["Tab"] * 5]:
        tab.keyboard.press(key)
        stops.append(tab.evaluate("document.activeElement.innerText"))
    assert (stops[0], *stops[-2:]) == ("Skip to the page", "Decline", "Approve as supervisor")

    tab.keyboard.press("Enter")

    assert "Done: issue refund (order id 4411, amount 480)" in tab.get_by_role("status").inner_text()
    assert [call.outcome for call in site.desk.rail.history("desk/u-17")] == ["ran"]


def test_each_button_does_what_it_says(tab, site):
    def press(name, path=None):
        if path is not None:
            tab.goto(site.url + path)
        with tab.expect_navigation():
            tab.get_by_role("button", name=name).click()

    router, (mail,) = site.service.router, site.desk.rail.pending("inbox-90")
    press("Decline", f"approvals/{mail['id']}")
    assert site.desk.rail.status(mail).state == "declined"

    tab.goto(site.url + "session?id=desk/u-8")
    tab.get_by_text("Roll back the latest run").click()
    press("Roll it back")
    assert tab.locator(".pill").all_inner_texts() == ["Cannot be undone", "Undone"]

    tab.goto(site.url + "scan?project=shop&number=2")
    tab.get_by_label("Triage").select_option("False positive")
    press("Save")
    assert router.scans("shop")[1].findings[0].triage == "false-positive"

    press("Restore version 1", "catalogue?agent=desk&number=1")
    press("Revert to none")
    tab.get_by_label("A turn that cannot be read").select_option("ask")
    press("Save settings")
    bundle = router.bundle("desk")
    assert (bundle.version.number, bundle.vocabulary.number, bundle.settings.on_unread) == (1, 0, "ask")


def test_hostile_text_stays_text_and_nothing_in_it_is_invisible(tab, site, guardrail):
    text, router = MARKUP + UNSEEN + "x" * 60, site.service.router
    schema = {"type": "object", "properties": {text: {"type": "string"}}}
    rules = [{"id": text, "action": "*", "approver": text}]
    rail = guardrail(site.storage, [{"name": text, "inputSchema": schema}], rules)
    context = {"turns": ["Go."], "session": text, "user": text}
    first, second = ({"tool": text, "arguments": {text: value}} for value in (text, text + "\0\r\n"))
    token = rail.approve(rail.check_call(first, context).confirmation, by=text + "2", roles=[text])
    allowed = rail.check_call(first, context | {"confirmation": token})
    asked = rail.check_call(second, context)
    router.register(
        MARKUP, Content([ToolEntry(text, text, schema)], [RuleFile(text, "sheet", f"# {MARKUP}\nrules: []")])
    )
    words = dict.fromkeys(("rule", "subject", "message", "file", "fix"), text)
    finding = ScanFinding(severity="high", reproduction=[text], **words)
    scan = router.record_scan(Scan(project=MARKUP, file=text, findings=[finding], undecided=[text]))
    router.triage(MARKUP, scan.findings[0].id, "open", text)
    pages = [
        *((path, {}) for path in ("", "decisions", "runs")),
        *(("decisions/find", {"id": verdict.decision_id}) for verdict in (allowed, asked)),
        ("decisions", {"tool": text}),
        ("session", {"id": text}),
        ("project", {"name": MARKUP}),
        ("scan", {"project": MARKUP, "number": 1}),
        ("agent", {"name": MARKUP}),
        ("catalogue", {"agent": MARKUP, "number": 1}),
    ]
    tab.set_viewport_size({"width": 360, "height": 800})

    for path, query in pages:
        assert tab.goto(f"{site.url}{path}?{urlencode(query)}").status == 200
        shown = tab.locator("html").text_content()
        assert "<img id=planted src=x>" in shown, path
        assert tab.locator("#planted, script").count() == 0, path
        assert {each for each in shown if unicodedata.category(each)[0] == "C" or each == "\u3164"} == {"\n"}, path
        assert tab.evaluate("document.documentElement.scrollWidth") == 360, path

    tab.goto(f"{site.url}approvals/{asked.confirmation['id']}")
    assert r"\u202egpj.exe\u200b\u001b[2J\u2066\u3164\U000e0041" in tab.locator("dd .value").inner_text()
    tab.get_by_role("button", name="Approve as").click()
    assert "Approved" in tab.get_by_role("status").inner_text()


def test_a_clients_session_id_breaks_no_name_beside_it(tab, site, guardrail):
    guardrail(site.storage).check_call({"tool": "list_orders", "arguments": {}}, {"session": "0" * 32})
    tab.set_viewport_size({"width": 1024, "height": 800})
    tab.goto(site.url + "decisions?tool=list_orders")

    lines = tab.locator("tr:has-text('00000000') :is(code, time)").evaluate_all(
        "found => found.map(each => each.getClientRects().length)"
    )

    assert set(lines) == {1}


def test_the_policy_would_stop_a_script_that_got_into_a_page(tab, site):
    tab.goto(site.url)

    ran = tab.evaluate("""() => {
      document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = true"}));
      return window.ran ?? false;
    }""")

    assert ran is False
