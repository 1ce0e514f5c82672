"""One master's place in its cluster, and from that its credentials and command lines."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from lab import install, kinds, pki
from lab.layout import PROGRAMS, Layout

# Documentation ranges, which lead nowhere.
MASTERS = {"master-1": "192.0.2.10", "master-2": "192.0.2.11", "master-3": "192.0.2.12"}
WORKERS = {"worker-1": "192.0.2.20"}
SERVICE_NETWORK = "198.51.100.0/24"
SERVICE_IP = "198.51.100.1"


@dataclass(frozen=True)
class Site:
    """`Site(kind, ...)` makes an instance of that kind's subclass.

    `root` is put before each of the layout's paths; `ports` replaces the usual ones. `kubeadm_init` and `hyperkube`
    take `workers`, and the first also a `version` of Kubernetes, such as "1.33.4".
    """

    layout: ClassVar[Layout]
    needs_cgroup_v1: ClassVar[bool] = False
    csr_version: ClassVar[str] = "v1"
    ready_path: ClassVar[str] = "/readyz"
    # Each component's program, and those of the host that are linked into `link_dir`.
    programs: ClassVar[Mapping[str, str]] = PROGRAMS
    linked_programs: ClassVar[tuple[str, ...]] = ("kubelet", "kubectl", "etcdctl")
    link_dir: ClassVar[str] = "/usr/local/bin"

    kind: str
    pki_dir: str
    node: str = "master-1"
    members: dict[str, str] = field(default_factory=lambda: {"master-1": MASTERS["master-1"]})
    balancer: str | None = None
    root: str = ""
    ports: dict[str, int] = field(default_factory=dict)
    workers: dict[str, str] = field(default_factory=dict)
    version: str | None = None

    def __new__(cls, kind: str, *_: Any, **__: Any) -> Self:
        subclass: type[Self] = kinds.definition(kind).SITE
        return super().__new__(subclass)

    def files(self, kubelet_config: Mapping[str, Any]) -> dict[str, str]:
        """The runtime's and the kubelet's units and settings, the manifests, and whatever else the installer writes."""
        raise NotImplementedError

    def manifest(self, component: str) -> dict[str, Any]:
        """A static pod, on the kinds that the lab lays out itself."""
        raise NotImplementedError

    @property
    def bin_dir(self) -> Path:
        """Where this kind's programs are installed."""
        return install.kubernetes(self.kind)

    @property
    def units(self) -> tuple[str, ...]:
        """Those that start at boot, and again in a restore. The kubelet's is not among them."""
        return (self.layout.runtime_unit,)

    def is_process_of(self, component: str, argv: list[str]) -> bool:
        """Also knows "kubelet" and "runtime"."""
        runtime = {"containerd": "containerd", "docker": "dockerd"}[self.layout.runtime_unit]
        return Path(argv[0]).name == {**self.programs, "kubelet": "kubelet", "runtime": runtime}[component]

    @property
    def ip(self) -> str:
        return {**self.members, **self.workers}[self.node]

    @property
    def is_master(self) -> bool:
        return self.node in self.members

    @property
    def api_ip(self) -> str:
        """This host's own API server, or for a worker the first master's."""
        return self.ip if self.is_master else next(iter(self.members.values()))

    def port(self, name: str) -> int:
        usual = {"etcd": 2379, "peer": 2380, "metrics": 2381}
        return {**usual, "api": self.layout.port, "controllers": self.layout.controllers_port, **self.ports}[name]

    @property
    def own_server(self) -> str:
        return f"https://{self.ip}:{self.port('api')}"

    @property
    def server(self) -> str:
        """The API as kubeconfigs name it."""
        return f"https://{self.balancer or self.api_ip}:{self.port('api')}"

    @property
    def etcd_servers(self) -> list[str]:
        """The members that the API uses."""
        return [f"https://127.0.0.1:{self.port('etcd')}"]

    @property
    def ca(self) -> pki.Authority:
        return pki.Authority.create(Path(self.pki_dir), "kubernetes")

    @property
    def etcd_ca(self) -> pki.Authority:
        return pki.Authority.create(Path(self.pki_dir), "etcd-ca")

    def write_credentials(self, tree: Path) -> None:
        """Writes the control plane's certificates and kubeconfigs under `tree`."""
        layout, ca, etcd_ca = self.layout, self.ca, self.etcd_ca
        own_names = [self.node, "localhost", self.ip, "127.0.0.1", "::1"]
        api_names = [*own_names, "kubernetes", "kubernetes.default", SERVICE_IP, *filter(None, [self.balancer])]
        pairs = {
            layout.ca: ca,
            layout.etcd_ca: etcd_ca,
            layout.api_server: ca.issue("kube-apiserver", sans=api_names),
            layout.api_kubelet_client: ca.issue("kube-apiserver-kubelet-client", ["system:masters"]),
            layout.api_etcd_client: etcd_ca.issue("kube-apiserver-etcd-client"),
            layout.etcd_server: etcd_ca.issue(self.node, sans=own_names),
            layout.etcd_peer: etcd_ca.issue(self.node, sans=own_names),
        }
        # All masters must sign tokens with one key, and an authority is a key that they share.
        tokens = pki.Authority.create(Path(self.pki_dir), "service-accounts")
        copies = {
            f"{layout.node_ca}.crt": ca.cert,
            f"{layout.api_etcd_ca}.crt": etcd_ca.cert,
            f"{layout.service_accounts}.key": tokens.key,
            **{f"{name}.crt": pair.cert for name, pair in pairs.items()},
            **{f"{name}.key": pair.key for name, pair in pairs.items()},
        }
        for path, source in copies.items():
            shutil.copy(source, place(tree, path))
        place(tree, f"{layout.service_accounts}.pub").write_text(tokens.public_key())
        for path, server, (user, group) in (
            (layout.admin_kubeconfig, self.server, layout.admin),
            (layout.bootstrap_kubeconfig, self.server, layout.bootstrapper),
            (layout.controllers_kubeconfig, self.own_server, ("system:kube-controller-manager", "system:masters")),
        ):
            place(tree, path).touch(mode=0o600)
            place(tree, path).write_text(pki.kubeconfig(server, ca, ca.issue(user, [group])))

    def write_node_credentials(self, tree: Path) -> None:
        """What a kubelet has once both of its requests were approved."""
        layout = self.layout
        for use, sans in (("client", []), ("server", [self.node, self.ip])):
            issued = self.ca.issue(f"system:node:{self.node}", ["system:nodes"], sans)
            pem = place(tree, f"{layout.cert_dir}/kubelet-{use}-initial.pem")
            pem.touch(mode=0o600)
            pem.write_text(issued.cert.read_text() + issued.key.read_text())
            pem.with_name(f"kubelet-{use}-current.pem").symlink_to(pem.name)
        client = f"{layout.cert_dir}/kubelet-client-current.pem"
        place(tree, layout.node_kubeconfig).write_text(pki.kubeconfig(self.server, self.ca, client))

    def etcd_settings(self) -> dict[str, str]:
        layout, root = self.layout, self.root

        def url(host: str, port: str) -> str:
            return f"https://{host}:{self.port(port)}"

        return {
            "name": self.node,
            "data-dir": f"{root}/var/lib/etcd",
            "listen-client-urls": ",".join(url(host, "etcd") for host in sorted({"127.0.0.1", self.ip})),
            "advertise-client-urls": url(self.ip, "etcd"),
            "listen-peer-urls": url(self.ip, "peer"),
            "initial-advertise-peer-urls": url(self.ip, "peer"),
            "initial-cluster": ",".join(f"{name}={url(ip, 'peer')}" for name, ip in self.members.items()),
            "listen-metrics-urls": f"http://127.0.0.1:{self.port('metrics')}",
            "client-cert-auth": "true",
            "trusted-ca-file": f"{root}{layout.etcd_ca}.crt",
            "cert-file": f"{root}{layout.etcd_server}.crt",
            "key-file": f"{root}{layout.etcd_server}.key",
            "peer-client-cert-auth": "true",
            "peer-trusted-ca-file": f"{root}{layout.etcd_ca}.crt",
            "peer-cert-file": f"{root}{layout.etcd_peer}.crt",
            "peer-key-file": f"{root}{layout.etcd_peer}.key",
            # OpenShift's values, which keep a busy machine from losing its leader.
            **({"heartbeat-interval": "500", "election-timeout": "2500"} if len(self.members) > 1 else {}),
        }

    def etcd_files(self) -> dict[str, str]:
        """A client's authority, certificate and key, by etcdctl's flags."""
        peer, ca = f"{self.root}{self.layout.etcd_peer}", f"{self.root}{self.layout.etcd_ca}"
        return {"cacert": f"{ca}.crt", "cert": f"{peer}.crt", "key": f"{peer}.key"}

    def etcdctl(self) -> list[str]:
        return ["etcdctl", *(f"--{flag}={path}" for flag, path in self.etcd_files().items())]

    def command(self, component: str) -> list[str]:
        settings = {"etcd": self.etcd_settings, "api": self.api_settings, "controllers": self.signer_settings}
        return [self.programs[component], *(f"--{flag}={value}" for flag, value in settings[component]().items())]

    def api_settings(self) -> dict[str, str]:
        layout, root = self.layout, self.root
        return {
            "advertise-address": MASTERS[self.node],
            "bind-address": self.ip if root else "0.0.0.0",
            "secure-port": str(self.port("api")),
            "authorization-mode": "Node,RBAC",
            "enable-admission-plugins": "NodeRestriction",
            "client-ca-file": f"{root}{layout.ca}.crt",
            "tls-cert-file": f"{root}{layout.api_server}.crt",
            "tls-private-key-file": f"{root}{layout.api_server}.key",
            "etcd-servers": ",".join(self.etcd_servers),
            "etcd-cafile": f"{root}{layout.api_etcd_ca}.crt",
            "etcd-certfile": f"{root}{layout.api_etcd_client}.crt",
            "etcd-keyfile": f"{root}{layout.api_etcd_client}.key",
            "kubelet-certificate-authority": f"{root}{layout.ca}.crt",
            "kubelet-client-certificate": f"{root}{layout.api_kubelet_client}.crt",
            "kubelet-client-key": f"{root}{layout.api_kubelet_client}.key",
            "kubelet-preferred-address-types": "InternalIP",
            "service-account-key-file": f"{root}{layout.service_accounts}.pub",
            "service-cluster-ip-range": SERVICE_NETWORK,
        }

    def signer_settings(self) -> dict[str, str]:
        layout, root = self.layout, self.root
        return {
            "kubeconfig": f"{root}{layout.controllers_kubeconfig}",
            "controllers": "csrsigning",
            "leader-elect": "false",
            "cluster-signing-cert-file": f"{root}{layout.ca}.crt",
            "cluster-signing-key-file": f"{root}{layout.ca}.key",
            "bind-address": "127.0.0.1",
            "secure-port": str(self.port("controllers")),
            "tls-cert-file": f"{root}{layout.api_server}.crt",
            "tls-private-key-file": f"{root}{layout.api_server}.key",
        }


def place(tree: Path, path: str) -> Path:
    """Where the absolute `path` lies under `tree`, with its directory made."""
    target = tree / path.lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    return target
