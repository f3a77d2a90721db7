"""The tables on patterns, operator graphs and trends."""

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
    def row(query: str, mode: str) -> list[str]:
        ours, theirs = (speed(find(f"cep-{query}-{mode}", algo=algo)) for algo in ["pattern", "flinkcep"])
        return [f"`{query}`", mode, millions(ours), f"{theirs / 1e3:,.0f}k", f"{ours / theirs:.1f}×"]

    runs = [*((query, "filtered") for query in ["q1", "q5", "q7", "q8"]), ("q8", "plain")]
    return table(["Query", "Flink's job", "Our events/s", "FlinkCEP's", "Ratio"], (row(*run) for run in runs))


def graphs() -> str:
    def fault(name: str, semantics: str) -> str:
        details = find(name, algo=semantics)["details"]
        return (
            f"{details['recovery_seconds']:.2f} s, {details['lost']:,.0f} lost, {details['duplicated']:,.0f} repeated"
        )

    def row(semantics: str) -> list[str]:
        result = find("chain", algo=semantics)
        share = speed(result) / speed(find("chain", algo=GUARANTEES[0]))
        return [semantics, with_interval(result), f"{share:.0%}", fault("crash", semantics), fault("stall", semantics)]

    headings = ["Guarantee", "`chain`: tuples/s (95%)", "Share", "`crash`: output resumes in", "`stall`"]
    return table(headings, map(row, GUARANTEES))


def processes() -> str:
    threads, apart = (speed(find("processes", engine=engine)) for engine in ["sharded", "timely"])
    return f"Two processes take {millions(apart)} tweets/s, which is {apart / threads:.2f} of two threads' speed.\n"


def trends() -> str:
    def row(result: Result) -> list[str]:
        latencies = [f"{result[f'latency_{name}_ms']:.1f} ms" for name in ["p50", "p99"]]
        return [f"`/{result['engine']}`", *latencies, f"{result['details']['ingested_per_second']:,.0f}"]

    classified, stored = (speed(find("trends", engine=part)) for part in ["classify", "store"])
    routes = table(["Route", "p50", "p99", "Items/s stored meanwhile"], map(row, load("trends")["results"][2:]))
    rates = f"{millions(classified)} posts/s (target 1M), and stores {stored:,.0f} items/s (target 50,000)"
    return f"It classifies {rates}.\n\n{routes}"


TABLES = [patterns, cep, graphs, processes, trends]
