"""Times `wordstorm generate` on one thread, start-up included, and prints the samples as JSON."""

import subprocess
import time

from stored import show

TWEETS = 8_000_000
COMMAND = ["wordstorm", "generate", "--rate", "1M", "--tweets", str(TWEETS), "--threads", "1"]


def seconds_taken() -> float:
    started = time.perf_counter()
    subprocess.run(COMMAND, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    show({"command": COMMAND, "tweets": TWEETS, "seconds": [seconds_taken() for _ in range(5)]})
