"""How long a single master's API is down in an upgrade, with upgrade_cluster.yml and by hand."""

import itertools
from collections.abc import Callable, Iterator

from bench.figures import Figure, Line, Settings, require
from bench.restarting import PATIENCE
from bench.watching import Sampler
from lab import Lab, upgrades, wait_until
from lab.upgrades import NEW, OLD
from plays import play


def with_holdfast(lab: Lab) -> None:
    play(lab, "upgrade_cluster", **upgrades.variables())


def by_hand(lab: Lab) -> None:
    lab.run("sh", "-c", upgrades.install_command("kubeadm"))
    lab.run("kubeadm", "upgrade", "apply", f"v{NEW}", "--yes", *upgrades.KUBEADM_ARGS, timeout=2 * PATIENCE)
    lab.run("sh", "-c", upgrades.install_command("kubelet"))
    old = lab.pid("api")
    lab.systemctl("restart", "kubelet")
    wait_until(lambda: old not in lab.pids("api"), "the new kubelet to replace the API server")
    lab.wait_healthy(PATIENCE)


def outages(upgrade: Callable[[Lab], None]) -> tuple[float, float]:
    """The seconds until the new kubelet is installed, and in all."""
    with Lab.up("kubeadm_init", version=OLD) as lab:
        upgrades.load_new_images(lab)
        kubelet = lab.path("/usr/bin") / "kubelet"
        with Sampler(lambda: (lab.api_ready(), OLD in str(kubelet.readlink()))) as sampler:
            upgrade(lab)
        require(upgrades.versions([lab]) == {NEW}, "the cluster was not upgraded")
    good = [(number, at, is_old) for number, (at, (is_ready, is_old)) in enumerate(sampler.samples) if is_ready]
    gaps = [(end - start, is_old) for (a, start, _), (b, end, is_old) in itertools.pairwise(good) if b > a + 1]
    return sum(gap for gap, is_old in gaps if is_old), sum(gap for gap, _ in gaps)


def upgrade(settings: Settings) -> Iterator[Line]:
    samples = [(*outages(with_holdfast), *outages(by_hand)) for _ in range(settings.repeats)]
    ours, ours_in_all, theirs, theirs_in_all = (Figure(column) for column in zip(*samples, strict=True))
    work = f"API outage of a single master while kubeadm takes it from {OLD} to {NEW}"
    yield Line(work, ours, {"plain `kubeadm upgrade apply`": theirs}, {"half": ours.median <= theirs.median / 2})
    yield Line("… with the new kubelet's start", ours_in_all, {"the same, and `systemctl restart`": theirs_in_all})
