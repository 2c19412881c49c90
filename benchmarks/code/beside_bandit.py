"""The code checks beside Bandit, on installed packages: `python benchmarks/code/beside_bandit.py [PACKAGE…]`.

Each runs as a fresh process on the same files, and is charged the least CPU time of five. Bandit runs only its tests
for the same faults. The target is twice its speed. Every finding is printed, to be read.
"""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

# Passwords, TLS checks, and shells. Bandit has no test for cleartext addresses or logged secrets.
SAME_FAULTS = "B105,B106,B107,B323,B501,B602,B604,B605"
OURS = """import sys
from stalwart_verify.code import check_code
hunt = check_code(sys.argv[1:])
for each in hunt.findings + hunt.undecided:
    print(each.location, each.message)
"""


def timed(*arguments: str) -> tuple[float, str]:
    before = sum(getrusage(RUSAGE_CHILDREN)[:2])
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    if run.returncode and not run.stdout:
        sys.exit(run.stderr)
    return sum(getrusage(RUSAGE_CHILDREN)[:2]) - before, run.stdout


def main(packages: list[str]) -> int:
    ratios = []
    for package in packages:
        spec = find_spec(package)
        if not spec or not spec.origin:
            sys.exit(f"install {package}")
        files = sorted(map(str, Path(spec.origin).parent.rglob("*.py")))
        bandit = ("-m", "bandit", "-q", "-f", "json", "--ignore-nosec", "-t", SAME_FAULTS)
        runs = [(timed("-c", OURS, *files), timed(*bandit, *files)) for _ in range(5)]
        (ours, found), (theirs, report) = map(min, zip(*runs, strict=True))
        flagged = json.loads(report)["results"]
        ratios.append(theirs / ours)
        print(f"{package}: {len(files)} files, {ratios[-1]:.1f} times Bandit's speed")
        print(f"  Stalwart: {ours:.2f} s, {len(found.splitlines())} findings\n{found}", end="")
        print(f"  Bandit: {theirs:.2f} s, {len(flagged)} findings")
        for each in flagged:
            print(f"    {Path(each['filename']).name}:{each['line_number']} {each['issue_text'][:80]}")
    return int(min(ratios) < 2)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["requests", "urllib3", "rich"]))
