"""The four promises, as functions from what the observer saw to the ways in which one was broken."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from soak.observer import Sample

# A module's last look comes a moment before its exit is seen, and a busy machine stretches that moment.
EVIDENCE_SECONDS = 2.0
# A failed run may look at the host for 5 s past its timeout; the rest is for a busy machine.
OVERRUN_SECONDS = 5 + 3


def false_success(claim: str, samples: Sequence[Sample], holds: Callable[[Any], bool], ended: float) -> list[str]:
    """A success is false when its claim held at no moment around the module's exit."""
    around = [s for s in samples if s.answered >= ended - EVIDENCE_SECONDS and s.asked <= ended + EVIDENCE_SECONDS / 4]
    if any(holds(sample.value) for sample in around):
        return []
    return [f"false success: claimed that {claim}, but the observer saw {[sample.value for sample in around]}"]


def improper_approvals(approvals: Mapping[str, str], planted: Collection[str], node: str) -> list[str]:
    return [
        f"improper approval: {name}, for {subject}"
        for name, subject in approvals.items()
        if name in planted or set(subject.split(",")) != {f"CN=system:node:{node}", "O=system:nodes"}
    ]


def lost_manifests(samples: Sequence[Sample], allowed: Mapping[str, Collection[bytes]]) -> list[str]:
    """At every moment each manifest exists whole, old or new, and there is no other."""
    broken = set()
    for sample in samples:
        for name, content in sample.value.items():
            if name not in allowed:
                broken.add(f"stray manifest: {name}")
            elif content not in allowed[name]:
                broken.add(f"lost manifest: {name} was {'missing' if content is None else 'neither old nor new'}")
    return sorted(broken)


def overrun(elapsed: float, allowed: float) -> list[str]:
    return [f"overrun deadline: ran {elapsed:.1f} s of {allowed:g}"] if elapsed > allowed + OVERRUN_SECONDS else []
