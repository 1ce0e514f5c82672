"""The API looks healthy while etcd restarts on a slow disk, and OpenShift's API groups register late."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from lab import ApiError, wait_until
from plays import SHORT_TIMEOUT, Play, codes, old_step, play

pytestmark = [pytest.mark.kinds("openshift3"), pytest.mark.minutes(1.5)]

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
GROUPS = "apps authorization image network oauth project quota route security template user".split()  # noqa: SIM905
WINDOW_SECONDS = 15


@pytest.fixture
def register_groups(lab):
    """Custom resources make the real server serve OpenShift's groups, until the test ends."""

    def register():
        for group in GROUPS:
            version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
            names = {"plural": f"{group}s", "kind": group.title()}
            spec = {"group": f"{group}.openshift.io", "scope": "Cluster", "names": names, "versions": [version]}
            lab.api("POST", CRDS, {"metadata": {"name": f"{group}s.{group}.openshift.io"}, "spec": spec})
        wait_until(lambda: all(lab.get(f"/apis/{group}.openshift.io/v1") for group in GROUPS), "the groups")

    yield register
    for group in GROUPS:
        with suppress(ApiError):
            lab.api("DELETE", f"{CRDS}/{group}s.{group}.openshift.io")
    wait_until(lambda: "openshift.io" not in lab.request("GET", "/apis"), "the groups to go")


def log_slow_syncs(lab):
    """The lab has no slow disk, so etcd's words for one are written to its log."""
    line = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f} W | wal: sync duration of 9.8s, expected less than 1s\n"
    lab.run("sh", "-c", f"cat > /proc/{lab.pid('etcd')}/fd/2", input=line * 3)


def wait_with_defaults(lab, **variables):
    return Play(lab.playbook("playbooks/wait_for_control_plane.yml", extra_vars=variables, check=False))


def is_waiting(lab):
    return "AnsiballZ_wait_for_api" in lab.run("sh", "-c", "cat /proc/[0-9]*/cmdline", check=False).stdout


def test_storage_and_groups_must_answer_for_a_whole_window(lab, register_groups):
    # Nothing knows routes yet, and kubectl keeps that in its cache as oc does.
    assert (
        "doesn't have a resource type"
        in lab.run("kubectl", f"--kubeconfig={lab.kubeconfig}", "get", "routes", check=False).stderr
    )
    failure = wait_with_defaults(lab, holdfast_wait_timeout=SHORT_TIMEOUT).failure
    assert failure["cause"] == "api_missing" and "openshift.io" in failure["msg"]
    register_groups()
    assert "route.openshift.io" not in lab.kubectl("api-resources", "--cached")

    log_slow_syncs(lab)
    with lab.frozen("etcd"):
        assert old_step(lab, "watch_port").ok
        assert not lab.api_ready()
        failure = wait_with_defaults(lab, holdfast_wait_timeout=SHORT_TIMEOUT).failure
    assert failure["cause"] == "storage"
    assert "etcd_slow" in codes(failure) and "9.8" in str(failure["findings"])
    lab.wait_api()

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(wait_with_defaults, lab)
        wait_until(lambda: is_waiting(lab), "the role to begin its wait")
        time.sleep(WINDOW_SECONDS / 5)  # Let the window open, so that etcd goes in the middle of it.
        with lab.frozen("kubelet"):
            lab.remove_container(lab.containers("etcd")[0].id)
            assert not lab.api_ready()
            still_down = time.monotonic()
        done = waiting.result()
    assert done.ok, done
    assert time.monotonic() - still_down >= WINDOW_SECONDS
    lab.kubectl("create", "configmap", "after-etcd-restart")
    assert "route.openshift.io" in lab.kubectl("api-resources", "--cached")


def test_a_missing_control_plane_pod_is_waited_for(lab):
    pod = f"{lab.layout.pod_name('controllers')}-{lab.node}"
    lab.systemctl("stop", lab.layout.kubelet_unit)
    lab.api("DELETE", f"/api/v1/namespaces/kube-system/pods/{pod}?gracePeriodSeconds=0")

    failure = play(lab, "wait_for_control_plane", check=False, holdfast_wait_timeout=SHORT_TIMEOUT).failure

    assert failure["cause"] == "pod_not_ready" and pod in failure["msg"]
