"""Sets the weight of each kind of evidence, and the threshold, from the cases that are not held out.

python benchmarks/reader/fit_weights.py DATA/reader
"""

import re
import sys
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
import yaml
from cases import NOW, Case, converse, load, picks_of

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.language import get_language
from stalwart_dialogue.reader import Reader, Vocabulary, choose, instructions
from stalwart_dialogue.reader.fill import fill
from stalwart_dialogue.reader.index import Index
from stalwart_dialogue.reader.instructions import Reading
from stalwart_dialogue.reader.lexicon import lexicon_of

#: Above the 95% that is promised, since catalogues that were not seen do a little worse.
PRECISION = 0.958
RIDGE = 2.0


def softmax_fit(options, present, right, weight):
    """Fit a conditional logit by Newton's method. Each case's first option is "none", with no evidence."""
    found = np.zeros(options.shape[2])
    for _ in range(15):
        chance = np.exp(options @ found) * present
        chance /= chance.sum(1, keepdims=True)
        centred = options - np.einsum("ck,ckf->cf", chance, options)[:, None]
        slope = weight @ centred[np.arange(len(right)), right] - RIDGE * found
        flat = centred.reshape(-1, len(found))
        curve = (flat * (chance * weight[:, None]).reshape(-1, 1)).T @ flat + RIDGE * np.eye(len(found))
        found += np.linalg.solve(curve, slope)
    return found.round(2)


def fit(rows, weight):
    """Each row is the evidence for some options, and the place of the right one (0 for none)."""
    width = len(next(evidence[0] for evidence, _ in rows if evidence))
    most = 1 + max(len(evidence) for evidence, _ in rows)
    options, present = np.zeros((len(rows), most, width)), np.zeros((len(rows), most))
    for at, (evidence, _) in enumerate(rows):
        options[at, 1 : len(evidence) + 1] = evidence or 0
        present[at, : len(evidence) + 1] = 1
    return softmax_fit(options, present, np.array([right for _, right in rows]), np.array(weight))


def everyday():
    """Give the turns of everyday.yaml as cases."""
    for at, group in enumerate(yaml.safe_load(Path(__file__).with_name("everyday.yaml").read_text(encoding="utf-8"))):
        tools = []
        for signature, description in group["tools"].items():
            name, *names = re.findall(r"\w+", signature)
            types = {
                each: {"type": "number" if each in ("amount", "quantity", "valor") else "string"} for each in names
            }
            schema = {"type": "object", "properties": types, "required": names}
            tools.append({"name": name, "description": description, "inputSchema": schema})
        file = "everyday_pt_br" if "language" in group else "everyday"
        for tool, turns in group["turns"].items():
            expected = [] if tool == "none" else [{"tool": tool}]
            yield from (Case(file, turn, [turn], expected, [], tools, f"everyday {at}") for turn in turns)


def lowest_threshold(cases):
    """Find the lowest threshold at which whole conversations are read with the precision wanted."""
    readers = {}
    for case in cases:
        if case.catalogue not in readers:
            readers[case.catalogue] = Reader(case.tools, language=case.language)
    low, high = 160, 192
    while high - low > 1:
        middle = (low + high) // 2
        instructions.THRESHOLD = middle / 200
        picked = [
            case.is_right(picks) for case in cases if (picks := picks_of(converse(readers[case.catalogue], case)))
        ]
        low, high = (low, middle) if sum(picked) / len(picked) >= PRECISION else (middle, high)
    return high / 200


def main(folder):
    tuning = [case for case in load(folder) if not case.held_out]
    cases = [case for case in (*tuning, *everyday()) if len(case.turns) == 1 and len(case.expected) < 2]
    indexes = {}
    for case in cases:
        if case.catalogue not in indexes:
            lexicon = lexicon_of(get_language(case.language))
            indexes[case.catalogue] = Index(Catalogue(case.tools).tools.values(), lexicon, Vocabulary())
    # No source may drown the others.
    sizes = Counter(case.file.partition("_")[0] for case in cases)
    weights = [(600 / sizes[case.file.partition("_")[0]]) ** 0.5 for case in cases]
    readings = [Reading(case.turns[0], indexes[case.catalogue], NOW) for case in cases]
    requests = [reading.request(reading.turn.whole) for reading in readings]
    # The tools that the reader would not trouble to weigh still show what speaks against one.
    with patch.multiple(choose, _IN_THE_RUNNING=0.4, _FINALISTS=4, _FAINT=0.15, _OUT_OF_REACH=-2.5):
        candidates = list(map(choose.candidates_for, requests))
    rows = []
    for case, found in zip(cases, candidates, strict=True):
        right = [at for at, each in enumerate(found, 1) if case.is_right([each.profile.name])]
        rows.append(([each.evidence for each in found], right[0] if right else 0))
    wording = fit(rows, weights)
    rows, kept = [], []
    for case, reading, request, found in zip(cases, readings, requests, candidates, strict=True):
        rivals = [each._replace(odds=float(wording @ each.evidence)) for each in found]
        if rivals := sorted(rivals, key=lambda each: -each.odds):
            filling = fill(rivals[0].profile, reading.turn, reading.turn.whole, reading.spans, NOW)
            missing = choose.count_missing(rivals[0].profile, filling)
            rows.append(([choose.fit_of(request, rivals, missing)], int(case.is_right([rivals[0].profile.name]))))
            kept.append(1.0 if rivals[0].odds > 0 else 0.25)  # What matters is the order of the likely picks.
    fitted = fit(rows, kept)
    choose._WORDING[:], choose._FIT[:] = wording.tolist(), fitted.tolist()
    threshold = lowest_threshold(tuning)
    lines = ["# Written by benchmarks/reader/fit_weights.py. `choose.py` says what each name means."]
    lines.append(f"threshold = {threshold:.3f}")
    for title, shape, values in (("wording", choose.Wording, wording), ("fit", choose.Fit, fitted)):
        lines += ["", f"[{title}]", *(f"{name} = {value}" for name, value in zip(shape._fields, values, strict=True))]
    (Path(choose.__file__).parent / "data" / "evidence.toml").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
