"""What happens in a round. It depends on the seed and the round's number alone."""

import random
from dataclasses import dataclass

from lab import COMPONENTS
from soak.inputs import Input

# How often each job comes up. static_pod_cycle has the most to lose.
EVERYWHERE = {"generated": 12, "wait": 2, "restart": 2, "wait_etcd": 1, "snapshot": 1, "renew": 1}
# kubeadm's own controller manager approves requests, and only it runs workloads.
BY_THE_LAB = {**EVERYWHERE, "approve": 1, "rejoin": 1, "upgrade": 2, "bad_upgrade": 2, "stop": 1}
JOBS = {"kubeadm": BY_THE_LAB, "openshift3": BY_THE_LAB, "kubeadm_init": {**EVERYWHERE, "upgrade": 1, "drain": 8}}
CYCLES = ("restart", "upgrade", "bad_upgrade", "stop")
# What the host or its workloads are like. A question mark means that the job cannot succeed.
STATES = {
    "wait": ("", "", "etcd full?"),
    "wait_etcd": ("", "etcd full?"),
    "snapshot": ("", "etcd full"),
    "drain": ("", "", "roomy budget", "tight budget?", "bare pod?", "sticky pod?", "finalizer?"),
}
ACTIONS = ("kill", "freeze", "cut")
TARGETS = {"module": 3, "kubelet": 2, "runtime": 2, "etcd": 2, "api": 2}
# Rounds in a row that share a lab.
BLOCK = 10


@dataclass(frozen=True)
class Fault:
    """It strikes `at` seconds after the module starts, which may be negative. A kill has no end."""

    action: str
    target: str
    at: float
    seconds: float

    def __str__(self) -> str:
        return f"{self.action} {self.target} at {self.at:g}" + (
            "" if self.action == "kill" else f" for {self.seconds:g}"
        )


@dataclass(frozen=True)
class Plan:
    kind: str
    job: str
    component: str
    timeout: int
    faults: tuple[Fault, ...]
    state: str = ""
    manifest: Input | None = None

    @property
    def cycles(self) -> bool:
        return self.job in CYCLES

    @property
    def fills_etcd(self) -> bool:
        return self.state.startswith("etcd full")

    def __str__(self) -> str:
        subject = self.component if self.cycles else self.manifest or self.state
        return (
            f"{self.kind} {self.job} {subject} within {self.timeout}: {', '.join(map(str, self.faults)) or 'no fault'}"
        )


def plan(seed: int, number: int) -> Plan:
    dice = random.Random(f"{seed}/{number}")

    def weighted(choices: dict[str, int]) -> str:
        return dice.choices(list(choices), list(choices.values()))[0]

    def fault() -> Fault:
        target = weighted(TARGETS)
        # Most of what a module does, it does in its first seconds.
        at = min(dice.expovariate(1 / 1.5), 8) - (0 if target == "module" else 0.7)
        return Fault(dice.choice(ACTIONS), target, round(at, 2), round(dice.uniform(0.5, 10), 1))

    kind = list(JOBS)[number // BLOCK % len(JOBS)]
    job = weighted(JOBS[kind])
    # A fault can hide what an input would have shown.
    count = dice.choice((0, 0, 1, 2)) if job == "generated" else dice.randint(1, 3)
    faults = {drawn.target: drawn for drawn in (fault() for _ in range(count))}
    return Plan(
        kind=kind,
        job=job,
        component=dice.choice(COMPONENTS),
        # Some deadlines fall within a fault, and some after it.
        timeout=dice.choice((5, 10, 25)),
        faults=tuple(sorted(faults.values(), key=lambda drawn: drawn.at)),
        state=dice.choice(STATES.get(job, ("",))),
        manifest=Input.draw(dice) if job == "generated" else None,
    )
