"""Reads and writes the files in results/."""

import json
import os
import re
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
INPUTS = {"zipf": "(a) Zipf", "real": "(b) real text", "real-slow": "(c) real text, slow"}

# Set by `scripts/measure --tiny`, which only checks that an experiment runs.
IS_TINY = bool(os.environ.get("TINY"))

Result = dict[str, Any]
Size = TypeVar("Size")


def sized(full: Size, tiny: Size) -> Size:
    return tiny if IS_TINY else full


def load(name: str) -> Result:
    stored: Result = json.loads((ROOT / f"results/{name}.json").read_text("utf-8"))
    return stored


def find(name: str, **wanted: object) -> Result:
    """The first result in a file that has these fields or settings. A wrong answer has no figures to find."""
    results: list[Result] = load(name)["results"]
    return next(
        result
        for result in results
        if result["status"] == "ok" and all({**result, **result["params"]}.get(k) == v for k, v in wanted.items())
    )


def timed(name: str, part: str) -> Result:
    """The result of the one command in a file of `wordstorm bench` whose line has this part."""
    results: list[Result] = load(name)["results"]
    [result] = [result for result in results if result["status"] == "ok" and part in result["name"]]
    return result


def rate_key(result: Result) -> str:
    """The rate is named for what the job counts."""
    return f"{result['unit']}_per_second"


def speed(result: Result) -> float:
    """Items a second, without the start-up of a peer that reports one."""
    key = rate_key(result)
    return float(result["details"].get(f"{key}_after_startup", result[key]))


def show(figures: Result) -> None:
    """Prints a script's figures for a file in results/, with the processor that they were measured on."""
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text("utf-8"))
    print(json.dumps({"machine": {"cpu": cpu[1] if cpu else "unknown", "cores": os.cpu_count()}, **figures}, indent=1))
