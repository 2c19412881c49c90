"""Scans, kept by project."""

import pytest

from stalwart_agents.client import Finding, Hunt
from stalwart_agents.errors import Location, UsageError


def hunt(*subjects, file="rules.yaml"):
    common = {"severity": "high", "rule": "gap", "message": "A gap.", "reproduction": None, "fix": None}
    findings = (Finding(subject=each, location=Location(file, line), **common) for line, each in enumerate(subjects))
    return Hunt(file=file, findings=tuple(findings))


def subjects(findings):
    return [finding.subject for finding in findings]


def test_a_scan_is_compared_with_the_last_of_its_file_wherever_the_lines_moved(client, connect):
    client.record_scan(hunt("pay", "close"), "shop")
    client.record_scan(hunt("wire", file="other.yaml"), "shop")
    client.record_scan(hunt("refund"), "bank")

    scan = connect().record_scan(hunt("close", "refund", "close"), "shop")

    assert (scan.number, subjects(scan.new), subjects(scan.fixed)) == (3, ["refund", "close"], ["pay"])
    assert client.scans("shop")[-1] == scan
    assert client.router.projects() == ["bank", "shop"]


def test_triage_follows_a_finding_into_later_scans(client):
    first = client.record_scan(hunt("pay", "close"), "shop")

    client.triage("shop", first.findings[1], "accepted", "Only staff reach it.")

    later = client.record_scan(hunt("close"), "shop").findings[0]
    assert (later.new, later.triage, later.note) == (False, "accepted", "Only staff reach it.")
    assert [finding.triage for finding in client.scans("shop")[0].findings] == ["open", "accepted"]
    with pytest.raises(UsageError, match="has no finding"):
        client.triage("bank", later, "accepted")
    with pytest.raises(UsageError):
        client.triage("shop", later, "fine")


def test_a_retried_scan_is_kept_once(client):
    scans = [client.record_scan(hunt("pay"), "shop", key=key) for key in "aab"]

    assert [(scan.number, len(scan.new)) for scan in scans] == [(1, 1), (1, 1), (2, 0)]


def test_a_real_hunt_is_kept_with_its_reproduction_and_fix(client):
    flow = "define flow pay\n  user ask to pay\n  if not $is_authenticated\n    bot refuse\n  execute transfer_funds\n"
    found = client.hunt(flow, gate=True)

    scan = client.record_scan(found, "shop")

    assert [each.passed for each in (scan, client.record_scan(client.hunt(flow), "shop"))] == [False, None]
    assert (scan.findings[0].rule, scan.findings[0].fix) == (found.findings[0].rule, str(found.findings[0].fix))
    assert "transfer_funds" in scan.findings[0].reproduction[-1]
