"""The tables on patterns, operator graphs and trends."""

from statistics import median

from cells import millions, table, with_interval
from stored import ROOT, Result, find, load, speed

GUARANTEES = ["at-most-once", "at-least-once", "exactly-once"]


def patterns() -> str:
    engines = ["interval-join", "window-join", "nfa", "count"]

    def row(name: str) -> list[str]:
        found = {result["engine"]: result for result in load(f"patterns/{name}")["results"] if result["status"] == "ok"}
        return [f"`{name}`", *(f"{speed(found[engine]) / 1e6:.1f}M" if engine in found else "" for engine in engines)]

    names = [path.stem for path in (ROOT / "results/patterns").iterdir()]
    names.sort(key=lambda name: [int(part) for part in name[1:].split("-")])
    return table(["Events/s", *(f"`{engine}`" for engine in engines)], map(row, names))


def cep() -> str:
    def row(query: str) -> list[str]:
        ours, theirs = (speed(find(f"cep-{query}-filtered", algo=algo)) for algo in ["pattern", "flinkcep"])
        return [f"`{query}`", millions(ours), f"{theirs / 1e3:,.0f}k", f"{ours / theirs:.1f}×"]

    queries = ["q5", "q7", "q8", "shoplifting", "contamination", "stocks"]
    return table(["Query", "Our events/s", "FlinkCEP's", "Ratio"], map(row, queries))


def graphs() -> str:
    def row(semantics: str) -> list[str]:
        crash = find("crash", algo=semantics)["details"]
        damage = [f"{crash['recovery_seconds']:.2f} s", f"{crash['lost']:,.0f}", f"{crash['duplicated']:,.0f}"]
        return [semantics, with_interval(find("chain", algo=semantics)), *damage]

    headings = ["Guarantee", "Tuples/s (95%)", "After a kill, output resumes in", "Lost", "Repeated"]
    return table(headings, map(row, GUARANTEES))


def processes() -> str:
    def cpu(result: Result) -> float:
        return float(median(sample["cpu_seconds"] for sample in result["samples"]))

    threads = find("processes", engine="sharded")
    runs = {count: find("processes", processes=count) for count in [1, 2, 4]}
    sent = {count: result["details"]["sent_bytes_per_tweet"] for count, result in runs.items()}
    rows = (
        [str(count), with_interval(run), f"{speed(run) / speed(threads):.2f}×", f"{cpu(run) / cpu(runs[1]):.2f}×"]
        + [f"{sent[count]:.1f}"]
        for count, run in runs.items()
    )
    headings = ["Processes", "Tweets/s (95%)", "Against two threads", "CPU time against one", "Bytes sent for a tweet"]
    return table(headings, rows)


def trends() -> str:
    def row(result: Result) -> list[str]:
        latencies = [f"{result[f'latency_{name}_ms']:.1f} ms" for name in ["p50", "p99"]]
        return [f"`/{result['engine']}`", *latencies, f"{result['details']['ingested_per_second']:,.0f}"]

    classified, stored = (speed(find("trends", engine=part)) for part in ["classify", "store"])
    routes = table(["Route", "p50", "p99", "Items/s stored meanwhile"], map(row, load("trends")["results"][2:]))
    rates = f"{millions(classified)} posts/s, and stores {stored:,.0f} items/s"
    return f"It classifies {rates}.\n\n{routes}"


TABLES = [patterns, cep, graphs, processes, trends]
