"""The tables and the chart on sketches."""

import math

from cells import mib, millions, score, svg, table, with_interval
from stored import Result, find, load, speed

# The colours are Okabe and Ito's, which colour-blind readers can tell apart.
LINES = {
    "filter-track": ("#0072b2", "0"),
    "cuckoo-heavy-keeper": ("#d55e00", "0"),
    "heavykeeper": ("#d55e00", "6 4"),
    "cuckoo-top-k": ("#d55e00", "2 3"),
    "microscope": ("#000000", "6 4"),
    "misra-gries": ("#009e73", "0"),
    "space-saving": ("#009e73", "6 4"),
    "wcss": ("#009e73", "2 3"),
    "cms-cu": ("#cc79a7", "0"),
    "cms": ("#cc79a7", "6 4"),
    "sliding-sketch": ("#000000", "2 3"),
}
LEFT, TOP, WIDTH, HEIGHT = 64, 44, 470, 300
STREAMS = {
    "zipf": "The workload `compare`",
    "drift": "With `--drift 5`",
    "real": "With real text",
    "low-skew": "Low skew: `--zipf 0.6 --threshold 300`",
    "tail": "A threshold in the tail: `--threshold 200`",
    "slow-key": "One slow key among a million",
    "flood": "A flood of 5,000 medium words",
}


def sketches() -> str:
    def row(result: Result) -> list[str]:
        scores = [score(result[key]) for key in ["precision", "recall", "f1"]]
        return [f"`{result['algo']}`", mib(result["memory_bytes"]), with_interval(result), *scores]

    results = load("sketches")["results"]
    rows = table(["Algorithm", "Memory", "Tweets/s (95%)", "Precision", "Recall", "F1"], map(row, results))
    ours = speed(find("sketches", algo="filter-track"))
    ratios = " and ".join(f"{ours / speed(find('sketches', algo=algo)):.2f}× `{algo}`" for algo in ["segtree", "panes"])
    return f"{rows}\nIn 512 KiB, `filter-track` runs at {ratios}.\n"


def rivals() -> str:
    def row(algo: str) -> list[str]:
        results = measured(algo)
        enough = next((result for result in results if result["f1"] >= 0.99), None)
        shown = enough or results[-1]
        size = mib(shown["budget_bytes"])
        return [f"`{algo}`", size if enough else f"over {size}", score(shown["f1"]), millions(speed(shown))]

    return table(["Algorithm", "Least size with F1 0.99", "F1 there", "Tweets/s there"], map(row, LINES))


def traces() -> str:
    questions = {"threshold": "0.05%", "top": "top 100"}
    columns = [(trace, question) for trace in ["web07", "web12", "orm-busy"] for question in questions]
    results = [{result["algo"]: result for result in load(f"traces/{t}-{q}")["results"]} for t, q in columns]

    def needed(result: Result) -> float:
        if result["exact"]:
            return float(result["memory_bytes"])
        return result["budget_bytes"] if result["intervals"]["f1"][0] >= 0.99 - 1e-9 else math.inf

    def cell(algo: str, of_column: dict[str, Result]) -> str:
        own = needed(of_column[algo])
        shown = f"{own / 1024:,.0f}" if own < math.inf else "–"
        return f"**{shown}**" if own == min(map(needed, of_column.values())) else shown

    def row(algo: str) -> list[str]:
        return [f"`{algo}`", *(cell(algo, of_column) for of_column in results)]

    headings = [f"`{trace}`, {questions[question]}" for trace, question in columns]
    return table(["KiB", *headings], map(row, results[0]))


def filter_track() -> str:
    def row(key: str) -> list[str]:
        small, large = (find(f"filter-track/{key}", algo="filter-track", memory=size) for size in ["128KiB", "1MiB"])
        cells = (f"{score(result['f1'])}{', and it warns' if result['notes'] else ''}" for result in [small, large])
        return [STREAMS[key], *cells, mib(find(f"filter-track/{key}", algo="panes")["memory_bytes"])]

    return table(["Stream", "F1 in 128 KiB", "F1 in 1 MiB", "Exact counting takes"], map(row, STREAMS))


def measured(algo: str) -> list[Result]:
    results: list[Result] = load("accuracy")["results"]
    return [result for result in results if result["algo"] == algo and result["status"] == "ok"]


def plot() -> str:
    """F1 against memory. The F1 axis is logarithmic in what is missing from 1, and ends at 0.999."""
    sizes = sorted({result["budget_bytes"] for result in measured("filter-track")})

    def x(size: int) -> int:
        return round(LEFT + WIDTH * math.log(size / sizes[0]) / math.log(sizes[-1] / sizes[0]))

    def y(f1: float) -> int:
        return round(TOP + HEIGHT * (1 + math.log10(max(1 - f1, 0.001)) / 3))

    bottom, grid = TOP + HEIGHT, 'stroke="#dddddd"'
    parts = ['<text x="12" y="24" font-weight="bold">F1 against memory, on the workload compare</text>']
    for size in sizes:
        parts.append(f'<path d="M{x(size)} {TOP}V{bottom}" {grid}/>')
        parts.append(f'<text x="{x(size)}" y="{bottom + 20}" text-anchor="middle">{mib(size)}</text>')
    for f1, label in {0: "0", 0.5: "0.5", 0.9: "0.9", 0.99: "0.99", 0.999: "≥0.999"}.items():
        parts.append(f'<path d="M{LEFT} {y(f1)}h{WIDTH}" {grid}/>')
        parts.append(f'<text x="{LEFT - 8}" y="{y(f1) + 5}" text-anchor="end">{label}</text>')
    for place, (algo, (colour, dash)) in enumerate(LINES.items()):
        points = [(x(result["budget_bytes"]), y(result["f1"])) for result in measured(algo)]
        line = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dash}"'
        parts.append(f'<polyline points="{" ".join(f"{a},{b}" for a, b in points)}" {line}/>')
        parts += [f'<circle cx="{across}" cy="{up}" r="3" fill="{colour}"/>' for across, up in points]
        left, top = LEFT + WIDTH + 24, TOP + 10 + 24 * place
        parts += [f'<path d="M{left} {top - 5}h30" {line}/>', f'<text x="{left + 38}" y="{top}">{algo}</text>']
    return svg(LEFT + WIDTH + 230, bottom + 34, parts)


def published() -> str:
    def scores(result: Result) -> str:
        return f"{result['precision']:.2f}, {result['recall']:.2f}" if result["status"] == "ok" else "too small"

    def row(algo: str, paper: str) -> list[str]:
        return [f"`{algo}`", paper, *(scores(result) for result in results if result["algo"] == algo)]

    results = load("published")["results"]
    papers = {
        "cuckoo-heavy-keeper": "–",
        "filter-track": "–",
        "heavykeeper": "0.98, 0.89",
        "space-saving": "0.41, 0.49",
        "cms": "near 0, 1",
    }
    sizes = load("published")["workload"]["memory"]
    return table(["Precision, recall", "The paper at 4 KB", *sizes], (row(*paper) for paper in papers.items()))


TABLES = [traces, sketches, rivals, filter_track, published]
