"""Generated flows, each written in Colang and in Python. Running the Python says what the policy would have done."""

import random
import re
from collections import Counter
from contextlib import suppress
from itertools import product

import pytest

from stalwart_agents import Catalogue, Guardrail
from stalwart_agents.rules.saved import parse_rules

CATALOGUE = Catalogue([{"name": "pay", "inputSchema": {"type": "object", "properties": {"amount": {}}}}])
STRICTNESS = ["allow", "confirm", "refuse"]
USUAL = {
    **dict.fromkeys("ab", (True, False, None)),
    "n": (0, 1, 2, 3),
    "s": ("x", "y", "xy", ""),
    "r": ({"ok": True, "size": 1}, {"ok": False, "size": 2}, {"size": 3}),
}
ODD = (None, "1", 1, [], {}, {"size": None})
TESTS = """
$a; $b; not $a; $a == True; $a is False; $b != False; $a is None; None != $b; $s; $n; True; False; not True; 0;
$n < 2; $n <= 2; 1 > $n; $n >= 1; $n == 1; 2 != $n; 0 < $n < 3; $n + 1 > 2; 3 - $n < 2; $n * 2 == 2; $n / 2 >= 0.5;
$n > -1; $amount > 1; $amount <= $n; $amount == 2; $amount == $n; $s == "x"; "y" != $s; "x" in $s; "y" not in $s;
len($s) > 1; $s.upper() == "X"; $r.ok; not $r.ok; $r.ok is None; $r.size > 1; $r["size"] == 2; ($s or "y") == "y";
($a and $s or "y") == "x"; ($s and "x") == "x"; ($n > 1) == True; (not $a) == True; 1 == 1; 1 == 2; None is None;
$t; not $t; $t == True; $k < 1; $k <= 1; $k > 1; $k >= 1; $k == 1; not $k > 0
"""


class Stopped(Exception):
    pass


class Record(dict):
    __getattr__ = dict.get


class Flows:
    """Writes each line in Colang and in Python."""

    def __init__(self, chance, older, shared):
        self.shared = shared  # Whether both flows set variables, so that after a wait the host is asked for them.
        self.chance, self.older, self.lines, self.loops = chance, older, [], 0
        for name in ("main", "sub"):
            self.add(0, f"define {'sub' * (name == 'sub')}flow {name}" if older else f"flow {name}", f"def {name}():")
            for variable in (*USUAL, "amount", "t", "k"):
                self.add(1, "" if older else f"global ${variable}", f"global {variable}")
            if name == "main":
                self.add(1, *self.wait())
                self.add(1, "$t = False")
                self.add(1, "$k = 0")
            self.block(1, 3 if name == "main" else 2, name, looping=False)
            if name == "main":
                self.add(1, self.either("execute pay", "await PayAction()"), "pay()")
                self.add(1, "if False", "if False:")
                self.add(2, self.either("do sub", "await sub"), "sub()")

    def either(self, older, newer):
        return older if self.older else newer

    def wait(self):
        return self.either("user go", 'user said "go"'), "wait()"

    def add(self, depth, colang, python=None):
        self.lines.append(("  " * depth + colang, "  " * depth + (python or colang).replace("$", "")))

    def test(self, depth=0):
        form = self.chance.choice(["T"] * (3 + 9 * depth) + ["T and T", "T or T", "not (T)", "(T or T) and T"])
        if form == "T":
            return self.chance.choice(TESTS.split(";")).strip()
        return re.sub("T", lambda _: self.test(depth + 1), form)

    def block(self, depth, size, flow, looping):
        simple = [
            *[(self.either("stop", "abort"), "raise Stopped")] * (3 if depth > 1 else 0),
            *[("return", "return")] * (depth > 1),
            *[(self.either("execute pay", "await PayAction()"), "pay()")] * (depth > 1),
            *[(self.either("do sub", "await sub"), "sub()")] * (flow == "main" and not looping),
            *[("break", "break"), ("continue", "continue")] * (looping and depth > 2),
            (self.either("bot speak", 'bot say "Hi"'), "pass"),
            self.wait(),
        ]
        if sets := flow == "main" or self.shared:
            simple += [
                ("$t = True",),
                (f"$t = {self.chance.choice(['$a', '$n > 1', '$b and $a'])}",),
                (self.chance.choice(["$k = $k + 1", "$k = 2 - $k"]),),
            ]
        for _ in range(size):
            kind = self.chance.choice(["if"] * 6 + ["while", "when"] + ["simple"] * 3) if depth < 3 else "simple"
            if kind == "if" and self.chance.random() < 1.5 / depth**2:
                heads = [("if", "if"), *[(self.either("else if", "elif"), "elif")] * (self.chance.random() < 0.3)]
                for colang, python in heads:
                    self.add(depth, f"{colang} {(test := self.test())}", f"{python} {test}:")
                    self.block(depth + 1, 1, flow, looping)
                if self.chance.random() < 0.3:
                    self.add(depth, "else", "else:")
                    self.block(depth + 1, 1, flow, looping)
            elif kind == "while" and depth == 1:
                self.loops += 1
                counter = f"$i{self.loops}"
                self.add(depth, f"{counter} = 0")
                self.add(depth, f"while {counter} < 2", f"while {counter} < 2:")
                self.add(depth + 1, f"{counter} = {counter} + 1")
                self.add(depth + 1, f"if {(test := self.test())}", f"if {test}:")
                self.block(depth + 2, 1, flow, looping=True)
                self.add(depth + 1, "$k = $k + 1" if sets else f"{counter} = {counter} + 0")
            elif kind == "when" and depth == 1 and not any("answer" in line for _, line in self.lines):
                self.add(depth, self.either("when user yes", 'when user said "yes"'), "if wait() or answer:")
                self.block(depth + 1, 1, flow, looping)
                self.add(depth, self.either("else when user no", 'or when user said "no"'), "else:")
                self.block(depth + 1, 1, flow, looping)
            else:
                self.add(depth, *self.chance.choice(simple))


def what_the_flow_does(python, values):
    """Allow where it pays with no second wait, confirm where it pays after one, and else refuse."""
    waits, paid = [], []
    for answer in (True, False):
        waits.clear()
        names = {name: Record(value) if type(value) is dict else value for name, value in values.items()}
        names |= {"wait": lambda: waits.append(1), "pay": lambda: paid.append(len(waits))}
        exec(python, names := names | {"answer": answer, "Stopped": Stopped})
        with suppress(Stopped, TypeError, AttributeError, KeyError):
            names["main"]()
    return "refuse" if not paid else "allow" if min(paid) < 2 else "confirm"


@pytest.mark.parametrize(("older", "seed"), list(product([True, False], range(4))))
def test_a_rulebook_is_never_looser_than_its_flow_and_on_usual_values_agrees(older, seed):
    chance, seen = random.Random(f"{older} {seed}"), Counter()
    for shared in (False, False, True) * 4:
        colang, python = map("\n".join, zip(*Flows(chance, older, shared).lines, strict=True))
        rules = parse_rules(colang, "policy.co")
        rail, code = Guardrail(CATALOGUE, rules, {"pay": "read"}, record=False), compile(python, "flow", "exec")
        for turn in range(18):
            facts = {name: chance.choice(values) for name, values in USUAL.items()}
            if is_odd := turn % 3 == 0:
                facts[chance.choice(list(facts))] = chance.choice(ODD)
            call = {"tool": "pay", "arguments": {"amount": chance.randint(1, 3)}}

            ours = rail.preview(call, {"session": "s", "facts": facts}).decision

            theirs = what_the_flow_does(code, facts | call["arguments"])
            assert STRICTNESS.index(ours) >= STRICTNESS.index(theirs), (colang, facts, call)
            assert ours == theirs or is_odd or shared, (colang, facts, call)
            seen[ours] += 1
    assert seen["refuse"] > 10
    assert seen["allow"] > 10
