import copy
import os
import random
import re

import pytest

os.environ["NEMO_GUARDRAILS_NO_USAGE_STATS"] = "1"
os.environ["LANGSMITH_TRACING"] = "false"


ODD = [None, True, False, 0, 1, -1, 2, 0.5, 10**9, 10**400, 1e308, -1e39, "", "x", "-1%", "1e999", "\0", [], {}, [[]]]


def _damaged_document(document, chance):
    document = [copy.deepcopy(document)]
    for _ in range(chance.randint(1, 2)):
        holders, slots = [document], []
        for holder in holders:
            keys = list(holder) if isinstance(holder, dict) else range(len(holder))
            slots += [(holder, key) for key in keys]
            holders += [holder[key] for key in keys if isinstance(holder[key], dict | list)]
        holder, key = chance.choice(slots)
        alike = [other[name] for other, name in slots if type(other[name]) is type(holder[key])]
        if holder is not document and chance.random() < 0.2:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(chance.choice(chance.choice([alike, ODD])))
    return document[0]


def _damaged_text(text, chance):
    is_bytes = isinstance(text, bytes)
    parts = [bytes([each]) for each in text] if is_bytes else re.findall(r"\w+| +|\W", text)
    odd = [bytes([each]) for each in (0, 1, 2, 3, 127, 128, 255)] if is_bytes else [*"\0\n\\\"'([{,*", "", "9" * 5000]
    for _ in range(chance.randint(1, 3)):
        at, size = chance.randrange(len(parts)), 1 if is_bytes else chance.choice([0, 1, 1, 3])
        parts[at : at + size] = [chance.choice(chance.choice([parts, odd]))]
    return text[:0].join(parts)


@pytest.fixture
def damaged():
    """Give a maker of copies of a text, some bytes or a JSON document, each with a few parts changed or dropped."""
    chance = random.Random(0)

    def make(whole, count):
        damage = _damaged_text if isinstance(whole, str | bytes) else _damaged_document
        return (damage(whole, chance) for _ in range(count))

    return make
