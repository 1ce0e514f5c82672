"""A proxy on loopback in front of a real API server, for faults that a server does not show on demand."""

import http.client
import json
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from lab.csrs import Connection
from lab.plane import Plane


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    body: bytes

    @property
    def is_watch(self) -> bool:
        return "watch=" in self.path

    def lists(self, resource: str) -> bool:
        return self.path.partition("?")[0].endswith(resource) and not self.is_watch

    def watches(self, resource: str) -> bool:
        return self.path.partition("?")[0].endswith(resource) and self.is_watch


@dataclass(frozen=True)
class Reply:
    status: int
    body: Any
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def error(cls, status: int, message: str, **headers: str) -> Self:
        body = {"kind": "Status", "status": "Failure", "code": status, "message": message}
        return cls(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


class Meddler:
    """Passes on each call for which `meddle` returns None; if it raises ConnectionError, hangs up.

    A Plane has no kubelet, so the proxy answers for the kubelet of any node.
    """

    def __init__(self, plane: Plane, meddle: Callable[[Call], Reply | None]) -> None:
        self.calls: list[Call] = []
        # In seconds, as over a slow network.
        self.handshake_delay = 0.0
        meddler = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def setup(self) -> None:
                time.sleep(meddler.handshake_delay)
                super().setup()

            def do_GET(self) -> None:
                call = Call(self.command, self.path, self.rfile.read(int(self.headers["Content-Length"] or 0)))
                meddler.calls.append(call)
                self.close_connection = True
                with suppress(OSError, http.client.HTTPException):
                    reply = meddle(call) or (Reply(200, "ok") if call.path.endswith("/proxy/healthz") else None)
                    if reply:
                        self.answer(reply)
                    else:
                        self.pass_on(call)

            do_PUT = do_POST = do_PATCH = do_GET

            def begin(self, status: int, headers: Mapping[str, str]) -> None:
                self.send_response(status)
                for name, value in {**headers, "Connection": "close", "Transfer-Encoding": "chunked"}.items():
                    self.send_header(name, value)
                self.end_headers()

            def chunk(self, data: bytes) -> None:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

            def answer(self, reply: Reply) -> None:
                self.begin(reply.status, reply.headers)
                self.chunk((reply.body if isinstance(reply.body, str) else json.dumps(reply.body) + "\n").encode())
                self.chunk(b"")

            def pass_on(self, call: Call) -> None:
                with closing(Connection(plane)) as upstream:
                    response = upstream.send(call.method, call.path, call.body)
                    self.begin(response.status, {})
                    while data := response.read1():
                        self.chunk(data)
                    self.chunk(b"")

            def log_message(self, *_: Any) -> None:
                """The calls are in `calls`."""

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        credential = plane.ca.issue("meddler", sans=["127.0.0.1"])
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(credential.cert, credential.key)
        self._server = Server(("127.0.0.1", 0), Handler)
        # Each handshake in its own thread, or a client that pauses in one would keep all others out.
        self._server.socket = tls.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)
        self.kubeconfig = plane.make_kubeconfig("anybody", server=f"https://127.0.0.1:{self._server.server_port}")
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
