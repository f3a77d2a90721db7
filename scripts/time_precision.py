"""Gates changes of a few percent whose truth is known, beside a busy process, and prints the verdicts as JSON.

This is no workload, because the gate is what it judges.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from neighbour import busy_neighbour
from stored import ROOT, Result, show, sized

WORDSTORM = str(Path(os.environ["WORDSTORM"]).resolve())
# The whole gate then ends within 15 s.
SHORT = f"--max-time={sized(14, 0)}s"
LONG = f"--max-time={sized(30, 0)}s"
COUNT_WORDS = """counts = dict()
for number in range({steps}):
    for word in f"Item {{number % 5000}} of order {{number % 77}}.".lower().split():
        word = word.strip(".")
        counts[word] = counts.get(word, 0) + 1
"""
FUNCTION = """
def work_{number}():
    return sum(len(str(item)) for item in range({steps}))
"""
SUITE = """import pytest

import library


@pytest.mark.parametrize("number", range({count}))
def test_work(benchmark, number):
    benchmark(getattr(library, f"work_{{number}}"))
"""

Files = dict[str, str]


def gate(sides: list[Files], arguments: list[str]) -> Result:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for side, files in zip(["base", "head"], sides, strict=True):
            (folder / side).mkdir()
            # Trees that are the same would spare the gate its check of the sides.
            for file, text in {**files, "README": side}.items():
                (folder / side / file).write_text(text, "utf-8")
        command = [WORDSTORM, "gate", "--base=base", "--head=head", "--json=result.json", *arguments]
        started = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - started
        assert done.returncode != 2, done.stderr
        outcome = json.loads((folder / "result.json").read_text("utf-8"))["gate"]
    kept = ["contender", "metric", "verdict", "base", "change", "pairs", "shared_pairs"]
    checks = [{key: rounded(check.get(key)) for key in kept} for check in outcome["checks"]]
    for check in checks:
        check["contender"] = str(check["contender"]).replace(sys.executable, "python")
    print(outcome["verdict"], f"{seconds:.1f} s", *arguments, file=sys.stderr)
    return {"verdict": outcome["verdict"], "seconds": round(seconds, 1), "checks": checks}


def rounded(value: object) -> object:
    return float(f"{value:.4g}") if isinstance(value, float) else value


def more_and_same(base: Files, more: Files, arguments: list[str]) -> Result:
    slower = [gate([base, more], [SHORT, *arguments]) for _ in range(sized(20, 1))]
    # Two at a time halve the wait, and are more noise for each other.
    with ThreadPoolExecutor(2) as pool:
        same = list(pool.map(lambda _: gate([base, base], [LONG, *arguments]), range(sized(100, 1))))
    return {"more": slower, "same": same}


def gzip() -> Result:
    size = sized(1_700_000, 1000)
    chance = random.Random(1)
    text = " ".join(f"w{int(chance.paretovariate(0.4))}" for _ in range(size // 2))
    arguments = ["--min-effect=1%", "--shared-program", "--", "gzip", "-c", "input.txt"]
    return more_and_same({"input.txt": text[:size]}, {"input.txt": text[: size * 103 // 100]}, arguments)


def python() -> Result:
    steps = sized(75_000, 10)
    base, more = ({"count.py": COUNT_WORDS.format(steps=steps * percent // 100)} for percent in (100, 105))
    return more_and_same(base, more, ["--min-effect=2%", "--", sys.executable, "-S", "count.py"])


def unseen() -> Result:
    def program(**changed: int) -> Files:
        settings = {"STEPS": sized(40_000_000, 1000), "SLEEP_MS": 0, "THREADS": 1, "TABLE_KIB": 256, **changed}
        header = "".join(f"#define {name} {value}\n" for name, value in settings.items())
        return {"unseen.c": (ROOT / "scripts/experiments/unseen.c").read_text("utf-8"), "settings.h": header}

    heads = {
        "sleep": [program(), program(SLEEP_MS=10)],
        "thread": [program(THREADS=2), program()],
        "cache": [program(), program(TABLE_KIB=768)],
    }
    arguments = [LONG, "--min-effect=1%", "--build=cc -O2 -pthread -o unseen unseen.c"]
    arguments += ["--only=wall", "--", "./unseen"]
    return {name: [gate(sides, arguments) for _ in range(sized(5, 1))] for name, sides in heads.items()}


def suite() -> list[Result]:
    count = sized(50, 2)

    def project(percent_of_first: int) -> Files:
        steps = [(200 + 40 * number) * (100 if number else percent_of_first) // 100 for number in range(count)]
        library = "".join(FUNCTION.format(number=number, steps=steps[number]) for number in range(count))
        return {"library.py": library, "test_library.py": SUITE.format(count=count)}

    arguments = [f"--max-time={sized(285, 0)}s", "--pytest", "--", sys.executable, "-m", "pytest"]
    return [gate([project(100), project(115)], arguments)]


def main() -> None:
    parts = {"gzip": gzip, "python": python, "unseen": unseen, "suite": suite}
    with busy_neighbour():
        show({name: parts[name]() for name in sys.argv[1:] or parts})


if __name__ == "__main__":
    main()
