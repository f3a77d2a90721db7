"""Times the default `run`, and prints how wide its intervals were as JSON."""

import json
import os
import subprocess
import tempfile
import time

from stored import Result, show


def run(*flags: str) -> Result:
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        started = time.perf_counter()
        subprocess.run([os.environ["WORDSTORM"], "run", *flags, "--json", file.name], check=True, capture_output=True)
        seconds = time.perf_counter() - started
        with open(file.name, encoding="utf-8") as written:
            results = json.load(written)["results"]
    widths = [result["tweets_per_second_interval"][1] / result["tweets_per_second"] - 1 for result in results]
    return {"seconds": round(seconds, 1), "rounds": results[0]["repetitions"], "widths": [round(w, 4) for w in widths]}


if __name__ == "__main__":
    show({"turns": [{"adaptive": run(), "three": run("--repetitions=3")} for _ in range(3)]})
