"""Runs inputs that invite quadratic time or unbounded memory, at one size and at ten times that. Prints JSON."""

import contextlib
import functools
import http.server
import json
import random
import resource
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterable
from pathlib import Path

from stored import Result, show

START = 1_700_000_000
MAX_SECONDS, MAX_BYTES, ROUNDS = 60, 4 << 30, 5


def limit_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))


def measured(line: str, status: int = 0) -> Result:
    """Runs a shell line under the caps, through wordstorm's own launcher, which takes its time and peak memory."""
    arguments = ["wordstorm", "launch", "usage/usage.json", f"{MAX_SECONDS}s", "--", "sh", "-c"]
    script = f"{line} >/dev/null 2>messages; [ $? = {status} ]"
    # The launcher kills the command when its own input is closed, so that is left open until it has ended.
    with subprocess.Popen([*arguments, script], stdin=subprocess.PIPE, preexec_fn=limit_memory) as launcher:
        launcher.wait()
    usage: Result = json.loads(Path("usage/usage.json").read_text("utf-8"))
    assert usage["fault"] is None, f"{line}: {usage['fault']}: {Path('messages').read_text('utf-8')}"
    return {"seconds": usage["seconds"], "resident_bytes": usage["resident_bytes"]}


Run = Callable[[], Result]


def watch(name: str, lines: Iterable[str], flags: str) -> Run:
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return lambda: measured(f"wordstorm watch {name} {flags}")


def generated(flags: str) -> list[str]:
    return subprocess.check_output(["wordstorm", "generate", *flags.split()], text=True).splitlines()


def early_record(size: int) -> Run:
    lines = [*generated(f"--tweets {size} --rate 2k"), f"{START}\tearly"]
    return watch(f"early{size}.tsv", lines, "--algo cms --memory 4MiB --threshold 5000")


def top_word(size: int) -> Run:
    return watch(f"top{size}.tsv", (f"{START + tick}\tw{tick}" for tick in range(size)), "--top 1 --window 1d")


def long_window(size: int) -> Run:
    return watch(f"long{size}.tsv", generated(f"--tweets {size} --rate 2"), "--algo cms --window 1h --threshold 100")


def long_gap(size: int) -> Run:
    lines = [f"{START + day * 86_400}\ta b" for day in [0, 0, size, size]]
    return watch(f"gap{size}.tsv", lines, f"--algo sliding-sketch --window {size}d --threshold 2")


def many_threads(size: int) -> Run:
    return watch("four.tsv", generated("--tweets 4"), f"--threads {size} --threshold 2")


def shuffled(size: int) -> Run:
    lines = generated(f"--tweets {size} --rate 20")
    random.Random(1).shuffle(lines)
    return watch(f"shuffled{size}.tsv", lines, "--engine shared --threshold 500")


def too_much_memory(size: int) -> Run:
    return lambda: measured(
        f"wordstorm watch /dev/null --algo cms --threshold 1 --memory {size}GiB --max-memory 1GiB", 2
    )


def failed_tries(size: int) -> Run:
    Path("query").write_text("PATTERN SEQ(V a, Q b, V c) WHERE a.value + b.value + c.value > 1000 WITHIN 15m", "utf-8")
    Path(f"events{size}.csv").write_text("\n".join(generated(f"q8 --sensors 100 --length {size}m")), "utf-8")
    return lambda: measured(f"wordstorm pattern run query events{size}.csv", 2)


def program(name: str, body: str, size: int) -> str:
    """Writes a graph in which a program gets this many tuples, and gives the command that runs it."""
    Path(name).write_text(f"#!/bin/sh\n{body}\n", "utf-8")
    Path(name).chmod(0o755)
    Path(f"{size}.dat").write_text("".join(f"{number}\n" for number in range(size)), "utf-8")
    Path(f"{name}{size}.config").write_text(f"A input ops {size}.dat operator spec CUSTOM {name},a,b", "utf-8")
    return f"wordstorm topology run {name}{size}.config"


def flooding_program(size: int) -> Run:
    line = program("flood", "exec yes []", size)
    return lambda: measured(line, 2)


def slow_program(size: int) -> Run:
    line = program("slow", "while read -r line; do sleep 0.01; echo []; done", size)
    return lambda: measured(f"timeout --foreground --preserve-status 0.5 {line}", 130)


def interrupted_pattern(size: int) -> Run:
    return lambda: measured(f"timeout --foreground --preserve-status -s INT 0.3 wordstorm run q8 --sensors {size}", 130)


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def poll_feed(name: str, state: str) -> Result:
    """The time until `trends serve` has read the feed, which it fetches from this process on loopback."""
    server = http.server.HTTPServer(("127.0.0.1", 0), QuietHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    Path("feeds").write_text(f"http://127.0.0.1:{server.server_port}/{name}\n", "utf-8")
    get, started = urllib.request.build_opener(urllib.request.ProxyHandler({})).open, time.perf_counter()
    arguments = ["wordstorm", "trends", "serve", "--db", f"{started}.db", "--feeds", "feeds", "--listen", "0"]
    with subprocess.Popen(
        arguments, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=limit_memory
    ) as serve:
        try:
            assert serve.stderr is not None
            url = serve.stderr.readline().decode().split()[-1]
            while [feed["state"] for feed in json.load(get(f"{url}status"))["feeds"]] != [state]:
                assert time.perf_counter() - started < MAX_SECONDS, name
                time.sleep(0.005)
            peak = Path(f"/proc/{serve.pid}/status").read_text("utf-8").split("VmHWM:")[1].split()[0]
            return {"seconds": time.perf_counter() - started, "resident_bytes": int(peak) << 10}
        finally:
            serve.kill()
            server.shutdown()


def feed(name: str, content: str, state: str) -> Run:
    item = f"<item><title>a</title><link>/1</link>{content}</item>"
    namespace = 'xmlns:m="http://search.yahoo.com/mrss/"'
    Path(name).write_text(f'<rss version="2.0" {namespace}><channel>{item}</channel></rss>', "utf-8")
    return functools.partial(poll_feed, name, state)


def deep_feed(size: int) -> Run:
    return feed(f"deep{size}.xml", "<m:group>" * size + "</m:group>" * size, "broken")


def script_tags(size: int) -> Run:
    return feed(f"script{size}.xml", f"<description><![CDATA[{'<script>' * size}]]></description>", "ok")


CASES: dict[str, tuple[Callable[[int], Run], int]] = {
    "`cms`, with one early record after N sorted tweets": (early_record, 120_000),
    "`--top 1 --window 1d`, with a new word in each of N ticks": (top_word, 8_000),
    "`cms --window 1h`, with N tweets at two a second": (long_window, 20_000),
    "`sliding-sketch` across a gap and a window of N days": (long_gap, 70),
    "`--threads N` on four lines": (many_threads, 102),
    "`--engine shared` on N shuffled tweets": (shuffled, 18_000),
    "Refusing `--memory` of N GiB": (too_much_memory, 6),
    "Refusing a pattern whose tries all fail, on N minutes": (failed_tries, 17),
    "Refusing a `CUSTOM` program that floods, on N tuples": (flooding_program, 100_000),
    "Stopping a slow `CUSTOM` program after 0.5 s, on N tuples": (slow_program, 100_000),
    "Stopping `run q8 --sensors N` after 0.3 s": (interrupted_pattern, 10_000),
    "Refusing a feed that is nested N deep": (deep_feed, 2_000),
    "A feed with N `<script>` tags": (script_tags, 50_000),
}


def main() -> None:
    cases = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("usage").mkdir()
        for name, (prepare, size) in CASES.items():
            small, large = prepare(size), prepare(10 * size)
            cases.append({"name": name, "size": size, "pairs": [[small(), large()] for _ in range(ROUNDS)]})
    show({"cases": cases})


if __name__ == "__main__":
    main()
