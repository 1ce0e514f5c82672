"""Samples, the lines of the table, and timing a module."""

import json
import statistics
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lab import Host, LabError
from lab.host import MODULE_PATIENCE, Json

# Not busybox's, which reports four times the memory.
GNU_TIME = "/usr/bin/time"


@dataclass(frozen=True)
class Settings:
    kind: str
    repeats: int
    scale: float
    back_off_seconds: float

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))


@dataclass(frozen=True)
class Figure:
    samples: Sequence[float]
    unit: str = "s"

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def __str__(self) -> str:
        median, least, most = (
            f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
            for value in (self.median, min(self.samples), max(self.samples))
        )
        spread = f" ({least} to {most}, n={len(self.samples)})" if len(self.samples) > 1 else ""
        return f"{median} {self.unit}{spread}"


@dataclass(frozen=True)
class Line:
    """`targets` says of each target whether it was met."""

    work: str
    holdfast: Figure
    baselines: Mapping[str, Figure] = field(default_factory=dict)
    targets: Mapping[str, bool] = field(default_factory=dict)


def table(lines: Iterable[Line]) -> str:
    rows = [("work", "Holdfast", "baseline", "target"), ("---",) * 4]
    for line in lines:
        baselines = "<br>".join(f"{name}: {figure}" for name, figure in line.baselines.items())
        targets = "<br>".join(f"{name}: {'met' if met else '**missed**'}" for name, met in line.targets.items())
        rows.append((line.work, str(line.holdfast), baselines, targets))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mib: float
    result: Json


def measure(host: Host, module: str, **options: Any) -> Measured:
    """From starting the process to its exit. A failed run is no measurement."""
    arguments, peak = host.dir / "bench-arguments", host.dir / "bench-peak"
    arguments.write_text(json.dumps(options))
    # A child of this process would report Python's own size as its peak.
    command: list[str | Path] = [GNU_TIME, "-f", "%M", "-o", peak, host.library / module, arguments]
    began = time.monotonic()
    output = host.run(*command, check=False, timeout=MODULE_PATIENCE).stdout
    seconds = time.monotonic() - began
    result = json.loads(output)
    require(not result["failed"], f"{module} failed: {result['msg']}")
    return Measured(seconds, int(peak.read_text().split()[-1]) / 1024, result)


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise LabError(complaint)
