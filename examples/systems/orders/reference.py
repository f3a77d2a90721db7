"""Prints the true rows for the orders on standard input, by SQLite: reference.py sum|unique."""

import json
import sqlite3
import sys

QUERIES = {
    "sum": 'SELECT time / 1000 + 1 AS "end", customer, sum(cents) AS cents FROM orders GROUP BY 1, 2',
    "unique": "SELECT min(time) AS time, id FROM orders GROUP BY time / 1000, id",
}

# With no name, the database is a temporary file.
database = sqlite3.connect("")
database.row_factory = sqlite3.Row
database.execute("CREATE TABLE orders (time, id, customer, cents)")
database.executemany("INSERT INTO orders VALUES (:time, :id, :customer, :cents)", map(json.loads, sys.stdin))
for row in database.execute(QUERIES[sys.argv[1]]):
    print(json.dumps(dict(row)))
