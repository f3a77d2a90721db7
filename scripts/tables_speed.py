"""The tables on the engine's speed."""

import re
from collections.abc import Callable

from cells import mib, millions, per_second, score, table, times_as_fast, with_interval
from stored import INPUTS, ROOT, Result, find, load, speed, timed


def machines() -> str:
    experiments: dict[tuple[str, int], set[str]] = {}
    for path in sorted((ROOT / "results").rglob("*.json")):
        name = str(path.relative_to(ROOT / "results").with_suffix(""))
        machine = load(name)["machine"]
        experiment = re.sub(r"/.*|-(zipf|real|real-slow|few|many|172|\w+-(filtered|plain))$", "", name)
        experiments.setdefault((machine["cpu"], machine["cores"]), set()).add(f"`{experiment}`")
    rows = ([cpu, str(cores), ", ".join(sorted(names))] for (cpu, cores), names in experiments.items())
    return table(["Processor", "Cores", "Experiments"], rows)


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


def phases() -> str:
    def share(phase: str) -> Callable[[str], str]:
        def cell(key: str) -> str:
            workers = find(f"peers-{key}", algo="segtree")["workers"]
            total = sum(seconds for worker in workers for name, seconds in worker.items() if name != "cpu")
            return f"{sum(worker[phase] for worker in workers) / total:.0%}"

        return cell

    return by_input({phase: share(phase) for phase in ["reading", "tokenising", "combining", "counting", "waiting"]})


def formats() -> str:
    def ours(part: str) -> Result:
        return timed("formats", f"rows {tweets}.{part}")

    def row(way: str, result: Result, other: Result, against: str, target: str = "") -> list[str]:
        return [way, per_second(result), f"{times_as_fast(result, other)} {against}", target]

    file = load("formats")["results"][0]
    tweets = file["params"]["tweets"]
    return table(
        ["Input (b) as", "Tweets/s (95%)", "Which is", "Target"],
        [
            ["A file", per_second(file), "", ""],
            row("Quoted CSV", ours("csv"), timed("formats", f"duckdb_job.py {tweets}.csv"), "DuckDB", "10×"),
            row("JSON Lines", ours("jsonl"), timed("formats", f"duckdb_job.py {tweets}.jsonl"), "DuckDB", "10×"),
            row("A pipe from `cat`", timed("formats", "cat "), file, "the file", "0.7×"),
            row("A gzip file", ours("tsv.gz"), timed("formats", "gzip -t"), "`gzip -t`"),
            row("A file, with `--isa avx2`", ours("tsv --isa avx2"), file, "the file"),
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
        return [label, per_second(ten), f"{times_as_fast(one, ten)} the time of the first", "3×"]

    first = timed("rules", "one.toml")
    against_duckdb = f"{times_as_fast(first, timed('rules', 'duckdb_rule.py'))} DuckDB"
    return table(
        ["Rules", "Events/s (95%)", "Which is", "Target"],
        [
            ["One, filtered and grouped", per_second(first), against_duckdb, "5×"],
            ten_against_one("Ten of all kinds", ""),
            ten_against_one("Ten that count every word", "-unfiltered"),
        ],
    )


def scaling() -> str:
    def of(key: str, threads: int = 2, tokenizer: str = "classic") -> Result:
        return find(f"scaling-{key}", algo="segtree", threads=threads, tokenizer=tokenizer)

    def amdahl(cores: int) -> Callable[[str], str]:
        return lambda key: f"{cores / (1 + (cores - 1) * of(key)['details']['serial_share']):.0f}×"

    return by_input(
        {
            "`words` against `classic` (target 0.85×)": lambda key: (
                f"{speed(of(key, 2, 'words')) / speed(of(key)):.2f}×"
            ),
            "Two threads against one (target 1.7×)": lambda key: f"{speed(of(key)) / speed(of(key, 1)):.2f}×",
            "Serial share of CPU time (target under 5%)": lambda key: f"{of(key)['details']['serial_share']:.1%}",
            "Amdahl's ceiling on 16 cores": amdahl(16),
            "Amdahl's ceiling on 64 cores": amdahl(64),
        }
    )


def others() -> str:
    plain, one_word = load("one-word")["results"][:2]
    short, long = load("ten-times")["results"][:2]
    return table(
        ["Experiment", "Question", "Target", "Measured"],
        [
            ["`one-word`", "(a) with one word as half of it", "1× (a)", f"{speed(one_word) / speed(plain):.2f}×"],
            ["`ten-times`", "(c) ten times as long: time", "at most 11×", f"{10 * speed(short) / speed(long):.1f}×"],
            ["", "and peak resident", "the same", f"{mib(short['resident_bytes'])}, {mib(long['resident_bytes'])}"],
            ["`piped`", "(a) for 70 s from `generate`", "2 GiB", mib(find("piped", algo="piped")["resident_bytes"])],
            ["`churn`", "20M words that occur once", "300 MiB", mib(find("churn")["resident_bytes"])],
            ["`generator`", "Tweets/s on one core (95%)", "3M", per_second(timed("generator", "generate"))],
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


def sustained() -> str:
    def row(result: Result) -> list[str]:
        timeline = [interval for interval in result["samples"][0]["load"]["timeline"] if not interval["warmup"]]
        return [
            millions(result["load"]["offered_per_second"]),
            millions(result["tweets_per_second"]),
            *(f"{result[f'latency_{name}_ms']:.1f} ms" for name in ["p50", "p99", "p9999", "max"]),
            f"{result['load']['alert_latency_p99_ms']:.0f} ms",
            f"{mib(timeline[0]['resident_bytes'])}, {mib(timeline[-1]['resident_bytes'])}",
        ]

    heads = ["Offered", "Achieved", "p50", "p99", "p99.99", "Max", "Alert p99", "Resident: first, last"]
    return table(heads, map(row, loads_held()))


def loads_held() -> list[Result]:
    return [result for result in load("sustained")["results"] if result["status"] == "ok" and result["load"]["holds"]]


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


TABLES = [machines, peers, phases, formats, logs, rules, scaling, others, default, sustained, headlines]
