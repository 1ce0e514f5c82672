"""Runs the modules while things die, freeze and are cut off, and checks what they promise."""

import argparse
import itertools
import json
import random
import sys
from collections import Counter
from collections.abc import Iterator

from lab import Lab, LabError
from lab.master import obstacle
from soak import faults, rounds
from soak.plan import BLOCK, Plan, plan


def reports(seed: int, numbers: range) -> Iterator[tuple[int, Plan, rounds.Report]]:
    for _, block in itertools.groupby(numbers, lambda number: number // BLOCK):
        plans = {number: plan(seed, number) for number in block}
        kind = next(iter(plans.values())).kind
        if reason := obstacle(kind):
            print(f"left out {len(plans)} rounds on {kind}: {reason}", flush=True)
            continue
        while plans:
            with Lab.up(kind) as lab:
                faults.prepare(lab)
                for number in list(plans):
                    yield number, plans[number], rounds.play(lab, plans.pop(number))
                    try:
                        lab.restore()
                    except (LabError, OSError):
                        break


def main() -> int:
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="random by default")
    parser.add_argument("--first", type=int, default=0, help="the number of the first round")
    parser.add_argument("--rounds", type=int, default=200)
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}", flush=True)

    outcomes: Counter[str] = Counter()
    failed, struck = [], 0
    for number, planned, report in reports(arguments.seed, range(arguments.first, arguments.first + arguments.rounds)):
        outcomes[report.outcomes[0]] += 1
        struck += len(report.struck)
        print(f"{number:4} {planned} -> {', then '.join(report.outcomes)}", flush=True)
        if report.broken:
            failed.append(number)
            for line in (*report.broken, *map(json.dumps, report.results)):
                print(f"     ! {line}")
            print(
                f"     ! replay: make soak SOAK_ARGS='--seed {arguments.seed} --first {number} --rounds 1'", flush=True
            )
    print(f"{outcomes.total()} rounds, {struck} faults struck; outcomes under them: {dict(outcomes.most_common())}")
    print(f"promises were broken in rounds {failed}" if failed else "no promise was broken")
    return 1 if failed or not outcomes else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
