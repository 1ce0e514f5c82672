"""Running the playbooks of an adopted checkout, which must find the modules by itself."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from lab.host import Host, Word
from lab.master import Lab

# Without these, the lab would lend Ansible its own copy of the modules and roles.
ON_ITS_OWN = {"ANSIBLE_LIBRARY": "/nonexistent", "ANSIBLE_ROLES_PATH": "/nonexistent"}
# What openshift-ansible calls the groups that a master with etcd is in.
GROUPS = ("oo_first_master", "oo_masters", "oo_masters_to_config", "oo_etcd_to_config", "oo_nodes_to_config")


def adopt_copy(checkout: Path, copy: Path) -> Path:
    shutil.copytree(checkout, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
    with Host() as host:
        host.cli("adopt", copy, "--write", check=True)
    return copy


def run_adopted(
    lab: Lab, playbook: Path, *flags: Word, version: str, check: bool = True, **variables: Any
) -> subprocess.CompletedProcess[str]:
    inventory = lab.inventory(version)
    inventory.write_text(inventory.read_text() + "".join(f"[{group}]\n{lab.node}\n" for group in GROUPS))
    return lab.playbook(
        playbook, *flags, version=version, inventory=inventory, extra_vars=variables, env=ON_ITS_OWN, check=check
    )
