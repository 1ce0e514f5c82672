"""Runs the modules while things die, freeze and are cut off, and checks what they promise."""

import argparse
import itertools
import json
import random
import sys
import time
from collections import ChainMap, Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial

from lab import Lab, LabError
from lab.master import obstacle
from soak import faults, playbook_rounds, rounds
from soak.job import RESCAN
from soak.plan import BLOCK, Plan, plan
from soak.playbook_plan import PlaybookPlan, playbook_plan


def play_block(seed: int, numbers: list[int]) -> dict[int, rounds.Report]:
    """Rounds that share a lab, for as long as that can be restored."""
    kind, reports = plan(seed, numbers[0]).kind, dict[int, rounds.Report]()
    if reason := obstacle(kind):
        print(f"left out {len(numbers)} rounds on {kind}: {reason}", flush=True)
        return reports
    while numbers:
        with Lab.up(kind, kubelet_config={"fileCheckFrequency": f"{RESCAN}s"}) as lab, suppress(LabError, OSError):
            faults.prepare(lab)
            while numbers:
                number = numbers.pop(0)
                reports[number] = play_round(plan(seed, number), partial(rounds.play, lab), f"--seed {seed}", number)
                if numbers:
                    lab.restore()
    return reports


def play_playbook(seed: int, numbers: list[int], masters: int) -> dict[int, rounds.Report]:
    """A round on a cluster of its own, since an upgrade cannot be undone."""
    [number] = numbers
    planned = playbook_plan(seed, number, masters)
    if reason := obstacle(planned.kind):
        print(f"left out a round on {planned.kind}: {reason}", flush=True)
        return {}
    with playbook_rounds.up(planned) as cluster:
        flags = f"--playbooks {masters} --seed {seed}"
        return {number: play_round(planned, partial(playbook_rounds.play, cluster), flags, number)}


def play_round[P: (Plan, PlaybookPlan)](
    planned: P, play: Callable[[P], rounds.Report], flags: str, number: int
) -> rounds.Report:
    began = time.monotonic()
    try:
        report: rounds.Report = play(planned)
    except (LabError, OSError) as error:
        report = rounds.Report([{"cause": "not played"}], [f"the round did not end: {error}"])
    lines = [f"{number:4} {planned} -> {', then '.join(report.outcomes)} ({time.monotonic() - began:.0f} s)"]
    if report.broken:
        replay = f"replay: make soak SOAK_ARGS='{flags} --first {number} --rounds 1'"
        lines += [f"     ! {line}" for line in (*report.broken, *map(json.dumps, report.results), replay)]
    print("\n".join(lines), flush=True)
    return report


def main() -> int:
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="random by default")
    parser.add_argument("--first", type=int, default=0, help="the number of the first round")
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--labs", type=int, default=1, help="how many run at once")
    parser.add_argument("--jobs", help="play only the rounds with these jobs, such as generated,wait")
    parser.add_argument("--playbooks", type=int, choices=(1, 3), help="run whole playbooks, on so many masters")
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}", flush=True)

    numbers = list(range(arguments.first, arguments.first + arguments.rounds))
    masters = arguments.playbooks
    draw = partial(playbook_plan, masters=masters) if masters else plan
    play, size = (partial(play_playbook, masters=masters), 1) if masters else (play_block, BLOCK)
    if arguments.jobs:
        numbers = [number for number in numbers if draw(arguments.seed, number).job in arguments.jobs.split(",")]
    blocks = [list(block) for _, block in itertools.groupby(numbers, lambda number: number // size)]
    with ProcessPoolExecutor(arguments.labs) as pool:
        reports = dict(ChainMap(*pool.map(partial(play, arguments.seed), blocks)))
    outcomes = Counter(report.outcomes[0] for report in reports.values())
    failed = sorted(number for number, report in reports.items() if report.broken)
    struck = sum(len(report.struck) for report in reports.values())
    print(f"{outcomes.total()} rounds, {struck} faults struck; outcomes under them: {dict(outcomes.most_common())}")
    print(f"promises were broken in rounds {failed}" if failed else "no promise was broken")
    return 1 if failed or not outcomes else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
