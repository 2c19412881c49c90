"""Sheets and policies with random damage either load or raise our error, with a place. Nothing else comes out."""

import os
import random
import re

import pytest

from stalwart_agents import Catalogue, RuleSheetError
from stalwart_agents.guardrails import Guardrail
from stalwart_agents.rules.conditions.functions import FUNCTIONS
from stalwart_agents.rules.conditions.shorthand import TESTS
from stalwart_agents.rules.lint import lint
from stalwart_agents.rules.saved import parse_rules
from stalwart_agents.rules.sheet import FACT_WORDS, LIMIT_WORDS, RULE_WORDS

ROUNDS, SEED = int(os.environ.get("FUZZ_ROUNDS", "400")), os.environ.get("FUZZ_SEED", "")
SAMPLES = {
    "rules.yaml": """\
facts:
  order: &order { from: get_order, same: [order_id], field: a.b }
  products: { from: "get_p*", by: product_id }
rules:
  - { action: issue_refund, allow: true, when: { amount_between: [1, 2.5], currency_in: [GBP], order_id_like: "A*" } }
  - action: issue_refund
    never: true
    unless: all(x.n <= amount / 2 for x in order.lines if products[x.id].ok) or hour(now, "-05:00") < 9
  - { kind: write, except: send_email, limit: { sum: amount, at_most: 5, per: user, within: 2h, scaled: true } }
  - { action: send_email, marks: sent, when: [to_domain: a.example, 'matches(body, "a+")'], budget: { tokens: 5 } }
  - { having: path, not_after: [{ mark: sent }], after: [{ any_of: [list_files], when: result.ok }] }
tests:
  - { call: { tool: get_order }, history: [{ call: { tool: get_order }, outcome: failed }], expect: allow }
""",
    "older.co": """\
define subflow check
  $risk = execute assess(size=2)
  if $risk.score > 5 or not $ok and $currency.lower() != "gbp"
    stop
define flow refund
  priority 2
  user ask refund
  do check
  $n = 0
  while $n < 2
    $n = $n + 1
  when user agree
    execute issue_refund(amount=$sum)
  else when user decline
    create event Declined
""",
    "newer.co": """\
import core
import guardrails
flow input rails $text
  global $banned
  if $banned
    abort
flow small $value $limit=100 -> $answer
  return $value <= $limit
flow main
  activate refund
flow refund
  global $amount
  user said "refund" or user said "money"
  $ok = await small $amount
  when small 1 and bot say "Wait." as $said
    if $ok and len($amount) in [1, 2.5]
      start IssueRefundAction(amount=$amount) as $run
      match $run.Finished()
  else
    send Declined()
""",
}
ODD = [
    *"\"'()[]{}$#=:.,*&!|>- \n\t\\\0é²\ud800",
    "",
    "[]",
    "{}",
    "null",
    "true",
    "-1",
    "1e999",
    "9" * 400,
    "*order",
    "<<",
]
WORDS = [*RULE_WORDS, *FACT_WORDS, *LIMIT_WORDS, *FUNCTIONS, *(f"amount_{test}" for test in TESTS)]


@pytest.mark.parametrize("file", SAMPLES)
def test_damaged_rules_load_or_are_refused_at_their_place(tools, file):
    chance, catalogue, loaded = random.Random(file + SEED), Catalogue(tools), 0
    whole = re.findall(r"\w+|\s+|.", SAMPLES[file])
    for _ in range(ROUNDS):
        tokens = list(whole)
        for _ in range(chance.randint(1, 2)):
            place = chance.randrange(len(tokens))
            pool = chance.choice([ODD, whole, WORDS if file.endswith("yaml") else whole])
            tokens[place : place + chance.choice([0, 1, 1, 1, 3])] = [chance.choice(pool)]
        try:
            rail = Guardrail(catalogue, parse_rules("".join(tokens), file), record=False)
        except RuleSheetError as error:
            if error.file != file:
                raise
            continue
        lint(rail.policy)
        verdict = rail.preview({"tool": "issue_refund", "arguments": {"amount": 2}}, {"session": "s"})
        assert verdict.check != "error", "".join(tokens)
        loaded += 1
    assert ROUNDS / 20 < loaded < ROUNDS
