"""Sums each customer's orders in windows of one second. The orders come on standard input, in time order."""

import json
import sys
from collections import Counter
from itertools import groupby

for second, orders in groupby(map(json.loads, sys.stdin), lambda order: order["time"] // 1000):
    totals: Counter[str] = Counter()
    for order in orders:
        totals[order["customer"]] += order["cents"]
    for customer, cents in totals.items():
        print(json.dumps({"end": second + 1, "customer": customer, "cents": cents}))
    sys.stdout.flush()
