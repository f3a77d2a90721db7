"""Times `watch --tee` against `cat` in the same pipe, and prints the figures as JSON."""

import hashlib
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from stored import show

TURNS = 9
WATCH = "wordstorm watch --tee --threshold 1000 --emit ticks"


def pipe(folder: str, middle: str, last: str) -> tuple[float, bytes]:
    """The seconds until the pipe's last program has seen the end of the stream, and what it printed."""
    started = time.perf_counter()
    line = f"cat tweets.tsv | {middle} 2>/dev/null | {{ {last}; }}"
    with subprocess.Popen(["sh", "-c", line], cwd=folder, stdout=subprocess.PIPE) as process:
        assert process.stdout
        printed = process.stdout.readline()
        return time.perf_counter() - started, printed


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:

        def run(line: str) -> None:
            subprocess.run(line, shell=True, check=True, cwd=folder)

        run("wordstorm generate --tweets 8M --rate 100k >tweets.tsv && sync tweets.tsv")
        tweets, stalled = Path(folder, "tweets.tsv"), f"{WATCH} --alerts stalled"
        os.mkfifo(Path(folder, "stalled"))
        # A reader that never reads.
        os.open(Path(folder, "stalled"), os.O_RDONLY | os.O_NONBLOCK)
        assert pipe(folder, stalled, "md5sum")[1].startswith(hashlib.md5(tweets.read_bytes()).hexdigest().encode())
        seconds: dict[str, list[float]] = {"cat": [], "stalled": []}
        for _ in range(TURNS):
            for name, middle in [("cat", "cat"), ("stalled", stalled)]:
                elapsed, size = pipe(folder, middle, "wc -c")
                assert int(size) == tweets.stat().st_size
                seconds[name].append(elapsed)
        run(f"wordstorm generate --live --rate 1M --tweets 70M | {WATCH} --alerts rows --summary live | cat >/dev/null")
        live = json.loads(Path(folder, "live").read_text("utf-8"))
        healthy = {key: live[key] for key in ["read", "shed", "seconds"]}
        show({"bytes": tweets.stat().st_size, "seconds": seconds, "healthy": healthy})


if __name__ == "__main__":
    main()
