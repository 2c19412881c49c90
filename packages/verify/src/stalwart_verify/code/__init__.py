"""Checks the tools' own code, and the packages that it depends on.

`files` chooses what to read. `syntax`, `names` and `flow` give one view of four languages, in which `secrets`, `shell`
and `network` look for what `rules.yaml` lists. `dependencies` holds a lock file against OSV's advisories.
"""

from typing import TYPE_CHECKING

from stalwart_verify.code.files import local_imports
from stalwart_verify.code.scan import check_code

__all__ = ["check_code", "check_dependencies", "local_imports"]

if TYPE_CHECKING:
    from stalwart_verify.code.dependencies import check_dependencies
else:

    def __getattr__(name: str) -> object:
        """Load the readers of locks and advisories only when asked: they are a third of the time to start."""
        if name != "check_dependencies":
            raise AttributeError(name)
        from stalwart_verify.code.dependencies import check_dependencies

        return check_dependencies
