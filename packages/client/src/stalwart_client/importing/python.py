"""A Python file as a source of tools."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from typing import Any

from stalwart_agents.catalogue.functions import invoke
from stalwart_agents.catalogue.sources import Definition, read_tools
from stalwart_agents.errors import Location
from stalwart_agents.files import StrPath
from stalwart_agents.replay.python_tools import tools_in
from stalwart_agents.values import exact
from stalwart_client.importing.source import Call, Source, SourceTool, source_of


def read_python(path: StrPath) -> Source:
    """Run a file, and give its `tools` list or, where it has none, its public functions and LangChain tools."""

    def complete(read: Definition, tool: SourceTool) -> SourceTool:
        if read.function is None:
            return tool
        at = _place(read.function, tool.at)
        return replace(tool, at=at, call=_call(read.function), function=read.function)

    return source_of(read_tools(tools_in(path)), Location(str(path)), complete)


def _place(function: Callable[..., Any], module: Location) -> Location:
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    if code is None:
        return module
    return Location(
        module.file if Path(code.co_filename) == Path(module.file) else code.co_filename, code.co_firstlineno
    )


def _call(function: Callable[..., Any]) -> Call:
    def call(arguments: Mapping[str, Any], /, **_: object) -> Any:
        result = invoke(function, exact(arguments))
        if not inspect.iscoroutine(result):
            return result
        with ThreadPoolExecutor(1) as thread:  # The caller's own thread may be running a loop.
            return thread.submit(copy_context().run, asyncio.run, result).result()

    return call
