"""What an Ansible task costs when there is nothing to do, and the size that it has to copy."""

import gzip
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from bench.figures import Figure, Line, Settings, require
from lab import Host, Lab, install
from lab.host import Json
from lab.ssh import serve_ssh

TASKS = 2
SIZE_LIMIT_MB = 10
# Ansible handles it as it does a binary module, so it shows what no executable can undercut.
EMPTY_MODULE = "#!/bin/sh\n# WANT_JSON\necho '{}'\n"
# What closing the gap over SSH would take: SSH has little left to compress, and the host unpacks.
UNPACKER = b"""#!/bin/sh
module=${0%/*}/wait_for_api
tail -n +4 "$0" | gzip -d >"$module" && chmod +x "$module" && exec "$module" "$@"
"""


def nothing_to_do(settings: Settings) -> Iterator[Line]:
    peers = install.benchmark_peers()
    with Lab.up(settings.kind) as lab:
        pairs = {
            ("oc_csr_approve", "kubernetes.core.k8s_info"): (
                {"kubeconfig": lab.kubeconfig, "nodename": lab.node},
                {"kubeconfig": lab.kubeconfig, "kind": "Node", "name": lab.node},
            ),
            ("wait_for_api", "uri"): (
                {"kubeconfig": lab.kubeconfig, "stable_for": 0},
                {"url": f"{lab.server}/readyz", "ca_path": str(lab.ca.cert)},
            ),
        }
        modules = {name: options for names, both in pairs.items() for name, options in zip(names, both, strict=True)}
        (lab.library / "empty").write_text(EMPTY_MODULE)
        (lab.library / "packed").write_bytes(UNPACKER + gzip.compress(lab.binary.read_bytes()))
        modules |= {"empty": {}, "packed": modules["wait_for_api"]}
        for where, inventory, factor, target in (
            ("locally", lab.inventory(), 2, "twice as fast"),
            ("over SSH, Ansible's defaults", ssh_inventory(lab, tuned=False), 1, "faster"),
            ("over SSH, openshift-ansible's settings", ssh_inventory(lab, tuned=True), 1, "faster"),
        ):
            costs = task_seconds(lab, inventory, peers, modules, settings.scaled(TASKS) * settings.repeats)
            for ours, theirs in pairs:
                met = factor * costs[ours].median < costs[theirs].median
                baselines = {f"`{theirs}`": costs[theirs], "an empty module that is not Python": costs["empty"]}
                if ours == "wait_for_api":
                    baselines["packed with gzip"] = costs["packed"]
                yield Line(f"`{ours}` as a task with nothing to do, {where}", costs[ours], baselines, {target: met})


def ssh_inventory(lab: Lab, *, tuned: bool) -> Path:
    """openshift-ansible turns on pipelining, which helps only Python modules, and turns off compression."""
    variables = {
        "ansible_host": lab.ip,
        "ansible_user": "root",
        "ansible_pipelining": tuned,
        # Or the second play would reuse the first one's connection, and its compression.
        "ansible_control_path_dir": f"/run/ssh-tuned-{tuned}",
        **({"ansible_ssh_args": "-o ControlMaster=auto -o ControlPersist=600s"} if tuned else {}),
        "ansible_ssh_common_args": " ".join(serve_ssh(lab)),
        "ansible_python_interpreter": str(install.ansible("newest") / "python"),
    }
    inventory = lab.dir / f"ssh-tuned-{tuned}.yml"
    inventory.write_text(yaml.safe_dump({"masters": {"hosts": {lab.node: variables}}}))
    return inventory


def task_seconds(lab: Lab, inventory: Path, peers: Path, modules: Json, rounds: int) -> dict[str, Figure]:
    """One play in which the modules take turns. A task lasts from its heading to its result in Ansible's output."""
    tasks = [{"name": name, name: dict(options)} for _ in range(rounds + 1) for name, options in modules.items()]
    play = {"hosts": "masters", "gather_facts": False, "environment": {"PYTHONPATH": str(peers)}, "tasks": tasks}
    (lab.dir / "tasks.yml").write_text(yaml.safe_dump([play]))
    env = {**lab.ansible_env(), "ANSIBLE_COLLECTIONS_PATH": str(peers), "PYTHONUNBUFFERED": "1"}
    program = install.ansible("newest") / "ansible-playbook"
    ansible = lab.popen(program, f"--inventory={inventory}", lab.dir / "tasks.yml", env=env, stderr=subprocess.STDOUT)
    samples: dict[str, list[float]] = {name: [] for name in modules}
    name, began, output = "", 0.0, ""
    for line in ansible.stdout or ():
        output += line
        if line.startswith("TASK ["):
            name, began = line.removeprefix("TASK [").partition("]")[0], time.monotonic()
        elif line.startswith("ok: ["):
            samples[name].append(time.monotonic() - began)
    require(ansible.wait() == 0 and sum(map(len, samples.values())) == len(tasks), f"the play failed: {output[-2000:]}")
    # The first round opens the connection and fills Ansible's caches.
    return {name: Figure(seconds[1:]) for name, seconds in samples.items()}


def size(_: Settings) -> Iterator[Line]:
    with Host() as host:
        megabytes = host.binary.stat().st_size / 1e6
    yield Line(
        "Size of the executable", Figure([megabytes], "MB"), targets={f"{SIZE_LIMIT_MB} MB": megabytes <= SIZE_LIMIT_MB}
    )
