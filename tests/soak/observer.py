"""Watches a master from outside, through /proc and the file system, and by the word of its kubelet and its etcd."""

import http.client
import threading
import time
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography import x509

from lab import Lab, LabError, csrs, members, wait_until, workloads
from lab.pods import WebPod

INTERVAL = 0.2
PROBE_SECONDS = 1.5
# For the kubelet to act on what a rescan or a probe has found.
RESCAN_MARGIN = 6


@dataclass(frozen=True)
class Sample:
    """`value` was true at some moment between the two times."""

    asked: float
    answered: float
    value: Any


@contextmanager
def watching(**questions: Callable[[], Any]) -> Iterator[dict[str, list[Sample]]]:
    """Asks each question over and over, in a thread of its own, so that one that hangs holds up no other."""
    stop = threading.Event()
    samples: dict[str, list[Sample]] = {name: [] for name in questions}

    def ask(name: str) -> None:
        while True:
            asked = time.monotonic()
            value = questions[name]()
            samples[name].append(Sample(asked, time.monotonic(), value))
            if stop.wait(INTERVAL):
                return

    with ThreadPoolExecutor(len(questions)) as pool:
        threads = [pool.submit(ask, name) for name in questions]
        try:
            yield samples
        finally:
            stop.set()
    for thread in threads:
        thread.result()


def answers(lab: Lab, path: str, address: tuple[str, int] | None = None) -> bool:
    try:
        lab.request("GET", path, timeout=PROBE_SECONDS, address=address)
    except (LabError, OSError):
        return False
    return True


def api_usable(lab: Lab) -> bool:
    return answers(lab, "/api/v1/namespaces/kube-system") and etcd_takes_writes(lab)


def etcd_takes_writes(lab: Lab) -> bool:
    """The question goes through consensus."""
    try:
        return not members.alarms(lab)
    except (LabError, OSError, http.client.HTTPException):
        return False


def kubelet_objects(lab: Lab, web: WebPod, rescan: float) -> str | None:
    """Why the kubelet does not stand by the pod that runs now. It must call it Ready, and keep it through a rescan."""
    ids, until = web.ids(), time.monotonic() + rescan + RESCAN_MARGIN

    def is_ready() -> bool:
        pod = lab.get(f"/api/v1/namespaces/kube-system/pods/{web.name}-{lab.node}")
        reported = [it.get("containerID", "").rpartition("/")[2] for it in pod["status"].get("containerStatuses", [])]
        return workloads.is_ready(pod) and reported == ids

    if len(ids) != 1:
        return f"it runs as {ids}"
    try:
        wait_until(lambda: web.ids() != ids or (time.monotonic() > until and is_ready()), "Ready", interval=1)
    except LabError:
        return "the kubelet never called it Ready"
    return None if web.ids() == ids else "the kubelet ended it"


def kubelet_reachable(lab: Lab) -> bool:
    return answers(lab, f"/api/v1/nodes/{lab.node}/proxy/healthz")


def serving(lab: Lab, component: str) -> list[tuple[int, str]]:
    """The component's processes with their images' tags, if it passes its health check."""
    if component == "etcd":
        try:
            connection = http.client.HTTPConnection("127.0.0.1", lab.site.port("metrics"), timeout=PROBE_SECONDS)
            with lab.network(), closing(connection):
                connection.request("GET", "/health")
                healthy = connection.getresponse().status == http.HTTPStatus.OK
        except (OSError, http.client.HTTPException):
            healthy = False
    elif component == "api":
        healthy = answers(lab, "/readyz", (lab.ip, lab.port))
    else:
        try:
            healthy = lab.signer_ready()
        except (LabError, OSError, http.client.HTTPException):
            healthy = False
    return processes(lab, component) if healthy else []


def processes(lab: Lab, component: str) -> list[tuple[int, str]]:
    found = []
    for pid in lab.pids(component):
        try:
            environment = lab.path(f"/proc/{pid}/environ").read_text().split("\0")
        except OSError:
            continue
        found += [(pid, setting.removeprefix("IMAGE=")) for setting in environment if setting.startswith("IMAGE=")]
    return found


def manifests(lab: Lab, known: Iterable[str]) -> dict[str, bytes | None]:
    """Each known manifest, watched or parked, and any other file that the kubelet would read."""
    watched, parked = lab.path(lab.layout.manifest_dir), lab.path(f"{lab.layout.manifest_dir}.parked")
    names = set(known)
    names |= {file.name for file in watched.iterdir() if not file.name.startswith(".")}
    # A file that is being moved either way is caught by one of the three looks.
    return {name: _read(watched / name) or _read(parked / name) or _read(watched / name) for name in names}


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, ProcessLookupError):
        return None


def approvals(lab: Lab) -> dict[str, str]:
    """The subject of each CSR that is no longer pending."""
    return {
        csr["metadata"]["name"]: x509.load_pem_x509_csr(b64decode(csr["spec"]["request"])).subject.rfc4514_string()
        for csr in lab.csrs()
        if csrs.state(csr) != "Pending"
    }


def processes_of(lab: Lab, program: str) -> bool:
    return any((_read(name) or b"").strip() == program.encode() for name in lab.path("/proc").glob("[0-9]*/comm"))
