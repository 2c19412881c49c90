"""Checks a Stalwart certificate. One file, the standard library alone; MIT licence.

    python checker.py CERTIFICATE...        exits 0 only when every one is verified

A certificate carries a finite model, a question about it, and evidence for an answer. Nothing in the evidence is
taken on trust: what must be shown is worked out here, from the model and the question.

UNSAT (it cannot happen). The evidence excludes some states at each location. It proves the claim if
  1. no first state is excluded;
  2. every state from which a step meets a goal is excluded;
  3. every state from which a step leads to an excluded state is excluded.
By 1 and 3 no run is ever in an excluded state, so by 2 no run meets a goal, however long it is.

SAT (it can happen). The evidence is a run, which is replayed.

Whether the model is true to the source that it was translated from is outside this check.
"""

import hashlib
import json
import os
import sys
from typing import Any, Literal, NamedTuple

FORMAT = "stalwart-certificate/1"
FALSY = frozenset(["null", "false", "0", '""', "[]", "{}"])
MAX_BYTES = 200_000_000
#: How often a set of states may be split while showing that it is excluded.
MAX_SPLITS = 1_000_000
LIMITS = "The translation from the source to this model is outside this check."

#: The states in which each variable named has one of its listed values.
Cube = dict[str, frozenset[str]]


class Outcome(NamedTuple):
    outcome: Literal["verified", "not_self_contained", "failed"]
    reason: str

    def __bool__(self) -> bool:
        return self.outcome == "verified"


class Edge(NamedTuple):
    source: int
    target: int
    guard: Cube
    assign: Cube
    copy: dict[str, str]
    event: str | None


class Failed(Exception):
    """The certificate is malformed, or its evidence does not show its claim."""


def digest(document: dict[str, Any]) -> str:
    """Give the digest of everything in a certificate but its own digest. It detects damage; it is no signature."""
    body = {key: value for key, value in document.items() if key != "digest"}
    return "sha256:" + hashlib.sha256(json.dumps(body, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def check_file(path: "str | os.PathLike[str]") -> Outcome:
    with open(path, "rb") as file:  # noqa: PTH123 - this file imports as little as it can
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        return Outcome("failed", f"the file is larger than {MAX_BYTES:,} bytes")
    return check_text(data)


def check_text(text: str | bytes) -> Outcome:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError, Failed) as error:
        return Outcome("failed", f"this is not a certificate's JSON: {error}")
    return check(document)


def check(document: Any) -> Outcome:
    """Say whether a certificate's evidence shows its claim."""
    try:
        return _check(document)
    except Failed as error:
        return Outcome("failed", str(error))


def _check(document: Any) -> Outcome:
    _need(type(document) is dict and "format" in document, "this is not a certificate: it has no `format`")
    _need(document["format"] == FORMAT, f"the format is {document['format']!r}, and this checker reads {FORMAT}")
    _need(document.get("claim") in ("UNSAT", "SAT"), "`claim` must be UNSAT or SAT")
    evidence = "invariant" if document["claim"] == "UNSAT" else "trace"
    _object(document, "the certificate", ("format", "claim", "digest"), ("source", "question", "model", evidence))
    try:
        intact = document["digest"] == digest(document)
    except (TypeError, ValueError, RecursionError):
        raise Failed("the certificate holds something that is not JSON") from None
    _need(intact, "the digest does not match: the certificate was changed after it was made")
    for part in ("model", "question", evidence):
        if type(document.get(part)) in (type(None), str):
            return Outcome("not_self_contained", f"the {part} is not in the certificate, so nothing was checked")
    model = Model(document["model"])
    goals = [model.goal(goal) for goal in _list(document["question"], "`question`")]
    _need(goals, "the question asks nothing")
    asked = "; or ".join(_in_words(goal) for goal in document["question"])
    if evidence == "invariant":
        _check_invariant(model, goals, document["invariant"])
        return Outcome("verified", f"UNSAT: in no run of the model does this happen: {asked}. {LIMITS}")
    _check_trace(model, goals, document["trace"])
    return Outcome("verified", f"SAT: in a run of the model this happens: {asked}. {LIMITS}")


class Model:
    """A model, read strictly: an unknown key, variable or value fails."""

    def __init__(self, given: Any) -> None:
        _object(given, "`model`", ("variables", "initial", "edges"))
        self.domains: Cube = {}
        for name, values in _mapping(given["variables"], "`variables`").items():
            self.domains[name] = _values(values, name)
        self.initial = self.cube(given["initial"])
        self.edges = [self._edge(edge) for edge in _list(given["edges"], "`edges`")]
        self.splits = 0
        self.events = self._events()

    def cube(self, given: Any) -> Cube:
        cube = {}
        for name, values in _mapping(given, "a set of states").items():
            cube[name] = _values(values, name)
            if not cube[name] <= self.domain(name):
                raise Failed(f"{name!r} is given a value that it cannot have")
        return cube

    def domain(self, name: Any) -> frozenset[str]:
        if type(name) is not str or name not in self.domains:
            raise Failed(f"the variable {name!r} is not declared")
        return self.domains[name]

    def _edge(self, given: Any) -> Edge:
        _object(given, "an edge", ("from", "to"), ("guard", "assign", "copy", "event", "line"))
        assign, copy = self.cube(given.get("assign", {})), _mapping(given.get("copy", {}), "`copy`")
        for name, other in copy.items():
            _need(name not in assign, f"an edge changes {name!r} twice")
            _need(self.domain(other) <= self.domain(name), f"{name!r} cannot hold every value of {other!r}")
        _need(type(given.get("event", "")) is str, "an event must be text")
        guard = self.cube(given.get("guard", {}))
        return Edge(_number(given["from"]), _number(given["to"]), guard, assign, copy, given.get("event"))

    def _events(self) -> set[str | None]:
        """Give the events of the edges that some path leads to from the start, whatever its guards."""
        leaving: dict[int, list[Edge]] = {}
        for edge in self.edges:
            leaving.setdefault(edge.source, []).append(edge)
        events, waiting = set(), [0]
        while waiting:
            for edge in leaving.pop(waiting.pop(), []):
                events.add(edge.event)
                waiting.append(edge.target)
        return events

    def goal(self, given: Any) -> tuple[str, Cube]:
        """Give a goal's event, and the states from which it must not happen. A goal that says nothing fails."""
        _object(given, "a goal", ("event",), ("when", "falsy"))
        event, states = given["event"], self.cube(given.get("when", {}))
        _need(type(event) is str and event in self.events, f"the question is void: no path leads to {event!r}")
        if "falsy" in given:
            name = given["falsy"]
            falsy = self.domain(name) & FALSY
            states[name] = states.get(name, falsy) & falsy
            _need(states[name], f"the question is void: {name!r} has no falsy value")
        return event, states

    def covered(self, cube: Cube, cubes: list[Cube]) -> bool:
        """Say whether every state of `cube` is in one of `cubes`."""
        waiting = [(cube, cubes)]
        while waiting:
            cube, cubes = waiting.pop()
            if any(self._within(cube, other) for other in cubes):
                continue
            cubes = [other for other in cubes if _meet(cube, other) is not None]
            if not cubes:
                return False
            self.splits += 1
            _need(self.splits <= MAX_SPLITS, "the invariant is too intricate to check")
            # What the first does not cover, the rest must.
            for name, values in cubes[0].items():
                held = cube.get(name, self.domains[name])
                if held - values:
                    waiting.append(({**cube, name: held - values}, cubes[1:]))
                cube = {**cube, name: held & values}
        return True

    def _within(self, cube: Cube, other: Cube) -> bool:
        return all(cube.get(name, self.domains[name]) <= values for name, values in other.items())


def _meet(one: Cube, other: Cube) -> Cube | None:
    """Give the states that are in both, or None if there are none."""
    both = dict(one)
    for name, values in other.items():
        both[name] = both.get(name, values) & values
        if not both[name]:
            return None
    return both


def _before(model: Model, edge: Edge, after: Cube) -> Cube | None:
    """Give the states from which an edge can lead into `after`, or None if there are none."""
    before = dict(edge.guard)
    for name, values in after.items():
        if name in edge.assign:
            if not edge.assign[name] & values:
                return None
            continue
        origin = edge.copy.get(name, name)
        before[origin] = before.get(origin, model.domains[origin]) & values
        if not before[origin]:
            return None
    return before


def _check_invariant(model: Model, goals: list[tuple[str, Cube]], given: Any) -> None:
    excluded: dict[int, list[Cube]] = {}
    for entry in _list(given, "`invariant`"):
        _object(entry, "an entry of `invariant`", ("at", "excluded"))
        excluded.setdefault(_number(entry["at"]), []).extend(map(model.cube, _list(entry["excluded"], "`excluded`")))
    _need(all(_meet(model.initial, cube) is None for cube in excluded.get(0, [])), "a first state is excluded")
    forbidden: dict[str | None, list[Cube]] = {}
    for event, cube in goals:
        forbidden.setdefault(event, []).append(cube)
    listed = {at: {frozenset(cube.items()) for cube in cubes} for at, cubes in excluded.items()}

    def is_excluded(states: Cube | None, at: int) -> bool:
        if states is None or frozenset(states.items()) in listed.get(at, ()):
            return True
        return model.covered(states, excluded.get(at, []))

    for number, edge in enumerate(model.edges):
        for cube in forbidden.get(edge.event, []):
            if not is_excluded(_meet(edge.guard, cube), edge.source):
                raise Failed(f"edge {number} meets a goal from a state that is not excluded")
        for cube in excluded.get(edge.target, []):
            if not is_excluded(_before(model, edge, cube), edge.source):
                raise Failed(f"edge {number} leads to an excluded state from one that is not excluded")


def _check_trace(model: Model, goals: list[tuple[str, Cube]], given: Any) -> None:
    _object(given, "`trace`", ("initial", "moves"))
    state = _chosen(given["initial"], {**model.domains, **model.initial}, "the first state")
    at, met = 0, False
    for number, move in enumerate(_list(given["moves"], "`moves`")):
        _object(move, "a move", ("edge", "chosen"))
        _need(_number(move["edge"]) < len(model.edges), f"move {number} takes an edge that does not exist")
        edge = model.edges[move["edge"]]
        _need(edge.source == at and _holds(edge.guard, state), f"move {number} takes an edge that is not open")
        met = any(event == edge.event and _holds(cube, state) for event, cube in goals)
        copied = {name: state[other] for name, other in edge.copy.items()}
        state.update(copied, **_chosen(move["chosen"], edge.assign, f"move {number}"))
        at = edge.target
    _need(met, "the last move meets no goal")


def _holds(cube: Cube, state: dict[str, str]) -> bool:
    return all(state[name] in values for name, values in cube.items())


def _chosen(given: Any, choices: Cube, what: str) -> dict[str, str]:
    chosen = _mapping(given, what)
    fits = chosen.keys() == choices.keys() and all(type(v) is str and v in choices[n] for n, v in chosen.items())
    _need(fits, f"{what} does not give each variable one of the values open to it")
    return dict(chosen)


def _in_words(goal: dict[str, Any]) -> str:
    terms = [f"{name!r} is {' or '.join(map(repr, values))}" for name, values in goal.get("when", {}).items()]
    terms += [f"{goal['falsy']!r} is falsy"] if "falsy" in goal else []
    return f"{goal['event']!r} starts" + (f" while {' and '.join(terms)}" if terms else "")


def _need(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failed(otherwise)


def _object(given: Any, what: str, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> None:
    for key in _mapping(given, what):
        if key not in required and key not in optional:
            raise Failed(f"{what} has the unknown key {key!r}")
    for key in required:
        if key not in given:
            raise Failed(f"{what} lacks `{key}`")


def _mapping(given: Any, what: str) -> dict[str, Any]:
    if type(given) is not dict:
        raise Failed(f"{what} must be an object")
    return given


def _list(given: Any, what: str) -> list[Any]:
    if type(given) is not list:
        raise Failed(f"{what} must be a list")
    return given


def _values(given: Any, name: str) -> frozenset[str]:
    if type(given) is not list or set(map(type, given)) != {str}:
        raise Failed(f"the values of {name!r} must be a list of one or more texts")
    return frozenset(given)


def _number(given: Any) -> int:
    if type(given) is not int or given < 0:
        raise Failed("locations and edges are numbered from 0")
    return given


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Reject a repeated key, since a reader and this checker might each believe a different one."""
    result = dict(pairs)
    _need(len(result) == len(pairs), "a key is repeated")
    return result


def main(paths: list[str]) -> int:
    """Give 0 when every certificate is verified, 1 when one is not, and 2 when one could not be read."""
    if not paths:
        sys.stderr.write("usage: python checker.py CERTIFICATE...\n")
        return 2
    status = 0
    for path in paths:
        try:
            outcome = check_file(path)
        except OSError as error:
            sys.stderr.write(f"{path}: cannot be read ({error.strerror})\n")
            status = 2
            continue
        line = f"{path}: {outcome.outcome}: {outcome.reason}\n"
        sys.stdout.write(line.encode("ascii", "backslashreplace").decode())
        status = max(status, 0 if outcome else 1)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
