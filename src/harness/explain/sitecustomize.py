"""Profiles each Python process of a run, for `wordstorm gate --explain`. Python imports this as it starts."""

from __future__ import annotations

# This is cProfile's engine. Importing cProfile itself would hide a module of the project that is called `profile`.
import _lsprof
import atexit
import os
import sys
import threading
import time
from types import CodeType
from typing import Any, NoReturn

FOLDER = os.path.dirname(__file__)
# From 3.12 on, one profiler sees all threads.
IS_FOR_EACH_THREAD = sys.version_info < (3, 12)

profilers: list[Any] = []
exit_at_once = os._exit


def start(*_: object) -> None:
    # CPU time leaves out the moments in which another process had the core.
    clock = time.thread_time_ns if IS_FOR_EACH_THREAD else time.process_time_ns
    profiler: Any = _lsprof.Profiler(clock, 1e-9)
    profilers.append(profiler)
    profiler.enable()


def forget_parent() -> None:
    for profiler in profilers:
        profiler.clear()


def function_of(code: CodeType | str) -> dict[str, str]:
    if isinstance(code, str):
        return {"name": code, "file": ""}
    is_file = not code.co_filename.startswith("<")
    file = os.path.realpath(code.co_filename) if is_file else code.co_filename
    return {"name": getattr(code, "co_qualname", code.co_name), "file": file}


def save() -> None:
    profilers[0].disable()
    import json

    entries = [
        {
            "function": function_of(entry.code),
            "seconds": entry.inlinetime,
            "calls": entry.callcount,
            "callees": [[function_of(call.code), call.totaltime] for call in entry.calls or []],
        }
        for profiler in profilers
        for entry in profiler.getstats()
    ]
    path = os.path.join(FOLDER, f"{os.getpid()}-{time.time_ns()}")
    with open(path, "w", encoding="utf-8") as file:
        json.dump({"profiler": "cProfile", "entries": entries}, file)
    os.rename(path, path + ".json")


def save_and_exit(status: int) -> NoReturn:
    """A child of multiprocessing ends this way, which skips atexit."""
    try:
        save()
    finally:
        exit_at_once(status)


def import_hidden_namesake() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != FOLDER]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


import_hidden_namesake()
atexit.register(save)
os.register_at_fork(after_in_child=forget_parent)
os._exit = save_and_exit
# pytest-benchmark pauses any profiler that it finds.
sys.getprofile = lambda: None
if IS_FOR_EACH_THREAD:
    threading.setprofile(start)
start()
