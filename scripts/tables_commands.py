"""The tables on `bench`, `gate`, `bisect` and `history` for any command."""

from statistics import median

from cells import table
from stored import Result, load


def command_gates() -> str:
    def row(name: str, key: str) -> list[str]:
        gates = load("command-gates")[key]
        counts = [str(sum(gate["verdict"] == verdict for gate in gates)) for verdict in ["pass", "fail", "undecided"]]
        alarms = [str(sum(gate["hyperfine_change"] > limit for gate in gates)) for limit in (0.05, 0.02)]
        return [name, *counts, f"{max(gate['seconds'] for gate in gates):.0f} s", *alarms]

    headings = ["Head", "Pass", "Fail", "Undecided", "Longest", "hyperfine fails at 5%", "at 2%"]
    same = row("The same code, beside a busy process", "same")
    return table(headings, [same, row("5% more work, `--min-effect 2%`", "more")])


def precision() -> str:
    stored = load("precision")

    def row(name: str, gates: list[Result]) -> list[str]:
        counts = [str(sum(gate["verdict"] == verdict for gate in gates)) for verdict in ["pass", "fail", "undecided"]]
        cpu = [check for gate in gates for check in gate["checks"] if check["metric"] == "CPU seconds"]
        decided = str(sum(check["verdict"] != "undecided" for check in cpu)) if cpu else ""
        times = [gate["seconds"] for gate in gates]
        return [name, *counts, decided, f"{median(times):.1f} s", f"{max(times):.1f} s"]

    return table(
        ["Head", "Pass", "Fail", "Undecided", "CPU time decided", "Median", "Longest"],
        [
            row("gzip, the same, `--min-effect 1%`", stored["gzip"]["same"]),
            row("gzip, with 3% more input", stored["gzip"]["more"]),
            row("Python, the same, `--min-effect 2%`", stored["python"]["same"]),
            row("Python, with 5% more steps", stored["python"]["more"]),
            row("C, which only sleeps 10 ms more", stored["unseen"]["sleep"]),
            row("C, which only loses its second thread", stored["unseen"]["thread"]),
            row("C, which only misses the cache more", stored["unseen"]["cache"]),
        ],
    )


def suite_precision() -> str:
    def row(gate: Result) -> list[str]:
        checks = gate["checks"]
        counts = [str(sum(check["verdict"] == verdict for check in checks)) for verdict in ["pass", "undecided"]]
        failed = [f"`{check['contender']}`, {check['change']:+.1%}" for check in checks if check["verdict"] == "fail"]
        return [*counts, "; ".join(failed), f"{gate['seconds']:.0f} s"]

    return table(["Pass", "Undecided", "Fail", "Time"], map(row, load("precision")["suite"]))


def command_tools() -> str:
    turns, searches, runs = load("overhead")["turns"], load("bisect")["searches"], load("adaptive")["turns"]
    ratio = median(turn["seconds"] / turn["hyperfine_seconds"] for turn in turns)
    ours, theirs = (max(turn[key] for turn in turns) / 2**20 for key in ["resident_bytes", "gnu_time_resident_bytes"])
    found = f"{sum(search['right'] for search in searches)}, in at most {max(s['seconds'] for s in searches):.0f} s"

    def widths(kind: str) -> str:
        every = [width for run in runs for width in run[kind]["widths"]]
        return f"±{min(every):.0%} to ±{max(every):.0%}, in at most {max(run[kind]['seconds'] for run in runs):.0f} s"

    return table(
        ["Experiment", "Question", "Target", "Measured"],
        [
            ["`overhead`", "The time of `true`, over that from `hyperfine -N`", "1.2× at most", f"{ratio:.2f}×"],
            ["", "Its peak memory, and that from GNU time", "its own", f"{ours:.2f} MiB, {theirs:.2f} MiB"],
            ["`bisect`", f"Of {len(searches)} searches, how many find the commit", "19", found],
            ["`adaptive`", "The default `run`'s intervals", "within 40 s", widths("adaptive")],
            ["", "The same with `--repetitions 3`", "", widths("three")],
        ],
    )


def history() -> str:
    def row(name: str, scores: Result) -> list[str]:
        shares = [f"{scores[key]:.3f}" for key in ["precision", "recall", "f1", "f1_at_the_very_commit"]]
        return [name, *shares, str(scores["flat_with_a_change"])]

    stored = load("history")
    otava, tried = f"Otava {stored['otava_version']}", stored["otava"]
    return table(
        ["", "Precision", "Recall", "F1", "F1 at the very commit", f"Of {stored['series']} flat series, with a change"],
        [
            row("`history`", stored["ours"]),
            row(f"{otava}, its defaults", tried[0]),
            row(f"{otava}, the best of {len(tried)} settings", max(tried, key=lambda scores: scores["f1"])),
        ],
    )


TABLES = [command_gates, precision, suite_precision, command_tools, history]
