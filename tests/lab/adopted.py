"""Running the playbooks of an adopted checkout, which must find the modules by itself."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from lab import install
from lab.host import Host, Word
from lab.master import Lab
from lab.masters import Masters

# Without these, the lab would lend Ansible its own copy of the modules and roles.
ON_ITS_OWN = {"ANSIBLE_LIBRARY": "/nonexistent", "ANSIBLE_ROLES_PATH": "/nonexistent"}
# What openshift-ansible calls the groups that a master with etcd is in.
GROUPS = (
    "oo_first_master",
    "oo_masters",
    "oo_masters_to_config",
    "oo_etcd_to_config",
    "oo_nodes_to_config",
    "oo_nodes_to_upgrade",
)


def adopt_copy(checkout: Path, copy: Path) -> Path:
    shutil.copytree(checkout, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
    with Host() as host:
        host.cli("adopt", copy, "--write", check=True)
    return copy


def run_adopted(
    lab: Lab | Masters, playbook: Path, *flags: Word, version: str, check: bool = True, **variables: Any
) -> subprocess.CompletedProcess[str]:
    inventory = lab.inventory(version)
    masters = "".join(f"{it.node}\n" for it in (lab.labs if isinstance(lab, Masters) else [lab]))
    python = f"[all:vars]\nansible_python_interpreter={install.ansible(version) / 'python'}\n"
    inventory.write_text(inventory.read_text() + "".join(f"[{group}]\n{masters}" for group in GROUPS) + python)
    return lab.playbook(
        playbook, *flags, version=version, inventory=inventory, extra_vars=variables, env=ON_ITS_OWN, check=check
    )
