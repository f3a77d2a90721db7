"""Noise for the experiments on gates."""

import random
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def busy_neighbour() -> Iterator[None]:
    """A process that takes a whole core, and comes and goes every 0.2 to 3 seconds."""
    done, pauses = threading.Event(), random.Random(1)

    def come_and_go() -> None:
        while not done.wait(pauses.uniform(0.2, 3)):
            with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy:
                done.wait(pauses.uniform(0.2, 3))
                busy.kill()

    thread = threading.Thread(target=come_and_go)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
