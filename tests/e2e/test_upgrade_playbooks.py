"""What upgrade_kubelet.yml and upgrade_images.yml make of drains, proxies, kubeadm and versions."""

import pytest

from lab import images, upgrades
from lab.pods import failed, succeeded, warned
from lab.upgrades import NEW
from lab.workloads import Workloads
from plays import container_ids, manifest_texts, play

pytestmark = [pytest.mark.kinds("kubeadm_init"), pytest.mark.minutes(3)]


def test_the_kubelet_upgrade_drains_first_and_lets_kubeadm_see_the_master(lab):
    work, before = Workloads(lab), lab.pid("kubelet")
    work.create("deployments", "web", 1)
    work.wait_ready("web", 1)
    kubectl = f"kubectl --kubeconfig={lab.kubeconfig}"
    command = f"""
        {kubectl} get node {lab.node} | grep SchedulingDisabled
        test -z "$({kubectl} get pods -n {work.namespace} --field-selector=spec.nodeName={lab.node} -o name)"
        kubeadm upgrade node --dry-run --ignore-preflight-errors=all | grep kube-apiserver.yaml
    """

    play(lab, "upgrade_kubelet", holdfast_upgrade_kubelet_command=command, holdfast_upgrade_kubelet_drain=True)

    assert work.cordoned() == [] and lab.pid("kubelet") != before
    work.wait_ready("web", 1)
    work.remove()


@pytest.mark.kinds("kubespray")
@pytest.mark.slow
def test_the_proxy_to_the_api_stays_up_for_the_command(lab):
    [proxy] = lab.module("node_info")["api_proxies"]
    before = container_ids(lab)
    command = f"test -e {lab.manifest_path(proxy)} && test ! -e {lab.manifest_path('api')}"

    play(lab, "upgrade_kubelet", holdfast_upgrade_kubelet_command=command)

    after = container_ids(lab)
    assert after["proxy"] == before["proxy"] and after["api"] not in ([], before["api"])


def test_images_are_held_to_the_skew_policy_and_kubeadm_is_warned_of(lab):
    before = manifest_texts(lab)
    newer = {name: lab.site.image(name).replace(NEW, "1.35.0") for name in upgrades.VERSIONED}
    lab.runtime.load(images.archive(*newer.values()))
    scheduler = {"holdfast_upgrade_images_to": {"scheduler": newer["scheduler"]}}

    failure = play(lab, "upgrade_images", check=False, **scheduler).failure
    assert failure["cause"] == "version_skew" and "is newer than the API server" in failure["msg"]
    assert play(lab, "upgrade_images", "--check", holdfast_upgrade_images_check_skew=False, **scheduler).changed
    assert "upgrade_cluster.yml" in play(lab, "upgrade_images", "--check", holdfast_upgrade_images_to=newer).output
    assert manifest_texts(lab) == before


def test_a_setting_that_kubeadm_would_undo_is_refused_if_vital(lab, tmp_path):
    def prepare(**options):
        usual = {"state": "prepared", "version": NEW, "kubeadm_args": "--ignore-preflight-errors=all --yes"}
        return lab.module("kubeadm_upgrade", **(usual | options))

    original, scratch = upgrades.configuration(lab), lab.path("/etc/kubernetes/tmp")
    upgrades.configure(lab, kubernetesVersion="v1.34.2")
    try:
        edits = {"profiling": "false", "leader-elect": "false"}
        succeeded(lab.module("static_pod_cycle", name="scheduler", flags=edits))
        litter = set(scratch.glob("*"))
        lost = "would drop or change --leader-elect of kube-scheduler, --profiling of kube-scheduler."
        assert warned(succeeded(prepare(), changed=False), lost)
        assert set(scratch.glob("*")) == litter
        failed(prepare(kubeadm_args="--no-such-flag"), "kubeadm_failed", "unknown flag: --no-such-flag")
        failed(lab.module("version_skew"), "version_skew", "configuration says v1.34.2")

        lab.systemctl("stop", lab.layout.kubelet_unit)
        lab.add_flags("etcd", "--quota-backend-bytes=8589934592")
        failed(prepare(), "settings_lost", "--quota-backend-bytes of etcd")
        succeeded(prepare(force=True), changed=False)

        # Kubernetes' own steps for a restore end with this edit.
        restored, patches = "/var/lib/etcd-restored", tmp_path / "patches"
        lab.path(restored).mkdir()
        etcd = lab.manifest("etcd")
        etcd.write_text(etcd.read_text().replace(" path: /var/lib/etcd\n", f" path: {restored}\n"))
        patches.mkdir()
        patched = f"--ignore-preflight-errors=all --patches {patches}"
        (patches / "etcd0+json.yaml").write_text(
            "- {op: add, path: /spec/containers/0/command/-, value: --quota-backend-bytes=8589934592}"
        )
        failure = failed(prepare(kubeadm_args=patched), "settings_lost", f"data is in {restored}, but")
        assert "--quota-backend-bytes" not in failure["msg"]
        (patches / "etcd1.yaml").write_text(
            f"spec: {{volumes: [{{name: etcd-data, hostPath: {{path: {restored}/}}}}]}}"
        )
        succeeded(prepare(kubeadm_args=patched), changed=False)
    finally:
        upgrades.configure(lab, **original)
