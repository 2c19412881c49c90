import random
from contextlib import suppress

import pytest

from stalwart_agents.rules.colang import ColangError, parse
from stalwart_agents.rules.colang.program import action_name

OLDER = '''\
define user ask refund
  "I want a # refund"

define flow refund
  """Gives money back."""
  user ask refund  # A comment.
  $ok = execute check(order="a, b", size=2)
  if not $ok:
    stop
  else if $vip
    bot thank
  while $busy
    pass
  when user agree
    execute refund
  else when user decline
    return
'''
NEWER = '''\
import core

@active
flow refund $limit=5 -> $done
  """Gives money
  back."""
  user said "refund # now"
    or user said (regex("(?i)money back"))
  $ok = await CheckAction(order="a, b",
    size=2)
  if not $ok:
    abort
  when check twice $limit "x" as $ref
    start RefundAction()
  else
    bot say "No."

flow check twice $a $b
  return $a
'''


def kinds(text):
    return [(line, spec.kind, spec.name) for line, spec in parse(text).flows["refund"].specs()]


def test_the_text_tells_the_version():
    assert [parse(text).version for text in (OLDER, NEWER)] == ["1.0", "2.x"]
    assert parse('flow main\n  """\ndefine nothing\n"""\n  pass').version == "2.x"


def test_each_step_is_read_with_its_line():
    assert kinds(OLDER)[:4] == [
        (6, "user", "ask refund"),
        (7, "action", "check"),
        (9, "bot", "stop"),
        (11, "bot", "thank"),
    ]
    assert kinds(NEWER) == [
        *[(7, "user", "refund # now"), (7, "user", "..."), (9, "action", "CheckAction")],
        *[(13, "flow", "check twice"), (14, "action", "RefundAction"), (16, "bot", "bot say")],
    ]
    assert parse(OLDER).examples == {"ask refund": ["I want a # refund"]}


@pytest.mark.parametrize("text", [OLDER, NEWER])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "  \n"),
        lambda text: text.replace("  ", "    "),
        str.rstrip,
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(text, saved):
    assert kinds(saved(text)) == kinds(text)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", None, "holds no Colang"),
        ("# Nothing.\n", None, "holds no Colang"),
        ("rules:\n  - action: pay\n", 1, "expected `flow NAME`"),
        ("define flow a\n  user a\nflow b\n  abort\n", 3, "use one version"),
        ("define flow a\n\tuser a\n", 2, "tab"),
        ("define flow a\n  if $x\n  stop\n", 2, "indented block"),
        ("define flow a\n  if $x\n    bot no\n      stop\n", 4, "would not run this line"),
        ("define flow a\n  if $x\n      bot no\n    stop\n", 4, "line up"),
        ("define flow a\n  if $x\n    stop\n  elif $y\n    stop\n", 4, "`else if`"),
        ("define flow a\n  exceute pay\n", 2, "did you mean `execute`"),
        ("define flow a\n  if $x >\n    stop\n", 2, "cannot be read as an expression"),
        ("define flow a\n  goto end\n", 2, "no `label end`"),
        ('define bot a\n  "Hi" # Greets.\ndefine flow a\n  bot a\n', 2, "comment"),
        ("define flow a\n  stop\ndefine flow a\n  stop\n", 3, "line 1 defines"),
        ("flow a\n  bot\xa0refuse\n", 2, "no-break space"),
        ("define flow a\n  :\n", 2, "no statement"),
        ("define flow a\n  do b \\\n" + "c \\\n" * 9000, 2, "longer than"),
        ("flow a\n  b\n" + "  and c\n" * 9000, 2, "longer than"),
        ("flow a" + " " * 9000 + "!\n  pass", 1, "expected `flow NAME`"),
        ("flow a\n  stop\n", 2, "write `abort`"),
        ("flow a\n  await PayAction(\n", 2, "brackets"),
        ('flow a\n  """Open.\n  abort\n', 2, "never closed"),
        ("flow a\n  await Pay()\n", 2, "ends in `Action`"),
        ("flow a\n  execute pay\n    abort\n", 3, "opens no block"),
        ("flow a\n" + "".join(" " * depth + "if $x\n" for depth in range(1, 99)), 61, "levels deep"),
        ("flow a\n  if " + "not " * 2000 + "$x\n    abort\n", 2, "nested"),
        ("flow a\n  " + " and ".join(["(a or b)"] * 30), 2, "cases"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_an_error_with_its_line_and_never_an_empty_policy(text, line, words):
    with pytest.raises(ColangError, match=words) as caught:
        parse(text, "policy.co")
    assert (caught.value.file, caught.value.line) == ("policy.co", line)


def test_damaged_text_is_read_or_refused_with_our_error():
    chance, read = random.Random(1), 0
    for _ in range(3000):
        text = chance.choice([OLDER, NEWER])
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(text))
            text = (
                text[:place]
                + chance.choice(["", *"\"'()[$#=:. \n\\\0é", " or "])
                + text[place + chance.randint(0, 6) :]
            )
        with suppress(ColangError):
            read += bool(parse(text))
    assert 500 < read < 2500


def test_an_action_has_one_name_however_it_is_spelt():
    assert {action_name(name) for name in ("send_sms_code", "SendSMSCodeAction", "SendSmsCode")} == {"send_sms_code"}
