"""Killing, freezing and cutting off the parts of a master, and the module at work on it."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lab import Lab, LabError, Running
from soak.plan import Fault

KUBELET_PORT = 10250


def prepare(lab: Lab) -> None:
    """Routing rules apply to the host's own addresses only once the local table no longer comes first."""
    lab.run("ip", "rule", "add", "preference", 100, "lookup", "local")
    lab.run("ip", "rule", "delete", "preference", 0)


@contextmanager
def on_master(lab: Lab, fault: Fault) -> Iterator[bool]:
    """Yields whether there was anything to strike."""
    if fault.action == "cut":
        with _socket_hidden(lab) if fault.target == "runtime" else _port_unreachable(lab, fault.target):
            yield True
        return
    struck = False
    with suppress(LabError):
        lab.signal(fault.target, signal.SIGKILL if fault.action == "kill" else signal.SIGSTOP)
        struck = True
    try:
        yield struck
    finally:
        if fault.action == "freeze":
            lab.thaw(fault.target)


@contextmanager
def on_module(module: Running, fault: Fault) -> Iterator[bool]:
    """To cut a module off is to hang up on it, as a dropped SSH connection does."""
    struck = not module.done()
    module.signal({"kill": signal.SIGKILL, "freeze": signal.SIGSTOP, "cut": signal.SIGHUP}[fault.action])
    try:
        yield struck
    finally:
        module.signal(signal.SIGCONT)


@contextmanager
def _port_unreachable(lab: Lab, target: str) -> Iterator[None]:
    port = KUBELET_PORT if target == "kubelet" else lab.site.port(target)
    rule = ("preference", "10", "ipproto", "tcp", "dport", str(port), "unreachable")
    lab.run("ip", "rule", "add", *rule)
    try:
        yield
    finally:
        lab.run("ip", "rule", "delete", *rule)


@contextmanager
def _socket_hidden(lab: Lab) -> Iterator[None]:
    """Connections that are open stay open."""
    socket = lab.path(lab.layout.runtime_socket)
    hidden = socket.rename(socket.with_suffix(".hidden"))
    try:
        yield
    finally:
        if socket.exists():
            hidden.unlink()
        else:
            hidden.rename(socket)
