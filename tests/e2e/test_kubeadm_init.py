"""The main jobs on a master and a worker that the real kubeadm laid out."""

import json

import pytest

from lab import IMAGE, Lab, LabError, MasterAndWorker, wait_until
from lab.pods import cycle, succeeded
from plays import container_ids, manifest_texts, play

pytestmark = [pytest.mark.kinds("kubeadm_init"), pytest.mark.minutes(4)]

PODS = "/api/v1/namespaces/default/pods"


def run_a_job(master: Lab):
    """The node on which a Job ran to its end, which takes every component of the control plane."""
    container = {"name": "job", "image": IMAGE, "command": ["true"]}
    pod = {"hostNetwork": True, "restartPolicy": "Never", "containers": [container]}
    job = {"metadata": {"generateName": "job-"}, "spec": {"template": {"spec": pod}}}
    name = master.api("POST", "/apis/batch/v1/namespaces/default/jobs", job)["metadata"]["name"]
    query = f"labelSelector=job-name%3D{name}&fieldSelector=status.phase%3DSucceeded"
    [done] = wait_until(lambda: master.get(f"{PODS}?{query}")["items"], "the Job to succeed")
    return done["spec"]["nodeName"]


def test_healthy_hosts_yield_no_finding(master_and_worker: MasterAndWorker):
    def clean_report(host):
        # On a busy machine a check can run out of time, and says so.
        done = host.cli("doctor", "--json")
        if done.returncode:
            raise LabError(done.stdout)
        return json.loads(done.stdout)

    for host in master_and_worker.labs:
        assert wait_until(lambda host=host: clean_report(host), "no finding", interval=1)["findings"] == []
    master = master_and_worker.master
    wait_until(lambda: "4 of 4 running" in master.cli("doctor").stdout, "the scheduler to be counted")


def test_a_worker_joins_and_gets_its_serving_certificate(master_and_worker: MasterAndWorker):
    master, worker = master_and_worker.labs
    worker.kubeadm("reset", "--force")
    master.api("DELETE", f"/api/v1/nodes/{worker.node}")
    worker.kubeadm_join(master, {"serverTLSBootstrap": True})
    assert worker.ailment()

    assert play(master_and_worker, "join_nodes").changed

    assert worker.kubelet_answers()
    [serving] = [csr for csr in master.csrs() if csr["spec"]["signerName"] == "kubernetes.io/kubelet-serving"]
    assert serving["spec"]["username"] == f"system:node:{worker.node}" and serving["status"]["certificate"]
    assert not play(master_and_worker, "join_nodes").changed


def test_every_component_is_restarted_and_the_cluster_works(master_and_worker: MasterAndWorker):
    master = master_and_worker.master
    before, manifests = container_ids(master), manifest_texts(master)

    result = succeeded(cycle(master, "all"))

    assert master.api_ready()
    after = container_ids(master)
    assert [pod["name"] for pod in result["pods"]] == list(master.layout.pods.values())
    assert [pod["new_containers"] for pod in result["pods"]] == list(after.values())
    assert all(after[component] not in ([], old) for component, old in before.items())
    assert manifest_texts(master) == manifests
    assert run_a_job(master) == master_and_worker.worker.node


@pytest.mark.slow
@pytest.mark.parametrize("component", ["scheduler", "controllers", "api", "etcd"])
def test_a_component_is_replaced_and_the_cluster_works(master_and_worker: MasterAndWorker, component):
    master = master_and_worker.master
    image, before = master.next_image(component), container_ids(master)
    expected = master.manifest(component).read_text().replace(master.site.image(component), image)

    assert play(master_and_worker, "upgrade_images", holdfast_upgrade_images_to={component: image}).changed

    assert master.api_ready() and master.manifest(component).read_text() == expected
    [container] = master.containers(component)
    assert container.image == image and [container.id] != before[component]
    assert not play(master_and_worker, "upgrade_images", holdfast_upgrade_images_to={component: image}).changed
    assert run_a_job(master) == master_and_worker.worker.node
