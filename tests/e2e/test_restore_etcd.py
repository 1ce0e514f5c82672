"""backup_etcd.yml and restore_etcd.yml, and what the other playbooks do for etcd."""

import hashlib
import itertools
import json
import os
import shutil
import signal
import tarfile
from pathlib import Path

import pytest

from doctoring import first
from lab import CHECKOUT, ApiError, Host, Lab, wait_until
from lab.pods import failed, succeeded
from plays import container_ids, play

pytestmark = [pytest.mark.kinds("kubeadm_init"), pytest.mark.minutes(1.5)]

CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
DATA = "/var/lib/etcd"
PLAYBOOK = CHECKOUT / "playbooks/restore_etcd.yml"


def create(lab: Lab, name: str) -> int:
    return int(lab.api("POST", CONFIG_MAPS, {"metadata": {"name": name}})["metadata"]["resourceVersion"])


def has(lab: Lab, name: str) -> bool:
    try:
        return bool(lab.get(f"{CONFIG_MAPS}/{name}"))
    except ApiError as error:
        assert error.status == 404
        return False


def backup(host: Host, lab: Lab, tmp_path: Path) -> Path:
    create(lab, "before")
    run = play(host, "backup_etcd", "-vvv", holdfast_backup_dest=tmp_path / "backups")
    [directory] = (tmp_path / "backups").iterdir()
    assert {path.stat().st_mode & 0o77 for path in (directory, *directory.iterdir())} == {0}
    with tarfile.open(directory / f"keys-{lab.node}.tar") as archive:
        assert {f"{lab.layout.ca}.key"[1:], f"{lab.layout.service_accounts}.pub"[1:]} <= set(archive.getnames())
    assert "PRIVATE KEY" not in run.output and "slurp" not in run.output
    return directory / "snapshot.db"


def restore(host: Host, snapshot: Path, *flags, **options):
    return play(
        host, "restore_etcd", *flags, **{"holdfast_restore_src": snapshot, "holdfast_restore_confirm": True, **options}
    )


def former(lab: Lab):
    return sorted(lab.path(DATA).glob("holdfast-old-*/member/snap/db"))


def scales(lab: Lab) -> None:
    lab.kubectl("create", "deployment", "probe", "--image=none", "--replicas=2")
    wait_until(lambda: len(json.loads(lab.kubectl("get", "pods", "-ojson"))["items"]) == 2, "the controllers")


@pytest.mark.slow
def test_one_master_refuses_what_is_wrong_and_comes_back_from_damage(new_lab, tmp_path):
    lab = new_lab(join=True)
    snapshot = backup(lab, lab, tmp_path)
    revision = create(lab, "after")
    running = container_ids(lab)

    def refused(words, file=snapshot, **options):
        assert words in restore(lab, file, check=False, **options).failure["msg"]
        assert container_ids(lab) == running

    refused("holdfast_restore_confirm=true", holdfast_restore_confirm=False)
    refused("is no file", tmp_path / "none")
    (tmp_path / "short").write_bytes(snapshot.read_bytes()[:-600])
    refused("cut short", tmp_path / "short")
    report = lab.module("etcd_restore", state="inspected")["report"]
    failed(lab.module("etcd_restore", state="planned", reports=report, sha256="0", size=1 << 45, time=0), "no_space")
    inventory = lab.inventory()
    inventory.write_text(inventory.read_text() + "gone ansible_host=127.0.0.1 ansible_port=1\n")
    refused("Failed to connect", inventory=inventory)
    # This line of the authority is within its key.
    line = lab.path(f"{lab.layout.ca}.crt").read_bytes().splitlines()[6]
    foreign = snapshot.read_bytes()[:-32].replace(line, line[::-1])
    (tmp_path / "foreign").write_bytes(foreign + hashlib.sha256(foreign).digest())
    refused("holdfast_restore_foreign", tmp_path / "foreign")
    assert restore(lab, snapshot, "--check").changed and container_ids(lab) == running

    lab.power_off()
    database = lab.path(f"{DATA}/member/snap/db")
    database.write_bytes(bytes(database.stat().st_size))
    lab.start_kubelet()
    first(
        lab,
        "etcd_down",
        "damaged",
        "restore_etcd.yml -e holdfast_restore_src=SNAPSHOT -e holdfast_restore_confirm=true",
    )
    restore(lab, snapshot)
    assert has(lab, "before") and not has(lab, "after") and create(lab, "later") > revision
    assert len(former(lab)) == 1
    scales(lab)


@pytest.mark.kinds("kubespray", "hyperkube", "openshift3")
@pytest.mark.slow("hyperkube", "openshift3")
def test_a_deletion_is_undone_although_the_restore_is_killed(new_lab, tmp_path):
    lab = new_lab(join=True)
    snapshot = backup(lab, lab, tmp_path)
    lab.api("DELETE", f"{CONFIG_MAPS}/before")

    def killed_at(task):
        variables = {"holdfast_restore_src": snapshot, "holdfast_restore_confirm": True}
        command = lab.playbook_command(PLAYBOOK, extra_vars=variables)
        process = lab.popen(*command, env=lab.ansible_env(), start_new_session=True)
        assert any(task in line for line in process.stdout if line.startswith("TASK"))
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()

    killed_at("Swap the data")
    killed_at("See whether the node")
    create(lab, "meanwhile")
    kept = former(lab)
    run = restore(lab, snapshot, version="2.9" if lab.kind == "hyperkube" else "newest")
    assert has(lab, "before") and has(lab, "meanwhile") and former(lab) == kept != []
    assert ("cannot move its revision on" in run.output) == (lab.kind != "kubespray")
    if lab.kind == "kubespray":
        return

    page = (CHECKOUT / "docs/recovery.md").read_text()
    way_back = page[page.index("    holdfast pod stop all --force") :].split("\n\n")[0]
    stamp = kept[0].parents[2].name.removeprefix("holdfast-old-")
    script = way_back.replace("    holdfast", str(lab.binary)).replace("DATA", DATA).replace("STAMP", stamp)
    lab.run("sh", "-ec", script, timeout=600)
    lab.wait_api()
    assert not has(lab, "before") and not has(lab, "meanwhile")


@pytest.mark.slow
def test_three_masters_lose_the_data_of_two(new_masters, tmp_path):
    cluster = new_masters()
    lab = cluster.labs[0]
    snapshot = backup(cluster, lab, tmp_path)
    revision = create(lab, "after")
    assert "all of" in restore(cluster, snapshot, "--limit=master-1,localhost", check=False).failure["msg"]
    for loser in cluster.labs[1:]:
        loser.power_off()
        shutil.rmtree(loser.path(f"{DATA}/member"))
        loser.start_kubelet()

    restore(cluster, snapshot)
    for each in cluster.labs:
        assert has(each, "before") and not has(each, "after")
    assert len(succeeded(lab.module("wait_for_etcd"), changed=False)["members"]) == 3
    assert create(lab, "later") > revision and len(former(lab)) == 1
    scales(lab)

    # The first master names no other, so without its data it starts a cluster of its own.
    lab.power_off()
    shutil.rmtree(lab.path(f"{DATA}/member"))
    lab.start_kubelet()
    wait_until(lambda: cluster.labs[1].module("wait_for_etcd", timeout=0).get("cause") == "cluster_mismatch", "that")
    lab.cli("etcd", "rejoin", "--endpoints", f"https://{cluster.labs[1].ip}:2379", check=True)
    assert len(succeeded(lab.module("wait_for_etcd"), changed=False)["members"]) == 3


@pytest.mark.kinds("kubespray")
@pytest.mark.slow
def test_three_units_take_turns_and_none_stops_while_another_is_down(new_masters):
    cluster = new_masters()
    before = [lab.pids("etcd") for lab in cluster.labs]
    for run in [lab.start_module("etcd_unit") for lab in cluster.labs]:
        succeeded(run.result())

    def time_of(lab, event):
        return int(lab.systemctl("show", "--value", f"--property=Active{event}TimestampMonotonic", "etcd"))

    outages = sorted((time_of(lab, "Exit"), time_of(lab, "Enter")) for lab in cluster.labs)
    assert all(back < gone for (_, back), (gone, _) in itertools.pairwise(outages)), outages
    assert all(lab.pids("etcd") not in ([], old) for lab, old in zip(cluster.labs, before, strict=True))

    cluster.labs[2].systemctl("stop", "etcd")
    running = cluster.labs[0].pids("etcd")
    refused = play(cluster, "restart_masters", check=False, holdfast_pod_timeout=5)
    assert refused.failure["cause"] == "quorum" and cluster.labs[0].pids("etcd") == running
    cluster.labs[2].systemctl("start", "etcd")
    play(cluster, "restart_masters", holdfast_hosts="master-1", holdfast_restart_components="etcd")
    assert cluster.labs[0].pids("etcd") not in ([], running)

    last = cluster.labs[2]
    last.systemctl("stop", "etcd")
    shutil.rmtree(last.path(f"{DATA}/member"))
    last.cli("etcd", "rejoin", check=True)
    assert len(succeeded(last.module("wait_for_etcd"), changed=False)["members"]) == 3


@pytest.mark.kinds("kubeadm")
def test_a_failed_upgrade_of_etcd_names_the_snapshot_from_before(new_lab):
    lab = new_lab(join=True)
    failing = {"holdfast_upgrade_images_to": {"etcd": "127.0.0.1:1/absent:1"}, "holdfast_pull_timeout": 2}
    run = play(lab, "upgrade_images", check=False, **failing)
    [snapshot] = lab.path("/var/lib/holdfast/etcd-snapshots").iterdir()
    assert f"/var/lib/holdfast/etcd-snapshots/{snapshot.name}" in run.failures[-1]["msg"]
    assert (
        "snapshot from"
        not in play(lab, "upgrade_images", check=False, holdfast_upgrade_images_snapshot_dest="", **failing).output
    )
