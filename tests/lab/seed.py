"""The files that make a blank set of namespaces into a master: units, settings and manifests."""

import re
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from lab import install, manifests, pki
from lab.images import IMAGE
from lab.layout import COMPONENTS
from lab.topology import Site, place

UNIT_DIR = "/etc/systemd/system"

CONTAINERD_CONFIG = f"""\
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{IMAGE}"
  restrict_oom_score_adj = true
  disable_hugetlb_controller = true
  disable_apparmor = true
"""

# dockershim asks for negative OOM scores, which takes a capability that CI machines may lack.
RUNC_WITHOUT_OOM_SCORES = """\
#!/bin/sh
previous=
for argument; do
  if [ "$previous" = --bundle ]; then
    sed -i 's/"oomScoreAdj":-[0-9]*/"oomScoreAdj":0/' "$argument/config.json"
  fi
  previous=$argument
done
exec runc "$@"
"""

DOCKER_CONFIG = """\
{
  "bridge": "none", "iptables": false, "ip-forward": false, "userland-proxy": false,
  "exec-opts": ["native.cgroupdriver=cgroupfs"],
  "default-runtime": "lab", "runtimes": {"lab": {"path": "/usr/local/bin/lab-runc"}}
}
"""


def service(command: str, *settings: str, after: str = "") -> str:
    """A unit file. `container` keeps the runtimes from loading AppArmor profiles into the machine."""
    return "\n".join(
        [
            "[Unit]",
            "DefaultDependencies=no",
            "StartLimitIntervalSec=0",
            f"After=systemd-journald.socket {after}",
            "[Service]",
            "Environment=container=holdfast-lab",
            f"ExecStart={command}",
            *settings,
            "[Install]",
            "WantedBy=multi-user.target\n",
        ]
    )


def write(tree: Path, site: Site, home: Path, kubelet_config: Mapping[str, Any]) -> None:
    layout = site.layout
    site.write_credentials(tree)
    files = {
        **_system(site, home),
        **_runtime(site),
        **_kubelet(site, kubelet_config),
        **(_openshift(site) if site.kind == "openshift3" else {}),
    }
    for component in COMPONENTS:
        text = yaml.safe_dump(manifests.manifest(site, component), sort_keys=False)
        files[f"{layout.manifest_dir}/{layout.files[component]}"] = text
    for path, text in files.items():
        place(tree, path).write_text(text)
        place(tree, path).chmod(0o755 if text.startswith("#!") else 0o644)
    for folder in (layout.cert_dir, layout.kubelet_root, "/var/lib/etcd"):
        place(tree, folder).mkdir(exist_ok=True)
    place(tree, "/var/lib/etcd").chmod(0o700)
    for program in ("kubelet", "kubectl", "etcdctl"):
        place(tree, f"/usr/local/bin/{program}").symlink_to(install.kubernetes(site.kind) / program)
    for unit in ("systemd-journald", layout.runtime_unit):
        place(tree, f"{UNIT_DIR}/multi-user.target.wants/{unit}.service").symlink_to(f"../{unit}.service")


def write_node_credentials(tree: Path, site: Site) -> None:
    """What a kubelet has once both of its requests were approved."""
    layout = site.layout
    for use, sans in (("client", []), ("server", [site.node, site.ip])):
        issued = site.ca.issue(f"system:node:{site.node}", ["system:nodes"], sans)
        pem = place(tree, f"{layout.cert_dir}/kubelet-{use}-initial.pem")
        pem.touch(mode=0o600)
        pem.write_text(issued.cert.read_text() + issued.key.read_text())
        pem.with_name(f"kubelet-{use}-current.pem").symlink_to(pem.name)
    client = f"{layout.cert_dir}/kubelet-client-current.pem"
    place(tree, layout.node_kubeconfig).write_text(pki.kubeconfig(site.server, site.ca, client))


def _system(site: Site, home: Path) -> dict[str, str]:
    hosts = {"localhost": "127.0.0.1", **site.members}
    journald = "/usr/lib/systemd/systemd-journald"
    # What a role does in root's home must not happen in the real one.
    passwd = re.sub(r"(?m)^(root(?::[^:]*){4}):[^:]*", rf"\1:{home}", Path("/etc/passwd").read_text())
    return {
        "/etc/hostname": f"{site.node}\n",
        "/etc/hosts": "".join(f"{ip} {name}\n" for name, ip in hosts.items()),
        "/etc/resolv.conf": "nameserver 127.0.0.1\n",
        "/etc/nsswitch.conf": "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\n",
        "/etc/machine-id": f"{uuid.uuid4().hex}\n",
        "/etc/passwd": passwd,
        "/etc/systemd/journald.conf": "[Journal]\nStorage=volatile\nRateLimitBurst=0\nReadKMsg=no\nAudit=\n",
        f"{UNIT_DIR}/multi-user.target": "[Unit]\nDescription=The lab\nAllowIsolate=yes\n",
        # Units that tests write depend on these two by default.
        f"{UNIT_DIR}/sysinit.target": "[Unit]\nDefaultDependencies=no\n",
        f"{UNIT_DIR}/basic.target": "[Unit]\nDefaultDependencies=no\n",
        f"{UNIT_DIR}/systemd-journald.socket": (
            "[Unit]\nDefaultDependencies=no\n[Socket]\nListenStream=/run/systemd/journal/stdout\n"
            "ListenDatagram=/run/systemd/journal/socket\nPassCredentials=yes\nSocketMode=0666\n"
        ),
        f"{UNIT_DIR}/systemd-journald.service": service(
            journald, "Type=notify", "Sockets=systemd-journald.socket", "StandardOutput=null"
        ),
    }


def _runtime(site: Site) -> dict[str, str]:
    daemon = ("Type=notify", "Delegate=yes", "KillMode=process", "TasksMax=infinity", "Restart=always", "RestartSec=1")
    files = {
        "/etc/containerd/config.toml": CONTAINERD_CONFIG,
        f"{UNIT_DIR}/containerd.service": service("/usr/bin/containerd", *daemon),
    }
    if site.kind == "kubeadm":
        # A node is Ready only with some network; the lab's pods all use the host's.
        network = '{"cniVersion": "0.3.1", "name": "none", "plugins": [{"type": "loopback"}]}\n'
        return {**files, "/etc/cni/net.d/10-none.conflist": network}
    dockerd = service(
        "/usr/bin/env dockerd --containerd=/run/containerd/containerd.sock",
        "SyslogIdentifier=dockerd",
        "Environment=DOCKER_MIN_API_VERSION=1.24",
        *daemon,
        after="containerd.service\nWants=containerd.service",
    )
    return {
        **files,
        "/etc/docker/daemon.json": DOCKER_CONFIG,
        "/usr/local/bin/lab-runc": RUNC_WITHOUT_OOM_SCORES,
        f"{UNIT_DIR}/docker.service": dockerd,
    }


def _kubelet(site: Site, overrides: Mapping[str, Any]) -> dict[str, str]:
    layout = site.layout
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "staticPodPath": layout.manifest_dir,
        "rotateCertificates": True,
        "serverTLSBootstrap": True,
        "authentication": {"x509": {"clientCAFile": f"{layout.node_ca}.crt"}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        # The machine is not this kubelet's to manage.
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
        "failSwapOn": False,
        "imageGCHighThresholdPercent": 100,
        "makeIPTablesUtilChains": False,
        "oomScoreAdj": 0,
    }
    flags = [
        f"--config={layout.kubelet_config}",
        f"--bootstrap-kubeconfig={layout.bootstrap_kubeconfig}",
        f"--kubeconfig={layout.node_kubeconfig}",
        f"--node-ip={site.ip}",
        "--v=2",
    ]
    settings = ["Restart=always", "RestartSec=1"]
    if site.kind == "kubeadm":
        config["containerRuntimeEndpoint"] = f"unix://{layout.runtime_socket}"
    else:
        flags += [
            f"--pod-manifest-path={config.pop('staticPodPath')}",
            f"--cert-dir={layout.cert_dir}",
            f"--root-dir={layout.kubelet_root}",
            "--container-runtime=docker",
            f"--pod-infra-container-image={IMAGE}",
        ]
        # As in OpenShift's unit, starting blocks until the kubelet has bootstrapped.
        settings += ["Type=notify", "TimeoutStartSec=300", "WorkingDirectory=/var/lib/origin"]
    command = " ".join(["/usr/local/bin/kubelet", *flags])
    return {
        layout.kubelet_config: yaml.safe_dump({**config, **overrides}),
        f"{UNIT_DIR}/{layout.kubelet_unit}.service": service(
            command, *settings, after=f"{layout.runtime_unit}.service"
        ),
    }


def _openshift(site: Site) -> dict[str, str]:
    """etcd reads its file. Nothing but Holdfast reads master-config.yaml, so it agrees with the API's flags."""
    master = {
        "apiVersion": "v1",
        "kind": "MasterConfig",
        "etcdClientInfo": {
            "ca": "master.etcd-ca.crt",
            "certFile": "master.etcd-client.crt",
            "keyFile": "master.etcd-client.key",
            "urls": site.etcd_servers,
        },
        "masterPublicURL": site.server,
        "servingInfo": {
            "bindAddress": f"0.0.0.0:{site.port('api')}",
            "certFile": "master.server.crt",
            "clientCA": "ca.crt",
            "keyFile": "master.server.key",
        },
    }
    settings = site.etcd_settings().items()
    return {
        "/etc/etcd/etcd.conf": "".join(f"ETCD_{name.upper().replace('-', '_')}={value}\n" for name, value in settings),
        "/etc/origin/master/master-config.yaml": yaml.safe_dump(master),
    }
