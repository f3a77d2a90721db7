"""An HTTP service that misbehaves on purpose. It answers with the request's line, its X-Key header and its body."""

import argparse
import contextlib
import gzip
import itertools
import ssl
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

parser = argparse.ArgumentParser()
parser.add_argument("port", type=int)
parser.add_argument("--pause", type=float, default=0, help="answer nothing for this long, at the end of each period")
parser.add_argument("--period", type=float, default=10)
parser.add_argument("--delay", type=float, default=0)
parser.add_argument("--fail-every", type=int, default=0)
parser.add_argument("--close", action="store_true", help="speak HTTP/1.0")
parser.add_argument("--gzip", action="store_true", help="answer with the request's content type, compressed")
parser.add_argument("--log")
parser.add_argument("--certificate", help="speak HTTPS, with the certificate and the key in this file")
flags, numbers, first = parser.parse_args(), itertools.count(1), []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.0" if flags.close else "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        first[:] = first or [time.monotonic()]
        left = flags.period - (time.monotonic() - first[0]) % flags.period
        time.sleep(flags.delay + (left if left < flags.pause else 0))
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        answer = f"{self.command} {self.path} {self.headers['X-Key']} {body}\n"
        if flags.log:
            with open(flags.log, "a", encoding="utf-8") as log:
                log.write(answer)
        sent = gzip.compress(self.headers["Content-Type"].encode()) if flags.gzip else answer.encode()
        with contextlib.suppress(OSError):
            self.send_response(503 if flags.fail_every and next(numbers) % flags.fail_every == 0 else 200)
            if flags.gzip:
                self.send_header("Content-Encoding", "gzip")
            if not flags.close:
                self.send_header("Content-Length", str(len(sent)))
            self.end_headers()
            self.wfile.write(sent)

    do_POST = do_GET

    def log_message(self, *_: object) -> None:
        pass


ThreadingHTTPServer.request_queue_size = 1024
server = ThreadingHTTPServer(("127.0.0.1", flags.port), Handler)
if flags.certificate:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(flags.certificate)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
