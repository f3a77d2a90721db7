"""Writes the docs' tables and plots from results/. With --check, it fails if they are out of date.

A page asks for a table with the lines `<!-- figures: NAME -->` and `<!-- end -->`.
"""

import re
import sys
from pathlib import Path

import plot
import tables_gate
import tables_jobs
import tables_load
import tables_sketches
import tables_speed
from stored import ROOT

MODULES = [tables_speed, tables_sketches, tables_load, tables_gate, tables_jobs]
TABLES = {make.__name__: make for module in MODULES for make in module.TABLES}
BLOCK = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(page: Path) -> str:
    return BLOCK.sub(lambda block: f"{block[1]}{TABLES[block[2]]()}{block[3]}", page.read_text("utf-8"))


def main() -> None:
    wanted = {page: filled(page) for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
    wanted[ROOT / "docs/peers.svg"] = plot.peers()
    wanted[ROOT / "docs/sketches.svg"] = tables_sketches.plot()
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text("utf-8") != text]
    if stale and "--check" in sys.argv:
        sys.exit(f"out of date, so run scripts/figures.py: {', '.join(path.name for path in stale)}")
    for path in stale:
        path.write_text(wanted[path], "utf-8")


if __name__ == "__main__":
    main()
