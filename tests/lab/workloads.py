"""Workloads and budgets for the real controllers and scheduler to run."""

import json
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from lab import images
from lab.cluster import Cluster
from lab.host import Json
from lab.waiting import LabError, wait_until

MASTER_TAINT = {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}


def is_ready(pod: Json) -> bool:
    conditions = pod["status"].get("conditions", [])
    is_leaving = "deletionTimestamp" in pod["metadata"]
    return not is_leaving and any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)


def pod_spec(script: str = "trap exit TERM; sleep 9999999 & wait", **fields: Any) -> Json:
    container = {"name": "main", "image": images.IMAGE, "command": ["/bin/sh", "-c", script]}
    usual = {"hostNetwork": True, "automountServiceAccountToken": False, "tolerations": [MASTER_TAINT]}
    return {**usual, "containers": [{**container, **fields.pop("container", {})}], **fields}


class Workloads:
    """A namespace of its own. Each workload's pods have its name as the label `app`."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.namespace = cluster, f"test-{uuid.uuid4().hex[:6]}"
        self.policy = "v1" if cluster.site.csr_version == "v1" else "v1beta1"
        cluster.api("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        with suppress(LabError):  # Where a controller runs, it may have been faster.
            cluster.api("POST", self.path("serviceaccounts"), {"metadata": {"name": "default"}})

    def path(self, plural: str, name: str = "") -> str:
        groups = {"poddisruptionbudgets": f"apis/policy/{self.policy}"}
        groups |= dict.fromkeys(("deployments", "statefulsets", "daemonsets", "replicasets"), "apis/apps/v1")
        return f"/{groups.get(plural, 'api/v1')}/namespaces/{self.namespace}/{plural}/{name}".rstrip("/")

    def create(self, plural: str, app: str, replicas: int | None = None, **fields: Any) -> None:
        labels = {"app": app}
        template = {"metadata": {"labels": labels}, "spec": pod_spec(**fields)}
        spec: Json = {"selector": {"matchLabels": labels}, "template": template}
        spec |= {} if replicas is None else {"replicas": replicas}
        spec |= {"serviceName": app} if plural == "statefulsets" else {}
        self.cluster.api("POST", self.path(plural), {"metadata": {"name": app}, "spec": spec})

    def pod(self, name: str, metadata: Json | None = None, **fields: Any) -> Json:
        metadata = {"name": name, "labels": {"app": name}, **(metadata or {})}
        return self.cluster.api("POST", self.path("pods"), {"metadata": metadata, "spec": pod_spec(**fields)})

    def budget(self, name: str, app: str, **rule: Any) -> None:
        spec = {"selector": {"matchLabels": {"app": app}}, **rule}
        self.cluster.api("POST", self.path("poddisruptionbudgets"), {"metadata": {"name": name}, "spec": spec})

    def pods(self, app: str | None = None, node: str | None = None) -> list[Json]:
        pods = json.loads(self.cluster.request("GET", self.path("pods"), timeout=10))["items"]
        pods = [pod for pod in pods if app in (None, pod["metadata"].get("labels", {}).get("app"))]
        return [pod for pod in pods if node in (None, pod["spec"].get("nodeName"))]

    def wait_ready(self, app: str | None, count: int) -> None:
        wait_until(lambda: sum(map(is_ready, self.pods(app))) == count, f"{count} ready pods of {app}")

    def cordon(self, node: str, *, unschedulable: bool = True) -> None:
        self.cluster.api("PATCH", f"/api/v1/nodes/{node}", {"spec": {"unschedulable": unschedulable}})

    def cordoned(self) -> list[str]:
        nodes = self.cluster.get("/api/v1/nodes")["items"]
        return [node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")]

    @contextmanager
    def others_cordoned(self, node: str) -> Iterator[None]:
        """So that the scheduler puts new pods on this one."""
        others = [it["metadata"]["name"] for it in self.cluster.get("/api/v1/nodes")["items"]]
        others.remove(node)
        for other in others:
            self.cordon(other)
        yield
        for other in others:
            self.cordon(other, unschedulable=False)

    @contextmanager
    def never_fewer_than(self, app: str, least: int) -> Iterator[None]:
        stop, counts = threading.Event(), []

        def count() -> None:
            while not stop.wait(0.2):
                with suppress(LabError, OSError):
                    counts.append(sum(map(is_ready, self.pods(app))))

        with ThreadPoolExecutor(1) as pool:
            counter = pool.submit(count)
            try:
                yield
            finally:
                stop.set()
            counter.result()
        assert min(counts) >= least, f"{app} was down to {min(counts)} ready pods"

    def remove(self) -> None:
        """At once, and not at the namespace controller's pace."""
        for plural in ("deployments", "statefulsets", "daemonsets", "replicasets", "poddisruptionbudgets"):
            self.cluster.api("DELETE", self.path(plural))

        def is_empty() -> bool:
            for pod in (pods := self.pods()):
                path = self.path("pods", pod["metadata"]["name"])
                self.cluster.api("PATCH", path, {"metadata": {"finalizers": None}})
                self.cluster.api("DELETE", f"{path}?gracePeriodSeconds=0")
            return not pods

        wait_until(is_empty, "the pods to go")
        for node in self.cordoned():
            self.cordon(node, unschedulable=False)
