"""Everything that a node's code can get hold of. Nothing is called to find out."""

import gc
import re
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from enum import Enum
from functools import cache, cached_property, partial
from importlib.util import find_spec
from inspect import CO_VARKEYWORDS
from site import getsitepackages
from types import BuiltinMethodType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any
from weakref import ReferenceType

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send

from stalwart_langgraph.graphs.code import Code, closure_of

_FRAMEWORKS = {"langchain", "langchain_core", "langgraph", "langsmith"}
_FRAMEWORKS |= {"stalwart_agent", "stalwart_agents", "stalwart_langgraph"}
_INSTALLED = (sysconfig.get_path("stdlib"), *getsitepackages())
#: Where wrappers keep what they run.
_WRAPPED = {"__wrapped__", "func", "afunc", "bound", "runnable", "runnables", "fallbacks", "branches", "default"}
_WRAPPED |= {"steps", "steps__", "first", "middle", "last", "mapper", "nodes"}
_WRAPPED |= {"alternatives", "get_session_history", "_transform", "_atransform", "_value_", "config_factories"}
_MAKERS = {"__new__", "__init__", "__post_init__", "model_post_init"}
#: Where an object keeps its attributes.
_TABLES = ("__dict__", "__pydantic_private__", "__pydantic_extra__")
#: What the closure of a prebuilt agent's model holds for the agent's other nodes.
_OF_OTHER_NODES = re.compile("tool_call|_hook")
_ENDS = (ToolNode, BaseTool, CompiledStateGraph, BaseLanguageModel)
_ATOMS = {str, bytes, int, float, bool, type(None)}


class Reach:
    """Follows wrappers, closures, globals and containers, and on any object each attribute that the code names.

    `read` reads each of the user's functions that it comes to. With none, it stops at them. `configured` is what
    the graph's own config gives to code that asks for its `configurable`.
    """

    def __init__(
        self,
        roots: Iterable[object],
        read: Callable[[FunctionType], Code] | None,
        names: Iterable[str] = (),
        holders: Iterable[object] = (),
        configured: object = None,
    ) -> None:
        self._roots, self._read, self._configured = list(roots), read, configured
        self.names = set(names)
        #: The user's own functions, nearest first.
        self.codes: list[Code] = []
        self._found: dict[int, object] = {}
        self._holders = list(holders)
        self._looked: set[str] = set()
        level = [*self._roots, *self.attributes(*self.names)]
        while new := {id(each): each for each in level if type(each) not in _ATOMS and id(each) not in self._found}:
            self._found |= new
            level = [inner for each in new.values() for inner in self._inside(each)]
            level += [*self.attributes(*self.names), *_own_objects(self.attributes(*self._looked))]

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
            if code.receivers is None:
                return True
            for names in code.receivers:
                run = Reach(code.values(names), self._read, names, self._holders)
                # What is not there yet may be anything that it has hold of.
                if run.of(BaseTool) or not run.of(object):
                    return True
        return bool(Reach(self._roots, None).of(BaseTool))

    def jumps(self, *, out: bool) -> Iterator[str]:
        """Give the nodes that it may send the run to: in its own graph, or `out` in the one around that."""
        for code in self.codes:
            yield from code.jumps(out=out)
        for command in self.of(Command):
            if out == (command.graph == Command.PARENT):
                ways = [command.goto] if isinstance(command.goto, str | Send) else command.goto
                yield from (way.node if isinstance(way, Send) else way for way in ways)
        yield from () if out else (send.node for send in self.of(Send))

    def unloaded(self) -> Iterator[str]:
        """Give the user's modules that it imports as it runs, and that nothing has imported yet."""
        for module, names in (each for code in self.codes for each in code.imports.items()):
            known = getattr(sys.modules.get(module), "__dict__", {})
            parts = (f"{module}.{name}" for name in sorted(names) if "__path__" in known and name not in known)
            yield from (name for name in (module, *parts) if name not in sys.modules and _is_local(name))

    def _inside(self, thing: Any) -> Iterator[object]:
        kind = type(thing)
        if kind in (list, tuple, set, frozenset, dict):
            yield from thing.values() if kind is dict else thing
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
        elif kind is ReferenceType:
            yield thing()
        elif issubclass(kind, ToolNode):
            self._holders += [thing] * is_own(kind.__module__)
            yield from (thing._wrap_tool_call, thing._awrap_tool_call, *own_methods(kind))
        elif issubclass(kind, ModuleType):
            self._holders += [thing] * is_own(vars(thing).get("__name__"))
        elif issubclass(kind, type):
            if is_own(thing.__module__) and not issubclass(thing, BaseLanguageModel):
                self._holders.append(thing)
                yield from _attributes(thing, _implied(thing) | _MAKERS)
        elif not issubclass(kind, _ENDS):
            self._holders += [thing] * (not is_framework(kind))
            yield from _attributes(thing, _implied(kind))
            if issubclass(kind, RunnableBindingBase) and not issubclass(type(thing.bound), BaseLanguageModel):
                yield from (thing.kwargs, thing.config.get("configurable"))  # A model is only told of its own.
            if issubclass(kind, Collection | BuiltinMethodType | ContextVar):
                yield from (each for each in gc.get_referents(thing) if each is not kind)

    def _in_function(self, function: FunctionType, given: Mapping[str, object] | None = None) -> Iterator[object]:
        yield from vars(function).values()
        if not is_own(function.__globals__.get("__name__")):
            # A library's closure holds the user's hooks. `create_agent`'s holds the tools too, to tell its model.
            held = (value for name, value in closure_of(function).items() if not _OF_OTHER_NODES.search(name))
            yield from (each for each in held if not issubclass(type(each), ToolNode | BaseTool | list | dict))
        elif self._read:
            self.codes.append(code := Code(function, given) if given else self._read(function))
            self.names |= code.names
            self._looked |= code.looked
            yield from (*code.values(code.used), *_own_objects(code.values(code.looked)))
            yield from map(sys.modules.get, code.imports)
            if "configurable" in function.__code__.co_consts:
                yield self._configured


def _own_objects(things: Iterable[object]) -> Iterator[object]:
    """Keep those whose `get` may do anything at all."""
    return (each for each in things if is_own(type(each).__module__) and not issubclass(type(each), _ENDS))


def _implied(kind: type) -> set[str]:
    """Name what runs without being named: special methods, those that a library's class calls, and what it wraps."""
    others = [each for each in kind.__mro__ if each is not object and not is_own(each.__module__)]
    own = (item for each in kind.__mro__ if is_own(each.__module__) for item in vars(each).items())
    methods = (name for name, method in own if type(method) is FunctionType and name not in _MAKERS)
    implied = {name for name in methods if name.endswith("__") or any(name in vars(each) for each in others)}
    is_wrapper = not is_own(kind.__module__) or issubclass(kind, Enum) or any(map(is_framework, others))
    return implied | _WRAPPED if is_wrapper else implied


def _is_plain(function: FunctionType) -> bool:
    """Say whether a function is the user's, and names each of its keyword arguments."""
    return is_own(function.__globals__.get("__name__")) and not function.__code__.co_flags & CO_VARKEYWORDS


def own_methods(kind: type) -> list[object]:
    """Give what the user's subclass of a tool or a tool node adds to it."""
    added = (item for each in kind.__mro__ if is_own(each.__module__) for item in vars(each).items())
    return [method for name, method in added if type(method) is FunctionType and name != "__init__"]


def _attributes(holder: Any, names: set[str]) -> Iterator[object]:
    is_class = issubclass(type(holder), type)
    for table in () if is_class else _TABLES:
        with suppress(AttributeError):
            own = object.__getattribute__(holder, table) or {}
            yield from (own[name] for name in sorted(names.intersection(own)))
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


def is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED) or "site-packages" in file


def _is_local(module: str) -> bool:
    """Say whether a module would be found in the user's own files. Only its top package is sought, so none runs."""
    package = module.partition(".")[0]
    spec = getattr(sys.modules[package], "__spec__", None) if package in sys.modules else find_spec(package)
    if spec is None or package in _FRAMEWORKS:
        return False
    return not all(map(is_installed, spec.submodule_search_locations or [spec.origin or ""] * spec.has_location))


@cache
def is_own(module: object) -> bool:
    """Say whether a module's code is worth reading: it is not installed, or its package is built on LangChain."""
    package = str(module).partition(".")[0]
    if package in _FRAMEWORKS or package in sys.builtin_module_names:
        return False
    file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
    if not is_installed(file):
        return True
    modules = [each for name, each in list(sys.modules.items()) if name.partition(".")[0] == package]
    values = (value for each in modules for value in list(getattr(each, "__dict__", {}).values()))
    return any(is_framework(each if issubclass(type(each), type | FunctionType) else type(each)) for each in values)
