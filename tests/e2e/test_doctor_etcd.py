"""etcd as the doctor meets it first-hand: full, frozen, damaged, stopped, or waiting for the others."""

import pytest

from doctoring import fails_with, first, follow, wait_well
from lab import Lab, wait_until
from lab.members import PEERS, three_members

pytestmark = pytest.mark.minutes(2)

QUOTA = 8 << 20


def set_etcd(lab: Lab, flag: str, value: int) -> None:
    if (config := lab.path("/etc/etcd/etcd.conf")).exists():
        config.write_text(f"{config.read_text()}ETCD_{flag.upper().replace('-', '_')}={value}\n")
        result = lab.module("static_pod_cycle", name="etcd", stable_for=0)
    else:
        result = lab.module("static_pod_cycle", name="etcd", flags={flag: value}, stable_for=0)
    assert not result["failed"], result["msg"]


def fill(lab: Lab) -> None:
    """With old revisions of one key, which a compaction frees."""
    wait_until(lambda: lab.etcdctl("put", "filler", "x" * 120_000, check=False) == "", "the quota", interval=0)
    wait_until(lambda: "NOSPACE" in lab.etcdctl("alarm", "list"), "the alarm")


@pytest.mark.kinds("kubeadm", "hyperkube", "kubeadm_init")
@pytest.mark.slow
def test_a_full_database_takes_writes_again_after_the_command_given(new_lab):
    lab = new_lab(join=True)
    set_etcd(lab, "quota-backend-bytes", QUOTA)
    fill(lab)
    finding = first(lab, "etcd_full", "NOSPACE")
    fails_with(lab, "NOSPACE", timeout=8)
    follow(lab, finding, "e()")
    assert lab.etcdctl("put", "after", "all") == "OK\n"
    wait_well(lab)


@pytest.mark.kinds("kubeadm", "kubespray")
@pytest.mark.slow("kubespray")
@pytest.mark.slow
def test_a_frozen_member_is_restarted_by_the_command_given(lab):
    if lab.kind == "kubespray":
        lab.systemctl("stop", "etcd")
        follow(lab, first(lab, "etcd_down", "Its unit does not run"), "systemctl")
        wait_well(lab)
    lab.freeze("etcd")
    follow(lab, first(lab, "etcd_frozen"), "systemctl" if lab.kind == "kubespray" else "holdfast pod restart")
    wait_well(lab)


@pytest.mark.kinds("kubeadm")
@pytest.mark.slow
def test_a_power_cut_has_damaged_the_database(new_lab):
    lab = new_lab(join=True)
    set_etcd(lab, "snapshot-count", 10)
    wait_until(lambda: list(lab.path("/var/lib/etcd/member/snap").glob("*.snap")), "a raft snapshot")
    lab.power_off()
    lab.path("/var/lib/etcd/member/snap/db").write_bytes(b"")
    lab.start_kubelet()
    assert "other members" not in first(lab, "etcd_down", "/var/lib/etcd is damaged", "restore")["remedy"]


@pytest.mark.kinds("kubeadm")
def test_a_member_that_starts_without_the_others_waits_and_is_not_frozen(bare_lab):
    three_members(bare_lab)
    bare_lab.systemctl("stop", *PEERS)
    bare_lab.power_off()
    bare_lab.start_kubelet()
    first(bare_lab, "etcd_no_quorum", "waits for a quorum", *PEERS, "does not help")


@pytest.mark.kinds("openshift3")
@pytest.mark.slow
def test_the_member_listens_elsewhere_than_its_name_leads(lab):
    lab.edit("/etc/hosts", f"{lab.ip} master-1", "127.0.1.1 master-1")
    lab.power_off()
    lab.start_kubelet()
    first(lab, "etcd_down", "master-1 leads to 127.0.1.1", f"{lab.ip}:2379", "/etc/hosts")
