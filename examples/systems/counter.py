"""Finds hot words on standard input, in ticks of one second: counter.py THRESHOLD WINDOW_SECONDS."""

import sys
from collections import Counter, deque
from itertools import groupby

THRESHOLD, WINDOW = int(sys.argv[1]), int(sys.argv[2])
SEPARATORS = str.maketrans('\t\r\n.?!",', " " * 8)
totals: Counter[str] = Counter()
ticks: deque[Counter[str]] = deque()


def close(second: int, text: str) -> None:
    ticks.append(Counter(text.lower().translate(SEPARATORS).split(" ")))
    totals.update(ticks[-1])
    for word, count in ticks.popleft().items() if len(ticks) > WINDOW else ():
        totals[word] -= count
        if not totals[word]:
            totals.pop(word)
    hot = ((word, count) for word, count in totals.items() if count >= THRESHOLD and word[:1] not in ("", "@"))
    print("".join(f"{second}\thot\t{word}\t{count}\n" for word, count in hot), end="", flush=True)


following = None
# A Unix time starts with ten digits of whole seconds.
for second, lines in groupby(sys.stdin, lambda line: line[:10]):
    for empty in range(following or int(second), int(second)):
        close(empty, "")
    close(int(second), "".join([line.partition("\t")[2] for line in lines]))
    following = int(second) + 1
