"""Measures the chosen rows and prints them as a Markdown table."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterable

from bench import approving, draining, restarting, snapshots, tasks, upgrading, waiting
from bench.figures import Line, Settings, table
from lab import KINDS, LabError

ROWS: dict[str, Callable[[Settings], Iterable[Line]]] = {
    "approve": approving.small,
    "approve-large": approving.large,
    "latency": approving.latency,
    "full-wait": approving.full_wait,
    "idle": waiting.idle,
    "api-wait": waiting.api_wait,
    "node-wait": waiting.node_wait,
    "restart": restarting.restart,
    "snapshot": snapshots.snapshot,
    "drain": draining.drain,
    "drain-memory": draining.memory,
    "upgrade": upgrading.upgrade,
    "task": tasks.nothing_to_do,
    "size": tasks.size,
}


def positive[T: (int, float)](number: Callable[[str], T]) -> Callable[[str], T]:
    def positive_number(text: str) -> T:
        if not (value := number(text)) > 0:
            raise ValueError(text)
        return value

    return positive_number


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("rows", nargs="*", choices=ROWS, metavar="ROW", help=f"{', '.join(ROWS)}; all by default")
    parser.add_argument("--repeats", type=positive(int), default=3, help="samples of each figure (%(default)s)")
    parser.add_argument("--scale", type=positive(float), default=1.0, help="multiplies every size, for a quick try")
    parser.add_argument("--kind", choices=KINDS, default=KINDS[0], help="the kind of lab (%(default)s)")
    parser.add_argument(
        "--back-off-seconds",
        type=positive(float),
        default=60.0,
        help="begin no more stops of the API's container after this long, as all ten take half an hour (%(default)s)",
    )
    arguments = parser.parse_args()
    settings = Settings(arguments.kind, arguments.repeats, arguments.scale, arguments.back_off_seconds)

    load = os.getloadavg()[0]
    lines: list[Line] = []
    failed = []
    for name in arguments.rows or ROWS:
        print(f"bench: {name} …", end="", file=sys.stderr, flush=True)
        began = time.monotonic()
        try:
            lines.extend(ROWS[name](settings))
        except (LabError, OSError) as error:
            failed.append(name)
            print(f" failed: {error}", file=sys.stderr)
        else:
            print(f" {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(table(lines))
    print(
        f"\nLab {settings.kind}, {os.process_cpu_count()} cores, load {load:.1f} at the start. Median (least to most)."
    )
    if failed:
        sys.exit(f"bench: not measured: {', '.join(failed)}")


main()
