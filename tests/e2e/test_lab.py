"""The lab keeps the promises that the other tests, and the machine that runs them, rely on."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from lab import CHECKOUT, Lab, Plane, keeper, wait_until

pytestmark = [pytest.mark.minutes(1), pytest.mark.slow("openshift3")]


def test_the_machine_is_out_of_reach(lab: Lab):
    assert lab.run("ip", "route", "show", "default").stdout == ""
    assert lab.run("test", "-w", "/proc/sys/fs/file-max", check=False).returncode == 1
    for folder in ("/etc", "/usr/local/bin", "/var/lib", "/run", "/opt"):
        lab.run("touch", f"{folder}/{lab.dir.name}")
        assert lab.path(f"{folder}/{lab.dir.name}").exists()
        assert not Path(folder, lab.dir.name).exists()
    lab.run("ln", "-s", "/etc/hostname", "/run/absolute-link")
    assert lab.path("/var/run/absolute-link").read_text() == "master-1\n"


@pytest.mark.kinds("kubeadm")
def test_a_kubelet_that_was_just_restarted_is_healthy_only_once_it_follows_a_change(lab: Lab):
    old = set(lab.pids("controllers"))
    lab.settle()
    lab.add_flags("controllers", "--v=1")
    wait_until(lambda: set(lab.pids("controllers")) - old, "the kubelet to replace the pod")


@pytest.mark.slow
def test_restoring_mends_a_wrecked_master(lab: Lab):
    original = lab.manifest("api").read_text()
    registry = lab.start_registry()
    lab.write_manifest("api", "not: [a pod")
    lab.write_manifest("stray.yaml", original)
    lab.wipe_certificates()
    lab.freeze("etcd")
    lab.systemctl("stop", lab.layout.kubelet_unit, lab.layout.runtime_unit)
    assert lab.ailment()

    lab.restore()

    assert lab.ailment() is None
    assert lab.manifest("api").read_text() == original
    assert not lab.manifest("stray.yaml").exists()
    assert lab.systemctl("is-active", "registry", check=False) == "inactive\n"
    assert registry.image not in lab.runtime.images()


def test_restoring_brings_back_a_plane(plane: Plane):
    plane.api("POST", "/api/v1/nodes", {"metadata": {"name": "left-over"}})
    plane.stop("api")
    plane.freeze("etcd")

    plane.restore()

    assert plane.get("/api/v1/nodes")["items"] == []


@pytest.mark.kinds("kubeadm")
def test_a_killed_test_run_leaves_nothing_behind(labs_possible):
    script = "import lab; up = lab.Lab.up('kubeadm', wait=False); print(up.dir, up.namespaces.pid, flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=CHECKOUT / "tests", text=True, **pipes) as owner:
        folder, systemd = owner.stdout.readline().split()
        groups = [Path(at, Path(folder).name) for at, below, _ in os.walk(keeper.CGROUPS) if Path(folder).name in below]
        assert groups
        traces = [Path(folder), Path("/proc", systemd), *groups]
        assert all(trace.exists() for trace in traces)
        owner.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(trace.exists() for trace in traces), "the lab to vanish")
