"""The control plane's static pods, in the shape that each kind's installer gives them."""

from typing import Any

from lab import install
from lab.images import IMAGE
from lab.topology import Site

type Json = dict[str, Any]

# A test may freeze a component for a while without the kubelet killing it.
LIVENESS = {"periodSeconds": 10, "timeoutSeconds": 15, "failureThreshold": 8}
# An API server with open watches uses all of its grace period, and the tests restart it often.
GRACE_SECONDS = 10


def manifest(site: Site, component: str) -> Json:
    layout = site.layout
    # The image is only busybox: the programs and their C library come from the host.
    mounts = {
        "programs": (str(install.kubernetes(site.kind)), "/usr/local/bin"),
        "lib": ("/usr/lib", "/lib"),
        "lib64": ("/usr/lib64", "/lib64"),
    }
    if site.kind == "kubeadm":
        labels = {"component": layout.pod_name(component), "tier": "control-plane"}
        container = _kubeadm_container(site, component)
        config = {"etcd": "/etc/kubernetes/pki/etcd", "api": "/etc/kubernetes/pki", "controllers": "/etc/kubernetes"}
    else:
        labels = {"openshift.io/component": component, "openshift.io/control-plane": "true"}
        container = _openshift_container(site, component)
        config = {"etcd": "/etc/etcd", "api": "/etc/origin/master", "controllers": "/etc/origin/master"}
    mounts["config"] = (config[component], config[component])
    if component == "etcd":
        mounts["data"] = ("/var/lib/etcd", "/var/lib/etcd")
    volume_mounts = [
        {"name": name, "mountPath": target, "readOnly": name != "data"} for name, (_, target) in mounts.items()
    ]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": layout.pod_name(component), "namespace": "kube-system", "labels": labels},
        "spec": {
            "hostNetwork": True,
            "priorityClassName": "system-node-critical",
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "containers": [
                {"name": layout.container_name(component), "image": IMAGE, **container, "volumeMounts": volume_mounts}
            ],
            "volumes": [{"name": name, "hostPath": {"path": source}} for name, (source, _) in mounts.items()],
        },
    }


def _kubeadm_container(site: Site, component: str) -> Json:
    def get(host: str, port: str, path: str, scheme: str = "HTTPS") -> Json:
        return {"httpGet": {"host": host, "port": site.port(port), "path": path, "scheme": scheme}}

    alive = {
        "etcd": get("127.0.0.1", "metrics", "/health", "HTTP"),
        "api": get(site.ip, "api", "/livez"),
        "controllers": get("127.0.0.1", "controllers", "/healthz"),
    }
    container = {
        "command": site.command(component),
        "livenessProbe": {**alive[component], **LIVENESS, "initialDelaySeconds": 10},
    }
    if component == "api":
        container["readinessProbe"] = {**get(site.ip, "api", "/readyz"), "periodSeconds": 1, "timeoutSeconds": 15}
    return container


def _openshift_container(site: Site, component: str) -> Json:
    def get(path: str) -> Json:
        return {"httpGet": {"port": site.port(component), "path": path, "scheme": "HTTPS"}}

    liveness = {**LIVENESS, "initialDelaySeconds": 45}
    if component == "etcd":
        health = [*site.etcdctl(), f"--endpoints=https://{site.ip}:{site.port('etcd')}", "endpoint", "health"]
        return {
            "command": ["/bin/sh", "-c"],
            "args": ["set -o allexport\n. /etc/etcd/etcd.conf\nexec etcd\n"],
            "livenessProbe": {"exec": {"command": health}, **liveness},
        }
    container = {"command": site.command(component), "livenessProbe": {**get("healthz"), **liveness}}
    if component == "api":
        # OpenShift's own is healthz/ready, which Kubernetes does not serve.
        container["readinessProbe"] = {**get("readyz"), "periodSeconds": 2, "timeoutSeconds": 10}
    return container
