"""Makes modules from source text, so that a helper needs no file where its debugger runs."""

from __future__ import annotations

import sys
import types


def load(modules: list[list[str]]) -> None:
    for name, source in modules:
        module = sys.modules[name] = types.ModuleType(name)
        exec(compile(source, f"<{name}>", "exec"), module.__dict__)
