#!/usr/bin/env python3
"""An exactly-once sink for a CUSTOM operator: sqlite_sink.py DATABASE TABLE.

Rows reach the database only once the checkpoint that holds them is whole. Their ids make it safe to write them twice.
"""

import json
import sqlite3
import sys


def main(path: str, name: str) -> None:
    database, table = sqlite3.connect(path, timeout=30), '"' + name.replace('"', '""') + '"'
    database.execute(f"CREATE TABLE IF NOT EXISTS {table} (id TEXT PRIMARY KEY, tuple TEXT)")
    arrived: list[list[str]] = []
    prepared: list[list[str]] = []
    for line in sys.stdin:
        request, answer = json.loads(line), None
        if "tuple" in request:
            arrived.append([request["id"], json.dumps(request["tuple"])])
            answer = [request["tuple"]]
        elif "prepare" in request:
            prepared, arrived = prepared + arrived, []
            answer = prepared
        else:
            # A state is restored only from a whole checkpoint, whose commit may not have got this far.
            with database:
                database.executemany(f"INSERT OR IGNORE INTO {table} VALUES (?, ?)", request.get("restore") or prepared)
            prepared = []
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
