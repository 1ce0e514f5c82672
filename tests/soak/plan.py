"""What happens in a round. It depends on the seed and the round's number alone."""

import random
from dataclasses import dataclass

from lab import COMPONENTS, KINDS

# How often each job comes up. static_pod_cycle has the most to lose.
JOBS = {"wait": 3, "approve": 2, "rejoin": 2, "restart": 3, "upgrade": 3, "bad_upgrade": 3, "stop": 2}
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

    @property
    def cycles(self) -> bool:
        return self.job not in ("wait", "approve", "rejoin")

    def __str__(self) -> str:
        subject = f" {self.component}" if self.cycles else ""
        return f"{self.kind} {self.job}{subject} within {self.timeout}: {', '.join(map(str, self.faults))}"


def plan(seed: int, number: int) -> Plan:
    dice = random.Random(f"{seed}/{number}")

    def weighted(choices: dict[str, int]) -> str:
        return dice.choices(list(choices), list(choices.values()))[0]

    def fault() -> Fault:
        target = weighted(TARGETS)
        # Most of what a module does, it does in its first seconds.
        at = min(dice.expovariate(1 / 1.5), 8) - (0 if target == "module" else 0.7)
        return Fault(dice.choice(ACTIONS), target, round(at, 2), round(dice.uniform(0.5, 10), 1))

    faults = {drawn.target: drawn for drawn in (fault() for _ in range(dice.randint(1, 3)))}
    return Plan(
        kind=KINDS[number // BLOCK % len(KINDS)],
        job=weighted(JOBS),
        component=dice.choice(COMPONENTS),
        # Some deadlines fall within a fault, and some after it.
        timeout=dice.choice((5, 10, 25)),
        faults=tuple(sorted(faults.values(), key=lambda drawn: drawn.at)),
    )
