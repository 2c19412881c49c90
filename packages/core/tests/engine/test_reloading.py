"""Rules change only when asked to, and only from the files that they came from."""

import os
import time

import pytest

from stalwart_agents import Guardrail

NEVER, NOTHING = "rules: [{ action: list_orders, never: true }]", "rules: []"
FLOW = "define flow orders\n  user asks\n  execute list_orders\n"


def write(path, text, age=60):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    os.utime(path, (time.time() - age,) * 2)
    return path


def answer(rail):
    return rail.preview({"tool": "list_orders"}).decision


def test_a_sheet_that_is_not_watched_is_not_read_again(tools, tmp_path):
    rail = Guardrail(tools, write(tmp_path / "rules.yaml", NEVER))
    write(tmp_path / "rules.yaml", NOTHING)

    rail.refresh()

    assert answer(rail) == "refuse"


def test_a_watched_file_that_was_just_written_waits_however_old_the_others_are(tools, tmp_path):
    rail = Guardrail(tools, [write(tmp_path / "flow.co", FLOW), write(tmp_path / "rules.yaml", NEVER)], watch=True)
    write(tmp_path / "rules.yaml", NOTHING, age=-60)
    version = rail.policy.version

    assert rail.refresh() == version
    assert rail.refresh() != version


@pytest.mark.parametrize("rules", ["rules.yaml", ["flow.co", "rules.yaml"]])
def test_a_reload_reads_the_same_file_after_the_program_has_moved(tools, tmp_path, monkeypatch, rules):
    monkeypatch.chdir(write(tmp_path / "here" / "rules.yaml", NEVER).parent)
    write(tmp_path / "here" / "flow.co", FLOW)
    rail = Guardrail(tools, rules)
    monkeypatch.chdir(write(tmp_path / "there" / "rules.yaml", NOTHING).parent)

    rail.reload()

    assert answer(rail) == "refuse"
