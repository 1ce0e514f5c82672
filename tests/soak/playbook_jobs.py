"""The playbooks of the campaign, and what their success claims."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lab import COMPONENTS, Lab, upgrades
from lab.workloads import Workloads

CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
ETCD_DATA = "/var/lib/etcd"


@dataclass(frozen=True)
class PlaybookJob:
    """On a host that is healthy again, `claims` tells which of them hold. `harm` is asked after every run."""

    variables: dict[str, Any]
    claims: Callable[[], dict[str, bool]]
    harm: Callable[[], str | None] = lambda: None


def prepare(labs: list[Lab], job: str) -> PlaybookJob:
    kept, manifests = _write(labs[0]), list(map(_manifests, labs))
    prepared = {"upgrade_cluster": _upgrade, "restore_etcd": _restore, "restart_masters": _restart}[job](labs)

    def claims() -> dict[str, bool]:
        return {
            **prepared.claims(),
            "an earlier write is there": all(kept in _written(lab) for lab in labs),
            "the same manifests are in place": list(map(_manifests, labs)) == manifests,
        }

    return PlaybookJob(prepared.variables, claims, prepared.harm)


def _upgrade(labs: list[Lab]) -> PlaybookJob:
    for lab in labs:
        upgrades.load_new_images(lab)

    def claims() -> dict[str, bool]:
        return {
            "all is at the new version": upgrades.versions(labs) == {upgrades.NEW},
            "no node is cordoned": not Workloads(labs[0]).cordoned(),
        }

    return PlaybookJob(upgrades.variables(), claims)


def _restore(labs: list[Lab]) -> PlaybookJob:
    snapshot = labs[0].dir / "snapshot.db"
    labs[0].etcdctl("snapshot", "save", snapshot)
    undone = _write(labs[0])

    def claims() -> dict[str, bool]:
        later = _write(labs[0])
        return {
            "a write after the snapshot is undone": all(undone not in _written(lab) for lab in labs),
            "the members are one cluster": all(later in _written(lab) for lab in labs),
        }

    def has_former_data(lab: Lab) -> bool:
        files = [file for name in ("*.wal", "db") for file in lab.path(ETCD_DATA).rglob(name)]
        return any(undone.encode() in file.read_bytes() for file in files)

    variables = {"holdfast_restore_src": str(snapshot), "holdfast_restore_confirm": True}
    return PlaybookJob(variables, claims, lambda: None if all(map(has_former_data, labs)) else "former data is gone")


def _restart(labs: list[Lab]) -> PlaybookJob:
    old = [(lab, component, set(lab.pids(component))) for lab in labs for component in COMPONENTS]
    return PlaybookJob(
        {}, lambda: {f"{it} of {lab.node} is new": not pids & set(lab.pids(it)) for lab, it, pids in old}
    )


def _write(lab: Lab) -> str:
    name = f"soak-{uuid.uuid4().hex}"
    lab.api("POST", CONFIG_MAPS, {"metadata": {"name": name}})
    return name


def _written(lab: Lab) -> set[str]:
    return {item["metadata"]["name"] for item in lab.get(CONFIG_MAPS)["items"]}


def _manifests(lab: Lab) -> set[str]:
    return {file.name for file in lab.path(lab.layout.manifest_dir).iterdir() if not file.name.startswith(".")}
