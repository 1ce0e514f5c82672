"""`holdfast adopt` on the fixture checkout, and the patched playbooks on a master with OpenShift 3's paths.

The playbooks run with 2.7 and 2.9, which openshift-ansible pins, and with the newest Ansible.
"""

import json
import re
import shutil
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

from lab import CHECKOUT, IMAGE, NEXT_IMAGE, Lab, aging, wait_until
from lab.adopted import ON_ITS_OWN, adopt_copy, run_adopted
from lab.workloads import Workloads

pytestmark = [pytest.mark.kinds("openshift3"), pytest.mark.minutes(3)]

FIXTURES = CHECKOUT / "tests/fixtures/adopt"


@pytest.fixture(scope="module")
def playbooks(tmp_path_factory) -> Path:
    return adopt_copy(FIXTURES / "checkout", tmp_path_factory.mktemp("adopted")) / "playbooks"


def play(lab: Lab, playbook: Path, version: str, **variables):
    facts = {
        "config_base": "/etc/origin",
        "master_api_url": lab.server,
        "master_api_port": lab.port,
        "l_kubelet_node_name": lab.node,
    }
    return run_adopted(lab, playbook, version=version, **facts, **variables)


def running(lab: Lab) -> dict[str, str]:
    return {container.name: container.id for container in lab.containers()}


def test_by_default_it_prints_the_patch_and_writes_nothing(holdfast, tmp_path):
    checkout = shutil.copytree(FIXTURES / "checkout", tmp_path / "checkout", symlinks=True)
    done = holdfast.cli("adopt", checkout, check=True)
    assert done.stdout == (FIXTURES / "expected.diff").read_text()
    assert '"A port check from any host": it may run on a host that is no master' in done.stderr
    assert "Nothing was written" in done.stderr
    holdfast.run("diff", "--recursive", "--no-dereference", FIXTURES / "checkout", checkout)


def test_a_second_run_has_nothing_to_change(holdfast, playbooks):
    result = json.loads(holdfast.cli("adopt", playbooks.parent, "--write", "--json", check=True).stdout)
    assert (result["changed"], result["diff"], result["backup"], len(result["left"])) == (False, "", None, 3)


def same_trees(holdfast, one, other, *flags):
    holdfast.run("diff", "--recursive", "--no-dereference", *flags, one, other)


def as_first_released(holdfast, copy: Path) -> Path:
    shutil.copytree(FIXTURES / "checkout", copy, symlinks=True)
    old_module = "roles/shared/library/oc_csr_approve.py"
    patched = re.findall(r"(?m)^--- a/(.*)", (FIXTURES / "released.diff").read_text())
    (copy / "holdfast.d/backup-1").mkdir(parents=True)
    holdfast.run("cp", "--parents", old_module, *patched, "holdfast.d/backup-1", cwd=copy)
    holdfast.run("git", "apply", FIXTURES / "released.diff", cwd=copy)
    (copy / "holdfast.d/holdfast").write_text("the first release")
    (copy / old_module).unlink()
    (copy / old_module).with_suffix("").symlink_to("../../../holdfast.d/holdfast")
    return copy


def test_what_the_first_release_adopted_is_brought_up_to_date_and_can_be_undone(holdfast, playbooks, tmp_path):
    checkout = as_first_released(holdfast, tmp_path / "checkout")

    assert "brought up to date" in holdfast.cli("adopt", checkout, "--write", check=True).stderr

    same_trees(holdfast, playbooks.parent, checkout, "--exclude=backup-*")
    holdfast.cli("adopt", checkout, "--undo", check=True)
    same_trees(holdfast, FIXTURES / "checkout", checkout)
    assert "Nothing to undo" in holdfast.cli("adopt", checkout, "--undo", check=True).stderr


def test_without_its_backups_it_is_updated_but_not_undone(holdfast, tmp_path):
    checkout = as_first_released(holdfast, tmp_path / "checkout")
    shutil.rmtree(checkout / "holdfast.d/backup-1")

    assert "version control" in holdfast.cli("adopt", checkout, "--undo").stderr
    holdfast.cli("adopt", checkout, "--write", check=True)

    assert "if_running: true" in (checkout / "roles/master/tasks/manifests.yml").read_text()
    assert "version control" in holdfast.cli("adopt", checkout, "--undo").stderr


def test_an_undo_keeps_later_edits_or_touches_nothing(holdfast, tmp_path):
    checkout, expected = adopt_copy(FIXTURES / "checkout", tmp_path / "adopted"), tmp_path / "expected"
    shutil.copytree(FIXTURES / "checkout", expected, symlinks=True)
    for root in (checkout, expected):
        join = root / "playbooks/join.yml"
        join.write_text(join.read_text().replace("---\n", "---\n# Ask the platform team first.\n", 1))
    port = checkout / "playbooks/steps/port.yml"
    adopted = port.read_text()
    port.write_text(adopted.replace("127.0.0.1", "localhost"))
    before = shutil.copytree(checkout, tmp_path / "before", symlinks=True)

    refusal = holdfast.cli("adopt", checkout, "--undo")
    assert refusal.returncode == 1 and "playbooks/steps/port.yml" in refusal.stderr
    same_trees(holdfast, before, checkout)

    port.write_text(adopted)
    holdfast.cli("adopt", checkout, "--undo", check=True)
    same_trees(holdfast, expected, checkout)


def test_a_folder_that_is_no_checkout_is_refused(holdfast, tmp_path):
    done = holdfast.cli("adopt", tmp_path, "--write")
    assert done.returncode == 1
    assert "is not a checkout of openshift-ansible" in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("version", ["2.7", "2.9", "newest"])
def test_the_syntax_check_finds_the_modules(holdfast, playbooks, version):
    for name in ("evacuate", "join", "restart", "save", "upgrade"):
        holdfast.playbook(playbooks / f"{name}.yml", "--syntax-check", version=version, env=ON_ITS_OWN)


def test_a_node_joins_through_the_new_module(new_lab, playbooks):
    lab = new_lab()
    play(lab, playbooks / "join.yml", "2.9")
    assert lab.kubelet_answers()


def test_the_reader_of_a_failed_check_reports_the_cause(lab, playbooks):
    with lab.frozen("etcd"):
        done = play(lab, playbooks / "join.yml", "newest", check=False, health_tries=1)
    assert done.returncode != 0
    assert "etcd" in done.stdout.partition("No API: ")[2]


def test_handlers_return_with_the_components_back(lab, playbooks):
    before = running(lab)
    # `ghost` stands for a component that is still a systemd unit, as on a master upgraded from 3.9.
    lab.start_unit("origin-master-ghost", "sleep", "infinity")
    unit = lab.systemctl("show", "--property=MainPID", "origin-master-ghost")

    done = play(lab, playbooks / "restart.yml", "2.7", components=["api", "ghost"])

    after = running(lab)
    assert after["api"] != before["api"] and after["etcd"] != before["etcd"]
    assert lab.systemctl("show", "--property=MainPID", "origin-master-ghost") != unit
    assert "look at the API" in done.stdout
    assert lab.path("/usr/local/bin/master-restart").read_bytes() == lab.binary.read_bytes()


@pytest.mark.slow
def test_etcd_on_a_host_of_its_own_keeps_the_old_command(lab, playbooks, tmp_path):
    before = running(lab)
    play(lab, playbooks / "restart.yml", "newest", components=[], store_is_pod=False, marker=tmp_path / "ran")
    assert (tmp_path / "ran").exists()
    assert running(lab)["etcd"] == before["etcd"]


def stage(lab: Lab, folder: Path, component: str, **changes) -> str:
    """Writes the component's manifest with changes to its container, and gives the file's name."""
    manifest = lab.read_manifest(component)
    manifest["spec"]["containers"][0].update(changes)
    name = lab.manifest(component).name
    (folder / name).write_text(yaml.safe_dump(manifest))
    return name


def test_an_upgraded_manifest_runs_when_the_task_returns(lab, playbooks, tmp_path):
    name = stage(lab, tmp_path, "controllers", image=NEXT_IMAGE)
    before = running(lab)
    play(lab, playbooks / "manifests.yml", "2.9", staging=tmp_path, manifests=[name])
    assert running(lab)["controllers"] != before["controllers"]
    assert lab.manifest(name).read_text() == (tmp_path / name).read_text()

    assert "changed=0" in play(lab, playbooks / "manifests.yml", "2.9", staging=tmp_path, manifests=[name]).stdout


@pytest.mark.parametrize("version", ["2.7", *(pytest.param(v, marks=pytest.mark.slow) for v in ("2.9", "newest"))])
def test_a_missing_image_stops_the_upgrade_before_any_manifest_changes(lab, playbooks, tmp_path, version):
    names = [
        # No image can have this name, so the pull is not tried again.
        stage(lab, tmp_path, "api", image="localhost/ABSENT:1"),
        stage(lab, tmp_path, "controllers", image=NEXT_IMAGE),
    ]
    before = running(lab)
    done = play(lab, playbooks / "manifests.yml", version, check=False, staging=tmp_path, manifests=names)
    assert "image_unavailable" in done.stdout
    assert [lab.read_manifest(name)["spec"]["containers"][0]["image"] for name in names] == [IMAGE, IMAGE]
    assert running(lab) == before


@pytest.mark.slow
def test_without_a_kubelet_manifests_are_only_copied(lab, playbooks, tmp_path):
    name = stage(lab, tmp_path, "controllers", image=NEXT_IMAGE)
    original, before = lab.manifest(name).read_text(), running(lab)
    lab.systemctl("stop", "origin-node")
    play(lab, playbooks / "manifests.yml", "newest", staging=tmp_path, manifests=[name])
    assert lab.manifest(name).read_text() == (tmp_path / name).read_text()
    assert running(lab) == before
    lab.write_manifest(name, original)


def test_a_failed_stop_starts_the_pods_again_and_halts_before_the_kubelet_is_touched(lab, tmp_path):
    checkout = adopt_copy(FIXTURES / "checkout", tmp_path / "checkout")
    # A real stop takes minutes to fail, so a stand-in for the module does.
    (checkout / "holdfast.d/holdfast").write_text(
        "#!/bin/sh\n# WANT_JSON\n"
        f"""grep -o 'started\\|stopped' "$1" | tee -a {tmp_path}/states | grep -q started && echo '{{}}' ||\n"""
        """echo '{"failed": true, "msg": "no quorum"}'\n"""
    )
    kubelet = lab.pids("kubelet")
    done = play(lab, checkout / "playbooks/upgrade.yml", "2.7", check=False)
    assert done.returncode != 0
    assert "no quorum" in done.stdout.partition("Halt the upgrade")[2]
    assert (tmp_path / "states").read_text().split() == ["stopped", "started"]
    assert lab.pids("kubelet") == kubelet


@pytest.mark.slow
def test_the_kubelet_is_upgraded_with_no_pod_running_and_every_manifest_in_place(lab, playbooks, tmp_path):
    package_manager = tmp_path / "package-manager"
    package_manager.write_text(
        "#!/bin/sh\n"
        f"docker ps --quiet --filter label=io.kubernetes.docker.type=container > {tmp_path}/containers\n"
        f"ls {lab.layout.manifest_dir} > {tmp_path}/manifests\n"
    )
    package_manager.chmod(0o755)
    before = running(lab)

    play(lab, playbooks / "upgrade.yml", "2.9", package_manager=package_manager)

    assert (tmp_path / "containers").read_text() == ""
    assert (tmp_path / "manifests").read_text().split() == ["apiserver.yaml", "controller.yaml", "etcd.yaml"]
    after = running(lab)
    assert after.keys() == before.keys() and not set(after.values()) & set(before.values())
    assert lab.api_ready()


def test_a_first_install_that_failed_on_its_registry_can_be_run_again(bare_lab, playbooks, tmp_path):
    lab, wrong = bare_lab, "127.0.0.1:1/wrong"
    manifest = lab.site.manifest("etcd")
    (tmp_path / "etcd.yaml").write_text(yaml.safe_dump(manifest))
    manifest["spec"]["containers"][0]["image"] = f"{wrong}/etcd:1"
    lab.systemctl("stop", "origin-node")
    lab.write_manifest("etcd", manifest)
    lab.remove_image(IMAGE)
    lab.start_kubelet()
    wait_until(lambda: lab.systemctl("is-active", "origin-node"), "the kubelet")

    play(lab, playbooks / "manifests.yml", "2.9", staging=tmp_path, manifests=["etcd.yaml"], holdfast_pod_timeout=10)

    assert lab.manifest("etcd").read_text() == (tmp_path / "etcd.yaml").read_text()


def test_expired_etcd_certificates_do_not_abort_the_play_that_replaces_them(lab, playbooks):
    playbook = playbooks / "store.yml"
    playbook.write_text("- {hosts: masters, gather_facts: false, roles: [store]}\n")
    before = running(lab)
    aging.age([lab], timedelta(days=-1))

    done = play(lab, playbook, "2.9", holdfast_pod_timeout=20)

    assert "would not come back" in done.stderr.replace("\n", " ") and running(lab) == before
    playbook.unlink()


@pytest.mark.slow
def test_a_drain_goes_on_past_its_deadline_only_if_the_operator_set_one(lab, playbooks):
    work = Workloads(lab)
    work.pod("held", {"finalizers": ["example.com/backup"]}, nodeName=lab.node)

    halted = play(lab, playbooks / "evacuate.yml", "2.7", check=False, holdfast_drain_timeout=6)
    assert halted.returncode and "stuck_terminating" in halted.stdout and work.cordoned() == [lab.node]
    work.cordon(lab.node, unschedulable=False)

    done = play(lab, playbooks / "evacuate.yml", "2.9", patience=3)
    assert "finalizer example.com/backup" in done.stdout and work.cordoned() == []
    work.remove()


@pytest.mark.kinds("kubespray")
@pytest.mark.slow
def test_etcd_is_waited_for_saved_and_restarted_as_a_unit(lab, playbooks, tmp_path):
    before = lab.pid("etcd")
    store = {"store_url": f"https://{lab.ip}:2379", "store_data_dir": "/nonexistent", "store_is_unit": True}

    done = play(lab, playbooks / "save.yml", "2.7", backup_dir=tmp_path, **store)

    assert not lab.module("etcd_snapshot", state="verified", dest=tmp_path / "db")["failed"]
    assert lab.pid("etcd") != before and "changed=2" in done.stdout
