"""One round: a playbook under faults on a new cluster, and again until it succeeds."""

import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from lab import Lab, LabError, Masters, upgrades
from lab.host import MODULES, Json
from plays import LAB_VARIABLES, Play
from soak import faults, playbook_jobs
from soak.plan import Fault
from soak.playbook_jobs import PlaybookJob
from soak.playbook_plan import ONLY_KILLED, PlaybookPlan, Strike
from soak.rounds import RERUN_TIMEOUT, Report

TIMEOUTS = {"holdfast_pod_timeout": RERUN_TIMEOUT, "holdfast_restore_timeout": RERUN_TIMEOUT}
REFUSAL_PAUSE = 20


type Cluster = Lab | Masters


def up(plan: PlaybookPlan) -> Cluster:
    version = upgrades.OLD if plan.job == "upgrade_cluster" else None
    return Lab.up(plan.kind, version=version) if plan.masters == 1 else Masters.up(plan.kind, version)


def labs_of(cluster: Cluster) -> list[Lab]:
    return cluster.labs if isinstance(cluster, Masters) else [cluster]


def play(cluster: Cluster, plan: PlaybookPlan) -> Report:
    for lab in labs_of(cluster):
        faults.prepare(lab)
    job, report = playbook_jobs.prepare(labs_of(cluster), plan.job), Report()
    waiting, recovered_by = list(plan.strikes), 0.0
    while True:
        struck_before = len(report.struck)
        run = _attempt(cluster, plan.job, job, waiting, report)
        if run.ok:
            break
        if len(report.struck) > struck_before:
            recovered_by = time.monotonic() + RERUN_TIMEOUT
        # A host that is still coming back may be refused, as long as nothing is changed.
        elif not run.changed and time.monotonic() < recovered_by:
            time.sleep(REFUSAL_PAUSE)
        else:
            report.broken.append(f"the rerun failed: {report.outcomes[-1]}")
            return report
    try:
        for lab in labs_of(cluster):
            lab.wait_healthy(RERUN_TIMEOUT)
    except LabError as error:
        report.broken.append(f"false success: {error}")
    else:
        report.broken += [f"false success: claimed that {claim}" for claim, holds in job.claims().items() if not holds]
    return report


def _attempt(cluster: Cluster, name: str, job: PlaybookJob, waiting: list[Strike], report: Report) -> Play:
    """A fault whose task this run does not reach stays `waiting` for the next."""
    variables = {**LAB_VARIABLES, **TIMEOUTS, **job.variables}
    command = cluster.playbook_command(f"playbooks/{name}.yml", extra_vars=variables)
    process = cluster.popen(*command, env=cluster.ansible_env(), stderr=subprocess.STDOUT)
    lines, ended = [], threading.Event()

    def strike(due: Strike) -> None:
        if not ended.wait(due.fault.at) and _strike(cluster, labs_of(cluster)[due.master], due.fault):
            report.struck.append(due.fault)

    with ThreadPoolExecutor() as pool:
        strikes = []
        for line in process.stdout or ():
            lines.append(line)
            for due in [it for it in waiting if line.startswith("TASK") and it.task in line]:
                waiting.remove(due)
                strikes.append(pool.submit(strike, due))
        ended.set()
    for done in strikes:
        done.result()

    run = Play(subprocess.CompletedProcess(process.args, process.wait(), "".join(lines), ""))
    report.results.append(_result(run))
    if harm := job.harm():
        report.broken.append(f"made worse: {harm}")
    return run


def _result(run: Play) -> Json | None:
    if abs(run.process.returncode) % 128 == signal.SIGKILL:
        return None
    return {} if run.ok else {"cause": run.failure.get("cause", "failed"), "msg": run.failure.get("msg")}


def _strike(cluster: Cluster, lab: Lab, fault: Fault) -> bool:
    if fault.target not in ONLY_KILLED:
        # The runtime may have no socket to hide.
        with suppress(FileNotFoundError), faults.on_master(lab, fault) as hit:
            time.sleep(fault.seconds if hit and fault.action != "kill" else 0)
            return hit
        return False
    # Ansible outlives a master that it does not run on.
    if fault.target != "host" or cluster is lab:
        cluster.kill_playbooks()
    if fault.target != "ansible":
        lab.kill(*MODULES)
    if fault.target == "host":
        lab.kill("kubeadm", "etcd")
        lab.power_off()
        lab.start_kubelet()
    return True
