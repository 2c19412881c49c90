"""Decides a property the slow and obvious way: it runs the real runtime on an input from every cell."""

import math

import numpy as np

from stalwart_verify.forests import enumerate_counterexamples, verify_forest


class BruteForce:
    """`thresholds` has a list for each feature. `margin` is how near a limit an output may be and go either way."""

    def __init__(self, file, run, thresholds, *, labels=(), dtype=np.float32, margin=0.0, **top):
        self.file, self.run, self.labels, self.dtype, self.margin = file, run, list(labels), dtype, margin
        self.names = [f"x{at}" for at in range(len(thresholds))]
        self.top, self.values = {"features": self.names, **top}, []
        for each in thresholds:
            at = np.array([*each, 0], dtype)
            around = [np.nextafter(at, dtype(-np.inf)), at, np.nextafter(at, dtype(np.inf))]
            self.values.append(np.unique(np.concatenate(around)).astype(float))

    def inputs(self, prop):
        axes = []
        for name, values in zip(self.names, self.values, strict=True):
            low, high = prop["region"].get(name, (-1e9, 1e9))
            inside = [low, *values[(low < values) & (values < high)], high]
            axes.append(inside + [np.nan] * (name in prop.get("missing", ())))
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)

    def answers(self, prop, rows):
        scores, labels = self.run(rows.reshape(-1, rows.shape[-1]))
        if prop["kind"] in ("robust", "fair") and self.labels and "tolerance" not in prop:
            top = np.sort(scores, axis=1)
            self.tied = self.margin and (top[:, -1] - top[:, -2]).min() <= self.margin
            return np.unique([*self.labels, *labels], return_inverse=True)[1][len(self.labels) :].reshape(
                *rows.shape[:-1], 1
            )
        chosen = [self.labels.index(prop["class"])] if "class" in prop else slice(None)
        return scores[:, chosen].reshape(*rows.shape[:-1], -1)

    def excess(self, prop, rows):
        """Say how far past its limit the property is at worst, on a grid of inputs."""
        answers = self.answers(prop, rows)
        if prop["kind"] == "bound":
            return max(prop.get("at_least", -math.inf) - answers.min(), answers.max() - prop.get("at_most", math.inf))
        if prop["kind"] == "robust":
            tied = getattr(self, "tied", False)
            moved = abs(answers - self.answers(prop, self.rows([prop["point"]]))[0])
            self.tied = tied or getattr(self, "tied", False)
        else:
            axis = self.names.index(prop["feature"]) if rows.ndim > 2 else 0
            answers = -answers if prop.get("direction") == "decreasing" else answers
            fall = np.maximum.accumulate(answers, axis) - answers
            moved = np.ptp(answers, axis) if prop["kind"] == "fair" else fall
        return moved.max() - prop.get("tolerance", 0)

    def rows(self, inputs):
        assert all(list(each) == self.names for each in inputs)
        return np.array([list(each.values()) for each in inputs], float)

    def draw(self, random, *, missing=False):
        """Give a property whose region ends at thresholds or a hair away, and whose limit is at or near the truth."""
        kind = str(random.choice(["bound", "robust", "monotone", "fair"]))
        ends = [sorted(random.choice(values, 2).tolist()) for values in self.values]
        ends = [sorted(end * random.choice([1, 1, 1 - 1e-9, 1 + 1e-9]).item() for end in each) for each in ends]
        region = {name: each for name, each in zip(self.names, ends, strict=True) if random.random() < 0.7}
        prop = {"kind": kind, "region": region}
        if kind == "robust":
            prop["point"] = {name: float(random.choice(each)) for name, each in zip(self.names, ends, strict=True)}
        elif kind != "bound":
            prop["feature"] = str(random.choice(self.names))
        if kind == "monotone":
            prop["direction"] = str(random.choice(["increasing", "decreasing"]))
        if missing:
            ordered = prop["feature"] if kind == "monotone" else None
            prop["missing"] = [name for name in self.names if name != ordered and random.random() < 0.3]
        if self.labels and (kind in ("bound", "monotone") or random.random() < 0.5):
            prop["class"] = self.labels[random.integers(len(self.labels))]
        if kind == "bound" or random.random() < 0.5:
            word = str(random.choice(["at_least", "at_most"])) if kind == "bound" else "tolerance"
            limit = self.excess({**prop, word: 0}, self.inputs(prop)) + random.choice([-3, 0, 3]) * (
                self.margin or 1e-5
            )
            prop[word] = float(-limit if word == "at_least" else limit if kind == "bound" else max(limit, 0))
        return prop

    def check(self, properties):
        """Verify the properties, hold each answer to the truth, and give the statuses."""
        records = verify_forest(self.file, {**self.top, "properties": properties}).records
        for prop, record in zip(properties, records, strict=True):
            self.tied = False
            excess = self.excess(prop, self.inputs(prop))
            if record["status"] == "violated":
                self.check_counterexample(prop, record["counterexample"])
            elif record["status"] == "holds":
                # Rounding may take a probability past 1, or move one whose trees do not.
                assert excess <= (2e-7 if self.margin and self.labels else 0), prop
            else:
                assert self.margin, (prop, record)
                assert self.tied or abs(excess) <= self.margin, (prop, record)
        return [record["status"] for record in records]

    def check_counterexample(self, prop, inputs):
        assert len(inputs) == 1 + ("feature" in prop)
        assert self.excess(prop, self.rows(inputs)) > 0, (prop, inputs)
        for each in inputs:
            for name, value in each.items():
                low, high = prop["region"].get(name, (-math.inf, math.inf))
                assert name in prop["missing"] if value is None else low <= value <= high
                assert value == inputs[0][name] or name == prop["feature"]
        if prop["kind"] == "monotone":
            assert inputs[0][prop["feature"]] < inputs[1][prop["feature"]]

    def inside(self, box, rows):
        low, high = np.array([ends or [np.nan] * 2 for ends in box["region"].values()]).T
        lacking = np.isnan(low) | np.isin(self.names, box["or_missing"])
        return np.where(np.isnan(rows), lacking, (low <= rows) & (rows <= high)).all(axis=-1)

    def check_boxes(self, prop):
        """Hold the boxes to be exactly the inputs that break a property of one input, each in one box. Count them."""
        point = prop.get("point", dict.fromkeys(self.names, 0))
        prop = {**prop, "region": {name: prop["region"].get(name, [-1e9, 1e9]) for name in self.names}}
        search = {**self.top, "properties": [{word: each for word, each in prop.items() if word != "point"}]}
        (record,) = enumerate_counterexamples(self.file, search, [point]).records
        rows = self.inputs(prop).reshape(-1, len(self.names))
        answers = self.answers(prop, rows)
        if prop["kind"] == "bound":
            broken = (answers < prop.get("at_least", -math.inf)) | (answers > prop.get("at_most", math.inf))
        else:
            broken = abs(answers - self.answers(prop, self.rows([point]))) > prop.get("tolerance", 0)
        covered = np.zeros(len(rows), int)
        for box in record["boxes"]:
            covered += self.inside(box, rows)
            self.check_counterexample(prop, box["counterexample"])
        assert record["complete"]
        assert (covered == broken.any(axis=1)).all(), prop
        return len(record["boxes"])

    def check_pairs(self, prop):
        """Hold the boxes to be the pairs that break a property, each once: if `fair`, in either order."""
        prop = {**prop, "region": {name: prop["region"].get(name, [-1e9, 1e9]) for name in self.names}}
        (record,) = enumerate_counterexamples(self.file, {**self.top, **prop}, [[0] * len(self.names)]).records
        axis = self.names.index(prop["feature"])
        rows = np.moveaxis(self.inputs(prop), axis, -2)
        answers = self.answers(prop, rows)
        fall = (answers[..., None, :] - answers[..., None, :, :]) * (-1 if prop.get("direction") == "decreasing" else 1)
        fair = prop["kind"] == "fair"
        broken = ((abs(fall) if fair else fall) > prop.get("tolerance", 0)).any(axis=-1)
        covered = np.zeros(broken.shape, int)
        for box in record["boxes"]:
            least, most = box["changed_to"]
            second = (least <= rows[..., axis]) & (rows[..., axis] <= most)
            covered += self.inside(box, rows)[..., None] & second[..., None, :]
        assert covered.max() <= 1
        listed = covered | covered.swapaxes(-1, -2) if fair else covered
        assert (listed == (broken if fair else np.triu(broken))).all(), prop
        return len(record["boxes"])
