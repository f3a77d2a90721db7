"""The table on the gate."""

from cells import table
from stored import load


def gate() -> str:
    def row(name: str, key: str) -> list[str]:
        gates = load("gate")[key]
        counts = [str(sum(gate["verdict"] == verdict for gate in gates)) for verdict in ["pass", "fail", "undecided"]]
        alarms = [str(sum(gate["hyperfine_change"] > limit for gate in gates)) for limit in (0.05, 0.02)]
        return [name, *counts, f"{max(gate['seconds'] for gate in gates):.0f} s", *alarms]

    headings = ["Head", "Pass", "Fail", "Undecided", "Longest", "hyperfine fails at 5%", "at 2%"]
    same = row("The same code, beside a busy process", "same")
    return table(headings, [same, row("5% more work, `--min-effect 2%`", "more")])


TABLES = [gate]
