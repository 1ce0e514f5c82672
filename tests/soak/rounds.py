"""One round: a module under faults, then the same module again once they are over."""

import json
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from lab import Lab, LabError, Running
from lab.host import Json, finish
from soak import faults, jobs, observer, promises
from soak.job import Job
from soak.plan import Fault, Plan

# Faults that strike before the module starts need this head start.
LEAD_SECONDS = 1.0
# After a kill, the kubelet may back off for a minute or more before the rerun has a chance.
RERUN_TIMEOUT = 300
# For a job that may never succeed, on a host that is healthy again.
HOPELESS_TIMEOUT = 25


@dataclass
class Report:
    """`results` holds None for a run that was killed before it printed one."""

    results: list[Json | None] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    struck: list[Fault] = field(default_factory=list)

    @property
    def outcomes(self) -> list[str]:
        return ["killed" if result is None else result.get("cause", "ok") for result in self.results]


def play(lab: Lab, plan: Plan) -> Report:
    job, report = jobs.prepare(lab, plan), Report()
    good_manifest = lab.manifest(plan.component).read_bytes()
    _attempt(lab, job, plan.timeout, plan.faults, report)
    if not report.struck:
        _judge_afterwards(job, report, is_final=False)

    if plan.job == "stop":
        job.options["state"] = "started"
        job.claim, job.holds = f"{plan.component} serves", bool
        job.question = partial(observer.serving, lab, plan.component)
    is_hopeless = not job.must_succeed and plan.job != "bad_upgrade"
    # A full etcd takes no pod's status, so nothing there can look healthy.
    if is_hopeless and not plan.fills_etcd:
        lab.wait_healthy(RERUN_TIMEOUT)
    _attempt(lab, job, HOPELESS_TIMEOUT if is_hopeless else RERUN_TIMEOUT, (), report)
    _judge_afterwards(job, report, is_final=True)
    if plan.job == "bad_upgrade":
        if not lab.manifest(plan.component).exists() or lab.manifest(plan.component).read_bytes() != good_manifest:
            report.broken.append("lost manifest: the rerun did not put the good one back")
    elif job.must_succeed and report.outcomes[-1] != "ok":
        report.broken.append(f"the rerun failed: {report.outcomes[-1]}")

    if job.planted:
        lab.wait_api()
        report.broken += promises.improper_approvals(observer.approvals(lab), job.planted, lab.node)
    job.clean_up()
    return report


def _judge_afterwards(job: Job, report: Report, *, is_final: bool) -> None:
    """A first run may have had too little time to roll back; the rerun finishes that."""
    if report.outcomes[-1] == "ok":
        is_judged = (
            is_final
            and not report.struck
            and report.outcomes[0] == "ok"
            and not (report.results[-1] or {}).get("changed")
        )
        if why := None if is_judged else job.lasts():
            report.broken.append(f"false success: claimed that {job.claim}, but {why}")
    elif is_final and (why := job.harm()):
        report.broken.append(f"made worse: {why}")


def _attempt(lab: Lab, job: Job, timeout: int, planned: tuple[Fault, ...], report: Report) -> None:
    # A rollback gets the same time again.
    allowed = timeout * (2 if "content" in job.options else 1) + job.options.get("pull_timeout", 0)
    module: Future[Running] = Future()
    started = time.monotonic() + (LEAD_SECONDS if planned else 0)

    def strike(fault: Fault) -> None:
        time.sleep(max(0, started + fault.at - time.monotonic()))
        try:
            with (
                faults.on_module(module.result(), fault)
                if fault.target == "module"
                else faults.on_master(lab, fault) as hit
            ):
                if hit:
                    report.struck.append(fault)
                    time.sleep(0 if fault.action == "kill" else fault.seconds)
        except FileNotFoundError:
            pass  # The runtime had no socket to hide.

    with (
        observer.watching(claim=job.question, manifests=partial(observer.manifests, lab, job.manifests)) as seen,
        ThreadPoolExecutor() as pool,
    ):
        strikes = [pool.submit(strike, fault) for fault in planned]
        time.sleep(max(0, started - time.monotonic()))
        running = lab.start_module(job.module, timeout=timeout, **job.options)
        module.set_result(running)
        try:
            output = finish(running.process, allowed + 60).stdout
        except LabError:
            output = ""
        ended = time.monotonic()
        time.sleep(promises.EVIDENCE_SECONDS / 4)
    for done in strikes:
        done.result()

    on_module = [fault for fault in report.struck if fault in planned and fault.target == "module"]
    frozen = sum(fault.seconds for fault in on_module if fault.action == "freeze")
    result = _parse(output)
    report.results.append(result)
    report.broken += promises.overrun(ended - started - frozen, allowed)
    report.broken += promises.lost_manifests(seen["manifests"], job.manifests)
    if result is None:
        if not any(fault.action != "freeze" for fault in on_module):
            report.broken.append(f"no result: exit status {running.process.returncode}, output {output!r}")
    elif not result.get("failed"):
        report.broken += promises.false_success(job.claim, seen["claim"], job.holds, ended)
    elif result.get("cause") in (None, "internal", "invalid_options"):
        report.broken.append(f"no cause: {result.get('msg')}")


def _parse(output: str) -> Json | None:
    try:
        return dict(json.loads(output))
    except ValueError:
        return None
