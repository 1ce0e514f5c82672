"""Kubernetes 1.34 in kubespray's shape: etcd is a systemd unit, and the kubelet reaches the API through a proxy pod."""

import dataclasses
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import yaml

from lab import install, manifests, seed
from lab.host import Json
from lab.kinds import kubeadm
from lab.layout import PROGRAMS
from lab.manifests import LIVENESS
from lab.master import Lab
from lab.topology import Site, place
from lab.waiting import SLOWDOWN

SSL = "/etc/kubernetes/ssl"
ETCD_SSL = "/etc/ssl/etcd/ssl"
ETCD_ENVIRONMENT = "/etc/etcd.env"
KUBELET_ENVIRONMENT = "/etc/kubernetes/kubelet.env"
PROXY_DIR = "/etc/haproxy"
PROXY_HEALTH_PORT = 8081
PODS = {"api": PROGRAMS["api"], "controllers": PROGRAMS["controllers"], "proxy": "haproxy"}

# `KubespraySite.spelled` turns the names under ETCD_SSL into kubespray's.
LAYOUT = dataclasses.replace(
    kubeadm.LAYOUT,
    pods=PODS,
    containers=PODS,
    files={"api": "kube-apiserver.yaml", "controllers": "kube-controller-manager.yaml", "proxy": "haproxy.yml"},
    config_dirs=("/etc/kubernetes", "/etc/ssl/etcd", ETCD_ENVIRONMENT, PROXY_DIR),
    kubelet_config="/etc/kubernetes/kubelet-config.yaml",
    node_ca=f"{SSL}/ca",
    ca=f"{SSL}/ca",
    api_server=f"{SSL}/apiserver",
    api_kubelet_client=f"{SSL}/apiserver-kubelet-client",
    service_accounts=f"{SSL}/sa",
    api_etcd_client=f"{ETCD_SSL}/node",
    api_etcd_ca=f"{ETCD_SSL}/ca",
    etcd_ca=f"{ETCD_SSL}/ca",
    etcd_server=f"{ETCD_SSL}/member",
    etcd_peer=f"{ETCD_SSL}/member",
)

# As in kubespray's, one value runs over several lines, and the unit names a variable that is not set.
KUBELET_VARIABLES = """\
KUBE_LOG_LEVEL="--v=2"
KUBELET_ADDRESS="--node-ip={ip}"
KUBELET_HOSTNAME="--hostname-override={node}"

KUBELET_ARGS="--config={layout.kubelet_config} \\
--kubeconfig={layout.node_kubeconfig} \\
--bootstrap-kubeconfig={layout.bootstrap_kubeconfig} \\
 "
KUBELET_CLOUDPROVIDER=""
"""
KUBELET_COMMAND = " \\\n\t\t".join(
    [
        "/usr/local/bin/kubelet",
        "$KUBE_LOG_LEVEL",
        "$KUBELET_ADDRESS",
        "$KUBELET_PORT",
        "$KUBELET_HOSTNAME",
        "$KUBELET_ARGS",
        "$KUBELET_CLOUDPROVIDER",
    ]
)

PROXY_CONFIG = """\
global
  maxconn 256
defaults
  mode tcp
  timeout connect {seconds}s
  timeout check {seconds}s
  timeout client 1h
  timeout server 1h
frontend health
  mode http
  bind :{health_port}
  monitor-uri /healthz
listen api
  bind 127.0.0.1:{port}
  option httpchk GET /healthz
  default-server check check-ssl verify none inter 1s fall 2 rise 1
{servers}
"""


class KubespraySite(kubeadm.KubeadmSite):
    layout = LAYOUT
    programs: ClassVar[Mapping[str, str]] = {**PROGRAMS, **PODS}

    @property
    def bin_dir(self) -> Path:
        return install.kubernetes("kubeadm")

    @property
    def units(self) -> tuple[str, ...]:
        return (*super().units, "etcd")

    @property
    def proxy_server(self) -> str:
        """The API as the kubelet's kubeconfigs name it."""
        return f"https://localhost:{self.port('api')}"

    @property
    def etcd_servers(self) -> list[str]:
        return [f"https://{ip}:{self.port('etcd')}" for ip in self.members.values()]

    def spelled(self, value: str) -> str:
        """kubespray's name for one of etcd's certificates or keys. Any other value stays as it is."""
        path = Path(value)
        if not path.is_relative_to(ETCD_SSL):
            return value
        host = "" if path.stem == "ca" else f"-{self.node}"
        return f"{ETCD_SSL}/{path.stem}{host}{'-key' if path.suffix == '.key' else ''}.pem"

    def files(self, kubelet_config: Mapping[str, Any]) -> dict[str, str]:
        layout = self.layout
        restart = ("Restart=always", "RestartSec=1")
        etcd = {f"ETCD_{name.upper().replace('-', '_')}": value for name, value in self.etcd_settings().items()}
        etcdctl = {
            "ETCDCTL_ENDPOINTS": f"https://127.0.0.1:{self.port('etcd')}",
            **{f"ETCDCTL_{name.upper()}": path for name, path in self.etcd_files().items()},
        }
        servers = "\n".join(f"  server {node} {ip}:{self.port('api')}" for node, ip in self.members.items())
        # kubeadm, which kubespray runs, leaves this file too. The kubelet never reads it.
        unread = {**seed.KUBELET_CONFIG, "staticPodPath": layout.manifest_dir}
        return {
            **super().files(kubelet_config),
            kubeadm.LAYOUT.kubelet_config: yaml.safe_dump(unread),
            KUBELET_ENVIRONMENT: KUBELET_VARIABLES.format(ip=self.ip, node=self.node, layout=layout),
            f"{seed.UNIT_DIR}/kubelet.service": seed.service(
                KUBELET_COMMAND, f"EnvironmentFile=-{KUBELET_ENVIRONMENT}", *restart, after="containerd.service"
            ),
            ETCD_ENVIRONMENT: "".join(f"{name}={value}\n" for name, value in {**etcd, **etcdctl}.items()),
            f"{seed.UNIT_DIR}/etcd.service": seed.service(
                "/usr/local/bin/etcd", f"EnvironmentFile={ETCD_ENVIRONMENT}", "Type=notify", *restart
            ),
            f"{PROXY_DIR}/haproxy.cfg": PROXY_CONFIG.format(
                seconds=round(15 * SLOWDOWN), health_port=PROXY_HEALTH_PORT, port=self.port("api"), servers=servers
            ),
        }

    def write_credentials(self, tree: Path) -> None:
        Site.write_credentials(self, tree)  # Without the client for kubeadm's own etcd.
        admin = self.etcd_ca.issue(f"etcd-admin-{self.node}")
        for source in (admin.cert, admin.key):
            shutil.copy(source, place(tree, f"{ETCD_SSL}/admin{source.suffix}"))
        for file in list(place(tree, ETCD_SSL).iterdir()):
            file.rename(place(tree, self.spelled(f"{ETCD_SSL}/{file.name}")))
        place(tree, "/etc/kubernetes/pki").symlink_to(SSL)
        for program in ("etcd", "etcdutl"):
            place(tree, f"/usr/local/bin/{program}").symlink_to(install.debian_etcd() / program)
        self._point_at_proxy(place(tree, self.layout.bootstrap_kubeconfig))

    def write_node_credentials(self, tree: Path) -> None:
        super().write_node_credentials(tree)
        self._point_at_proxy(place(tree, self.layout.node_kubeconfig))

    def _point_at_proxy(self, kubeconfig: Path) -> None:
        kubeconfig.write_text(kubeconfig.read_text().replace(self.server, self.proxy_server))

    def etcd_settings(self) -> dict[str, str]:
        names = {node: f"etcd{number}" for number, node in enumerate(self.members, 1)}
        peers = (f"{names[node]}=https://{ip}:{self.port('peer')}" for node, ip in self.members.items())
        settings = {name: self.spelled(value) for name, value in super().etcd_settings().items()}
        del settings["listen-metrics-urls"]
        return {**settings, "name": names[self.node], "initial-cluster": ",".join(peers)}

    def etcd_files(self) -> dict[str, str]:
        files = {"cacert": "ca.crt", "cert": "admin.crt", "key": "admin.key"}
        return {flag: self.spelled(f"{ETCD_SSL}/{name}") for flag, name in files.items()}

    def api_settings(self) -> dict[str, str]:
        settings = {name: self.spelled(value) for name, value in super().api_settings().items()}
        return {**settings, "bind-address": self.ip}

    def manifest(self, component: str) -> Json:
        if component == "proxy":
            return self._proxy_manifest()
        labels = {"component": self.layout.pod_name(component), "tier": "control-plane"}
        if component == "controllers":
            return manifests.static_pod(self, component, labels, self.container(component), "/etc/kubernetes")
        return _mounting(manifests.static_pod(self, component, labels, self.container(component), SSL), ETCD_SSL)

    def _proxy_manifest(self) -> Json:
        health = {"httpGet": {"path": "/healthz", "port": PROXY_HEALTH_PORT}}
        container = {
            "command": ["/usr/sbin/haproxy", "-W", "-db", "-f", f"{PROXY_DIR}/haproxy.cfg"],
            "livenessProbe": {**health, **LIVENESS},
            "readinessProbe": {**health, "periodSeconds": 1, "timeoutSeconds": LIVENESS["timeoutSeconds"]},
        }
        pod = manifests.static_pod(self, "proxy", {"k8s-app": "kube-haproxy"}, container, PROXY_DIR)
        return _mounting(pod, "/usr/sbin/haproxy")


def _mounting(pod: Json, path: str) -> Json:
    name = path.strip("/").replace("/", "-")
    pod["spec"]["volumes"].append({"name": name, "hostPath": {"path": path}})
    pod["spec"]["containers"][0]["volumeMounts"].append({"name": name, "mountPath": path, "readOnly": True})
    return pod


SITE, LAB = KubespraySite, Lab
