"""The tables and the plot on outside systems."""

import math
from statistics import median

from cells import mib, millions, svg, table
from stored import Result, load

# Each has a name, a colour and a dash, so that the lines can be told apart without colour too.
SYSTEMS = {
    "python": ("Python counter", "#009e73", "2 3"),
    "flink": ("Flink", "#d55e00", "7 4"),
    "watch": ("wordstorm watch", "#0072b2", "none"),
    "segtree": ("wordstorm, inside the harness", "#555555", "10 3 2 3"),
}
LEFT, TOP, WIDTH, HEIGHT = 70, 44, 560, 260


def trials(algo: str) -> list[Result]:
    return [result for result in load("systems")["results"] if result["algo"] == algo and result["status"] == "ok"]


def capacity(algo: str) -> Result:
    found: Result = next(found for found in load("systems")["capacity"] if found["algo"] == algo)
    return found


def rate(per_second: float) -> str:
    return millions(per_second) if per_second >= 1e6 else f"{per_second / 1e3:.1f}k"


def systems() -> str:
    def row(algo: str) -> list[str]:
        found = capacity(algo)
        held = next(result for result in trials(algo) if result["load"]["load"] == found["holds_per_second"])
        latency = f"{held['load']['alert_latency_p99_ms']:,.0f} ms"
        resident = mib(held["resident_bytes"]) if held["resident_bytes"] else "–"
        return [SYSTEMS[algo][0], rate(found["holds_per_second"]), rate(found["fails_per_second"]), latency, resident]

    rows = table(["System", "Holds, tweets/s", "Fails", "p99 alert latency there", "Resident"], map(row, SYSTEMS))
    share = capacity("watch")["holds_per_second"] / capacity("segtree")["holds_per_second"]
    return (
        f"{rows}\nThrough a pipe, `watch` holds {share:.2f} of what it holds inside the harness. The target is 0.6.\n"
    )


def orders() -> str:
    stored = load("orders")
    [found] = stored["capacity"]
    held = next(result for result in stored["results"] if result["load"]["load"] == found["holds_per_second"])
    return (
        f"Flink holds {rate(found['holds_per_second'])} orders a second, with a p99 alert latency of "
        f"{held['load']['alert_latency_p99_ms']:,.0f} ms.\n"
    )


def driver() -> str:
    stored = load("driver")

    def to_cat(key: str) -> str:
        steady, at_most = stored[key]
        verdict = "holds" if steady["holds"] else "fails"
        return f"{rate(steady['offered'])} {verdict}; at most {rate(at_most['per_second'])}"

    def against_wrk(key: str) -> str:
        turns = stored[key]
        ratio = median(turn["overloaded"]["per_second"] / turn["wrk_per_second"] for turn in turns)
        theirs = median(turn["wrk_per_second"] for turn in turns)
        held = sum(turn["at_target"]["holds"] for turn in turns)
        return f"{ratio:.2f}×, where wrk has {rate(theirs)}; 0.7× holds in {held} of {len(turns)} turns"

    return table(
        ["Question", "Measured"],
        [
            ["Tweets/s to `cat`, both on one core", to_cat("to_cat")],
            ["Replayed JSON lines/s to `cat`, with their times rewritten", to_cat("replayed")],
            ["Requests/s to nginx, over wrk's", against_wrk("nginx")],
            ["The same over TLS", against_wrk("tls")],
            ["p99 of a server that pauses 1 s in 10", f"{stored['paused']['latency_p99_ms']:.0f} ms"],
        ],
    )


def plot() -> str:
    """Alert latency against rate. Both axes are logarithmic."""

    def x(per_second: float) -> int:
        return round(LEFT + WIDTH * (math.log10(per_second) - 4) / 3.3)

    def y(milliseconds: float) -> int:
        return round(TOP + HEIGHT * (1 - (math.log10(max(milliseconds, 10)) - 1) / 3.3))

    bottom, grid = TOP + HEIGHT, 'stroke="#dddddd"'
    parts = ['<text x="12" y="24" font-weight="bold">p99 alert latency against offered tweets a second</text>']
    for value, label in {1e4: "10k", 1e5: "100k", 1e6: "1M", 1e7: "10M"}.items():
        parts.append(f'<path d="M{x(value)} {TOP}V{bottom}" {grid}/>')
        parts.append(f'<text x="{x(value)}" y="{bottom + 18}" text-anchor="middle">{label}</text>')
    for value, label in {10: "10 ms", 100: "100 ms", 1000: "1 s", 10_000: "10 s"}.items():
        parts.append(f'<path d="M{LEFT} {y(value)}h{WIDTH}" {grid}/>')
        parts.append(f'<text x="{LEFT - 8}" y="{y(value) + 5}" text-anchor="end">{label}</text>')
    for place, (algo, (name, colour, dash)) in enumerate(SYSTEMS.items()):
        loads = [result["load"] for result in trials(algo) if result["load"]["alert_latency_p99_ms"]]
        points = [(x(each["load"]), y(each["alert_latency_p99_ms"]), each["holds"]) for each in loads]
        line = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dash}"'
        parts.append(f'<polyline points="{" ".join(f"{a},{b}" for a, b, _ in points)}" {line}/>')
        for across, up, holds in points:
            fill = colour if holds else "white"
            parts.append(f'<circle cx="{across}" cy="{up}" r="4" stroke="{colour}" fill="{fill}"/>')
        left, top = LEFT + 240 * (place // 2), bottom + 44 + 20 * (place % 2)
        parts.append(f'<path d="M{left} {top - 5}h30" {line}/>')
        parts.append(f'<text x="{left + 38}" y="{top}">{name}: {rate(capacity(algo)["holds_per_second"])}</text>')
    note = "A filled point holds, and a hollow one does not. The legend gives each capacity."
    parts.append(f'<text x="{LEFT}" y="{bottom + 88}" font-style="italic">{note}</text>')
    return svg(LEFT + WIDTH + 20, bottom + 102, parts)


TABLES = [systems, orders, driver]
