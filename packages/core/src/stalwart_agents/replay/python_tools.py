"""Takes the tools out of a Python file, by running it."""

import sys
import traceback
from inspect import isfunction
from itertools import takewhile
from pathlib import Path
from types import ModuleType

from stalwart_agents.errors import CatalogueError, Location
from stalwart_agents.files import StrPath, read_text


def tools_in(path: StrPath) -> object:
    """Give a file's `tools` list or, where it has none, the public functions and tool objects that it defines."""
    module = _run(str(path))
    listed = getattr(module, "tools", None)
    if isinstance(listed, list | tuple | dict):
        return listed
    public = {id(value): value for name, value in vars(module).items() if not name.startswith("_")}
    found = [value for value in public.values() if _is_own_tool(value, module)]
    if not found:
        raise CatalogueError("has no tools: define public functions, or a list called `tools`", Location(str(path)))
    return found


def _is_own_tool(value: object, module: ModuleType) -> bool:
    if hasattr(type(value), "tool_call_schema"):  # LangChain's decorator gives an object.
        return True
    return isfunction(getattr(value, "__wrapped__", value)) and getattr(value, "__module__", None) == module.__name__


def _run(file: str) -> ModuleType:
    source = read_text(file, CatalogueError)
    module = ModuleType(f"_stalwart_tools_{Path(file).stem.replace('.', '_')}")
    module.__file__ = str(Path(file).absolute())
    # Dataclasses and annotations are resolved through `sys.modules`; the file's imports find its neighbours.
    sys.modules[module.__name__] = module
    here = Path(module.__file__)
    packages = list(takewhile(lambda each: (each / "__init__.py").is_file(), here.parents))
    module.__package__ = ".".join(each.name for each in reversed(packages))
    folders = [str(here.parent), *(str(each.parent) for each in packages[-1:])]
    sys.path[:0] = folders
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as cause:  # noqa: BLE001 - it is the user's code, which may raise anything
        lines = [frame.lineno for frame in traceback.extract_tb(cause.__traceback__) if frame.filename == file]
        at = Location(file, lines[-1] if lines else getattr(cause, "lineno", None))
        problem = f"running it raised {type(cause).__name__} ({cause}): mend it, or give the tools as JSON"
        raise CatalogueError(problem, at) from None
    finally:
        for folder in folders:
            sys.path.remove(folder)
    return module
