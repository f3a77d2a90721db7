"""Prints each customer's sum for each second, by DuckDB: sum_duckdb.py ORDERS."""

import sys

import duckdb

SUMS = 'SELECT time // 1000 + 1 AS "end", customer, sum(cents) AS cents FROM read_json(?) GROUP BY ALL'

for (row,) in duckdb.execute(f"SELECT to_json(sums) FROM ({SUMS}) AS sums", [sys.argv[1]]).fetchall():
    print(row)
