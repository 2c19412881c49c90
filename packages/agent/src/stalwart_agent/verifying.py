"""Checks all that an agent.yaml declares, before it ships: its tools' code, its graph and its dependencies."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from stalwart_agent import registering
from stalwart_agent.declared import AgentFile
from stalwart_agent.graph import describe
from stalwart_agent.loading import load
from stalwart_agent.models import Model
from stalwart_agent.proving import prove
from stalwart_agent.report import VerifyResult
from stalwart_agent.team import Team
from stalwart_agent.tools import catalogue_of
from stalwart_agents import Guardrail, ModelUnavailable, UsageError
from stalwart_agents.files import StrPath
from stalwart_agents.rules.lint import lint as lint_rules
from stalwart_client import Client
from stalwart_dialogue.reader import lint as lint_tools
from stalwart_langgraph import atomic
from stalwart_langgraph.graphs import replay_witness
from stalwart_verify import graphs
from stalwart_verify.code import check_code, check_dependencies
from stalwart_verify.code.files import source_files
from stalwart_verify.findings import Finding, Hunt, Undecided
from stalwart_verify.graphs import GraphFinding, GraphResult

_SOURCES = (".yaml", ".yml", ".py", ".co", ".toml", ".lock")
_UNSEEN = "could not check: this server's tools are not known: use --fetch, or give its `listing` or its `tools`"


def export(path: StrPath, out: StrPath, *, fetch: bool = False) -> Path:
    """Write the graph that an agent.yaml builds, as the verifier reads it, and give the file written."""
    with closing(load(path, fetch=fetch)) as declared:
        return write(out, declared.graph())


def verify(
    path: StrPath,
    *,
    keep: StrPath | None = None,
    dependencies: StrPath | None = None,
    advisories: StrPath | None = None,
    replay: bool = False,
    fetch: bool = False,
    client: Client | None = None,
) -> VerifyResult:
    """Check the agents that a file declares. No tool is called, and no model.

    Args:
        keep: a folder for the graph, the catalogue, the findings, the page and the certificate.
        dependencies: requirements.txt, pyproject.toml, uv.lock or poetry.lock, to hold against known advisories.
        advisories: a folder or zip of OSV advisories. Without it, pip-audit is asked.
        replay: run each graph finding's path on the agents' own graph, with every tool a stub.
        fetch: as for `load`.
        client: gets the catalogue, if the gate holds, and the scan, under the first agent's name.

    Raises:
        AgentFileError: the file says something that cannot be read.
        HunterUnavailable: the graph could not be verified, so nothing was checked.
    """
    if advisories is not None and dependencies is None:
        raise UsageError("`advisories` are for a lock file: name one as `dependencies`")
    declared = load(path, fetch=fetch)
    declared.close()
    rail = Guardrail(catalogue_of(declared.tools), declared.rulebook, record=False)
    team = _without_models(declared, rail)
    graph = prove(team.description, rail.policy)
    others = {"source file": check_code(code)} if (code := _code(declared)) else {}
    if dependencies is not None:
        others["package"] = check_dependencies(dependencies, advisories=advisories)
    if declared.unseen:
        unseen = tuple(Undecided(message=_UNSEEN, location=at) for at in declared.unseen)
        others["MCP server"] = Hunt(file=declared.file, findings=(), undecided=unseen, gate="low")
    hunts = [graph, *others.values()]
    counts = {"agent": len(declared.agents), "tool": len(declared.tools), "rule": len(rail.policy.rules)}
    result = VerifyResult(
        file=declared.file,
        lints=list(_lints(team)),
        findings=[_finding(each, team if replay else None) for hunt in hunts for each in hunt.findings],
        scan={
            "checked": counts | {noun: hunt.asked for noun, hunt in others.items()},
            "undecided": [f"{each.location}: {each.message}" for hunt in hunts for each in hunt.undecided],
            "idle": list(_idle(graph)),
            "assumptions": list(graph.assumptions),
        },
        gate_failed=not all(hunt.passed for hunt in hunts),
        graph=graph,
        others=tuple(others.values()),
    )
    if keep is not None:
        _keep(Path(keep), declared, result, graph)
    if client is not None:
        if declared.tools and not result.gate_failed:
            registering.register(client, team.entry, rail.catalogue, declared.rulebook, ours=False)
        client.record_scan(_as_one(declared.file, hunts), team.entry)
    return result


def write(out: StrPath, content: object) -> Path:
    """Write text as it is, and anything else as JSON."""
    file = Path(out)
    if file.suffix.lower() in _SOURCES:
        raise UsageError(f"{file} looks like one of your own files, so it was not written over: name another")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content, indent=2) + "\n", encoding="utf-8")
    except OSError as cause:
        raise UsageError(f"{file} cannot be written ({cause.strerror}): name another place") from None
    return file


def _without_models(declared: AgentFile, rail: Guardrail) -> Team:
    """Build every team of the file as it would run, which reads its reply rules and its documents too."""
    agents = {name: replace(agent, words=agent.words | {"model": str}) for name, agent in declared.agents.items()}
    team = Team(replace(declared, agents=agents), next(iter(agents)), rail, describe(declared, rail.policy))
    team.declared = declared
    return team


def _code(declared: AgentFile) -> list[Path]:
    folder = declared.path.parent
    beside = [folder] if declared.code is None and any(source_files(folder, lambda _: None)) else []
    return [*declared.modules.values(), *(declared.code or beside)]


def _lints(team: Team) -> Iterator[str]:
    declared, rail = team.declared, team.rail
    yield from (str(each) for each in lint_rules(rail.policy) if each.code != "no-undo")
    yield from map(str, lint_tools(rail.catalogue, language=team.voice.language))
    models = {name: agent for name, agent in declared.agents.items() if "model" in agent.words}
    for name, agent in models.items():
        try:
            Model(agent.words["model"])
        except ModelUnavailable as error:
            yield f"{declared.file}:{agent.line}: agent '{name}': {error}"
    if team.voice.writer == "model" and not models:
        yield "`replies` has `composer: model`, but no agent has a `model`, so the phrasings are the reply"
    listed = dict.fromkeys(tool for agent in declared.agents.values() for tool in agent.tools)
    if idle := [name for name in listed if declared.tools[name].call is None]:
        yield f"nothing runs these tools, so `Agent` will not start until each has a source: {', '.join(idle)}"


def _idle(result: GraphResult) -> Iterator[str]:
    """Name the rules that held only because nothing in the graph is of their sort."""
    graph = result.graph
    reached = {tool for node in graph.nodes for tool in node.tools}
    if not any(node.privilege == "high" for node in graph.nodes):
        yield "QG010: no agent has `privilege: high`"
    undos = {tool.undo for tool in graph.tools if tool.name in reached and tool.undo}
    if not undos:
        yield "QG018: no tool declares an `undo`"
    yield from (
        f"{rule.name}: no agent lists its tools" for rule in graph.rules if not (reached | undos) & {*rule.tools}
    )


def _finding(finding: Finding, team: Team | None) -> dict[str, Any]:
    if not isinstance(finding, GraphFinding):
        at = finding.location
        return {"rule": finding.rule, "severity": finding.severity, "message": finding.message} | {
            "tool": None,
            "file": at.file,
            "line": at.line,
        }
    found = finding.to_dict() | {"route": " -> ".join(map(str, finding.path))}
    if team is not None:
        replay = replay_witness(atomic(team.graph) if team.declared.runs == "atomic" else team.graph, finding)
        found["replay"] = {"reproduced": replay.reproduced, "reason": replay.reason, "calls": list(replay.calls)}
    return found


def _keep(folder: Path, declared: AgentFile, result: VerifyResult, graph: GraphResult) -> None:
    write(folder / f"{declared.path.stem}.graph.json", declared.graph())
    write(folder / "catalogue.json", declared.catalogue())
    write(folder / "findings.json", result.to_dict())
    write(folder / "findings.sarif", result.sarif)
    write(folder / "graph.html", graphs.page_of(graph, result.others))
    certificate = folder / "certificate.json"
    certificate.unlink(missing_ok=True)  # An earlier run's must not vouch for this graph.
    if graph.certificate is not None:
        graph.certificate.save(certificate)


def _as_one(file: str, hunts: list[Hunt]) -> Hunt:
    findings = tuple(each for hunt in hunts for each in hunt.findings)
    undecided = tuple(each for hunt in hunts for each in hunt.undecided)
    return Hunt(file=file, findings=findings, undecided=undecided, asked=sum(hunt.asked for hunt in hunts), gate="low")
