"""Checks the tools' own code, and the packages that it depends on.

`files` chooses what to read. `syntax` and `flow` give one view of four languages, in which each of the `checks` looks
for what `rules.yaml` lists. `dependencies` holds a lock file against OSV's advisories.
"""

from stalwart_verify.code.dependencies import check_dependencies
from stalwart_verify.code.files import local_imports
from stalwart_verify.code.scan import check_code

__all__ = ["check_code", "check_dependencies", "local_imports"]
