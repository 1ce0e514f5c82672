"""The modules work from every supported Ansible, and the executable needs nothing from its host."""

import json
import shutil
import struct

import pytest

from lab import Lab

pytestmark = pytest.mark.minutes(1.5)

PT_INTERP = 3


def ansible(version, *marks):
    """Named as tox.ini's environments are."""
    name = "ansible_newest" if version == "newest" else f"ansible{version.replace('.', '')}"
    return pytest.param(version, id=name, marks=marks)


def the_main_job(lab: Lab, version: str):
    def task(module, arguments, *flags):
        result = lab.ansible(module, arguments, *flags, version=version)
        assert not result.get("failed"), result
        return result

    assert task("wait_for_api", f"kubeconfig={lab.kubeconfig}")["changed"] is False

    assert task("oc_csr_approve", f"kubeconfig={lab.kubeconfig} nodename=master-1")["changed"] is True
    assert lab.kubelet_answers()
    again = task("oc_csr_approve", f"oc_bin=/usr/bin/oc oc_conf={lab.kubeconfig} node_list=master-1")
    assert (again["changed"], again["rc"]) == (False, 0)

    [old] = lab.containers("api")
    restart = f"name=api manifest_dir={lab.layout.manifest_dir}"
    assert task("static_pod_cycle", restart, "--check")["changed"] is True
    assert lab.containers("api") == [old]
    assert task("static_pod_cycle", restart)["changed"] is True
    assert lab.request("GET", "/readyz") == "ok"
    [new] = lab.containers("api")
    assert new.id != old.id

    assert task("node_info", "")["is_master"]
    assert task("wait_for_etcd", "stable_for=0")["leader"]
    assert task("etcd_snapshot", "dest=/var/lib/holdfast/snapshots/")["changed"]
    assert task("cluster_certificates", "")["certificates"]
    assert "master-1" in task("version_skew", "")["nodes"]
    assert task("node_drain", "name=master-1 grace_period=-1")["cordoned"]
    assert not task("node_drain", "name=master-1 state=schedulable")["cordoned"]
    assert task("etcd_restore", "state=inspected")["changed"] is False
    assert lab.ansible("etcd_unit", version=version)["cause"] == "etcd_not_found"
    upgrade = lab.ansible("kubeadm_upgrade", "state=resumed version=v1.35.0", version=version)
    assert upgrade.get("cause") == (None if lab.kind == "kubeadm" else "not_kubeadm")

    failure = lab.ansible("wait_for_api", "timeuot=1", version=version)
    assert (failure["failed"], failure["cause"]) == (True, "invalid_options")


@pytest.mark.slow
@pytest.mark.parametrize("version", [ansible("newest"), ansible("2.9")])
def test_the_main_job(new_lab, version):
    the_main_job(new_lab(), version)


@pytest.mark.kinds("openshift3")
@pytest.mark.parametrize("version", [ansible("2.7", pytest.mark.slow), ansible("2.4")])
def test_the_main_job_on_the_ansible_of_its_day(new_lab, version):
    the_main_job(new_lab(), version)


def test_the_executable_names_no_loader(holdfast):
    elf = holdfast.binary.read_bytes()
    assert elf[:6] == b"\x7fELF\x02\x01", "this test reads 64-bit little-endian files"
    offset, size, count = struct.unpack_from("<32xQ14xHH", elf)

    segments = [struct.unpack_from("<I", elf, offset + index * size)[0] for index in range(count)]

    assert segments and PT_INTERP not in segments


@pytest.mark.kinds("kubeadm")
def test_a_module_reaches_the_api_from_an_empty_chroot(plane, labs_possible, tmp_path):
    shutil.copy(plane.binary, tmp_path / "wait_for_api")
    shutil.copy(plane.kubeconfig, tmp_path / "kubeconfig")
    (tmp_path / "args").write_text(json.dumps({"kubeconfig": "/kubeconfig", "stable_for": 0, "timeout": 60}))

    result = json.loads(plane.run("chroot", tmp_path, "/wait_for_api", "/args").stdout)

    assert not result.get("failed"), result
    assert result["server"].rstrip("/") == plane.server
