"""node_drain with the real scheduler, controllers and kubelets."""

import itertools
import re
import signal

import pytest

from lab import CHECKOUT, wait_until
from lab.pods import failed, succeeded
from lab.workloads import Workloads, is_ready, pod_spec

pytestmark = [pytest.mark.kinds("kubeadm_init", "hyperkube"), pytest.mark.slow("hyperkube"), pytest.mark.minutes(5)]
WORKER = "worker-1"


@pytest.fixture
def work(master_and_worker):
    workloads = Workloads(master_and_worker.master)
    yield workloads
    workloads.remove()


def on_worker(work, plural, app, replicas, **fields):
    with work.others_cordoned(WORKER):
        work.create(plural, app, replicas, **fields)
        work.wait_ready(app, replicas)


def drain(work, **options):
    return work.cluster.module("node_drain", **{"name": WORKER, "timeout": 120, **options})


def start_drain(work):
    return work.cluster.start_module("node_drain", name=WORKER, timeout=240)


def names(result, state):
    return {pod["name"] for pod in result["pods"] if pod["state"] == state}


@pytest.mark.kinds("kubeadm_init")
def test_it_evicts_skips_and_refuses_what_kubectl_does(master_and_worker, work):
    scratch = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
    on_worker(work, "deployments", "plain", 1)
    on_worker(work, "deployments", "cache", 1, **scratch)
    work.create("daemonsets", "agent", **scratch)
    work.pod("bare", nodeName=WORKER)
    work.pod("done", nodeName=WORKER, script="true", restartPolicy="Never", **scratch)
    static = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "static", "namespace": work.namespace}}
    master_and_worker.worker.manifest("static.yaml").parent.mkdir(exist_ok=True)
    master_and_worker.worker.write_manifest("static.yaml", {**static, "spec": pod_spec()})
    work.wait_ready(None, 6)
    wait_until(lambda: work.pods("done")[0]["status"]["phase"] == "Succeeded", "the pod to finish")
    [agent] = [pod["metadata"]["name"] for pod in work.pods("agent", WORKER)]

    for force, data, daemons in itertools.product((False, True), repeat=3):
        flags = [f"--force={force}", f"--delete-emptydir-data={data}", f"--ignore-daemonsets={daemons}"]
        theirs = work.cluster.run(
            "kubectl",
            f"--kubeconfig={work.cluster.kubeconfig}",
            "drain",
            WORKER,
            "--dry-run=server",
            *flags,
            check=False,
        )
        ours = drain(work, check_mode=True, force=force, delete_emptydir_data=data, ignore_daemonsets=daemons)
        refusals = " ".join(line for line in theirs.stderr.splitlines() if line.startswith("cannot delete"))
        assert ours["failed"] == bool(theirs.returncode), (flags, ours)
        assert names(ours, "refused") == set(re.findall(rf"{work.namespace}/([a-z0-9-]+)", refusals)), flags
        assert names(ours, "evicted") == set(re.findall(r"evicting pod \S+/(\S+)", theirs.stdout)), flags
    assert work.cordoned() == []

    result = succeeded(drain(work, force=True, delete_emptydir_data=True))

    staying = {pod["metadata"]["name"] for pod in work.pods(node=WORKER)}
    assert staying == names(result, "skipped") == {agent, f"static-{WORKER}"}
    assert (names(result, "evicted"), work.cordoned()) == (names(ours, "evicted"), [WORKER])
    succeeded(drain(work), changed=False)
    master_and_worker.worker.manifest("static.yaml").unlink()


def test_a_budget_is_kept_with_only_the_shipped_rights(work):
    on_worker(work, "deployments", "web", 3)
    on_worker(work, "statefulsets", "db", 1)
    work.budget("web", "web", maxUnavailable=1)
    work.cluster.kubectl("apply", "--validate=false", "-f", CHECKOUT / "modules/node_drain/rbac.yaml")
    kubeconfig = work.cluster.make_kubeconfig("operator", ["holdfast:drainers"])

    with work.never_fewer_than("web", 2):
        done = work.cluster.cli("drain", WORKER, f"--kubeconfig={kubeconfig}", "--check-room", check=True)

    assert work.pods(node=WORKER) == []
    assert f"{work.namespace}/db-0: evicted" in done.stderr
    work.cluster.cli("uncordon", WORKER, f"--kubeconfig={kubeconfig}", check=True)
    assert work.cordoned() == []


def test_budgets_that_can_never_allow_it_are_named_and_nothing_is_touched(work):
    on_worker(work, "deployments", "strict", 2)
    on_worker(work, "deployments", "double", 1)
    work.budget("strict", "strict", minAvailable=2)
    for name in ("one", "two"):
        work.budget(name, "double", maxUnavailable=1)

    result = failed(drain(work), "budgets_overlap")

    assert [finding["code"] for finding in result["findings"]] == ["budgets_overlap", "budget_blocks"]
    assert "minAvailable 2; 2 of 2 pods healthy, 2 needed" in result["msg"]
    assert (result["changed"], work.cordoned(), sum(map(is_ready, work.pods()))) == (False, [], 3)
    assert work.cluster.cli("drain", WORKER, "--pod-selector=app=strict").returncode == 5
    succeeded(drain(work, disable_eviction=True))


@pytest.mark.slow
def test_a_budget_that_waits_for_a_sick_pod_is_waited_for_through_an_api_restart_and_a_kill(work):
    master = work.cluster
    master.run("mkdir", "-p", "/run/gate")
    gated = {
        "volumes": [{"name": "gate", "hostPath": {"path": "/run/gate", "type": "DirectoryOrCreate"}}],
        "container": {
            "volumeMounts": [{"name": "gate", "mountPath": "/gate"}],
            "readinessProbe": {"exec": {"command": ["/bin/test", "!", "-e", "/gate/shut"]}, "periodSeconds": 1},
        },
    }
    master.run("touch", "/run/gate/shut")
    on_worker(work, "deployments", "web", 2, **gated)
    work.budget("web", "web", maxUnavailable=1)

    killed = start_drain(work)
    wait_until(lambda: any(pod["status"]["phase"] == "Running" for pod in work.pods(node=master.node)), "a replacement")
    killed.signal(signal.SIGKILL)
    result = failed(drain(work, timeout=5), "budget_blocks")
    assert re.search(r"waits for web-\S+ \(not Ready\)", result["msg"]) and work.cordoned() == [WORKER]

    running = start_drain(work)
    succeeded(master.module("static_pod_cycle", name="api", grace_period=2))
    assert not running.done(), running.result()
    master.run("rm", "/run/gate/shut")

    succeeded(running.result())
    assert work.pods(node=WORKER) == []
    succeeded(drain(work, state="schedulable"))
    assert work.cordoned() == []


@pytest.mark.slow
def test_a_replacement_without_a_node_is_named_and_the_cordon_lifted(work):
    hostname = {"kubernetes.io/hostname": WORKER}
    on_worker(work, "deployments", "web", 2, nodeSelector=hostname)
    work.budget("web", "web", maxUnavailable=1)

    failed(drain(work, check_room=True), "replacement_unschedulable")
    result = failed(drain(work, timeout=15), "replacement_unschedulable", changed=True)

    assert "0/2 nodes are available" in result["msg"]
    assert (len(result["evicted"]), result["cordoned"], work.cordoned()) == (1, False, [])


@pytest.mark.slow
def test_a_finalizer_is_named(work):
    work.pod("held", {"finalizers": ["example.com/backup"]}, nodeName=WORKER)
    work.wait_ready("held", 1)

    result = failed(drain(work, force=True, grace_period=1, timeout=10), "stuck_terminating", changed=True)

    assert "finalizer example.com/backup" in result["msg"]


def test_a_pod_whose_template_names_the_node_comes_back_and_is_no_success(work):
    on_worker(work, "statefulsets", "sticky", 1, nodeName=WORKER)

    assert "its template names this node" in failed(drain(work, timeout=15), "pods_return", changed=True)["msg"]


# The scheduler of 1.9 passes a cordoned node over, whatever a pod tolerates.
@pytest.mark.kinds("kubeadm_init")
@pytest.mark.slow
def test_nor_is_one_that_tolerates_the_cordon(work):
    selector = {"kubernetes.io/hostname": WORKER}
    on_worker(work, "deployments", "sticky", 1, tolerations=[{"operator": "Exists"}], nodeSelector=selector)

    assert "it tolerates the cordon" in failed(drain(work, timeout=15), "pods_return", changed=True)["msg"]


@pytest.mark.slow
def test_a_dead_kubelet_is_named(master_and_worker, work):
    on_worker(work, "deployments", "web", 1)
    worker = master_and_worker.worker
    worker.systemctl("stop", worker.layout.kubelet_unit)

    result = failed(drain(work, grace_period=2, timeout=8), "stuck_terminating", changed=True)

    assert "its kubelet" in result["msg"]
    worker.start_kubelet()
