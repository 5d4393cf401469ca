"""dapmcp's helper inside LLDB, as the command `dapmcp`. `dapmcp_helper` lists the questions."""

from __future__ import annotations

import re
from typing import Any, Callable

import lldb

from dapmcp_helper import Refusal, answer, expand, preview, variables
from dapmcp_lldb_expressions import Evaluator
from dapmcp_lldb_values import Value, is_declared_yet, type_of

Question = Any


def _locals(evaluator: Evaluator) -> list[Value]:
    frame = evaluator.frame
    found = list(frame.GetVariables(True, True, False, True))
    if evaluator.rust:
        return found
    statics = frame.GetFrameBlock().GetVariables(frame, False, False, True, lldb.eNoDynamicValues)
    return [variable for variable in [*found, *statics] if is_declared_yet(variable, frame)]


def _returned(evaluator: Evaluator) -> str | None:
    value = evaluator.frame.GetThread().GetStopReturnValue()
    # LLDB assumes the C calling convention, which Rust follows for numbers and pointers only.
    if (
        not value.IsValid()
        or evaluator.rust
        and not type_of(value).GetTypeFlags() & (lldb.eTypeIsScalar | lldb.eTypeIsPointer)
    ):
        return None
    return preview(evaluator.describe, value)[0]


def _scope(evaluator: Evaluator, question: Question) -> dict[str, Any]:
    is_global = question["name"] == "globals"
    if not is_global and not evaluator.frame.GetFunction().IsValid():
        raise Refusal("this function has no debug information")
    found = evaluator.frame.GetVariables(False, False, True, True) if is_global else _locals(evaluator)
    # Of two with one name the later is the inner, which hides the other.
    named = {(variable.GetName() or "").lstrip(":"): variable for variable in found}
    kept = [(name, variable) for name, variable in named.items() if name and not name.startswith(("__", "std::"))]
    return {
        "values": variables(evaluator.describe, kept, question["focus"]),
        "returned": _returned(evaluator) if question["returned"] else None,
    }


def _exit(debugger: Any) -> tuple[str, int] | None:
    """LLDB reports `exit(9)` and SIGKILL alike. Its debug server's last packet tells them apart."""
    result = lldb.SBCommandReturnObject()
    debugger.GetCommandInterpreter().HandleCommand("process plugin packet history", result)
    ends = re.findall(r"read packet: \$([WX])([0-9a-f]{2})(?:;[^#\n]*)?#", result.GetOutput() or "")
    return ("signal" if ends[-1][0] == "X" else "code", int(ends[-1][1], 16)) if ends else None


def command(debugger: Any, question: str, result: Any, _internal: Any) -> None:
    def in_frame(handler: Callable[[Evaluator, Question], Any]) -> Callable[[Question], Any]:
        def handle(asked: Question) -> Any:
            thread = debugger.GetSelectedTarget().GetProcess().GetThreadByID(asked["thread"])
            frame = thread.GetFrameAtIndex(asked["frame"])
            if not frame.IsValid():
                raise Refusal("the program is not stopped there")
            return handler(Evaluator(frame, asked["seconds"]), asked)

        return handle

    handlers = {
        "scope": in_frame(_scope),
        "eval": in_frame(
            lambda e, asked: expand(e.describe, asked["expression"], e.evaluate(asked["expression"]), asked["page"])
        ),
        "show": in_frame(lambda e, asked: preview(e.describe, e.evaluate(asked["expression"]))[0]),
        "test": in_frame(lambda e, asked: e.test(asked["expression"])),
        "set": in_frame(lambda e, asked: e.assign(asked["target"], asked["expression"])),
        "exit": lambda _: _exit(debugger),
    }
    result.AppendMessage(answer(question.strip(), handlers))
