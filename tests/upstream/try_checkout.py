"""Adopts a copy of a real openshift-ansible checkout, checks its syntax, and runs each changed task on the lab.

Not part of `make test`, which has no such checkout: run `make try-adopt CHECKOUT=folder`.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import yaml

from lab import NEXT_IMAGE, Host, Lab
from lab.adopted import ON_ITS_OWN, adopt_copy, run_adopted
from lab.host import Json

ORIGINAL = Path(os.environ["HOLDFAST_CHECKOUT"]).expanduser().resolve()
PINNED = re.search(r"ansible==(2\.[79])", (ORIGINAL / "requirements.txt").read_text())
VERSION = PINNED[1] if PINNED else "newest"
SECTIONS = ("pre_tasks", "tasks", "post_tasks", "handlers", "block", "rescue", "always")
# Between them, these load every changed file that Ansible reads before it starts.
ENTRY_PLAYBOOKS = (
    "deploy_cluster.yml",
    "redeploy-certificates.yml",
    "openshift-etcd/restart.yml",
    "openshift-master/restart.yml",
    "openshift-node/restart.yml",
    "updates/registry_auth.yml",
    "byo/openshift-cluster/upgrades/docker/upgrade.yml",
    "byo/openshift-cluster/upgrades/v3_1?/upgrade.yml",
    "aws/openshift-cluster/provision_install.yml",
    "gcp/openshift-cluster/install.yml",
    "scaleup.yml",
    "upgrade.yml",
)


def changed_files() -> list[str]:
    with Host() as host:
        plan = json.loads(host.cli("adopt", ORIGINAL, "--json", check=True).stdout)
    return sorted({note["path"] for note in plan["rewritten"]})


@pytest.fixture(scope="module")
def adopted(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return adopt_copy(ORIGINAL, tmp_path_factory.mktemp("adopted"))


def test_a_second_run_has_nothing_to_change(holdfast: Host, adopted: Path) -> None:
    assert not json.loads(holdfast.cli("adopt", adopted, "--json", check=True).stdout)["changed"]


@pytest.mark.parametrize(
    "playbook",
    [str(path.relative_to(ORIGINAL)) for name in ENTRY_PLAYBOOKS for path in ORIGINAL.glob(f"playbooks/{name}")],
)
def test_syntax(holdfast: Host, adopted: Path, playbook: str) -> None:
    holdfast.playbook(adopted / playbook, "--syntax-check", version=VERSION, env=ON_ITS_OWN)


def tasks_in(items: list[Json]) -> Iterator[Json]:
    for item in items:
        sections = [item[section] or [] for section in SECTIONS if section in item]
        if not sections:
            yield item
        for section in sections:
            yield from tasks_in(section)


def facts(lab: Lab, staging: Path) -> dict[str, Any]:
    """What the checkout's own plays would have found out or been told, with the lab for a cluster."""
    return {
        "openshift": {
            "common": {"config_base": "/etc/origin", "hostname": lab.node},
            "master": {"api_url": lab.server, "loopback_api_url": lab.server},
        },
        **dict.fromkeys(["l_kubelet_node_name", "ansible_nodename", "node_name", "gce_name"], lab.node),
        **dict.fromkeys(["openshift_client_binary", "first_master_client_binary"], "oc"),
        **dict.fromkeys(
            ["openshift_control_plane_static_pod_location", "etcd_static_pod_location"], lab.layout.manifest_dir
        ),
        "openshift_master_host": lab.node,
        "openshift_master_api_port": lab.port,
        "openshift_node_master_api_url": lab.server,
        "openshift_node_kubeconfig_path": lab.kubeconfig,
        "openshift_deployment_subtype": "basic",
        "openshift_is_atomic": True,
        "openshift_use_crio": False,
        "gce_metadata": {"bootstrap": "true"},
        "instancesout": {"instances": [{"private_dns_name": lab.node}]},
        "l_nodes_to_join": [lab.node],
        "l_etcd_restart_command": "/usr/local/bin/master-restart etcd",
        "mktemp": {"stdout": str(staging)},
        # The lab has none of OpenShift's API groups, and no add-on that registers one.
        "l_core_api_list": ["apps", "batch"],
        "metrics_service_registration": {"rc": 1},
        "servicecatalog_service_registration": {"rc": 1},
    }


@pytest.mark.kinds("openshift3")
@pytest.mark.parametrize("path", changed_files())
def test_changed_tasks(lab: Lab, adopted: Path, tmp_path: Path, path: str) -> None:
    old, new = (list(tasks_in(yaml.safe_load((root / path).read_text()))) for root in (ORIGINAL, adopted))
    # Handlers run as plain tasks here, and no failure is let pass.
    dropped = ("notify", "listen", "ignore_errors")
    tasks = [
        {key: value for key, value in task.items() if key not in dropped and (key, value) != ("failed_when", False)}
        for task in new
        if task not in old
    ]
    lab.run("cp", "/etc/origin/master/ca.crt", "/etc/origin/master/ca-bundle.crt")
    for component in ("api", "controllers", "etcd"):
        manifest = lab.read_manifest(component)
        manifest["spec"]["containers"][0]["image"] = NEXT_IMAGE
        (tmp_path / lab.manifest(component).name).write_text(yaml.safe_dump(manifest))

    # Beside the `library` and `files` of the role or playbook that the tasks come from.
    home = next(folder for folder in (adopted / path).parents if (folder / "library").is_dir())
    playbook = home / "changed_tasks.yml"
    playbook.write_text(yaml.safe_dump([{"hosts": "masters", "gather_facts": False, "tasks": tasks}], sort_keys=False))
    done = run_adopted(lab, playbook, version=VERSION, **facts(lab, tmp_path))
    print(done.stdout)
    assert re.search(r"ok=[1-9]", done.stdout)
