"""Everything that a node's code can get hold of. Nothing is called to find out."""

import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from inspect import CO_VARKEYWORDS
from site import getsitepackages
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode

from stalwart_langgraph.graphs.code import Code, closure_of

_FRAMEWORKS = {"langchain", "langchain_core", "langgraph", "langsmith"}
_FRAMEWORKS |= {"stalwart_agent", "stalwart_agents", "stalwart_langgraph"}
_INSTALLED = (sysconfig.get_path("stdlib"), *getsitepackages())
#: Where wrappers keep what they run.
_WRAPPED = {"__wrapped__", "func", "afunc", "bound", "runnable", "runnables", "fallbacks", "branches", "default"}
_WRAPPED |= {"steps", "steps__", "first", "middle", "last", "mapper", "nodes"}
#: The methods that run without being named.
_IMPLIED = {"__call__", "__getitem__", "__getattr__", "__iter__", "__enter__", "__aenter__"}
#: What the closure of a prebuilt agent's model holds for the agent's other nodes.
_OF_OTHER_NODES = re.compile("tool_call|_hook")
_ENDS = (ToolNode, BaseTool, CompiledStateGraph, BaseLanguageModel)
_ATOMS = {str, bytes, int, float, bool, type(None)}


class Reach:
    """Follows wrappers, closures, globals and containers, and on any object each attribute that the code names."""

    def __init__(
        self, roots: Iterable[object], names: Iterable[str] = (), holders: Iterable[object] = (), *, enter: bool = True
    ) -> None:
        self._roots, self._enter = list(roots), enter
        self.names = set(names)
        #: The user's own functions, nearest first.
        self.codes: list[Code] = []
        self._found: dict[int, object] = {}
        self._holders = list(holders)
        level = [*self._roots, *self.attributes(*self.names)]
        while new := {id(each): each for each in level if type(each) not in _ATOMS and id(each) not in self._found}:
            self._found |= new
            level = [inner for each in new.values() for inner in self._inside(each)]
            level += self.attributes(*self.names)

    def attributes(self, *names: str) -> list[object]:
        wanted = set(names)
        return [inner for each in self._holders for inner in _attributes(each, wanted)]

    def of(self, kind: Any) -> list[Any]:
        # Not `isinstance`, which asks a proxy for its `__class__`.
        return [each for each in self._found.values() if issubclass(type(each), kind)]

    @property
    def runs_tools(self) -> bool:
        """Whether it may run a tool that it has hold of, and does not just tell a model of it."""
        for code in self.codes:
            names = code.receivers
            if names is None or (names and Reach(code.values(names), names, self._holders).of(BaseTool)):
                return True
        return bool(Reach(self._roots, enter=False).of(BaseTool))

    def _inside(self, thing: Any) -> Iterator[object]:
        kind = type(thing)
        if issubclass(kind, list | tuple | set | frozenset | dict):
            yield from thing.values() if issubclass(kind, dict) else thing
        elif kind is partial and type(thing.func) is FunctionType and _is_plain(thing.func) and not thing.args:
            yield from self._in_function(thing.func, thing.keywords)
        elif kind is partial:
            yield from (thing.func, *thing.args, *thing.keywords.values())
        elif kind is MethodType:
            yield thing.__func__
            if is_own(thing.__func__.__module__) and not issubclass(type(thing.__self__), _ENDS):
                self._holders.append(thing.__self__)  # It is not called itself.
            else:
                yield thing.__self__
        elif kind is FunctionType:
            yield from self._in_function(thing)
        elif issubclass(kind, ToolNode):
            self._holders += [thing] * is_own(kind.__module__)
            yield from (thing._wrap_tool_call, thing._awrap_tool_call, *own_methods(kind))
        elif issubclass(kind, ModuleType):
            self._holders += [thing] * is_own(vars(thing).get("__name__"))
        elif issubclass(kind, type):
            if is_own(thing.__module__) and not issubclass(thing, BaseLanguageModel):
                self._holders.append(thing)
                yield from _attributes(thing, _IMPLIED | {"__init__"})
        elif not issubclass(kind, _ENDS):
            self._holders += [thing] * (not is_framework(kind))
            runs = {"invoke", "ainvoke"} if issubclass(kind, Runnable) else set()
            yield from _attributes(thing, _IMPLIED | runs if is_own(kind.__module__) else _WRAPPED)

    def _in_function(self, function: FunctionType, given: Mapping[str, object] | None = None) -> Iterator[object]:
        yield vars(function).get("__wrapped__")
        if not is_own(function.__globals__.get("__name__")):
            # A library's closure holds the user's hooks. `create_agent`'s holds the tools too, to tell its model.
            held = (value for name, value in closure_of(function).items() if not _OF_OTHER_NODES.search(name))
            yield from (each for each in held if not issubclass(type(each), ToolNode | BaseTool | list | dict))
        elif self._enter:
            self.codes.append(code := Code(function, given))
            self.names |= code.names
            yield from code.values(code.used)
            package = function.__globals__.get("__package__")
            yield from (sys.modules.get(each) for name in sorted(code.imports) for each in (name, f"{package}.{name}"))


def _is_plain(function: FunctionType) -> bool:
    """Say whether a function is the user's, and names each of its keyword arguments."""
    return is_own(function.__globals__.get("__name__")) and not function.__code__.co_flags & CO_VARKEYWORDS


def own_methods(kind: type) -> list[object]:
    """Give what the user's subclass of a tool or a tool node adds to it."""
    added = (item for each in kind.__mro__ if is_own(each.__module__) for item in vars(each).items())
    return [method for name, method in added if type(method) is FunctionType and name != "__init__"]


def _attributes(holder: Any, names: set[str]) -> Iterator[object]:
    is_class = issubclass(type(holder), type)
    with suppress(AttributeError):
        own = object.__getattribute__(holder, "__dict__")
        yield from () if is_class else (own[name] for name in sorted(names.intersection(own)))
    for kind in (holder if is_class else type(holder)).__mro__:
        for name in sorted(names.intersection(vars(kind))) if is_own(kind.__module__) else ():
            match found := vars(kind)[name]:
                case MemberDescriptorType() if not is_class:
                    with suppress(AttributeError):
                        yield found.__get__(holder)
                case property(fget=function) | cached_property(func=function):
                    yield function
                case staticmethod(__func__=function) | classmethod(__func__=function):
                    yield function
                case _:
                    yield found


def is_framework(thing: object) -> bool:
    return (getattr(thing, "__module__", None) or "").partition(".")[0] in _FRAMEWORKS


@cache
def is_own(module: object) -> bool:
    """Say whether a module's code is worth reading: it is not installed, or its package is built on LangChain."""
    package = str(module).partition(".")[0]
    if package in _FRAMEWORKS or package in sys.builtin_module_names:
        return False
    file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
    if not (file.startswith(_INSTALLED) or "site-packages" in file):
        return True
    modules = [each for name, each in list(sys.modules.items()) if name.partition(".")[0] == package]
    values = (value for each in modules for value in list(getattr(each, "__dict__", {}).values()))
    return any(is_framework(each if issubclass(type(each), type | FunctionType) else type(each)) for each in values)
