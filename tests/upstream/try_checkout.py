"""Adopts a copy of a real openshift-ansible checkout, checks its syntax, and runs each changed task on three masters.

Not part of `make test`, which has no such checkout: run `make try-adopt CHECKOUT=folder`.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest
import yaml

from lab import NEXT_IMAGE, ApiError, Host, Lab, Masters
from lab.adopted import ON_ITS_OWN, adopt_copy, run_adopted
from lab.host import MODULES, Json
from lab.workloads import Workloads

ORIGINAL = Path(os.environ["HOLDFAST_CHECKOUT"]).expanduser().resolve()
PINNED = re.search(r"ansible==(2\.[79])", (ORIGINAL / "requirements.txt").read_text())
VERSION = PINNED[1] if PINNED else "newest"
KIND = "hyperkube" if PINNED else "kubeadm_init"
# Only a stop that fails leads here.
AFTER_A_FAILURE = "Start the static pods again if they cannot stay stopped"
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
    node, address = "{{ inventory_hostname }}", f"{{{{ ansible_host | default('{lab.ip}') }}}}"
    authority, certificate, key = lab.site.etcd_files().values()
    return {
        "openshift": {
            "common": {"config_base": "/etc/origin", "hostname": address},
            "master": {"api_url": lab.server, "loopback_api_url": f"https://{address}:{lab.port}"},
            "node": {"nodename": node},
        },
        **dict.fromkeys(["l_kubelet_node_name", "ansible_nodename", "node_name", "gce_name"], node),
        **dict.fromkeys(["openshift_client_binary", "first_master_client_binary"], "oc"),
        **dict.fromkeys(
            ["openshift_control_plane_static_pod_location", "etcd_static_pod_location"], lab.layout.manifest_dir
        ),
        "openshift_master_host": lab.node,
        "openshift_master_api_port": lab.port,
        "openshift_node_master_api_url": lab.server,
        "openshift_node_kubeconfig_path": lab.make_kubeconfig("system:admin", ["system:masters"]),
        "openshift_deployment_subtype": "basic",
        **dict.fromkeys(["openshift_is_atomic", "l_docker_upgrade", "openshift_node_restart_drain"], True),
        "openshift_use_crio": False,
        "gce_metadata": {"bootstrap": "true"},
        "instancesout": {"instances": [{"private_dns_name": lab.node}]},
        "l_nodes_to_join": [lab.node],
        "mktemp": {"stdout": f"{staging}/{node}"},
        "l_etcd_restart_command": "/usr/local/bin/master-restart etcd",
        "l_etcd_backup_dir": f"{staging}/{node}",
        "l_v3_db": {"stat": {"exists": True}},
        "etcd_peer_url_scheme": "https",
        "etcd_peer": address,
        "etcd_client_port": 2379,
        "etcd_peer_ca_file": authority,
        "etcd_peer_cert_file": certificate,
        "etcd_peer_key_file": key,
        # The lab has none of OpenShift's API groups.
        "l_core_api_list": ["apps", "batch"],
        **{f"{add_on}_service_registration": {"rc": 0} for add_on in ("metrics", "servicecatalog")},
    }


def changed_tasks(adopted: Path, path: str) -> list[Json]:
    """Handlers run as plain tasks here, and no failure is let pass."""
    old, new = (list(tasks_in(yaml.safe_load((root / path).read_text()))) for root in (ORIGINAL, adopted))
    dropped = ("notify", "listen", "ignore_errors")
    return [
        {key: value for key, value in task.items() if key not in dropped and (key, value) != ("failed_when", False)}
        for task in new
        if task not in old
    ]


def run(cluster: Lab | Masters, home: Path, tasks: list[Json], wanted: list[Json], variables: dict[str, Any]) -> None:
    """Each of the `wanted` tasks has to run, and not be skipped."""
    numbered = [{**task, "name": f"{number}: {task.get('name')}"} for number, task in enumerate(tasks)]
    # openshift-ansible takes one host at a time for these, too.
    serial = 1 if any(task.get("static_pod_cycle", {}).get("name") == "all" for task in tasks) else 0
    # Beside the `library` and `files` of the role or playbook that the tasks come from.
    playbook = next(folder for folder in home.parents if (folder / "library").is_dir()) / "changed_tasks.yml"
    play = {"hosts": "masters", "gather_facts": False, "serial": serial, "tasks": numbered}
    playbook.write_text(yaml.safe_dump([play], sort_keys=False))
    output = run_adopted(cluster, playbook, version=VERSION, **variables).stdout
    reports = re.findall(r"(?ms)^TASK \[(\d+):(.*?)(?=^TASK|^PLAY)", output)
    ran = {int(number) for number, report in reports if re.search(r"(?m)^(ok|changed): ", report)}
    assert [task["name"] for number, task in enumerate(tasks) if task in wanted and number not in ran] == [], output


def prepare(masters: Masters, staging: Path) -> None:
    """A changed manifest for each pod, and custom resources in place of the two add-ons' APIs."""
    for lab in masters.labs:
        lab.run("cp", "/etc/origin/master/ca.crt", "/etc/origin/master/ca-bundle.crt")
        (staging / lab.node / "member/snap").mkdir(parents=True)
        for component in ("api", "controllers", "etcd"):
            manifest = lab.read_manifest(component)
            manifest["spec"]["containers"][0]["image"] = NEXT_IMAGE
            (staging / lab.node / lab.manifest(component).name).write_text(yaml.safe_dump(manifest))
    for group in ("metrics.k8s.io", "servicecatalog.k8s.io"):
        spec = {
            "group": group,
            "version": "v1beta1",
            "scope": "Cluster",
            "names": {"plural": "things", "kind": "Thing"},
        }
        with suppress(ApiError):
            definition = {"metadata": {"name": f"things.{group}"}, "spec": spec}
            masters.labs[0].api("POST", "/apis/apiextensions.k8s.io/v1beta1/customresourcedefinitions", definition)


@pytest.mark.kinds(KIND)
@pytest.mark.parametrize("path", changed_files())
def test_changed_tasks(masters: Masters, adopted: Path, tmp_path: Path, path: str) -> None:
    tasks = changed_tasks(adopted, path)
    if PINNED:
        prepare(masters, tmp_path)
    modules = set(MODULES) - {"etcd_unit"}
    wanted = [task for task in tasks if modules & task.keys() and task["name"] != AFTER_A_FAILURE]
    try:
        run(masters, adopted / path, tasks, wanted, facts(masters.labs[0], tmp_path))
    finally:
        Workloads(masters.labs[0]).remove()


@pytest.mark.kinds("kubespray")
@pytest.mark.parametrize("path", [path for path in changed_files() if "restart etcd" in (ORIGINAL / path).read_text()])
def test_etcd_as_a_unit(lab: Lab, adopted: Path, tmp_path: Path, path: str) -> None:
    tasks, before = changed_tasks(adopted, path), lab.pid("etcd")
    variables = {**facts(lab, tmp_path), "l_etcd_restart_command": "systemctl restart etcd"}
    run(lab, adopted / path, tasks, [task for task in tasks if "etcd_unit" in task], variables)
    assert lab.pid("etcd") != before
