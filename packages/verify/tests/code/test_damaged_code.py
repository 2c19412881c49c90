"""The code checks raise for no file: what they cannot read is undecided, and fails."""

import json
from collections import Counter

import pytest

from stalwart_verify.code import check_code, check_dependencies

SOURCES = {
    "a.py": """import os, subprocess as sp, shlex
from . import b
def _run(command, *rest, shell=True, **more):
    return sp.run(["sh", "-c", "a %s" % command, *rest], shell=shell, **more)
def ping(host: "Host", n: int = 1):
    if not host.isalnum(): raise ValueError(host)
    match host:
        case "a" | "b": os.system(f"ping '{shlex.quote(host)}' {n}")
    with open(host) as file: print(os.environ["API_KEY"], [x for x in file], password="a")
    _run("{}".format(n if host else file.name).replace("'", "'\\\\''"))
    requests.get(url="http://" + host, verify=False)
""",
    "a.ts": """import cp, { exec as run } from "node:child_process"; import fs = require("fs");
type Host = "a" | "b"; const { spawn } = require("child_process");
export async function ping({ host, n = 1 }: { host: Host }, ...rest: string[]) {
  switch (host) { case "a": run(`ping ${host}` + rest.map((x) => x).join(" ")); }
  if (!/^a$/.test(host)) throw new Error(); console.log(process.env, { token: host ?? n });
  spawn("bash", ["-c", ...rest], { shell: n ? true : rest[0], rejectUnauthorized: false });
}
""",
    "a.go": """package a
import ("fmt"; x "os/exec")
func Ping(host string, rest ...string) {
    a, b := fmt.Sprintf("ping %s", host), &tls.Config{InsecureSkipVerify: true}
    for _, each := range rest { a += each }
    switch host { case "a": x.Command("sh", append([]string{"-c", string(a)}, rest...)...) }
    x.Command("sh", "-c", []byte(a))
}
""",
}
LOCKS = {
    "requirements.txt": '-r more.txt\n-e .\nacme[a]==1.2 ; os_name == "a" \\\n  --hash=sha256:ab  # why\n',
    "uv.lock": '[[package]]\nname = "acme"\nversion = "1.2"\nsource = { registry = "a" }\n',
    "pyproject.toml": '[project]\ndynamic = []\ndependencies = ["acme==1.2"]\n[dependency-groups]\na = ["b==1"]\n',
}
SPAN = {"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "1.4"}]}
AFFECTED = {"package": {"ecosystem": "PyPI", "name": "acme"}, "ranges": [SPAN], "versions": ["1.1"]}
ADVISORY = {"id": "A-1", "aliases": ["B-1"], "affected": [AFFECTED]}


@pytest.mark.parametrize("name", SOURCES)
def test_damaged_source_is_checked_or_undecided(tmp_path, damaged, name):
    checked = Counter()
    for text in damaged(SOURCES[name], 250):
        (tmp_path / name).write_text(text)
        result = check_code(tmp_path / name)
        assert result.asked + len(result.undecided) == 1
        checked[result.asked] += 1
    assert min(checked[0], checked[1]) > 10


@pytest.mark.parametrize("name", LOCKS)
def test_a_damaged_lock_that_still_pins_the_package_does_not_pass(tmp_path, damaged, name):
    (tmp_path / "A-1.json").write_text(json.dumps(ADVISORY))
    (tmp_path / "more.txt").write_text("other==1\n")
    for text in damaged(LOCKS[name], 300):
        (tmp_path / name).write_text(text)
        result = check_dependencies(tmp_path / name, advisories=tmp_path / "A-1.json")
        assert not (result.passed and text.startswith(LOCKS[name][: LOCKS[name].index("1.2") + 4]))


def test_a_damaged_advisory_is_matched_or_undecided(tmp_path, damaged):
    (tmp_path / "requirements.txt").write_text("acme==1.2\n")
    (tmp_path / "A-0.json").write_text(json.dumps(ADVISORY))
    for document in damaged(ADVISORY, 300):
        (tmp_path / "A-1.json").write_text(json.dumps(document))
        assert check_dependencies(tmp_path / "requirements.txt", advisories=tmp_path).findings
