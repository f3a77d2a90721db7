"""Writes native TSV again with an id and a user: convert.py INPUT CSV JSON_LINES."""

import sys

import duckdb

TWEETS = """
SELECT row_number() OVER () AS id, time, 'user' || hash(text) % 100000 AS user, text
FROM read_csv($input, columns = {time: 'INTEGER', text: 'VARCHAR'}, header = false, delim = '\t', quote = '')
"""

if __name__ == "__main__":
    for target, options in zip(sys.argv[2:], ["FORMAT csv, FORCE_QUOTE (text)", "FORMAT json"], strict=True):
        duckdb.execute(f"COPY ({TWEETS}) TO $output ({options})", {"input": sys.argv[1], "output": target})
