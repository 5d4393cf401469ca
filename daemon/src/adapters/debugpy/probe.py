"""Describes this interpreter, and finds the module named by the argument, importing none of the project.

The fields are separated by NUL: executable, version, standard library, debugpy, module, search path.
"""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec


def find(name: str, folders: "list[str]") -> str:
    """The file that `-m name` runs, `?` if it exists without one, or nothing."""
    first, *rest = name.split(".")
    spec = PathFinder.find_spec(first, folders) or find_spec(first)
    for part in rest:
        inside = spec.submodule_search_locations if spec else None
        spec = PathFinder.find_spec(part, list(inside)) if inside else None
    if not spec:
        return ""
    files = [os.path.join(folder, "__main__.py") for folder in spec.submodule_search_locations or []]
    return next((file for file in [*files, spec.origin or ""] if os.path.isfile(file)), "?")


module, directory = sys.argv[1:]
fields = ["", "dapmcp", sys.executable, ".".join(map(str, sys.version_info[:2])), os.path.dirname(os.__file__)]
fields += [find("debugpy", sys.path), find(module, [directory]) if module else "", *sys.path]
os.write(1, os.fsencode("\0".join(fields)))
