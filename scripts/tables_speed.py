"""The tables on the engine's speed."""

from collections.abc import Callable

from cells import mib, millions, per_second, score, table, times_as_fast, with_interval
from stored import INPUTS, ROOT, Result, find, load, speed, timed
from tables_load import loads_held


def machine() -> str:
    """It fails unless one build measured everything on one machine."""
    names = (str(path.relative_to(ROOT / "results").with_suffix("")) for path in (ROOT / "results").rglob("*.json"))
    files = [load(name) for name in names]
    [(cpu, cores)] = {(file["machine"]["cpu"], file["machine"]["cores"]) for file in files}
    [_] = {file["commit"] for file in files if "commit" in file}
    [version] = {file["version"] for file in files if "version" in file}
    isa = load("default")["machine"]["instruction_set"].upper()
    return f"The figures are of wordstorm {version} on Linux, on {cores} cores of a virtual {cpu}, with {isa}.\n"


def by_input(rows: dict[str, Callable[[str], str]]) -> str:
    return table(["", *INPUTS.values()], ([name, *map(cell, INPUTS)] for name, cell in rows.items()))


def peers() -> str:
    def of(key: str, algo: str) -> Result:
        return find(f"peers-{key}", algo=algo)

    return by_input(
        {
            "wordstorm, tweets/s (95%)": lambda key: with_interval(of(key, "segtree")),
            "DuckDB": lambda key: with_interval(of(key, "duckdb")),
            "DBSP": lambda key: with_interval(of(key, "dbsp")),
            "Flink, after start-up": lambda key: millions(speed(of(key, "flink"))),
            "Flink's start-up": lambda key: f"{of(key, 'flink')['details']['startup_seconds']:.1f} s",
            "The limit": lambda key: with_interval(of(key, "none")),
            "Against DuckDB": lambda key: f"{speed(of(key, 'segtree')) / speed(of(key, 'duckdb')):.1f}×",
            "Against DBSP": lambda key: f"{speed(of(key, 'segtree')) / speed(of(key, 'dbsp')):.1f}×",
            "Against Flink": lambda key: f"{speed(of(key, 'segtree')) / speed(of(key, 'flink')):.1f}×",
            "Peak resident: ours / DuckDB / DBSP / Flink": lambda key: " / ".join(
                mib(of(key, algo)["resident_bytes"]) for algo in ["segtree", "duckdb", "dbsp", "flink"]
            ),
        }
    )


def formats() -> str:
    def ours(part: str) -> Result:
        return timed("formats", f"rows {tweets}.{part}")

    def row(way: str, result: Result, other: Result, against: str) -> list[str]:
        return [way, per_second(result), f"{times_as_fast(result, other)} {against}"]

    file = load("formats")["results"][0]
    tweets = file["params"]["tweets"]
    return table(
        ["Input (b) as", "Tweets/s (95%)", "Which is"],
        [
            ["A file", per_second(file), ""],
            row("Quoted CSV", ours("csv"), timed("formats", f"duckdb_job.py {tweets}.csv"), "DuckDB"),
            row("JSON Lines", ours("jsonl"), timed("formats", f"duckdb_job.py {tweets}.jsonl"), "DuckDB"),
            row("A pipe from `cat`", timed("formats", "cat "), file, "the file"),
            row("A gzip file", ours("tsv.gz"), timed("formats", "gzip -t"), "`gzip -t`"),
            row("A file, with `--isa portable`", ours("tsv --isa portable"), file, "the file"),
        ],
    )


def logs() -> str:
    def row(kind: str) -> list[str]:
        named, by_regex = load(f"logs/{kind}")["results"]
        return [f"`{kind}`", per_second(named), times_as_fast(named, by_regex)]

    return table(["Format", "Records/s (95%)", "Against `--regex`"], map(row, ["combined", "syslog"]))


def rules() -> str:
    def ten_against_one(label: str, suffix: str) -> list[str]:
        one = timed("rules", f"one{suffix}.toml")
        ten = timed("rules", f"ten{suffix}.toml")
        return [label, per_second(ten), f"{times_as_fast(one, ten)} the time of the first"]

    first = timed("rules", "one.toml")
    against_duckdb = f"{times_as_fast(first, timed('rules', 'duckdb_rule.py'))} DuckDB"
    return table(
        ["Rules", "Events/s (95%)", "Which is"],
        [
            ["One, filtered and grouped", per_second(first), against_duckdb],
            ten_against_one("Ten of all kinds", ""),
            ten_against_one("Ten that count every word", "-unfiltered"),
        ],
    )


def default() -> str:
    def row(result: Result) -> list[str]:
        scores = [score(result[key]) for key in ["precision", "recall"]]
        return [
            f"`{result['algo']}`",
            f"`{result['engine']}`",
            with_interval(result),
            mib(result["memory_bytes"]),
            *scores,
        ]

    results = [result for result in load("default")["results"] if result["engine"] != "limit"]
    return table(["Algorithm", "Engine", "Tweets/s (95%)", "Memory", "Precision", "Recall"], map(row, results))


def headlines() -> str:
    def span(values: list[float], unit: str) -> str:
        return f"{min(values):.1f} to {max(values):.1f}{unit}"

    def against(peer: str) -> str:
        return span(
            [speed(find(f"peers-{key}", algo="segtree")) / speed(find(f"peers-{key}", algo=peer)) for key in INPUTS],
            "×",
        )

    ours = span([speed(find(f"peers-{key}", algo="segtree")) / 1e6 for key in INPUTS], "M")
    held = max(loads_held(), key=speed)
    sketch, exact = find("sketches", algo="filter-track"), find("sketches", algo="panes")
    return (
        f"- Exact alerts from a file at **{ours} tweets/s**: "
        f"{against('dbsp')} DBSP, {against('duckdb')} DuckDB, {against('flink')} Flink.\n"
        f"- A fixed load of {millions(speed(held))} tweets/s, with a p99 latency of {held['latency_p99_ms']:.1f} ms.\n"
        f"- A sketch with F1 {score(sketch['f1'])} in {mib(sketch['memory_bytes'])}, "
        f"where exact counting takes {mib(exact['memory_bytes'])}.\n"
    )


TABLES = [machine, peers, formats, logs, rules, default, headlines]
