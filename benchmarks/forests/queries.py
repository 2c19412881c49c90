"""Fits forests on scikit-learn's bundled data, and draws questions about them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets, ensemble

SIZES = {"small": (50, 6), "large": (200, 10)}
#: For each model: its data, and what is fitted to it.
MODELS = {
    "cancer": (datasets.load_breast_cancer, ensemble.RandomForestClassifier),
    "diabetes": (datasets.load_diabetes, ensemble.RandomForestRegressor),
    "digits": (datasets.load_digits, ensemble.RandomForestClassifier),
    "boosted": (datasets.load_diabetes, ensemble.GradientBoostingRegressor),
    "wine": (datasets.load_wine, ensemble.ExtraTreesClassifier),
    "boosted-cancer": (datasets.load_breast_cancer, ensemble.GradientBoostingClassifier),
}


class Query(NamedTuple):
    """A property, with its region as two rows of floats, and its point."""

    property: dict[str, Any]
    low: np.ndarray
    high: np.ndarray
    point: np.ndarray


def fit(name: str, size: str, seed: int) -> tuple[Any, np.ndarray]:
    load, kind = MODELS[name]
    rows, targets = load(return_X_y=True)
    trees, depth = SIZES[size]
    rows = rows.astype(np.float32)
    return kind(n_estimators=trees, max_depth=depth, random_state=seed).fit(rows, targets), rows


def draw(model: Any, rows: np.ndarray, seed: int) -> Iterator[Query]:
    """Give 13 questions, over regions from 2% of each feature's range to all of it.

    A limit is set a little past the worst of 2,000 random inputs, so that sampling does not settle it.
    """
    random, names = np.random.default_rng(seed), [f"x{at}" for at in range(rows.shape[1])]
    least, most, classifies = rows.min(axis=0), rows.max(axis=0), hasattr(model, "classes_")
    important = np.argsort(-model.feature_importances_)[:6]
    shapes = [("robust", each) for each in (0.02, 0.05, 0.1, 0.15)] + [("bound", each) for each in (0.05, 0.1, 0.2, 1)]
    shapes += [("monotone", 0.03), ("monotone", 1), ("fair", 0.03), ("fair", 0.1), ("fair", 1)]
    for kind, share in shapes:
        point = rows[random.integers(len(rows))]
        low = np.maximum(point - share * (most - least), least).astype(np.float32)
        high = np.minimum(point + share * (most - least), most).astype(np.float32)
        label = int(model.predict(point[None])[0]) if classifies else 0
        feature, slack = int(random.choice(important)), random.uniform(1.1, 2.2)
        if kind == "fair":
            low[feature], high[feature] = least[feature], most[feature]

        def output(inputs: np.ndarray, label: int = label) -> np.ndarray:
            return model.predict_proba(inputs)[:, label] if classifies else model.predict(inputs)

        samples = random.uniform(low, high, (2000, len(names))).astype(np.float32)
        seen, words = output(samples), {"class": label} if classifies else {}
        if kind == "robust":
            words = {} if classifies else {"tolerance": slack * abs(seen - output(point[None])).max() + 1e-2}
            words["point"] = dict(zip(names, point.tolist(), strict=True))
        elif kind == "bound" and classifies:
            words["at_least"] = max(seen.mean() - slack * (seen.mean() - seen.min()), seen.min() / 2) - 1e-4
        elif kind == "bound":
            words["at_most"] = seen.mean() + slack * (seen.max() - seen.mean()) + 1e-2
        else:
            samples[:, feature] = random.permutation(samples[:, feature])
            words["feature"] = names[feature]
            if kind == "monotone":
                words["direction"] = str(random.choice(["increasing", "decreasing"]))
            elif isinstance(model, ensemble.GradientBoostingClassifier):  # No peer can state a change of a sigmoid.
                continue
            else:
                words["tolerance"] = slack * abs(output(samples) - seen).max() + 1e-3
        region = dict(zip(names, np.array([low, high]).T.tolist(), strict=True))
        yield Query({"id": f"{kind}-{share}", "kind": kind, "region": region, **words}, low, high, point)
