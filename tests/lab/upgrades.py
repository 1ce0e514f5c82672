"""A kubeadm cluster one release behind, and what an operator would give its upgrade."""

import dataclasses
from typing import Any

import yaml

from lab import install
from lab.host import Json
from lab.kinds.kubeadm_init import PATCHES, PODS, KubeadmInit
from lab.master import Lab

OLD, NEW = install.PREVIOUS_KUBERNETES, install.KUBERNETES["kubeadm"]
# The lab's kernel fails kubeadm's checks, and its Job would need a pod network.
KUBEADM_ARGS = ["--ignore-preflight-errors=all", f"--patches={PATCHES}"]
KUBEADM_CONFIG = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"
VERSIONED = ("api", "controllers", "scheduler")


def install_command(program: str, version: str = NEW) -> str:
    return f"ln -sf {install.kubernetes_release(version) / program} /usr/bin/{program}"


def variables() -> dict[str, Any]:
    return {
        "holdfast_upgrade_version": f"v{NEW}",
        "holdfast_upgrade_kubeadm_command": install_command("kubeadm"),
        "holdfast_upgrade_kubelet_command": install_command("kubelet"),
        "holdfast_upgrade_kubeadm_args": KUBEADM_ARGS,
    }


def load_new_images(master: Lab, *components: str) -> None:
    assert isinstance(master, KubeadmInit)
    site = dataclasses.replace(master.site, version=NEW)
    for component in components or VERSIONED:
        master.runtime.load(site.image_archive(component, site.image(component)))


def configuration(master: Lab) -> Json:
    return dict(yaml.safe_load(master.get(KUBEADM_CONFIG)["data"]["ClusterConfiguration"]))


def configure(master: Lab, **settings: Any) -> None:
    text = yaml.safe_dump({**configuration(master), **settings})
    master.api("PATCH", KUBEADM_CONFIG, {"data": {"ClusterConfiguration": text}})


def versions(labs: list[Lab]) -> set[str]:
    """Those of kubeadm's configuration, the manifests, the running programs and the Nodes."""
    found = {configuration(labs[0])["kubernetesVersion"]}
    for lab in labs:
        found.add(labs[0].get(f"/api/v1/nodes/{lab.node}")["status"]["nodeInfo"]["kubeletVersion"])
        for component in VERSIONED if lab.site.is_master else ():
            found.add(lab.read_manifest(component)["spec"]["containers"][0]["image"].rpartition(":")[2])
            program = f"/proc/{lab.pid(component)}/root/usr/local/bin/{PODS[component]}"
            found.add(lab.run(program, "--version").stdout.split()[-1])
    return {version.removeprefix("v") for version in found}
