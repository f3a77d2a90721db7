"""Passes on each order from standard input, unless one with its id has come in the same second."""

import json
import sys
from itertools import groupby

for _, orders in groupby(map(json.loads, sys.stdin), lambda order: order["time"] // 1000):
    seen = set()
    for order in orders:
        if order["id"] not in seen:
            seen.add(order["id"])
            print(json.dumps({"time": order["time"], "id": order["id"]}), flush=True)
