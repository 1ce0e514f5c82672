"""upgrade_cluster.yml and preflight.yml, from one real release to the next."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import upgrades, wait_until
from lab.members import raise_nospace
from lab.upgrades import NEW, OLD
from lab.workloads import Workloads
from plays import container_ids, manifest_texts, play
from watching import CONFIG_MAPS, one_member_out_at_a_time, write_until

pytestmark = [pytest.mark.kinds("kubeadm_init"), pytest.mark.minutes(5)]


def upgrade(cluster, *flags, check=True, version="newest", **variables):
    return play(cluster, "upgrade_cluster", *flags, check=check, version=version, **(upgrades.variables() | variables))


def with_web(cluster):
    work = Workloads(cluster.labs[0])
    work.create("deployments", "web", 3)
    work.budget("web", "web", maxUnavailable=1)
    work.wait_ready("web", 3)
    return work


def kill_when(cluster, condition, *programs):
    """Kills Ansible, and these programs on every host, as soon as the condition holds."""
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(upgrade, cluster, check=False)
        wait_until(lambda: run.done() or condition(), "the moment to kill", 900, interval=0.1)
        assert not run.done(), run.result()
        cluster.kill_playbooks()
        for lab in cluster.labs:
            lab.kill(*programs)


def test_a_single_master_is_upgraded(new_lab):
    lab = new_lab(join=True, version=OLD)
    upgrades.load_new_images(lab)

    assert "kubeadm would drop" not in upgrade(lab, holdfast_wait_stable_for=2).output

    assert (upgrades.versions([lab]), Workloads(lab).cordoned()) == ({NEW}, [])


@pytest.mark.slow
def test_a_master_and_a_worker_are_refused_then_upgraded_and_then_left_alone(new_masters):
    cluster = new_masters(worker=True, version=OLD)
    master, work = cluster.master, with_web(cluster)
    before = manifest_texts(master), container_ids(master)

    def refusal(**variables):
        failure = upgrade(cluster, check=False, **variables).failure
        assert (manifest_texts(master), container_ids(master), work.cordoned()) == (*before, [])
        return failure

    assert refusal(holdfast_upgrade_version="v1.35.0")["cause"] == "version_skew"
    work.budget("strict", "web", maxUnavailable=0)
    assert "several budgets" in refusal()["msg"]
    master.api("DELETE", work.path("poddisruptionbudgets", "strict"))
    assert OLD in master.kubeadm("version")
    upgrades.load_new_images(master, "api", "controllers")
    assert f"kube-scheduler:v{NEW} is not on this host" in refusal()["msg"]
    upgrades.load_new_images(master, "scheduler")

    with work.never_fewer_than("web", 2):
        upgrade(cluster)

    assert (upgrades.versions(cluster.labs), work.cordoned()) == ({NEW}, [])
    assert not upgrade(cluster).changed


@pytest.mark.slow
def test_preflight_tells_of_every_host_and_changes_nothing(new_masters):
    cluster = new_masters(worker=True, version=OLD)
    master, work = cluster.master, with_web(cluster)
    for version in ("newest", "2.9"):
        run = play(cluster, "preflight", version=version)
        assert not run.changed and "worker-1  ok      ok            -     ok        ok" in run.output
        assert upgrade(cluster, "--check", version=version).changed and OLD in master.kubeadm("version")

    work.pod("bare", nodeName="worker-1")
    raise_nospace(master)
    run = play(cluster, "preflight", check=False, holdfast_preflight_timeout=5)
    assert "etcd_alarm" in run.output and "unmanaged_pod" in run.output and len(run.failures) == 2
    assert "NOSPACE" in upgrade(cluster, check=False, holdfast_preflight_timeout=5).failure["msg"]
    assert OLD in master.kubeadm("version")

    inventory = cluster.inventory()
    cluster.worker.systemctl("stop", "sshd")
    run = play(cluster, "preflight", check=False, inventory=inventory, holdfast_preflight_timeout=5)
    assert "worker-1  unreachable" in run.output


@pytest.mark.slow
def test_a_failed_kubeadm_is_explained_and_a_rerun_finishes_after_a_kill_in_each_phase(new_masters):
    cluster = new_masters(worker=True, version=OLD)
    master, work = cluster.master, with_web(cluster)
    upgrades.load_new_images(master)

    upgrades.configure(master, apiServer={"extraArgs": [{"name": "removed-in-this-release", "value": "true"}]})
    failure = upgrade(cluster, check=False).failure
    assert failure["cause"] == "kubeadm_failed" and "unknown flag: --removed-in-this-release" in failure["msg"]
    snapshot = failure["msg"].rpartition("The snapshot from before is ")[2].split()[0]
    assert master.path(snapshot).is_file() and master.api_ready()
    upgrades.configure(master, apiServer={})

    with work.never_fewer_than("web", 2):
        kill_when(cluster, lambda: NEW in master.manifest("api").read_text(), "kubeadm_upgrade", "kubeadm")
        scratch = master.path("/etc/kubernetes/tmp")
        aside = master.manifest("api").rename(scratch / "aside.yaml")
        assert upgrade(cluster, check=False).failure["cause"] == "pod_not_found"
        assert not master.manifest("api").exists()
        # As if the kill had come between kubeadm's two moves.
        staged = max(scratch.glob("kubeadm-upgraded-manifests*"), key=os.path.getmtime)
        aside.rename(staged / master.manifest("api").name)
        kill_when(cluster, lambda: NEW in master.manifest("scheduler").read_text(), "kubeadm_upgrade")
        kill_when(cluster, lambda: NEW in os.readlink(master.path("/usr/bin") / "kubelet"), "kubeadm_upgrade")
        kill_when(cluster, lambda: work.cordoned() == ["worker-1"], "node_drain")
        upgrade(cluster, version="2.9")

    assert (upgrades.versions(cluster.labs), work.cordoned()) == ({NEW}, [])


@pytest.mark.slow
def test_three_masters_lose_no_write_and_keep_an_earlier_cordon(new_masters):
    cluster = new_masters(version=OLD)
    work, stop = with_web(cluster), threading.Event()
    for lab in cluster.labs:
        upgrades.load_new_images(lab)
    work.cordon("master-3")

    with work.never_fewer_than("web", 2), one_member_out_at_a_time(cluster), ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write_until, stop, cluster, "upgrade")
        try:
            upgrade(cluster)
        finally:
            stop.set()

    assert (upgrades.versions(cluster.labs), work.cordoned()) == ({NEW}, ["master-3"])
    stored = {item["metadata"]["name"] for item in cluster.labs[0].get(CONFIG_MAPS)["items"]}
    assert writer.result() and writer.result() <= stored
    assert not upgrade(cluster).changed
