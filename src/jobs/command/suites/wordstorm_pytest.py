"""A pytest plugin that runs just the benchmarks that wordstorm asks for, briefly, and reports their times."""

from __future__ import annotations

import gc
import json
import os
import re
import resource
import sys
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

REQUEST = json.loads(Path(os.environ["WORDSTORM_REQUEST"]).read_text(encoding="utf-8"))
FOLDER = Path(REQUEST["report"]).parent
ORDER = {entry["selector"]: place for place, entry in enumerate(REQUEST["chosen"])}
FILES = {entry["file"] for entry in REQUEST["chosen"]}

SHORT = ["--benchmark-max-time=0.03", "--benchmark-min-time=0.001", "--benchmark-min-rounds=3"]
SHORTEST = ["--benchmark-max-time=0.000001", "--benchmark-min-rounds=1"]
# Under a profiler, each round costs far more than a short iteration.
MAX_PROFILED_ROUNDS = 5000
# The project's own options may ask for files to be written, or for the tests to be spread over processes.
OVERRIDDEN: dict[str, object] = {
    "benchmark_autosave": None,
    "benchmark_compare": [],
    "benchmark_compare_fail": None,
    "benchmark_histogram": [],
    "benchmark_json": None,
    "benchmark_save": None,
    "dist": "no",
    "tx": [],
    "xmlpath": None,
}

cpu_readings: list[float] = []
measured: list[dict[str, object]] = []
failures: list[str] = []
skipped: list[str] = []
always_skipped: set[str] = set()


def timer() -> float:
    """Gives the wall time, and notes the CPU time of all threads and of the children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_readings.append(time.process_time() + children.ru_utime + children.ru_stime)
    return time.perf_counter()


def cpu_seconds(rounds: int, iterations: int) -> float | None:
    """The timer is read before and after each round, and the rounds that count come last."""
    if len(cpu_readings) < 2 * rounds:
        # The test has a timer of its own.
        return None
    readings = cpu_readings[-2 * rounds :]
    total = sum(readings[start + 1] - readings[start] for start in range(0, len(readings), 2))
    return total / (rounds * iterations)


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None, None, None]:
    options = early_config.known_args_namespace
    if not hasattr(options, "benchmark_only"):
        raise pytest.UsageError(f"pytest-benchmark is not installed for {sys.executable}")
    args += SHORT if ORDER else SHORTEST
    if iterations := os.environ.get("WORDSTORM_ITERATIONS"):
        args += [f"--benchmark-min-rounds={min(int(iterations), MAX_PROFILED_ROUNDS)}", "--benchmark-warmup=off"]
        args += ["--benchmark-max-time=0.000001", "--benchmark-min-time=0.000001"]
    args += ["--benchmark-only", "--benchmark-enable", f"--benchmark-timer={__name__}.timer"]
    args += [f"--benchmark-storage={FOLDER / 'storage'}", f"--basetemp={FOLDER / 'temporary'}"]
    if hasattr(options, "no_cov"):
        options.no_cov = True
        args.append("--no-cov")
    # A child must read its own sources, so that the gate sees whose they are.
    os.environ.pop("PYTHONPYCACHEPREFIX", None)
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    vars(config.option).update(OVERRIDDEN)
    try:
        re.compile(REQUEST["filter"])
    except re.error as error:
        raise pytest.UsageError(f"the filter is not a regular expression: {error}") from None


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    is_test_file = collection_path.is_file() and collection_path.name != "__init__.py"
    return True if FILES and is_test_file and str(collection_path) not in FILES else None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if ORDER:
        items[:] = sorted((item for item in items if item.nodeid in ORDER), key=lambda item: ORDER[item.nodeid])
    else:
        benchmarks = (item for item in items if "benchmark" in getattr(item, "fixturenames", ()))
        items[:] = [item for item in benchmarks if re.search(REQUEST["filter"], item.nodeid)]
    always_skipped.update(item.nodeid for item in items if item.get_closest_marker("skip"))
    # One collection of pytest's own objects takes as long as a whole benchmark, and would hit whichever is running.
    gc.collect()
    gc.freeze()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Function) -> Generator[None, Any, None]:
    gc.collect()
    cpu_readings.clear()
    outcome = yield
    result = getattr(item.funcargs.get("benchmark"), "stats", None)
    if outcome.excinfo is None and result is not None and result.stats.data:
        entry = {"name": item.nodeid, "selector": item.nodeid, "file": str(item.path)}
        cpu = cpu_seconds(result.stats.rounds, result.iterations)
        iterations = result.stats.rounds * result.iterations
        measured.append({**entry, "seconds": result.stats.mean, "cpu_seconds": cpu, "iterations": iterations})


def note_failure(report: pytest.CollectReport | pytest.TestReport) -> None:
    if report.failed:
        lines = report.longreprtext.splitlines()
        marked = [line[1:].strip() for line in lines if line.startswith("E ")]
        failures.append(f"{report.nodeid} failed: {' '.join(marked[:3] or lines[-1:])}")


def pytest_collectreport(report: pytest.CollectReport) -> None:
    note_failure(report)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    note_failure(report)
    # A mark with no condition skips it everywhere.
    if report.skipped and report.nodeid not in always_skipped:
        skipped.append(report.nodeid)


def pytest_sessionfinish() -> None:
    for failure in failures:
        print(failure, file=sys.stderr)
    # Asking a module for an attribute would load it, if it is lazy.
    modules = [] if ORDER else [module for module in sys.modules.values() if issubclass(type(module), type(sys))]
    files = [object.__getattribute__(module, "__dict__").get("__file__") for module in modules]
    sources = [os.path.abspath(file) for file in files if isinstance(file, str)]
    Path(REQUEST["report"]).write_text(json.dumps({"benchmarks": measured, "skipped": skipped, "sources": sources}))
