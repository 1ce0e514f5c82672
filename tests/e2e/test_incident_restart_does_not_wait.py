"""A restart returns before the API is back, and a kubelet is upgraded under its running static pods."""

import shlex
import socket
from contextlib import contextmanager

import pytest

from lab import COMPONENTS, IMAGE, NEXT_IMAGE, ApiError, wait_until
from lab.layout import PROGRAMS
from plays import SHORT_TIMEOUT, container_ids, manifest_texts, old_step, play

pytestmark = [pytest.mark.kinds("openshift3"), pytest.mark.minutes(2.5)]

MISSING_IMAGE = "localhost:1/never-pushed:1"
HOOK = "poststarthook/rbac/bootstrap-roles"
ROLES = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


@contextmanager
def failing_post_start_hook(lab):
    """A starting API puts back its missing built-in roles, and a webhook that never answers holds up each one."""
    with lab.network():
        listener = socket.create_server(("127.0.0.1", 0))
    webhook = {
        "name": "silent.example.com",
        "clientConfig": {"url": f"https://127.0.0.1:{listener.getsockname()[1]}"},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["clusterroles"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1beta1"],
        "failurePolicy": "Ignore",
    }
    for role in lab.get(ROLES)["items"]:
        if role["metadata"]["name"].startswith("system:controller:"):
            lab.api("DELETE", f"{ROLES}/{role['metadata']['name']}")
    lab.api("POST", WEBHOOKS, {"metadata": {"name": "silent"}, "webhooks": [webhook]})
    try:
        with listener:
            yield
    finally:
        wait_until(lambda: lab.api("DELETE", f"{WEBHOOKS}/silent"), "the webhook to be removed")


def failing_checks(lab):
    try:
        lab.request("GET", "/healthz")
    except ApiError as error:
        return [line for line in error.body.splitlines() if line.startswith("[-]")]
    return []


def mirror_pod_uid(lab):
    return lab.get(f"/api/v1/namespaces/kube-system/pods/{lab.layout.pod_name('api')}-{lab.node}")["metadata"]["uid"]


def test_a_restart_returns_when_the_api_is_back_and_a_withheld_reason_is_fetched(lab):
    uid = mirror_pod_uid(lab)
    with failing_post_start_hook(lab):
        assert old_step(lab, "stop_container").ok
        assert not lab.api_ready()
        wait_until(lambda: failing_checks(lab) == [f"[-]{HOOK} failed: reason withheld"], "the hook to fail")
        failure = lab.module("wait_for_api", timeout=SHORT_TIMEOUT)
    assert failure["cause"] == "unhealthy", failure
    assert HOOK in failure["msg"] and "not finished" in failure["msg"]
    lab.wait_api()
    assert mirror_pod_uid(lab) == uid, "a pod's UID would tell a restart after all"

    old = container_ids(lab)["api"]
    result = lab.module("static_pod_cycle", name="api", stable_for=0)
    assert lab.api_ready(), result
    assert result["changed"] and container_ids(lab)["api"] not in ([], old)


def test_images_are_checked_before_anything_stops(lab):
    before = container_ids(lab), manifest_texts(lab)
    images = {"api": NEXT_IMAGE, "controllers": MISSING_IMAGE}
    unavailable = [
        play(
            lab, "upgrade_images", check=False, holdfast_upgrade_images_to=images, holdfast_pull_timeout=SHORT_TIMEOUT
        ),
        play(
            lab,
            "upgrade_kubelet",
            check=False,
            holdfast_upgrade_kubelet_command="true",
            holdfast_upgrade_kubelet_sandbox_image=MISSING_IMAGE,
            holdfast_pull_timeout=SHORT_TIMEOUT,
        ),
    ]
    for failure in (run.failure for run in unavailable):
        assert failure["cause"] == "image_unavailable" and MISSING_IMAGE in failure["msg"]
    assert (container_ids(lab), manifest_texts(lab)) == before

    # The old step copies the manifest, restarts, and goes on without an API.
    lab.write_manifest("api", lab.manifest("api").read_text().replace(IMAGE, MISSING_IMAGE))
    assert old_step(lab, "stop_container").ok
    assert not lab.api_ready()


@pytest.mark.slow
def test_a_kubelet_is_upgraded_with_its_static_pods_stopped(lab, tmp_path):
    unit, folder = lab.layout.kubelet_unit, lab.layout.manifest_dir
    before, manifests = container_ids(lab), manifest_texts(lab)

    # The old step stops the kubelet and moves the folder, which stops nothing.
    lab.run("sh", "-ec", f"systemctl stop {unit}; mv {folder} {folder}-moved")
    assert container_ids(lab) == before and lab.api_ready()
    lab.run("sh", "-ec", f"mv {folder}-moved {folder}; systemctl start {unit}")

    processes = tmp_path / "what ran meanwhile"
    upgrade = f"""
        cat /proc/[0-9]*/comm > {shlex.quote(str(processes))} || true
        sed -i 's|infra-container-image={IMAGE}|infra-container-image={NEXT_IMAGE}|' /etc/systemd/system/{unit}.service
    """
    play(
        lab,
        "upgrade_kubelet",
        version="2.9",
        holdfast_upgrade_kubelet_command=upgrade,
        holdfast_upgrade_kubelet_sandbox_image=NEXT_IMAGE,
    )

    ran = processes.read_text().split()
    assert "dockerd" in ran
    assert not {"kubelet", *(program[:15] for program in PROGRAMS.values())} & set(ran)
    assert lab.api_ready() and lab.kubelet_answers() and manifest_texts(lab) == manifests
    after = container_ids(lab)
    assert all(after[component] not in ([], before[component]) for component in COMPONENTS)
    assert lab.runtime.sandbox_images() == [NEXT_IMAGE] * len(COMPONENTS)


def test_a_host_without_static_pods_is_no_error(lab, tmp_path):
    """Given an empty folder the host passes for a worker, and its own control plane for its master's."""
    before, kubelet = container_ids(lab), lab.pid("kubelet")
    (tmp_path / "pods").mkdir()

    play(lab, "upgrade_kubelet", holdfast_manifest_dir=tmp_path / "pods", holdfast_upgrade_kubelet_command="true")

    assert lab.pid("kubelet") != kubelet and lab.kubelet_answers()
    assert container_ids(lab) == before
