"""Proofs, hunts, graphs, code checks and forests, at the usual size and at ten times it."""

import json
import random

from harness import case, command, main


def depot(count, *, most=40):
    """Give a sheet of four rules for each of some goods, of which every fifth lacks its `same`, and the tools."""
    schema = {"properties": {"batch_id": {"type": "string"}, "crates": {"type": "integer"}}, "required": ["batch_id"]}
    tools = [{"name": f"{verb}_goods{n}", "inputSchema": schema} for n in range(count) for verb in ("inspect", "ship")]
    rules = [
        {"action": f"ship_goods{n}", **words}
        for n in range(count)
        for words in (
            {"allow": True, "when": f"crates <= {most if n == 0 else 40 + n}"},
            {"after": [f"inspect_goods{n}"], **({"same": ["batch_id"]} if n % 5 else {})},
            {"requires": ["licensed"], "when": {"crates_over": 500}},
            {"limit": {"calls": 3, "per": "user", "within": "1d"}},
        )
    ]
    return {"rules": rules}, tools


def save(folder, **documents):
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document, indent=1), encoding="utf-8")


@case("Hunt a sheet", "library", "20 rules, 1 fault")
def hunt(scale, folder):
    from stalwart_verify.policy import read_policy

    def run():
        findings = read_policy(*depot(5 * scale)).hunt().findings
        assert [finding.rule for finding in findings if finding.fix] == ["after-without-same"] * scale

    yield run


@case("Compare two sheets", "`stalwart rules diff`", "40 rules")
def diff(scale, folder):
    old, tools = depot(10 * scale)
    save(folder, old=old, new=depot(10 * scale, most=39)[0], tools=tools)
    yield command(folder, "rules", "diff", "old.json", "new.json")


def dialogues(count):
    flow = "define flow f{0}\n  user ask {0}\n  if not $member\n    bot refuse\n    stop\n  execute lend_{0}\n"
    return "".join(map(flow.format, range(count)))


@case("Prove Colang, and check the certificate", "library", "50 flows")
def prove(scale, folder):
    from stalwart_verify.colang import verify

    text = dialogues(50 * scale).replace("execute lend_", "execute lend\n  bot done ")

    def run():
        result = verify(text, "lend", "member")
        assert result.status == "UNSAT"
        assert result.certificate.check()

    yield run


@case("Hunt Colang", "`stalwart hunt`", "20 flows, 1 fault")
def hunt_colang(scale, folder):
    (folder / "policy.co").write_text(dialogues(20 * scale).replace("    stop\n", "", scale), encoding="utf-8")
    yield command(folder, "hunt", "policy.co", exits=1)


@case("Verify a graph with its catalogue", "library", "40 nodes, 40 tools")
def graph(scale, folder):
    from stalwart_verify.graphs import verify_graph

    sheet, tools = depot(20 * scale)
    nodes = [{"id": "__start__", "kind": "start"}, {"id": "__end__", "kind": "end"}]
    ways = [("__start__", "model0")]
    for n in range(20 * scale):
        guard = {"guard": "guard"} if n != 7 else {}
        nodes += [{"id": f"model{n}", "kind": "model"}]
        nodes += [{"id": f"tools{n}", "kind": "tools", "tools": [f"inspect_goods{n}", f"ship_goods{n}"], **guard}]
        ways += [(f"model{n}", to) for to in (f"tools{n}", f"model{(n + 1) % (20 * scale)}", "__end__")]
        ways += [(f"tools{n}", f"model{n}")]
    edges = [{"from": source, "to": target} for source, target in ways]
    save(folder, graph={"format": "qls-graph/1", "nodes": nodes, "edges": edges, "guards": [{"id": "guard"}]})

    def run():
        result = verify_graph(folder / "graph.json", catalogue=tools, rules=sheet)
        assert {finding.node for finding in result.findings} == {"tools7"}

    yield run


@case("Check code", "library", "10 files of 100 lines")
def code(scale, folder):
    from stalwart_verify.code import check_code

    tool = (
        'def tool{0}(name):\n    log.info("at %s", name)\n    line = ["lpr", name]\n    return subprocess.run(line)\n'
    )
    for number in range(10 * scale):
        text = "import subprocess\n" + "".join(map(tool.format, range(25)))
        (folder / f"tools{number}.py").write_text(text.replace("(line)", "(name, shell=True)", 1), encoding="utf-8")

    def run():
        assert len(check_code(folder).findings) == 10 * scale

    yield run


@case("Verify a forest", "`stalwart forest`", "20 trees")
def forest(scale, folder):
    import treelite
    from sklearn.ensemble import RandomForestRegressor

    chance = random.Random(0)
    rows = [[chance.uniform(0, 100) for _ in range(4)] for _ in range(500)]
    model = RandomForestRegressor(20 * scale, max_depth=6, random_state=0).fit(rows, [a + b - c for a, b, c, _ in rows])
    (folder / "model.json").write_text(treelite.sklearn.import_model(model).dump_as_json(), encoding="utf-8")
    properties = [
        {"kind": "bound", "region": {"a": [0, 20], "c": [80, 100]}, "at_most": 60},
        {"kind": "robust", "point": [50, 50, 50, 50], "radius": "2%", "tolerance": 30},
    ]
    save(folder, properties={"features": list("abcd"), "properties": properties})
    yield command(folder, "forest", "model.json", "properties.json")


if __name__ == "__main__":
    main()
