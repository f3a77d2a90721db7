"""Reads the files in results/."""

import json
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
INPUTS = {"zipf": "(a) Zipf", "real": "(b) real text", "real-slow": "(c) real text, slow"}

Result = dict[str, Any]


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


def speed(result: Result) -> float:
    """Tweets a second, without the start-up of a peer that reports one."""
    return float(result["details"].get("tweets_per_second_after_startup", result["tweets_per_second"]))
