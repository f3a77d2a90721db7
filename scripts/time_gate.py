"""Gates a C program whose truth is known, and prints the verdicts as JSON, with what hyperfine finds.

This is no workload, because the gate is what it judges.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from neighbour import busy_neighbour
from stored import ROOT, Result, show, sized

WORDSTORM = str(Path(os.environ["WORDSTORM"]).resolve())
STEPS = sized(22_000_000, 100_000)
BUILD = "cc -O2 -o work work.c"
GATE_TIME: list[str] = sized([], ["--max-time=0"])
HYPERFINE_RUNS: list[str] = [f"--runs={sized(20, 2)}"]


def run(folder: Path, *arguments: str) -> str:
    return subprocess.run(arguments, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def new_repository(folder: Path) -> Path:
    folder.mkdir()
    shutil.copy(ROOT / "scripts/experiments/work.c", folder)
    run(folder, "git", "init", "--quiet")
    return folder


def commit(repository: Path, steps: int) -> str:
    (repository / "steps.h").write_text(f"#define STEPS {steps}\n", "utf-8")
    run(repository, "git", "add", "work.c", "steps.h")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    run(repository, "git", *identity, "commit", "--quiet", "--allow-empty", "--message=step")
    return run(repository, "git", "rev-parse", "HEAD")


def gate(repository: Path, base: str, head: str, min_effect: str) -> Result:
    result, started = repository / "result.json", time.perf_counter()
    result.unlink(missing_ok=True)
    flags = ["--base", base, "--head", head, "--build", BUILD, "--min-effect", min_effect, "--json", str(result)]
    arguments = [WORDSTORM, "gate", *flags, *GATE_TIME, "--", "./work"]
    subprocess.run(arguments, cwd=repository, capture_output=True, check=False)
    seconds, outcome = time.perf_counter() - started, json.loads(result.read_text("utf-8"))["gate"]
    wall = next(check for check in outcome["checks"] if check["metric"] == "wall seconds")
    figures = {"base": round(wall["base"], 4), "change": round(wall["change"], 4), "pairs": wall["pairs"]}
    return {"verdict": outcome["verdict"], "seconds": round(seconds, 1), **figures}


def hyperfine(folder: Path, *commands: str) -> list[float]:
    """Each command's mean time."""
    run(folder, "hyperfine", "-N", "--warmup=1", *HYPERFINE_RUNS, "--export-json=hyperfine.json", *commands)
    return [result["mean"] for result in json.loads((folder / "hyperfine.json").read_text("utf-8"))["results"]]


def gates(folder: Path) -> Result:
    repository = new_repository(folder / "repository")
    commits = {}
    for name, steps in {"base": STEPS, "same": STEPS, "more": STEPS * 105 // 100}.items():
        commits[name] = commit(repository, steps)
        run(repository, "cc", "-O2", "-o", name, "work.c")

    def both(head: str, min_effect: str) -> Result:
        before, after = hyperfine(repository, "./base", f"./{head}")
        found = gate(repository, commits["base"], commits[head], min_effect)
        print(head, found, file=sys.stderr)
        return {**found, "hyperfine_change": round(after / before - 1, 4)}

    more = [both("more", "2%") for _ in range(sized(10, 1))]
    with busy_neighbour():
        same = [both("same", "5%") for _ in range(sized(20, 1))]
    return {"hyperfine": run(folder, "hyperfine", "--version"), "more": more, "same": same}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        show(gates(Path(folder)))


if __name__ == "__main__":
    main()
