"""Runs the gate many times on builds whose truth is known, and prints what it ruled as JSON."""

import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from neighbour import busy_neighbour
from stored import ROOT, show


def build_both(folder: Path) -> tuple[Path, Path]:
    """The committed code as it is, and with more work."""
    source, target = folder / "source", ROOT / "target"
    subprocess.run(["git", "clone", "--quiet", ROOT, source], check=True)

    def build(name: str) -> Path:
        subprocess.run(["cargo", "build", "--quiet", "--release", "--target-dir", target], cwd=source, check=True)
        return Path(shutil.copy(target / "release/wordstorm", folder / name))

    plain = build("plain")
    subprocess.run(["git", "apply", ROOT / "scripts/experiments/more-work.patch"], cwd=source, check=True)
    return plain, build("slower")


def gate(base: Path, head: Path) -> dict[str, Any]:
    result, started = base.with_name("result.json"), time.perf_counter()
    result.unlink(missing_ok=True)
    subprocess.run([base, "gate", "--base", base, "--head", head, "--json", result], capture_output=True, check=False)
    seconds, outcome = time.perf_counter() - started, json.loads(result.read_text("utf-8"))["gate"]
    timed = [check for check in outcome["checks"] if check["pairs"]]
    return {
        "verdict": outcome["verdict"],
        "seconds": round(seconds, 1),
        "pairs": [check["pairs"] for check in timed],
        "changes": [round(check["change"], 4) for check in timed],
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        plain, slower = build_both(Path(folder))
        gates = {"same": [gate(plain, plain) for _ in range(20)], "slower": [gate(plain, slower) for _ in range(20)]}
        with busy_neighbour():
            gates["busy"] = [gate(plain, plain) for _ in range(10)]
    show(gates)


if __name__ == "__main__":
    main()
