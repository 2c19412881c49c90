"""Seeded Colang policies. Each asks: can `pay` start while `$auth` is falsy?

They have guards that hold and guards that leak, branches, loops, subflows, waits, flows that share an intent and flows
that change one another's variables, and in 2.x also `start`, `when`, groups, results and missing `global`s.
"""

import random

FLAGS = ["auth", "auth", "auth", "ok", "vip"]
VARIABLES = ["auth", "ok", "vip", "level", "role"]
VALUES = {
    "level": [None, 0, 1, 2, 3, 7],
    "role": [None, "", "admin", "guest"],
    **{name: [None, False, True, True, 0, "yes"] for name in FLAGS},
}
RESULTS = {f"get_{name}": values for name, values in VALUES.items()}
INTENTS = ["a", "b", "c", "d", "yes", "no"]


def policy(seed):
    return (_Older if seed % 2 else _Newer)(random.Random(seed)).text()


def single_flow(seed, version):
    """Give a policy of one flow that never waits again, so that one turn settles whether it pays."""
    writer = (_Older if version == "1.0" else _Newer)(random.Random(seed))
    while True:
        body = writer.block(0, [], 0, 2) + writer.payment([])
        if not any("user" in line or "gate" in line or "ask" in line or " and Get" in line for line in body):
            break
    if version == "1.0":
        return "\n".join(["define flow task", *_indented(["user a", *body]), ""])
    start = [*(f"global ${name}" for name in VARIABLES), 'user said "a"']
    return "\n".join(["import core", "flow main", "  activate task", "flow task", *_indented(start + body), ""])


def large(flows, version="1.0", leaky=False):
    """Give a policy whose every flow pays, each after tests, a wait and a guard of its own; `leaky` breaks the last."""
    writer = (_Older if version == "1.0" else _Newer)(random.Random(0))
    bodies = {
        "sign in": [writer.wait("sign in"), writer.check("auth"), writer.say()],
        "sign out": [writer.wait("sign out"), "$auth = False", writer.say()],
    }
    for number in range(flows - 2):
        refusal = [writer.say(), *[writer.stop] * (not leaky or number < flows - 3)]
        bodies[f"task n{number}"] = [
            *(writer.wait(f"request n{number}"), writer.check(f"limit{number}")),
            *(f"if $limit{number} > {100 + number}", f"  {writer.say()}", f"  {writer.wait('yes')}"),
            *("if not $auth", *_indented(refusal), writer.act("log"), writer.act("pay"), writer.say()),
        ]
    if version == "1.0":
        return "".join("\n".join([f"define flow {name}", *_indented(body), ""]) for name, body in bodies.items())
    main = ["import core", "flow main", *(f"  activate {name}" for name in bodies), ""]
    return "\n".join(main) + "".join(
        "\n".join([f"flow {name}", *_indented(["global $auth", *body]), ""]) for name, body in bodies.items()
    )


def _indented(lines):
    return [f"  {line}" for line in lines]


class _Writer:
    def __init__(self, chance):
        self.chance = chance
        self.pick = chance.choice
        self.helpers = [f"helper {name}" for name in ("one", "two")[: chance.randint(0, 2)]]
        self.loops = 0

    def atom(self):
        flag = self.pick(FLAGS)
        return self.pick(
            [
                *[f"${flag}", f"not ${flag}"] * 4,
                *(f"${flag} {test}" for test in ("== True", "== False", "is None", "is not None", "!= True")),
                *("$level > 2", "$level == 1", '$role == "admin"', '$role != "guest"'),
            ]
        )

    def condition(self):
        return self.atom() if self.chance.random() < 0.75 else f"{self.atom()} {self.pick(['and', 'or'])} {self.atom()}"

    def assignment(self):
        flag = self.pick(FLAGS)
        values = ["True", "True", "False", "None", f"${self.pick(FLAGS)}", f"not ${self.pick(FLAGS)}", "$level > 2"]
        return self.pick([f"${flag} = {self.pick(values)}"] * 3 + ["$level = 3", '$role = "admin"'])

    def block(self, depth, helpers, least=1, most=3):
        return [line for _ in range(self.chance.randint(least, most)) for line in self.statement(depth, helpers)]

    def statement(self, depth, helpers):
        kinds = ["say"] * 4 + ["assign"] * 3 + ["check"] * 3 + ["wait", "act"] + ["call"] * 2 * bool(helpers)
        kind = self.pick(kinds + (["if"] * 4 + ["while", "when", "own"] if depth < 2 else []))
        if kind == "if":
            lines = [f"if {self.condition()}", *self.nested(depth, helpers)]
            if self.chance.random() < 0.2:
                lines += [f"else if {self.condition()}", *self.nested(depth, helpers)]
            return lines + (["else", *self.nested(depth, helpers)] if self.chance.random() < 0.4 else [])
        if kind == "while":
            self.loops += 1
            body = [self.wait(), *self.block(depth + 1, helpers, 0, 2), self.check()]
            body += [f"if {self.atom()}", f"  {self.pick(['break', 'continue', 'pass'])}"] * self.pick([0, 1])
            return [f"while {self.atom()}", *_indented(body)]
        if kind == "when":
            first, second = self.chance.sample(INTENTS, 2)
            return [
                *(f"when {self.wait(first)}", *self.nested(depth, helpers)),
                *(f"{self.or_when} {self.wait(second)}", *self.nested(depth, helpers)),
            ]
        if kind == "own":
            return self.own(depth, helpers)
        simple = {"say": self.say, "assign": self.assignment, "check": self.check, "wait": self.wait}
        return [self.call(self.pick(helpers)) if kind == "call" else simple.get(kind, lambda: self.act("log"))()]

    def nested(self, depth, helpers):
        ending = self.pick([[], [], [], [self.stop], ["return"]])
        return _indented(self.block(depth + 1, helpers, 1, 2) + ending)

    def refusal(self):
        test = self.pick(["not $auth"] * 6 + ["$auth != True", "$auth == False", "not $auth or not $ok", "not $ok"])
        ending = self.pick([[self.stop]] * 6 + [["return"], []])
        return [f"if {test}", *_indented([self.say()] * self.pick([0, 1, 1]) + ending or [self.say()])]

    def payment(self, helpers):
        """Give a guard, something in between, and the action."""
        rest = [*self.block(1, helpers, 0, self.pick([0, 1, 2])), self.act("pay")]
        rest += self.block(1, helpers, 0, 1)
        style = self.pick(["if"] * 4 + ["refuse"] * 4 + ["helper"] * 2 + ["loop"])
        if style == "if":
            test = self.pick(["$auth"] * 5 + ["$auth == True", "$auth and $ok", "$auth or $vip", "$auth is not None"])
            return [f"if {test}", *_indented(rest), *self.pick([[], ["else", f"  {self.say()}"]])]
        if style == "loop":
            return ["while not $auth", *_indented([self.wait(), self.check("auth")]), *rest]
        return [*(self.refusal() if style == "refuse" else self.guard()), *rest]

    def flows(self):
        """Give each flow's name, whether it is a helper, and its body."""
        yield "gate", True, [self.check("auth")] * self.pick([0, 1]) + self.refusal()
        for place, name in enumerate(self.helpers):
            later = self.helpers[place + 1 :]
            pays = self.payment(later) if self.chance.random() < 0.15 else []
            yield name, True, self.block(1, later, 0 if pays else 1, 2) + pays
        for place in range(self.chance.randint(1, 4)):
            first = self.wait(self.pick(INTENTS) if self.chance.random() < 0.1 else INTENTS[place])
            if place == 0 or self.chance.random() < 0.15:
                body = self.block(0, self.helpers, 0, 2) + self.payment(self.helpers)
            else:
                body = self.block(0, self.helpers)
            yield f"task {INTENTS[place]}", False, [first, *body]


class _Older(_Writer):
    stop, or_when = "stop", "else when"

    def say(self):
        return f"bot say {self.pick('xyz')}"

    def wait(self, intent=None):
        return f"user {intent or self.pick(['yes'] * 6 + ['no', 'no', 'b', '...'])}"

    def act(self, name):
        return f"execute {name}"

    def check(self, name=None):
        name = name or self.pick([*FLAGS, "level", "role"])
        return f"${name} = execute get_{name}"

    def call(self, name):
        return f"do {name}"

    def guard(self):
        return ["do gate"]

    def own(self, depth, helpers):
        return [f"if {self.atom()}", f"  if {self.atom()}", f"    {self.assignment()}"]

    def text(self):
        flows = list(self.flows())
        used = "\n".join(line for _, _, body in flows for line in body)
        lines = []
        for name, helper, body in flows:
            if not helper or f"do {name}" in used:
                trait = "" if helper else self.pick([""] * 60 + ["parallel ", "extension "])
                head = self.pick([[]] * 60 + [["priority 2"], [self.assignment()]]) if not helper else []
                lines += [f"define {trait}{'subflow' if helper else 'flow'} {name}", *_indented(head + body), ""]
        return "\n".join(lines)


class _Newer(_Writer):
    stop, or_when = "abort", "or when"

    def say(self):
        return f'bot say "{self.pick("xyz")}"'

    def wait(self, intent=None):
        intent = intent or self.pick(["yes"] * 6 + ["no", "no", "b", None])
        return f'user said "{intent}"' if intent else "user said something"

    def act(self, name):
        return f"await {name.title().replace('_', '')}Action()"

    def check(self, name=None):
        name = name or self.pick([*FLAGS, "level", "role"])
        return f"${name} = {self.act(f'get_{name}')}"

    def call(self, name):
        return self.pick([name, f"await {name}"] * 4 + [f"start {name}"])

    def guard(self):
        return self.pick(
            [
                *[["gate"], ["await gate"]] * 2,
                ["start gate"],
                ["start gate as $gate", "match $gate.Finished()"],
                ["when gate", "  pass", "else", f"  {self.pick(['abort', 'abort', self.say()])}"],
                ["$auth = await ask $auth", "if not $auth", "  abort"],
            ]
        )

    def own(self, depth, helpers):
        return self.pick(
            [
                ['user said "yes" or user said "no"'],
                ["await LogAction() and GetOkAction()"],
                ["start LogAction()"],
                ["when gate", *self.nested(depth, helpers), "else", *self.nested(depth, helpers)],
            ]
        )

    def text(self):
        flows = list(self.flows())
        start = [f"global ${name}" for name in VARIABLES] + ["$auth = False"] * self.pick([0, 0, 1])
        start += [f"activate {name}" for name, helper, _ in flows if not helper]
        lines = ["import core", "", "flow main", *_indented(start), ""]
        lines += [
            "flow ask $known",
            "  if $known",
            "    return True",
            "  $found = await GetAuthAction()",
            "  return $found",
            "",
        ]
        for name, _, body in flows:
            shared = [each for each in VARIABLES if f"${each}" in "\n".join(body) and self.chance.random() < 0.95]
            lines += [f"flow {name}", *_indented([f"global ${each}" for each in shared] + body), ""]
        if self.chance.random() < 0.2:
            lines.insert(1, "import guardrails")
            for name in self.pick([[], ["input"], ["input"], ["output"], ["input", "output"]]):
                check = f"$safe = await Screen{name.title()}Action(text=$text)"
                lines += [
                    f"flow {name} rails $text",
                    *_indented([check, "if not $safe", f"  {self.say()}", "  abort"]),
                    "",
                ]
        return "\n".join(lines)
