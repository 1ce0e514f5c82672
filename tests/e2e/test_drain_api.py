"""node_drain against real API servers of both eras, without a kubelet: cordons, refusals and faults."""

import itertools
import threading
import time
from collections import defaultdict
from contextlib import closing

import pytest

from lab import wait_until
from lab.csrs import Connection
from lab.meddler import Meddler, Reply
from lab.pods import failed, succeeded
from lab.workloads import Workloads

NODE = "node-1"
PATH = f"/api/v1/nodes/{NODE}"


@pytest.fixture
def work(plane):
    plane.api("POST", "/api/v1/nodes", {"metadata": {"name": NODE, "labels": {"kubernetes.io/hostname": NODE}}})
    workloads = Workloads(plane)
    yield workloads
    workloads.remove()


def drain(work, **options):
    """With no grace a pod is gone at once, and needs no kubelet."""
    usual = {"name": NODE, "kubeconfig": work.cluster.kubeconfig, "force": True, "grace_period": 0, "timeout": 60}
    return work.cluster.module("node_drain", **{**usual, **options})


def running_pod(work, name):
    work.pod(name, nodeName=NODE)
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    work.cluster.api("PATCH", work.path("pods", f"{name}/status"), {"status": status})


def test_only_its_own_cordon_is_lifted_unasked(work):
    work.cordon(NODE)
    succeeded(drain(work), changed=False)
    result = succeeded(drain(work, state="schedulable"), changed=False)
    assert (result["cordoned"], work.cordoned()) == (True, [NODE]) and result["warnings"]
    succeeded(drain(work, state="schedulable", any_cordon=True))
    assert work.cordoned() == []

    succeeded(drain(work, state="cordoned", check_mode=True))
    assert work.cordoned() == []
    succeeded(drain(work, state="cordoned"))
    succeeded(drain(work, state="schedulable", owner="upgrade"), changed=False)
    succeeded(drain(work, state="schedulable", check_mode=True))
    assert work.cordoned() == [NODE]
    succeeded(drain(work, state="schedulable"))
    assert work.cordoned() == []


@pytest.mark.kinds("kubeadm")
def test_a_mark_that_kubectl_left_behind_does_not_claim_a_later_cordon(work):
    succeeded(drain(work))
    work.cluster.kubectl("uncordon", NODE)
    work.cluster.kubectl("cordon", NODE)

    succeeded(drain(work, state="schedulable"), changed=False)
    assert work.cordoned() == [NODE]


def test_bad_input_is_named_and_touches_nothing(work):
    running_pod(work, "a")

    assert "node-2" in failed(drain(work, name="node-2"), "node_not_found")["msg"]
    for options in ({"name": "../pods"}, {"timeout": 0}, {"pod_selector": "a in ("}, {"grace_period": "soon"}):
        failed(drain(work, **options), "invalid_options")
    failed(drain(work, force=False, grace_period=-1), "unmanaged_pod")
    failed(drain(work, kubeconfig=work.cluster.make_kubeconfig("nobody")), "forbidden")
    assert (work.cordoned(), len(work.pods())) == ([], 1)


def allow(work, count):
    """As the controller manager would, for the budget `a`."""
    numbers = {"currentHealthy": 1 + count, "desiredHealthy": 1, "expectedPods": 2, "disruptionsAllowed": count}
    path = work.path("poddisruptionbudgets", "a/status")
    work.cluster.api("PATCH", path, {"status": {**numbers, "observedGeneration": 1}})


def test_a_budget_is_read_in_the_servers_own_version(work):
    running_pod(work, "a")
    work.budget("a", "a", maxUnavailable=1)

    allow(work, 0)
    assert "1 of 2 pods healthy" in failed(drain(work, timeout=3), "budget_blocks", changed=True)["msg"]
    assert work.cordoned() == []
    allow(work, 1)
    assert succeeded(drain(work))["evicted"] == [f"{work.namespace}/a"]


@pytest.mark.kinds("kubeadm")
def test_a_server_that_has_yet_to_load_its_roles_is_told_from_missing_rights(work):
    running_pod(work, "a")
    work.budget("a", "a", maxUnavailable=1)
    allow(work, 0)
    refusal = Reply.error(403, 'pods "a" is forbidden: User "admin" cannot create resource "pods/eviction"')
    turns = itertools.count()

    def only_at_first(call):
        if call.method != "POST":
            return None
        if next(turns) == 0:
            return refusal
        allow(work, 1)
        return None

    with closing(Meddler(work.cluster, lambda call: refusal if call.method == "POST" else None)) as proxy:
        failed(drain(work, kubeconfig=proxy.kubeconfig), "forbidden", changed=True)
    with closing(Meddler(work.cluster, only_at_first)) as proxy:
        succeeded(drain(work, kubeconfig=proxy.kubeconfig))


@pytest.mark.kinds("kubeadm")
def test_refusals_are_borne_for_longer_after_an_outage_though_a_budget_answered_since(work):
    running_pod(work, "a")
    replies = [Reply.error(503, "shutting down"), Reply.error(429, "Cannot evict pod")]
    refused_at = []

    def restarting(call):
        if call.method != "POST":
            return None
        if replies:
            return replies.pop(0)
        # The one that would have ended the drain without an outage is the last.
        if refused_at and refused_at[-1] - refused_at[0] > 3.5:
            return None
        refused_at.append(time.monotonic())
        return Reply.error(401, "Unauthorized")

    with closing(Meddler(work.cluster, restarting)) as proxy:
        succeeded(drain(work, kubeconfig=proxy.kubeconfig, timeout=90))
    assert len(refused_at) > 1


def test_overload_and_lost_replies_are_ridden_out(work):
    for name in "abc":
        running_pod(work, name)
    turns = defaultdict(itertools.count)

    def meddle(call):
        if call.is_watch or (number := next(turns[call.method, call.path]) % 3) == 2:
            return None
        if number == 0:
            return Reply.error(429, "Too many requests, please try again later.")
        if call.method != "GET":
            with closing(Connection(work.cluster)) as upstream:
                upstream.send(call.method, call.path, call.body).read()
            raise ConnectionError
        return None

    with closing(Meddler(work.cluster, meddle)) as proxy:
        result = succeeded(drain(work, kubeconfig=proxy.kubeconfig))

    assert (result["changed"], len(result["evicted"]), work.pods()) == (True, 3, [])
    succeeded(drain(work, state="schedulable"))


def test_a_watch_that_shows_nothing_is_no_proof(work):
    def meddle(call):
        if call.method == "PATCH" and not work.pods():
            running_pod(work, "late")
        return Reply(200, "") if call.watches("pods") else None

    with closing(Meddler(work.cluster, meddle)) as proxy:
        result = drain(work, kubeconfig=proxy.kubeconfig, timeout=4)

    assert result["failed"] == bool(work.pods()), result


@pytest.mark.kinds("kubeadm")
def test_an_eviction_that_is_still_dialling_does_not_block_the_drains_other_requests(work):
    running_pod(work, "a")
    ended = threading.Event()

    def meddle(call):
        # While the watch does not show the cordon, the drain reads the node at each turn.
        if call.watches("nodes"):
            ended.wait()
        if call.method == "PATCH":
            proxy.handshake_delay = 0.5

    with closing(Meddler(work.cluster, meddle)) as proxy:
        result = drain(work, kubeconfig=proxy.kubeconfig, timeout=30)
        ended.set()

    assert succeeded(result)["evicted"] == [f"{work.namespace}/a"]


def test_a_webhooks_refusal_is_quoted(work):
    running_pod(work, "a")
    refusal = Reply.error(403, 'admission webhook "guard.example.com" denied the request: a backup is running')

    with closing(Meddler(work.cluster, lambda call: refusal if call.method == "POST" else None)) as proxy:
        result = failed(drain(work, kubeconfig=proxy.kubeconfig, timeout=4), "eviction_refused", changed=True)

    assert "a backup is running" in result["msg"] and work.cordoned() == []


def test_it_stops_when_someone_lifts_the_cordon(work):
    running_pod(work, "a")
    running = work.cluster.start_module("node_drain", name=NODE, kubeconfig=work.cluster.kubeconfig, force=True)
    wait_until(lambda: "deletionTimestamp" in work.pods()[0]["metadata"], "the eviction")

    work.cordon(NODE, unschedulable=False)

    failed(running.result(), "cordon_lifted", changed=True)


def test_volumes_are_waited_for_but_not_those_of_pods_that_stay(work):
    def attach(*handles):
        volumes = [{"name": f"kubernetes.io/csi/disks.example.com^{it}", "devicePath": ""} for it in handles]
        work.cluster.api("PATCH", f"{PATH}/status", {"status": {"volumesAttached": volumes}})

    size, modes = {"storage": "1Gi"}, ["ReadWriteOnce"]
    volume = {"capacity": size, "accessModes": modes, "csi": {"driver": "disks.example.com", "volumeHandle": "disk-1"}}
    work.cluster.api("POST", "/api/v1/persistentvolumes", {"metadata": {"name": work.namespace}, "spec": volume})
    claim = {"accessModes": modes, "resources": {"requests": size}, "volumeName": work.namespace}
    work.cluster.api("POST", work.path("persistentvolumeclaims"), {"metadata": {"name": "logs"}, "spec": claim})
    work.pod("stays", nodeName=NODE, volumes=[{"name": "logs", "persistentVolumeClaim": {"claimName": "logs"}}])
    options = {"pod_selector": "app!=stays", "wait_for_volumes": True}

    attach("disk-1", "other-disk-1")
    result = failed(drain(work, timeout=3, **options), "volumes_attached", changed=True)
    assert result["findings"][0]["evidence"] == ["kubernetes.io/csi/disks.example.com^other-disk-1"]
    attach("disk-1")
    succeeded(drain(work, **options))
