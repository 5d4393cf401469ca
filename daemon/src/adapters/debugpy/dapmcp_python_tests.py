"""Stops a failing test where it failed. A test runner catches the exception, so pydevd would not.

This module is also a pytest plugin. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import threading
from typing import Any

import pydevd
from _pydevd_bundle.pydevd_additional_thread_info import set_additional_thread_info


def _stop_at(failure: tuple[Any, Any, Any]) -> None:
    debugger, thread, frames, trace = pydevd.get_global_debugger(), threading.current_thread(), [], failure[2]
    while trace is not None:
        frames.append(trace.tb_frame)
        trace = trace.tb_next
    if not frames or debugger is None or not debugger.break_on_uncaught_exceptions:
        return
    info = set_additional_thread_info(thread)
    info.is_tracing += 1
    try:
        debugger.do_stop_on_unhandled_exception(thread, frames[-1], {id(frame): frame for frame in frames}, failure)
    finally:
        info.is_tracing -= 1


def pytest_exception_interact(call: Any) -> None:
    """pytest calls this before it tears the test's fixtures down, and not for skips or expected failures."""
    if call.excinfo is not None:
        _stop_at((call.excinfo.type, call.excinfo.value, call.excinfo.tb))


def watch_unittest() -> None:
    from unittest import TestResult

    def stopping(add: Any) -> Any:
        def add_and_stop(result: Any, *args: Any) -> None:
            if args[-1] is not None:
                _stop_at(args[-1])
            add(result, *args)

        return add_and_stop

    for name in ("addFailure", "addError", "addSubTest"):
        setattr(TestResult, name, stopping(getattr(TestResult, name)))
