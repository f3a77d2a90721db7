"""The README's plot."""

from cells import svg
from stored import INPUTS, find, speed

PEER = "#8993a0"
CONTENDERS = {
    "segtree": ("wordstorm", "#0072b2"),
    "dbsp": ("DBSP", PEER),
    "duckdb": ("DuckDB", PEER),
    "flink": ("Flink", PEER),
}
LEFT, LONGEST, ROW = 110, 440, 22


def peers() -> str:
    speeds = {(key, algo): speed(find(f"peers-{key}", algo=algo)) for key in INPUTS for algo in CONTENDERS}
    parts, y = ['<text x="12" y="24" font-weight="bold">Million tweets a second, file to alerts, two cores</text>'], 30
    for key, title in INPUTS.items():
        y += ROW + 6
        parts.append(f'<text x="{LEFT}" y="{y}" font-style="italic">{title}</text>')
        for algo, (name, colour) in CONTENDERS.items():
            y += ROW
            length = round(LONGEST * speeds[key, algo] / max(speeds.values()))
            parts += [
                f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="{LEFT}" y="{y - 14}" width="{length}" height="18" fill="{colour}"/>',
                f'<text x="{LEFT + length + 6}" y="{y}">{speeds[key, algo] / 1e6:.2f}</text>',
            ]
    return svg(LEFT + LONGEST + 60, y + 18, parts)
