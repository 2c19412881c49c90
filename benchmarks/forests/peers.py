"""Puts a query to Veritas, and to HiGHS as a MILP.

A query is split into goals as we split it, each to push a sum of trees over a limit: one for each rival class, and for
monotonicity one for each threshold. Trees that cancel out are dropped; the rest are given once for each of two inputs,
and not paired as ours are. The box prunes the trees, the limit prunes the search, and the first counterexample ends it.
Veritas's goals take turns, as ours do, and HiGHS's run in order. Building a peer's model is not timed.
"""

import time
from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import highspy
import numpy as np
import veritas
from queries import Query
from scipy import sparse

#: A sum must pass its limit by this much. Neither peer can tell a tie from a violation otherwise.
STRICT = 1e-5


class Term(NamedTuple):
    """One of scikit-learn's trees, with a value for each node, and the feature that each node tests."""

    tree: Any
    values: np.ndarray
    features: np.ndarray


class Goal(NamedTuple):
    terms: list[Term]
    low: np.ndarray
    high: np.ndarray
    limit: float


def goals(model: Any, query: Query) -> Iterator[Goal]:
    prop, low, high = query.property, query.low, query.high
    trees = [each.tree_ for each in np.ravel(model.estimators_)]
    boosted, classifies = hasattr(model, "learning_rate"), hasattr(model, "classes_")
    scale, point = model.learning_rate if boosted else 1 / len(trees), query.point[None]
    label = int(model.predict(point)[0]) if classifies else 0
    mine = np.array([2 * label - 1]) if boosted and classifies else np.eye(trees[0].value.shape[2])[label]

    def terms(form: np.ndarray, some: list[Any] = trees) -> list[Term]:
        return [Term(tree, tree.value[:, 0] @ form * scale, tree.feature) for tree in some]

    def change(form: np.ndarray, some: list[Any], feature: int) -> list[Term]:
        """The sum at one input less that at another, whose own copy of the feature comes after all the features."""
        others = [Term(tree, -values, np.where(at == feature, len(low), at)) for tree, values, at in terms(form, some)]
        return [term for pair in zip(terms(form, some), others, strict=True) for term in pair]

    summed = sum(term.values[term.tree.apply(point)[0]] for term in terms(mine))
    raw = model.decision_function if classifies and boosted else model.predict
    base = float(raw(point)[0] * mine[0] - summed) if boosted else 0.0
    if "at_most" in prop:
        yield Goal(terms(mine), low, high, prop["at_most"] - base)
    elif "at_least" in prop:
        least = np.log(prop["at_least"] / (1 - prop["at_least"])) if boosted else prop["at_least"]
        if not np.isnan(least):
            yield Goal(terms(-mine), low, high, base - least)
    elif prop["kind"] == "robust" and not classifies:
        yield from (Goal(terms(sign * mine), low, high, sign * summed + prop["tolerance"]) for sign in (1, -1))
    elif prop["kind"] == "robust" and boosted:
        yield Goal(terms(-mine), low, high, base)
    elif prop["kind"] == "robust":
        for rival in np.argsort(-model.predict_proba(point)[0])[1:]:
            yield Goal(terms(np.eye(len(mine))[rival] - mine), low, high, 0)
    else:
        feature = int(prop["feature"][1:])
        cuts = [tree.threshold[tree.feature == feature] for tree in trees]
        if prop["kind"] == "fair":
            some = [tree for tree, own in zip(trees, cuts, strict=True) if len(own)]
            ends = (np.append(end, end[feature]) for end in (low, high))
            yield Goal(change(mine, some, feature), *ends, prop["tolerance"])
            return
        cuts = [_floor(own) for own in cuts]
        for cut in np.unique(np.concatenate(cuts)):
            if low[feature] <= cut < high[feature]:
                ends = np.column_stack([[low, high], [np.nextafter(cut, np.float32(np.inf))] * 2])
                ends[:, feature] = cut
                some = [tree for tree, own in zip(trees, cuts, strict=True) if cut in own]
                yield Goal(change(mine if prop["direction"] == "increasing" else -mine, some, feature), *ends, 0)


def _floor(thresholds: np.ndarray) -> np.ndarray:
    """Give the last float that goes left."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def ask_veritas(goals: Iterator[Goal], seconds: float, focal: float) -> tuple[str, float]:
    """Give each goal a turn as it comes, and then let those that are left take turns."""
    spent, left = 0.0, deque[Any]()
    while spent < seconds:
        goal = next(goals, None)
        if not goal and not left:
            return "holds", spent
        trees = _addtree(goal) if goal else None
        start = time.process_time()
        if goal:
            config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
            config.ignore_state_when_worse_than = goal.limit + STRICT
            config.stop_when_num_solutions_exceeds, config.focal_eps, config.max_focal_size = 1, focal, 1000
            ends = zip(goal.low.tolist(), np.nextafter(goal.high, np.float32(np.inf)).tolist(), strict=True)
            search, limit = config.get_search(trees, [veritas.Interval(*each) for each in ends]), goal.limit
        else:
            search, limit = left.popleft()
        stop = veritas.StopReason.NONE
        while stop == veritas.StopReason.NONE and time.process_time() - start < 0.02:
            stop = search.steps(20)
        spent += time.process_time() - start
        if search.num_solutions() and search.get_solution(0).output > limit:
            return "violated", spent
        if stop == veritas.StopReason.OUT_OF_MEMORY:
            break
        if stop != veritas.StopReason.NO_MORE_OPEN:
            left.append((search, limit))
    return "undecided", seconds


def _addtree(goal: Goal) -> Any:
    trees = veritas.AddTree(1, veritas.AddTreeType.REGR)
    for tree, values, features in goal.terms:
        theirs, splits = trees.add_tree(), np.nextafter(_floor(tree.threshold), np.float32(np.inf)).tolist()
        left, right, stack = tree.children_left, tree.children_right, [(0, theirs.root())]
        while stack:
            node, at = stack.pop()
            if left[node] < 0:
                theirs.set_leaf_value(at, 0, values[node])
            else:
                theirs.split(at, int(features[node]), splits[node])
                stack += [(left[node], theirs.left(at)), (right[node], theirs.right(at))]
    return trees


def ask_highs(goals: Iterator[Goal], seconds: float) -> tuple[str, float]:
    spent = 0.0
    for goal in goals:
        solver, start = _milp(goal), time.process_time()
        end = start + seconds - spent
        solver.setOptionValue("time_limit", 12 * seconds)  # This one is by the clock, and only a backstop.
        for check in (solver.cbMipInterrupt, solver.cbSimplexInterrupt):
            check.subscribe(lambda event, end=end: event.interrupt(time.process_time() > end))
        solver.run()
        spent += time.process_time() - start
        if spent < seconds and solver.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible:
            return "violated", spent
        if spent >= seconds or solver.getModelStatus() != highspy.HighsModelStatus.kInfeasible:
            return "undecided", seconds
    return "holds", spent


def _milp(goal: Goal) -> highspy.Highs:
    """As in Mišić, Optimization of Tree Ensembles (2020): a binary for each threshold, a share for each leaf."""
    costs: list[float] = []
    below: dict[tuple[int, float], int] = {}
    rows: list[tuple[list[int], list[float], float, float]] = []

    def leaves(term: Term, cuts: np.ndarray, node: int) -> list[int]:
        left, right, feature = term.tree.children_left[node], term.tree.children_right[node], term.features[node]
        if left < 0:
            costs.append(term.values[node])
            return [len(costs) - 1]
        if not goal.low[feature] <= cuts[node] < goal.high[feature]:
            return leaves(term, cuts, left if goal.high[feature] <= cuts[node] else right)
        if (binary := below.setdefault((feature, cuts[node]), len(costs))) == len(costs):
            costs.append(0)
        lefts, rights = leaves(term, cuts, left), leaves(term, cuts, right)
        rows.append(([*lefts, binary], [1] * len(lefts) + [-1], -np.inf, 0))
        rows.append(([*rights, binary], [1] * (len(rights) + 1), -np.inf, 1))
        return lefts + rights

    for term in goal.terms:
        reached = leaves(term, _floor(term.tree.threshold), 0)
        rows.append((reached, [1] * len(reached), 1, 1))
    rows += [([below[a], below[b]], [1, -1], -np.inf, 0) for a, b in pairwise(sorted(below)) if a[0] == b[0]]
    costs.append(0)  # So that there is a column, even with no trees.
    rows.append((list(range(len(costs))), costs, goal.limit + STRICT, np.inf))
    columns, weights, least, most = zip(*rows, strict=True)
    matrix = sparse.csr_array((np.concatenate(weights), np.concatenate(columns), np.cumsum([0, *map(len, columns)])))
    solver = highspy.Highs()
    for option, value in {"output_flag": False, "threads": 1, "mip_max_improving_sols": 1}.items():
        solver.setOptionValue(option, value)
    solver.addCols(len(costs), -np.array(costs), np.zeros(len(costs)), np.ones(len(costs)), 0, [], [], [])
    solver.addRows(len(rows), least, most, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data)
    solver.changeColsIntegrality(len(below), list(below.values()), [highspy.HighsVarType.kInteger] * len(below))
    return solver
