"""The process outside a lab that gives it cgroups and namespaces, and removes all of it afterwards.

`keeper.py LAB_DIR BOOT_ARGUMENT...` ends the lab on SIGTERM, when the lab's systemd dies, or when a
pipe on standard input closes. So a test run that is killed outright leaves nothing behind.
"""

import os
import shutil
import signal
import stat
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
NAMESPACES = ["--net", "--mount", "--uts", "--ipc", "--cgroup", "--pid", "--fork", "--kill-child", "--mount-proc"]
# The kernel needs a moment to empty a cgroup whose processes were killed.
REMOVAL_SECONDS = 60


def is_unified() -> bool:
    return (CGROUPS / "cgroup.controllers").exists()


def parent_cgroups() -> dict[str, Path]:
    """Where the lab's groups go, by hierarchy; cgroup v2 has the empty name."""
    if is_unified():
        # A v2 group with processes in it, as ours is, cannot pass controllers down.
        return {"": CGROUPS}
    parents = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, hierarchy, own = line.split(":", 2)
        mount = CGROUPS / hierarchy.removeprefix("name=")
        if hierarchy and mount.is_dir():
            parents[hierarchy] = mount / own[1:] if (mount / own[1:]).is_dir() else mount
    return parents


def _create(group: Path) -> None:
    group.mkdir()
    if not is_unified():
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if (group / setting).exists():
                (group / setting).write_text((group.parent / setting).read_text())


def _remove(groups: list[Path]) -> None:
    deadline = time.monotonic() + REMOVAL_SECONDS
    while any(group.exists() for group in groups) and time.monotonic() < deadline:
        for group in groups:
            for folder, _, _ in os.walk(group, topdown=False):
                with suppress(OSError):
                    # A process in a frozen group dies only once it is thawed.
                    if (freezer := Path(folder, "freezer.state")).exists():
                        freezer.write_text("THAWED")
                    Path(folder).rmdir()
        time.sleep(0.05)


def _stop_when_stdin_closes() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def main(folder: Path, arguments: list[str]) -> None:
    parents = parent_cgroups()
    groups = [parent / folder.name for parent in parents.values()]
    endings = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD}
    signal.pthread_sigmask(signal.SIG_BLOCK, endings)

    def enter_groups() -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, endings)
        for group in groups:
            (group / "cgroup.procs").write_text("0")

    try:
        for group in groups:
            _create(group)
        boot = [str(Path(__file__).with_name("boot.sh")), str(folder), *arguments, *filter(None, parents)]
        argv = ["setpriv", "--pdeathsig=KILL", "unshare", *NAMESPACES, *boot]
        with subprocess.Popen(argv, stdin=subprocess.DEVNULL, preexec_fn=enter_groups) as unshare:  # noqa: PLW1509
            (folder / "unshare.pid").write_text(str(unshare.pid))
            if stat.S_ISFIFO(os.fstat(0).st_mode):
                threading.Thread(target=_stop_when_stdin_closes, daemon=True).start()
            signal.sigwait(endings)
            unshare.kill()
    finally:
        _remove(groups)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
