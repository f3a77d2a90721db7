"""Measures a `watch` that is left running, and prints the figures as JSON. Usage: time_watch.py EXPERIMENT."""

import hashlib
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stored import ROOT, show

Figures = dict[str, Any]


def shell(line: str) -> float:
    started = time.perf_counter()
    subprocess.run(line, shell=True, check=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - started


def digest(rows: str) -> str:
    return hashlib.md5(b"\n".join(sorted(Path(rows).read_bytes().split(b"\n")))).hexdigest()


def formats() -> Figures:
    """The same tweets as CSV and as JSON Lines, each with two more fields, against DuckDB."""
    python, job = ROOT / "target/peers/bin/python", ROOT / "scripts/peers/duckdb_job.py"
    shell("wordstorm generate --tweets 4M --rate 500k >in.tsv")
    shell(f"{python} {job.with_name('convert.py')} in.tsv in.csv in.jsonl && sync")
    question = "--tokenizer classic --threshold 1000 --emit ticks --output tsv"
    shell(f"wordstorm watch in.tsv {question} >right")
    seconds: dict[str, list[float]] = {}
    for _ in range(3):
        for kind in ["csv", "jsonl"]:
            lines = {
                "ours": f"wordstorm watch in.{kind} {question} >rows",
                "duckdb": f"{python} {job} in.{kind} 1000 60 rows",
            }
            for name, line in lines.items():
                seconds.setdefault(f"{name} {kind}", []).append(shell(line))
                assert digest("rows") == digest("right"), name
    return {"tweets": 4_000_000, "seconds": seconds}


def checkpoints() -> Figures:
    """At full speed, in turns with and without a state. One file, longer than the window, is read again and again."""
    each, question = 8_000_000, "--rate 100k --threshold 10000 --output tsv --alerts rows"
    shell(f"wordstorm generate --tweets {each} >in.tsv && sync")
    copies = math.ceil(2 * 80 / shell(f"wordstorm watch in.tsv in.tsv {question}"))
    watch = f"wordstorm watch {'in.tsv ' * copies} {question}"
    seconds: dict[str, list[float]] = {"without": [], "with": []}
    digests, size = set(), 0
    for name in ["without", "with", "with", "without"]:
        shell("rm -rf state rows")
        seconds[name].append(shell(f"{watch} {'--state state' if name == 'with' else ''}"))
        digests.add(digest("rows"))
        size = Path("state/checkpoint").stat().st_size if name == "with" else size
    assert len(digests) == 1
    assert min(seconds["with"]) > 62, "that is fewer than six checkpoints"
    return {"tweets": each * copies, "seconds": seconds, "checkpoint_bytes": size}


def status(pid: int) -> tuple[float, int]:
    """The CPU seconds that a process has used, and its resident bytes."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    pages = int(Path(f"/proc/{pid}/statm").read_text("ascii").split()[1])
    return sum(int(path.read_text("ascii").split()[0]) for path in threads) / 1e9, pages * os.sysconf("SC_PAGE_SIZE")


def prompt() -> Figures:
    """One line in a tick and then silence: how long after the tick's end its row comes, and what waiting costs."""
    line = "wordstorm watch --threshold 2 --tick 500ms --window 1h --output tsv".split()
    with subprocess.Popen(
        line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0
    ) as watch:
        assert watch.stdin and watch.stdout
        delays = []
        for turn in range(20):
            watch.stdin.write(f"word{turn} word{turn}\n".encode())
            tick = float(watch.stdout.readline().split()[0])
            delays.append(time.time() - tick - 0.5)
        before = status(watch.pid)[0]
        time.sleep(10)
        return {"delay_seconds": delays, "idle_share_of_a_core": (status(watch.pid)[0] - before) / 10}


def soak() -> Figures:
    """Ten minutes in real time, with checkpoints, in which every tweet brings two words that never come again."""
    generate = "wordstorm generate --live --rate 10k --fresh 2 --threads 1".split()
    line = "wordstorm watch --threshold 5000 --state state --alerts rows".split()
    with (
        subprocess.Popen(generate, stdout=subprocess.PIPE) as source,
        subprocess.Popen(line, stdin=source.stdout, stderr=subprocess.DEVNULL) as watch,
    ):
        resident = []
        for _ in range(120):
            time.sleep(5)
            resident.append(status(watch.pid)[1])
        assert watch.poll() is None
        source.terminate()
    return {"every_seconds": 5, "resident_bytes": resident}


def main() -> None:
    experiments: list[Callable[[], Figures]] = [formats, checkpoints, prompt, soak]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        show(next(run for run in experiments if run.__name__ == sys.argv[1])())


if __name__ == "__main__":
    main()
