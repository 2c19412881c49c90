from collections import Counter
from pathlib import Path

from stalwart_verify.colang import ColangError, hunt, properties, verify


def test_a_damaged_policy_is_refused_with_its_place_or_answered_with_evidence_that_checks(damaged):
    statuses = Counter()
    for file in sorted(Path(__file__).with_name("bugs").iterdir()):
        for text in damaged(file.read_text(), 12):
            try:
                hunt(text)
            except ColangError as error:
                statuses["refused"] += error.at is not None
                continue
            for row in properties(text):
                result = verify(text, row["action"], row["variable"])
                statuses[result.status] += 1
                assert result.certificate is None or result.certificate.check()
    assert min(statuses["refused"], statuses["SAT"]) > 5
