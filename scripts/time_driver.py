"""Measures what the harness can offer to an outside system, and prints that as JSON. It needs nginx, wrk and openssl.

This is no workload, because the harness is what it judges, and each load is chosen from the rate that wrk has just had.
"""

import grp
import json
import os
import pwd
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stored import ROOT, Result, rate_key, show, sized

DURATION = f"--duration={sized('3s', '200ms')}"
TINY_POOL = ["--vocabulary=200", "--pool=64KiB", "--threshold=20"]

NGINX = """user USER; daemon off; worker_processes 1; pid nginx.pid; error_log stderr;
events {}
http {
  access_log off;
  client_body_temp_path temporary; proxy_temp_path temporary; fastcgi_temp_path temporary;
  uwsgi_temp_path temporary; scgi_temp_path temporary;
  ssl_certificate certificate.pem; ssl_certificate_key key.pem;
  server { listen 127.0.0.1:PORT SECURITY; location / { return 200 "ok"; } }
}"""


def run(folder: Path, *flags: str, before: tuple[str, ...] = ()) -> Result:
    file = folder / "result.json"
    arguments = [*before, os.environ["WORDSTORM"], "run", *flags, "--repetitions=1", "--json", str(file)]
    subprocess.run(arguments, check=True, capture_output=True)
    [result] = json.loads(file.read_text("utf-8"))["results"]
    figures = {"per_second": result[rate_key(result)], "latency_p99_ms": result["latency_p99_ms"]}
    return {"offered": result["load"]["load"], "holds": result["load"]["holds"], **figures}


def wait_until_listening(port: int, server: subprocess.Popen[bytes]) -> None:
    while server.poll() is None:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.01)
    sys.exit("nginx did not start")


def trust_new_certificate(folder: Path) -> None:
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    subject = ["-subj", "/CN=loopback", "-addext", "subjectAltName=IP:127.0.0.1"]
    make = ["openssl", "req", "-x509", *key, *subject, "-out", "certificate.pem"]
    subprocess.run(make, cwd=folder, check=True, capture_output=True)
    os.environ["SSL_CERT_FILE"] = str(folder / "certificate.pem")


@contextmanager
def nginx(folder: Path, scheme: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    user = f"{pwd.getpwuid(os.getuid()).pw_name} {grp.getgrgid(os.getgid()).gr_name}"
    settings = NGINX.replace("PORT", str(port)).replace("USER", user)
    (folder / "nginx.conf").write_text(settings.replace("SECURITY", "ssl" if scheme == "https" else ""), "utf-8")
    with subprocess.Popen(["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]) as server:
        try:
            wait_until_listening(port, server)
            yield f"{scheme}://127.0.0.1:{port}/"
        finally:
            server.terminate()


def against_wrk(folder: Path, url: str) -> Result:
    wrk = ["wrk", "-t1", "-c64", f"-d{sized(3, 1)}s", url]
    printed = subprocess.run(wrk, check=True, capture_output=True, text=True).stdout
    theirs = float(re.findall(r"Requests/sec:\s*([0-9.]+)", printed)[0])
    return {"wrk_per_second": theirs, "overloaded": run(folder, "--url", url, DURATION, f"--load={2 * theirs:.0f}")}


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, one_core = Path(name), ("taskset", "--cpu-list", "0")
        # `cat` gives no rows, so they are only scored.
        sink = ["steady", "--command", "cat >/dev/null", "--inexact", *sized(["--warmup=1s"], TINY_POOL), DURATION]
        loads = sized(["5M", "30M"], ["1k", "2k"])
        to_cat = [run(folder, *sink, f"--load={load}", before=one_core) for load in loads]
        orders = ["--replay", f"{ROOT}/examples/systems/orders/orders.jsonl", "--time-field=time"]
        replay = [*orders, "--command", "cat >/dev/null", DURATION]
        replayed = [run(folder, *replay, f"--load={load}") for load in sized(["1M", "100M"], ["1k", "2k"])]
        trust_new_certificate(folder)
        turns = {}
        for scheme in ["http", "https"]:
            with nginx(folder, scheme) as url:
                turns[scheme] = [against_wrk(folder, url) for _ in range(sized(3, 1))]
    show({"to_cat": to_cat, "replayed": replayed, "nginx": turns["http"], "tls": turns["https"]})


if __name__ == "__main__":
    main()
