"""Fixtures that give a test its cluster, and an order of tests that lets them share it."""

import os
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from lab import KINDS, Host, Lab, LabError, MasterAndWorker, Masters, Plane
from lab.master import obstacle
from lab.pods import up_without_control_plane

HOSTS_IN_USE = pytest.StashKey[list[Host]]()
NEXT_TEST = pytest.StashKey[pytest.Item | None]()


@cache
def attached_lab() -> Lab | None:
    """The lab from `python -m lab up` that $HOLDFAST_LAB names."""
    directory = os.environ.get("HOLDFAST_LAB")
    return Lab(Path(directory)) if directory else None


def kind_of(test: pytest.Item | None) -> str | None:
    return test.callspec.params.get("kind") if test and hasattr(test, "callspec") else None


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as failed")
    parser.addoption("--all", action="store_true", help="also run the tests that are marked slow")
    parser.addoption("--quick", action="store_true", help="run only a few minutes' worth of tests that need no root")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "kind" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("kinds")
        metafunc.parametrize("kind", marker.args if marker else KINDS)


def is_wanted(test: pytest.Item) -> bool:
    if (lab := attached_lab()) and kind_of(test) not in (None, lab.kind):
        return False
    needs_root = "labs_possible" in getattr(test, "fixturenames", ())
    if test.config.getoption("--quick") and (needs_root or kind_of(test) not in (None, KINDS[0])):
        return False
    is_slow = any(not marker.args or kind_of(test) in marker.args for marker in test.iter_markers("slow"))
    return test.config.getoption("--all") or not is_slow


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Keeps each file's tests of one kind together; with several workers, the longest such group goes first."""
    config.hook.pytest_deselected(items=[test for test in items if not is_wanted(test)])
    items[:] = filter(is_wanted, items)
    minutes: dict[tuple[str, str], float] = {}

    def group(test: pytest.Item) -> tuple[str, str]:
        return kind_of(test) or "any", test.path.stem

    for test in items:
        marker = test.get_closest_marker("minutes")
        minutes[group(test)] = max(minutes.get(group(test), 0), marker.args[0] if marker else 0)
        test.add_marker(pytest.mark.xdist_group("-".join(group(test))))
    in_parallel = hasattr(config, "workerinput")
    items.sort(key=lambda test: (-minutes[group(test)] if in_parallel else 0, group(test)))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    item.stash[NEXT_TEST] = nextitem


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which --no-skips forbids: {report.longrepr}"
    elif report.failed and report.when == "call":
        report.sections += [("lab logs", host.logs()) for host in item.stash.get(HOSTS_IN_USE, [])]
    return report


@pytest.fixture
def show_logs(request: pytest.FixtureRequest) -> Callable[[Host], None]:
    """Adds a host's logs to the report, should the test fail."""
    hosts: list[Host] = request.node.stash.setdefault(HOSTS_IN_USE, [])
    return hosts.append


@pytest.fixture
def labs_possible(kind: str) -> None:
    if reason := obstacle(kind):
        pytest.skip(f"no {kind} lab: {reason}")


@pytest.fixture(scope="session")
def shared() -> Iterator[dict[type, Any]]:
    """This worker's clusters. One of each class at most, since even an idle one costs CPU."""
    clusters: dict[type, Any] = {}
    yield clusters
    for cluster in clusters.values():
        cluster.down()


def lend[T: (Lab, MasterAndWorker, Masters, Plane)](variant: type[T], request: pytest.FixtureRequest) -> Iterator[T]:
    clusters, kind = request.getfixturevalue("shared"), request.getfixturevalue("kind")
    for other in [other for other, cluster in clusters.items() if cluster.kind != kind]:
        clusters.pop(other).down()
    if variant not in clusters:
        clusters[variant] = variant.up(kind)
    cluster = clusters[variant]
    request.getfixturevalue("show_logs")(cluster)
    yield cluster
    following = request.node.stash.get(NEXT_TEST, None)
    # Several hosts cost too much to keep on the chance that a later test wants them.
    if kind_of(following) == kind and (
        not isinstance(cluster, Masters) or request.fixturename in following.fixturenames
    ):
        try:
            cluster.restore()
        except (LabError, OSError) as error:
            print(f"replacing a cluster that could not be restored: {error}", file=sys.stderr)
        else:
            return
    clusters.pop(variant).down()


@pytest.fixture
def lab(request: pytest.FixtureRequest, labs_possible: None, show_logs: Callable[[Host], None]) -> Iterator[Lab]:
    """A joined, healthy master, shared with other tests and restored after each."""
    if attached := attached_lab():
        show_logs(attached)
        yield attached
        attached.restore()
    else:
        yield from lend(Lab, request)


@pytest.fixture
def plane(request: pytest.FixtureRequest, kind: str) -> Iterator[Plane]:
    """A control plane without a node, shared with other tests and restored after each."""
    yield from lend(Plane, request)


@pytest.fixture
def masters(request: pytest.FixtureRequest, labs_possible: None) -> Iterator[Masters]:
    """Three masters behind a load balancer, shared by tests in a row and restored after each."""
    yield from lend(Masters, request)


@pytest.fixture
def master_and_worker(request: pytest.FixtureRequest, labs_possible: None) -> Iterator[MasterAndWorker]:
    """The same for one master and a worker, on kubeadm_init or hyperkube."""
    yield from lend(MasterAndWorker, request)


def factory[T: Host](up: Callable[..., T], kind: str, show_logs: Callable[[Host], None]) -> Iterator[Callable[..., T]]:
    with ExitStack() as stack:

        def make(**options: Any) -> T:
            host = up(kind, **options)
            stack.callback(host.down)
            show_logs(host)
            return host

        yield make


@pytest.fixture
def new_lab(kind: str, labs_possible: None, show_logs: Callable[[Host], None]) -> Iterator[Callable[..., Lab]]:
    """Starts labs for this test alone, with the options of `Lab.up`; they are not joined unless asked."""
    yield from factory(lambda kind, **options: Lab.up(kind, **{"join": False, **options}), kind, show_logs)


@pytest.fixture
def new_masters(kind: str, labs_possible: None, show_logs: Callable[[Host], None]) -> Iterator[Callable[..., Masters]]:
    """Starts three masters for this test alone, or with `worker=True` one master and a worker."""

    def up(kind: str, *, worker: bool = False, version: str | None = None) -> Masters:
        return (MasterAndWorker if worker else Masters).up(kind, version)

    yield from factory(up, kind, show_logs)


@pytest.fixture
def bare_lab(kind: str, labs_possible: None, show_logs: Callable[[Host], None]) -> Iterator[Lab]:
    """A lab for this test alone, with no static pods and so no API: cheap, and its kubelet is stuck."""
    with up_without_control_plane(kind) as lab:
        show_logs(lab)
        yield lab


@pytest.fixture
def new_plane(kind: str, show_logs: Callable[[Host], None]) -> Iterator[Callable[..., Plane]]:
    """Starts control planes for this test alone."""
    yield from factory(Plane.up, kind, show_logs)


@pytest.fixture
def holdfast() -> Iterator[Host]:
    """This machine, for tests that need no cluster."""
    with Host() as host:
        yield host
