"""Reaching into the namespaces of another process."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from lab.waiting import LabError

# The kernel's own limit.
MOST_SYMLINKS = 40


class Namespaces:
    """Those of the process `pid`, for as long as it lives."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._identity = self._network()

    def _network(self) -> Path:
        return Path(f"/proc/{self.pid}/ns/net").readlink()

    def alive(self) -> bool:
        try:
            return self._network() == self._identity
        except OSError:
            return False

    def _require_alive(self) -> None:
        # Its number may be a process of the machine by now.
        if not self.alive():
            raise LabError("the lab is down")

    @contextmanager
    def entered(self, kind: str) -> Iterator[None]:
        """Moves this thread into the "net" namespace, or its future children into the "pid" one."""
        self._require_alive()
        with Path(f"/proc/thread-self/ns/{kind}").open() as own, Path(f"/proc/{self.pid}/ns/{kind}").open() as other:
            os.setns(other)
            try:
                yield
            finally:
                os.setns(own)

    def spawn(self, argv: list[str], cwd: Path, options: dict[str, Any]) -> subprocess.Popen[str]:
        """nsenter would fork for the PID namespace, and signals would then miss the program."""
        enter = ["/usr/bin/nsenter", f"--target={self.pid}", "--net", "--mount", "--uts", "--ipc", "--cgroup"]
        with self.entered("pid"):
            return subprocess.Popen([*enter, "/usr/bin/env", f"--chdir={cwd}", *argv], **options)

    def path(self, path: str | Path) -> Path:
        """Follows links as the lab would; left to the kernel, an absolute one would lead out of it."""
        self._require_alive()
        root = Path(f"/proc/{self.pid}/root")
        resolved, remaining, links = PurePosixPath("/"), list(PurePosixPath(path).parts), 0
        while remaining:
            part = remaining.pop(0)
            step = resolved.parent if part == ".." else resolved / part
            if step.name and (link := root / step.relative_to("/")).is_symlink():
                if (links := links + 1) > MOST_SYMLINKS:
                    raise LabError(f"{path} is a loop of links")
                remaining[:0] = link.readlink().parts
            else:
                resolved = step
        return root / resolved.relative_to("/")


def child_of(parent: int) -> int | None:
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            if f"\nPPid:\t{parent}\n" in status.read_text():
                return int(status.parent.name)
        except OSError:
            continue
    return None
