"""A scripted HTTPS server on loopback: for OpenShift's own endpoints, and for servers that misbehave."""

import json
import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from lab import Credential

type Answer = tuple[int, Any]
type Route = Answer | Callable[[BaseHTTPRequestHandler], Answer | None]

API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"
STORAGE_PATH = "/api/v1/namespaces/default/services/kubernetes"
HEALTHY: dict[str, Route] = {"/readyz": (200, "ok"), STORAGE_PATH: (200, {"kind": "Service"})}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "FakeApi"

    def do_GET(self) -> None:
        self.server.requests.append((self.path, dict(self.headers)))
        route = self.server.routes.get(self.path, (404, {"paths": ["/api", "/apis", "/healthz"]}))
        if answer := route(self) if callable(route) else route:
            status, body = answer
            payload = (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(payload)))
            self.end_headers()
            self.wfile.write(payload)

    def log_message(self, *_: Any) -> None:
        """Stays quiet."""


class FakeApi(ThreadingHTTPServer):
    """A route is an answer, or a function that gives one or writes its own. Other paths get a 404."""

    def __init__(self, routes: Mapping[str, Route], tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.routes, self.tls = dict(routes), tls
        self.requests: list[tuple[str, dict[str, str]]] = []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError):  # The client hangs up on a server that it does not like.
            super().finish_request(
                self.tls.wrap_socket(request, server_side=True) if self.tls else request, client_address
            )


@contextmanager
def fake_api(routes: Mapping[str, Route], credential: Credential | None) -> Iterator[FakeApi]:
    """Without a credential it speaks plain HTTP."""
    tls = None
    if credential:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.set_ciphers("DEFAULT:@SECLEVEL=0")
        tls.load_cert_chain(credential.cert, credential.key)
    with FakeApi(routes, tls) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
