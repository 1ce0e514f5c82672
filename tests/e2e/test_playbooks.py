"""What the playbooks do in check mode, with bad input, and when a step fails."""

import json

import pytest

from lab import NEXT_IMAGE, wait_until
from plays import SHORT_TIMEOUT, container_ids, manifest_texts, play

pytestmark = [pytest.mark.kinds("kubeadm_init"), pytest.mark.minutes(3)]

# Text that a shell, a template or a regular expression would act on.
TRAP = "a'b\" $(touch /run/sprung) `touch /run/sprung`; \\1"


def state(lab):
    return container_ids(lab), manifest_texts(lab), lab.pids("kubelet")


def two_masters(lab, folder, first="", second=""):
    """The lab under two names."""
    inventory = folder / "hosts"
    hosts = f"first {first}\nsecond {second}\n"
    inventory.write_text(f"[masters]\n{hosts}[nodes:children]\nmasters\n[all:vars]\nansible_connection=local\n")
    return inventory


def test_check_mode_reports_changes_and_makes_none(lab, tmp_path):
    before = state(lab)
    runs = {
        "restart_masters": {},
        "upgrade_images": {"holdfast_upgrade_images_to": {"api": lab.next_image("api")}},
        "upgrade_kubelet": {"holdfast_upgrade_kubelet_command": f"touch {tmp_path}/upgraded"},
        "recover_nodes": {"holdfast_recover_force": True},
    }
    for playbook, variables in runs.items():
        assert play(lab, playbook, "--check", **variables).changed, playbook
    assert not play(lab, "diagnose", "--check", holdfast_diagnose_dest=tmp_path).changed
    assert state(lab) == before and not list(tmp_path.iterdir())


def test_bad_input_is_refused_before_anything_is_touched(lab, tmp_path):
    before = state(lab)
    broken = tmp_path / "broken.yml"
    broken.write_text("- name: [")
    refusals = [
        ("restart_masters", {"holdfast_hosts": "mastres"}, "No host matches mastres"),
        ("restart_masters", {"holdfast_layout": "k3s"}, "layout must be one of"),
        (
            "restart_masters",
            {"holdfast_manifest_dir": TRAP, "holdfast_kubelet_unit": TRAP},
            "No control-plane manifest",
        ),
        ("upgrade_images", {"holdfast_upgrade_images_to": NEXT_IMAGE}, "a mapping from component to image"),
        ("upgrade_images", {"holdfast_upgrade_images_to": {"apiserver": NEXT_IMAGE}}, "are: etcd, api, controllers"),
        ("upgrade_images", {"holdfast_upgrade_images_to": {"api": f"{NEXT_IMAGE}\n"}}, "is not an image's name"),
        ("upgrade_kubelet", {}, "Set either holdfast_upgrade_kubelet_command"),
        ("upgrade_kubelet", {"holdfast_upgrade_kubelet_tasks": broken}, "broken.yml"),
        ("join_nodes", {"holdfast_kubelet_unit": "cubelet"}, "no unit named cubelet"),
        ("join_nodes", {"inventory": two_masters(lab, tmp_path)}, f"More than one host calls itself {lab.node}"),
        ("renew_certificates", {"holdfast_cert_dir": TRAP, "holdfast_certificates_within": -1}, "from 0 to"),
    ]
    # 2.9 knows no argument specs, so it shows the roles' own checks.
    for playbook, variables, words in refusals:
        run = play(lab, playbook, check=False, version="2.9", **variables)
        assert not run.ok and words in run.output, run
    mistyped = play(lab, "restart_masters", check=False, holdfast_pod_timeout="soon")
    assert "argument 'timeout'" in mistyped.failure["msg"]
    assert state(lab) == before and not lab.path("/run/sprung").exists()


def test_a_rolling_restart_halts_at_the_first_failure(lab, tmp_path):
    before = state(lab)
    inventory = two_masters(lab, tmp_path, first="holdfast_restart_components=no-such-pod")

    run = play(lab, "restart_masters", check=False, inventory=inventory)

    assert run.failure["cause"] == "pod_not_found"
    assert "second" not in run.output and state(lab) == before


@pytest.mark.slow
def test_an_upgrade_that_leaves_the_master_unusable_is_rolled_back_whole(lab):
    """On 2.9, which is apt to take text for JSON or a template."""
    pod = lab.read_manifest("controllers")
    pod["metadata"]["annotations"] = {"note": "{{ 7 * 7 }} é"}
    old = container_ids(lab)["controllers"]
    lab.write_manifest("controllers", json.dumps(pod, indent=1, ensure_ascii=False).replace("\n", "\r\n"))
    wait_until(lambda: container_ids(lab)["controllers"] not in ([], old), "the kubelet to take the JSON manifest")
    manifests = manifest_texts(lab)

    run = play(
        lab,
        "upgrade_images",
        check=False,
        version="2.9",
        holdfast_upgrade_images_to={"controllers": lab.next_image("controllers")},
        holdfast_wait_apis=["dropped.example.com"],
        holdfast_wait_timeout=SHORT_TIMEOUT,
    )

    assert run.failure["cause"] == "api_missing"
    assert "dropped.example.com" in run.failures[-1]["msg"] and "rolled back: controllers" in run.failures[-1]["msg"]
    assert "not back after the rollback" in run.failures[-1]["msg"] and manifest_texts(lab) == manifests
    assert [container.image for container in lab.containers("controllers")] == [lab.site.image("controllers")]


@pytest.mark.slow
def test_static_pods_come_back_when_the_kubelets_upgrade_fails(lab, tmp_path):
    before, manifests = container_ids(lab), manifest_texts(lab)
    (tmp_path / "upgrade.yml").write_text("- ansible.builtin.fail: {msg: No package matches.}\n")

    run = play(
        lab,
        "upgrade_kubelet",
        check=False,
        inventory=two_masters(lab, tmp_path),
        holdfast_upgrade_kubelet_tasks=tmp_path / "upgrade.yml",
    )

    assert [failure["msg"] for failure in run.failures] == ["No package matches."]
    assert "[second]" not in run.output
    after = container_ids(lab)
    assert all(after[component] not in ([], old) for component, old in before.items())
    assert lab.api_ready() and manifest_texts(lab) == manifests
