"""What happens in a round that runs a whole playbook. It depends on the seed and the round's number alone."""

import random
from dataclasses import dataclass

from soak.plan import ACTIONS, Fault

KINDS = {
    "upgrade_cluster": ("kubeadm_init",),
    "restore_etcd": ("kubeadm_init", "kubeadm_init", "kubespray", "openshift3"),
    "restart_masters": ("kubespray",),
}
JOBS = {"upgrade_cluster": 5, "restore_etcd": 4, "restart_masters": 1}
# Words in the heading of each task that changes or waits, and roughly how many seconds it takes.
TASKS = {
    "upgrade_cluster": (
        ("state prepared", 5),
        *[("state upgraded", 110)] * 4,
        ("Wait until the pods run", 10),
        ("Have the node drained", 2),
        ("Install the kubelet", 1),
        *[("state kubelet_restarted", 20)] * 2,
        ("Have the node schedulable", 1),
    ),
    "restore_etcd": (
        ("build the new data directory", 5),
        ("Stop the API server", 10),
        ("Stop etcd's", 5),
        ("Swap the data", 1),
        ("Start etcd's", 10),
        ("Start the API server", 15),
        ("Wait for the control plane", 5),
    ),
    "restart_masters": (("Restart the etcd", 5), ("Restart the control-plane pods", 20)),
}
# The host is struck by a loss of power, and Ansible by a kill, with its modules or without.
TARGETS = {"host": 3, "ansible": 1, "module": 2, "kubelet": 1, "runtime": 1, "etcd": 1, "api": 1}
ONLY_KILLED = ("host", "ansible", "module")


@dataclass(frozen=True)
class Strike:
    """The fault's time counts from the first heading of the task, whichever master that runs on."""

    task: str
    fault: Fault
    master: int

    def __str__(self) -> str:
        return f"{self.fault} in '{self.task}' on master-{self.master + 1}"


@dataclass(frozen=True)
class PlaybookPlan:
    kind: str
    job: str
    masters: int
    strikes: tuple[Strike, ...]

    def __str__(self) -> str:
        return f"{self.kind} {self.job}: {', '.join(map(str, self.strikes))}"


def playbook_plan(seed: int, number: int, masters: int) -> PlaybookPlan:
    dice = random.Random(f"playbooks/{seed}/{number}")
    [job] = dice.choices(list(JOBS), list(JOBS.values()))

    def fault() -> tuple[str, Fault]:
        [target] = dice.choices(list(TARGETS), list(TARGETS.values()))
        task, seconds = dice.choice(TASKS[job])
        action = "kill" if target in ONLY_KILLED else dice.choice(ACTIONS)
        return task, Fault(action, target, round(dice.uniform(0, seconds), 1), round(dice.uniform(1, 30), 1))

    faults = {drawn.target: (task, drawn) for task, drawn in (fault() for _ in range(dice.randint(1, 3)))}
    kind = dice.choice(KINDS[job])
    return PlaybookPlan(kind, job, masters, tuple(Strike(*it, dice.randrange(masters)) for it in faults.values()))
