"""CSRs and Nodes as kubelets, and others, would make them."""

import base64
import http.client
import ipaddress
import json
import ssl
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import NameOID

from lab.cluster import ApiError, Cluster
from lab.host import Json
from lab.waiting import LabError, wait_until

RBAC = "/apis/rbac.authorization.k8s.io/v1"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
KUBELET_PORT = 10250


@dataclass(frozen=True)
class Draft:
    """A CSR before it is filed. `but` makes a variant."""

    common_names: Sequence[str]
    organizations: Sequence[str]
    usages: Sequence[str]
    signer: str
    user: str
    groups: Sequence[str]
    sans: Sequence[str | x509.GeneralName] = ()
    is_ca: bool = False
    is_rsa: bool = False

    @classmethod
    def client(cls, node: str) -> Self:
        return cls(
            [f"system:node:{node}"],
            ["system:nodes"],
            ["digital signature", "key encipherment", "client auth"],
            "kubernetes.io/kube-apiserver-client-kubelet",
            "system:bootstrap:abcdef",
            ["system:bootstrappers"],
        )

    @classmethod
    def serving(cls, node: str, *sans: str | x509.GeneralName) -> Self:
        return cls(
            [f"system:node:{node}"],
            ["system:nodes"],
            ["digital signature", "key encipherment", "server auth"],
            "kubernetes.io/kubelet-serving",
            f"system:node:{node}",
            ["system:nodes"],
            [node, *sans],
        )

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def pem(self) -> bytes:
        subject = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, name) for name in self.organizations]
        subject += [x509.NameAttribute(NameOID.COMMON_NAME, name) for name in self.common_names]
        builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name(subject))
        if self.sans:
            builder = builder.add_extension(x509.SubjectAlternativeName(map(_general_name, self.sans)), critical=False)
        if self.is_ca:
            builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        key = rsa.generate_private_key(65537, 2048) if self.is_rsa else ec.generate_private_key(ec.SECP256R1())
        return builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)


class Connection:
    """One lasting connection to the API as a superuser, who may act as anybody."""

    def __init__(self, cluster: Cluster, tls: ssl.SSLContext | None = None) -> None:
        self.cluster = cluster
        self._http = http.client.HTTPSConnection(cluster.ip, cluster.port, timeout=120, context=tls or cluster.tls)

    def send(
        self, method: str, path: str, body: bytes = b"", user: str | None = None, groups: Sequence[str] = ()
    ) -> http.client.HTTPResponse:
        if self._http.sock is None:
            with self.cluster.network():
                self._http.connect()
        self._http.putrequest(method, path)
        self._http.putheader("Content-Type", f"application/{'merge-patch+' if method == 'PATCH' else ''}json")
        self._http.putheader("Content-Length", len(body))
        if user:
            self._http.putheader("Impersonate-User", user)
            for group in (*groups, "system:authenticated"):
                self._http.putheader("Impersonate-Group", group)
        self._http.endheaders(body)
        return self._http.getresponse()

    def call(
        self, method: str, path: str, body: Any = None, user: str | None = None, groups: Sequence[str] = ()
    ) -> Json:
        reply = self.send(method, path, b"" if body is None else json.dumps(body).encode(), user, groups)
        text = reply.read().decode()
        if reply.status >= http.HTTPStatus.BAD_REQUEST:
            raise ApiError(f"{method} {path}", reply.status, text)
        return dict(json.loads(text))

    def file(self, draft: Draft, name: str | None = None) -> str:
        """Files a CSR as the draft's user, and returns its name."""
        name = name or f"csr-{uuid.uuid4().hex[:12]}"
        spec = {"request": base64.b64encode(draft.pem()).decode(), "usages": draft.usages, "signerName": draft.signer}
        self.call("POST", self.cluster.csr_path, {"metadata": {"name": name}, "spec": spec}, draft.user, draft.groups)
        return name

    def close(self) -> None:
        self._http.close()


def file(cluster: Cluster, draft: Draft, name: str | None = None) -> str:
    connection = Connection(cluster)
    try:
        return connection.file(draft, name)
    finally:
        connection.close()


def let_anybody_file(cluster: Cluster) -> None:
    """Gives every user the right to create CSRs, and returns once it is in force."""
    rule = {"apiGroups": ["certificates.k8s.io"], "resources": ["certificatesigningrequests"], "verbs": ["create"]}
    binding = {
        "roleRef": {"kind": "ClusterRole", "name": "file-csrs"},
        "subjects": [{"kind": "Group", "name": "system:authenticated"}],
    }
    for collection, content in (("clusterroles", {"rules": [rule]}), ("clusterrolebindings", binding)):
        cluster.api("PUT", f"{RBAC}/{collection}/file-csrs", {"metadata": {"name": "file-csrs"}, **content})
    wait_for_right(cluster, [], verb="create", group="certificates.k8s.io", resource="certificatesigningrequests")


def wait_for_right(cluster: Cluster, groups: Sequence[str], **attributes: str) -> None:
    """The authoriser learns of a binding a moment after it was stored."""
    review = {"spec": {"user": "-", "groups": [*groups, "system:authenticated"], "resourceAttributes": attributes}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_until(lambda: cluster.api("POST", path, review)["status"]["allowed"], f"the right {attributes}")


def state(csr: Json) -> str:
    """Pending, Approved, Issued, Denied or Failed."""
    conditions = [condition["type"] for condition in csr["status"].get("conditions", [])]
    return "Issued" if csr["status"].get("certificate") else str(conditions[-1]) if conditions else "Pending"


def states(cluster: Cluster) -> dict[str, str]:
    return {csr["metadata"]["name"]: state(csr) for csr in cluster.csrs()}


def deny(cluster: Cluster, name: str, message: str) -> None:
    csr = cluster.get(f"{cluster.csr_path}/{name}")
    csr["status"] = {"conditions": [{"type": "Denied", "status": "True", "reason": "Policy", "message": message}]}
    cluster.api("PUT", f"{cluster.csr_path}/{name}/approval", csr)


def node(name: str, *ips: str, port: int = KUBELET_PORT, version: str = "v1.17.5") -> Json:
    """A Node without a kubelet of its own. The API dials its first address, so that must be the lab's or loopback."""
    status = {
        "addresses": [{"type": "InternalIP", "address": ip} for ip in ips],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        "nodeInfo": {"kubeletVersion": version},
    }
    return {"metadata": {"name": name}, "status": status}


def add_node(cluster: Cluster, name: str, *ips: str, **details: Any) -> None:
    cluster.api("POST", "/api/v1/nodes", node(name, *ips, **details))


def renew_lease(cluster: Cluster, name: str) -> None:
    """One heartbeat of that node, which lasts an hour."""
    spec = {"renewTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}", "leaseDurationSeconds": 3600}
    try:
        cluster.api("PATCH", f"{LEASES}/{name}", {"spec": spec})
    except ApiError:
        cluster.api("POST", LEASES, {"metadata": {"name": name}, "spec": spec})


@contextmanager
def reporting(cluster: Cluster, *names: str) -> Iterator[None]:
    """Keeps renewing those nodes' Leases, as their kubelets would."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(0.5):
            for name in names:
                with suppress(LabError, OSError):
                    renew_lease(cluster, name)

    thread = threading.Thread(target=renew)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        for name in names:
            cluster.api("DELETE", f"{LEASES}?fieldSelector=metadata.name={name}")


def _general_name(name: str | x509.GeneralName) -> x509.GeneralName:
    if not isinstance(name, str):
        return name
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
