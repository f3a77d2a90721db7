"""Passes rows of JSON on, with one fault: spoil.py none|amount|lose|repeat|delay|stamp|round|revise."""

import json
import queue
import sys
import threading
import time

FAULT = sys.argv[1]
arrived: queue.Queue[tuple[float, str] | None] = queue.Queue()


def read() -> None:
    for line in sys.stdin:
        arrived.put((time.monotonic(), line))
    arrived.put(None)


threading.Thread(target=read).start()
for number, (arrival, line) in enumerate(iter(arrived.get, None)):
    row = json.loads(line)
    rows = [row]
    if FAULT == "delay":
        time.sleep(max(0, arrival + 0.4 - time.monotonic()))
    elif FAULT == "stamp":
        row["written"] = time.time()
    elif FAULT == "round":
        row["cents"] += 0.004
    elif FAULT == "revise":
        rows = [{**row, "cents": 0}, row]
    elif number == 3:
        rows = {"amount": [{**row, "cents": row.get("cents", 0) + 1}], "lose": [], "repeat": [row, row]}.get(
            FAULT, rows
        )
    for given in rows:
        print(json.dumps(given, sort_keys=True), flush=True)
