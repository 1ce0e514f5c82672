"""node_drain beside `kubectl drain`, with the real scheduler, controllers and kubelets."""

import time
from collections.abc import Callable, Iterator

from bench.figures import Figure, Line, Settings, measure, require
from lab import Cluster, MasterAndWorker, Plane, wait_until
from lab.host import MODULE_PATIENCE
from lab.workloads import Workloads, is_ready

WORKER = "worker-1"


def with_holdfast(master: Cluster) -> float:
    return measure(master, "node_drain", name=WORKER).seconds


def with_kubectl(master: Cluster) -> float:
    began = time.monotonic()
    master.run("kubectl", f"--kubeconfig={master.kubeconfig}", "drain", WORKER, timeout=MODULE_PATIENCE)
    return time.monotonic() - began


def sample(master: Cluster, drain: Callable[[Cluster], float], pods: int, *, has_budget: bool) -> float:
    work = Workloads(master)
    # Without a budget nothing waits for the replacements, whose start would only take the cores.
    placement = {} if has_budget else {"nodeSelector": {"kubernetes.io/hostname": WORKER}}
    with work.others_cordoned(WORKER):
        work.create("deployments", "web", pods, **placement)
        if has_budget:
            work.budget("web", "web", maxUnavailable=1)
        wait_until(lambda: sum(map(is_ready, work.pods())) == pods, "the pods", MODULE_PATIENCE, interval=2)
    time.sleep(3)
    seconds = drain(master)
    require(not work.pods(node=WORKER), "pods were left on the node")
    work.remove()
    return seconds


def drain(settings: Settings) -> Iterator[Line]:
    with MasterAndWorker.up("kubeadm_init") as cluster:
        for pods, has_budget, target, factor in ((8, True, "half", 0.5), (settings.scaled(110), False, "no slower", 1)):
            pairs = [
                [sample(cluster.master, way, pods, has_budget=has_budget) for way in (with_holdfast, with_kubectl)]
                for _ in range(settings.repeats)
            ]
            ours, theirs = (Figure(column) for column in zip(*pairs, strict=True))
            work = f"Drain {pods} pods {'under `maxUnavailable: 1`' if has_budget else 'without a budget'}"
            yield Line(work, ours, {"`kubectl drain`": theirs}, {target: ours.median <= theirs.median * factor})


def memory(settings: Settings) -> Iterator[Line]:
    others = settings.scaled(3000)
    with Plane.up(settings.kind) as plane:
        plane.api("POST", "/api/v1/nodes", {"metadata": {"name": WORKER}})
        work = Workloads(plane)

        def peak() -> float:
            for number in range(20):
                work.pod(f"here-{number}", nodeName=WORKER)
            options = {"name": WORKER, "kubeconfig": plane.kubeconfig, "force": True, "grace_period": 0}
            return measure(plane, "node_drain", **options).peak_mib

        alone = Figure([peak() for _ in range(settings.repeats)], "MiB")
        for number in range(others):
            work.pod(f"elsewhere-{number}", nodeName=f"node-{number % 30}")
        among = Figure([peak() for _ in range(settings.repeats)], "MiB")
    targets = {"within a tenth": among.median <= alone.median * 1.1}
    yield Line(f"A drain's peak memory, with {others:,} pods on other nodes", among, {"with none": alone}, targets)
