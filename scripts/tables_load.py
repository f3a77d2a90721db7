"""The tables on fixed loads."""

from statistics import median

from cells import mib, millions, table
from stored import Result, load


def rate(per_second: float) -> str:
    return millions(per_second) if per_second >= 1e6 else f"{per_second / 1e3:.1f}k"


def loads_held() -> list[Result]:
    return [result for result in load("sustained")["results"] if result["status"] == "ok" and result["load"]["holds"]]


def sustained() -> str:
    def row(result: Result) -> list[str]:
        return [
            millions(result["load"]["offered_per_second"]),
            millions(result["tweets_per_second"]),
            *(f"{result[f'latency_{name}_ms']:.1f} ms" for name in ["p50", "p99", "p9999", "max"]),
            f"{result['load']['alert_latency_p99_ms']:.0f} ms",
            mib(result["memory_bytes"]),
        ]

    headings = ["Offered", "Achieved", "p50", "p99", "p99.99", "Max", "Alert p99", "State memory"]
    return table(headings, map(row, loads_held()))


def capacity() -> str:
    stored = load("capacity")
    [found] = stored["capacity"]
    held = next(result for result in stored["results"] if result["load"]["load"] == found["holds_per_second"])
    latency = f"{held['load']['alert_latency_p99_ms']:,.0f} ms"
    row = [rate(found["holds_per_second"]), rate(found["fails_per_second"]), latency, mib(held["resident_bytes"])]
    return table(["Holds, tweets/s", "Fails", "Alert p99 at the rate that holds", "Resident"], [row])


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
        return f"{ratio:.2f}×, where wrk has {rate(theirs)}"

    return table(
        ["Question", "Measured"],
        [
            ["Tweets/s to `cat`, both on one core", to_cat("to_cat")],
            ["Replayed JSON lines/s to `cat`, with their times rewritten", to_cat("replayed")],
            ["Requests/s to nginx, over wrk's", against_wrk("nginx")],
            ["The same over TLS", against_wrk("tls")],
        ],
    )


TABLES = [sustained, capacity, driver]
