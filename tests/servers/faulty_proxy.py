"""Stands on loopback before a real endpoint, and adds the faults that Fuseki will not produce."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import requests


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    sent: int | None = None  # the bytes after which the connection closes


@dataclass
class Call:
    number: int  # from 1
    body: bytes
    headers: dict[str, str]
    target: str

    def passed_on(self) -> Answer:
        headers = {name: self.headers[name] for name in ("Content-Type", "Accept")}
        real = requests.post(self.target, self.body, headers=headers, timeout=60)
        return Answer(real.status_code, real.content)


def capping(rows: int) -> Callable[[Call], Answer]:
    def fault(call: Call) -> Answer:
        answer = call.passed_on()
        if call.body.startswith(b"query="):
            results = json.loads(answer.body)
            del results["results"]["bindings"][rows:]
            answer.body = json.dumps(results).encode()
        return answer

    return fault


@contextmanager
def proxy(target: str, fault: Callable[[Call], Answer]) -> Iterator[tuple[str, list[Call]]]:
    """Yields its URL and the calls so far."""
    calls: list[Call] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            calls.append(Call(len(calls) + 1, body, dict(self.headers), target))
            answer = fault(calls[-1])
            with suppress(ConnectionError):
                self.send_response(answer.status)
                for name, value in {"Content-Length": str(len(answer.body)), **answer.headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.body[: answer.sent])

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/sparql", calls
        finally:
            server.shutdown()
