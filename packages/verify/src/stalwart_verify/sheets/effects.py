"""What a tool does, as far as its name, its description and its arguments say."""

import tomllib
from importlib.resources import files

from stalwart_agents.catalogue import Tool, role_of
from stalwart_agents.language import Action, action_of, get_language, words
from stalwart_agents.rules.policy import kinds_of
from stalwart_verify.sheets.tools import Tools

_KINDS = tomllib.loads(files(__package__).joinpath("effects.toml").read_text(encoding="utf-8"))


def action(tools: Tools, name: str) -> Action:
    return action_of(name, tool.description if (tool := tools.known(name)) else "")


def writes(tools: Tools, name: str) -> bool:
    return kinds_of(tool) != {"read"} if (tool := tools.known(name)) else action(tools, name).kinds != {"read"}


def sends_out(tools: Tools, name: str) -> bool:
    return "sends_out" in kinds_of(tool) if (tool := tools.known(name)) else False


def adds_up(tools: Tools, name: str, argument: str) -> bool:
    """Say whether two calls move the sum of their values: they do for a payment, but not for a price or a setting."""
    tool, kinds, sorts = tools.known(name), action(tools, name).kinds, get_language("en").sorts
    role = tool.arguments[argument].role if tool and argument in tool.arguments else role_of(argument, None)
    is_money = any("money" in sorts.get(word, ()) for word in words(argument.replace("_", " ")))
    if not kinds.isdisjoint(_KINDS["spending"]):
        return is_money or role == "amount"
    return is_money and kinds.isdisjoint(_KINDS["replacing"])


def are_alike(tools: Tools, name: str, other: str) -> bool:
    """Say whether a second tool does what a first does: it moves money the same way, or does the same to the same."""
    ours, theirs = action(tools, name), action(tools, other)
    shared = ours.kinds & theirs.kinds
    if not shared.isdisjoint(_KINDS["spending"]):
        return True
    first, second = tools.known(name), tools.known(other)
    if shared and first and second and not (ours.sorts or theirs.sorts):
        # What they act on is not in our vocabulary, so the second must use the first's own words for it.
        said = words(f"{other.replace('_', ' ')} {second.description.partition('.')[0]}")
        return set(words(name.replace("_", " "))) <= set(said) and _keys(second) <= first.arguments.keys()
    if not (shared and ours.sorts and ours.sorts == theirs.sorts):
        return False
    if first is None or second is None:
        objects = [words(each.replace("_", " "))[1:] for each in (name, other)]
        return not shared.isdisjoint(_KINDS["ending"]) and objects[0] == objects[1]
    if shared.isdisjoint(_KINDS["ending"]):
        return first.arguments.keys() <= second.arguments.keys()
    return _keys(first) == _keys(second)


def _keys(tool: Tool) -> set[str]:
    """Name the arguments that say which record a call is about."""
    picking = (name for name, argument in tool.arguments.items() if argument.role not in ("text", "date"))
    return set(picking).intersection(tool.schema.get("required", ()))
