"""Installs what the tests need into .cache, and nothing anywhere else.

Run as a script it needs only the standard library: `python3 tests/lab/install.py [PART...]`.
"""

from __future__ import annotations

import argparse
import fcntl
import os
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = (CHECKOUT / ".cache").resolve()
REQUIREMENTS = CHECKOUT / "tests" / "requirements.txt"

DEVELOPMENT_PYTHON = "python=3.13"
KUBERNETES = {"kubeadm": "1.34.3", "openshift3": "1.17.5"}
ETCD = "etcd=3.4.16"
# What the upgrade tests start from.
PREVIOUS_KUBERNETES = "1.33.4"
HYPERKUBE, HYPERKUBE_ETCD = "1.9.8", "etcd=3.2.21"
ETCD_SUITE, ETCD_DEBS = "trixie", ["etcd-client", "etcd-server"]
PYTHON2_LIBRARIES = ["Jinja2==2.11.3", "MarkupSafe==1.1.1", "PyYAML==5.4.1", "cryptography==3.3.2"]
OLD_ANSIBLE = {
    "2.9": ("python=3.8", ["ansible==2.9.27", "Jinja2==3.0.3", "MarkupSafe==2.1.5", "PyYAML==6.0.2"]),
    "2.7": ("python=2.7", ["ansible==2.7.18", *PYTHON2_LIBRARIES]),
    "2.4": ("python=2.7", ["ansible==2.4.6.0", *PYTHON2_LIBRARIES]),
}
ANSIBLE_VERSIONS = ("newest", *OLD_ANSIBLE)

# The distribution's own builds, so their versions are its choice.
DEBS = [
    "busybox-static",
    "containerd",
    "dnsmasq-base",
    "docker-registry",
    "docker.io",
    "haproxy",
    "openssh-server",
    "runc",
    "sudo",
    "tinyproxy-bin",
]
DEBS_IF_MISSING = ["iproute2", "openssh-client", "systemd"]

# Runs in the environment that has py-rattler; the arguments are a prefix, a cache and specs.
RATTLER_SCRIPT = """
import asyncio, os, pathlib, sys, rattler
async def main(prefix, cache, *specs):
    records = await rattler.solve(
        ["conda-forge"], specs, gateway=rattler.Gateway(cache_dir=pathlib.Path(cache, "index")),
        virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=pathlib.Path(cache, "packages"), show_progress=False)
asyncio.run(main(*sys.argv[1:]))
os._exit(0)  # The library's threads can crash an interpreter that is shutting down.
"""


class InstallError(Exception):
    """A download or an installer failed."""


def say(text: str) -> None:
    print(f"lab: {text}", file=sys.stderr, flush=True)


def _run(*argv: str | Path, cwd: Path | None = None, check: bool = True) -> str:
    words = [str(word) for word in argv]
    env = {**os.environ, "LC_ALL": "C.UTF-8"}
    done = subprocess.run(words, cwd=cwd, env=env, text=True, capture_output=True, check=False)
    if check and done.returncode:
        raise InstallError(f"{words[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return done.stdout


@contextmanager
def _locked(name: str) -> Iterator[None]:
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with (CACHE / "locks" / name).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _ensure(name: str, pins: Sequence[str], build: Callable[[Path], None], *, keep: bool = False) -> Path:
    """Builds .cache/NAME unless it was built from these pins; `keep` updates it in place."""
    folder = CACHE / name
    stamp = folder / ".installed"
    wanted = "\n".join(pins)

    def current() -> bool:
        return stamp.exists() and stamp.read_text() == wanted

    if not current():
        with _locked(name):
            if not current():
                say(f"installing .cache/{name}")
                if not keep:
                    shutil.rmtree(folder, ignore_errors=True)
                build(folder)
                stamp.write_text(wanted)
    return folder


def _pip(prefix: Path, *arguments: str | Path) -> None:
    _run(prefix / "bin" / "python", "-m", "pip", "install", "--no-cache-dir", "--no-compile", *arguments)


def _rattler() -> Path:
    pins = [line for line in REQUIREMENTS.read_text().splitlines() if line.startswith("py-rattler")]

    def build(folder: Path) -> None:
        try:
            _run(sys.executable, "-m", "venv", folder)
        except InstallError:
            # Debian ships Python without the means to put pip into an environment.
            sudo = [] if os.geteuid() == 0 else ["sudo"]
            say(f"installing the system package python3-venv{' with sudo' if sudo else ''}")
            _run(*sudo, "apt-get", "update", check=False)
            _run(*sudo, "apt-get", "install", "--yes", "python3-venv")
            _run(sys.executable, "-m", "venv", "--clear", folder)
        _pip(folder, *pins)

    return _ensure("rattler", pins, build)


def _conda(prefix: Path, *specs: str) -> None:
    _run(_rattler() / "bin" / "python", "-c", RATTLER_SCRIPT, prefix, CACHE / "conda", *specs)


def venv() -> Path:
    """The environment with pytest, the linters and the newest ansible-core."""

    def build(folder: Path) -> None:
        _conda(folder, DEVELOPMENT_PYTHON, "pip")
        _pip(folder, "--requirement", REQUIREMENTS)

    return _ensure("venv", [DEVELOPMENT_PYTHON, REQUIREMENTS.read_text()], build, keep=True)


def ansible(version: str) -> Path:
    """The folder with this Ansible's commands, and a `python` that suits it."""
    if version == "newest":
        return venv() / "bin"
    python, pins = OLD_ANSIBLE[version]

    def build(folder: Path) -> None:
        _conda(folder, python, "pip")
        _pip(folder, "--prefer-binary", *pins)

    return _ensure(f"ansible-{version}", [python, *pins], build) / "bin"


def kubernetes(kind: str) -> Path:
    """The folder with this kind's Kubernetes programs, etcd and etcdctl."""
    return kubernetes_release(KUBERNETES[kind])


def kubernetes_release(version: str) -> Path:
    """The same by version. kubeadm and the scheduler are among the programs."""
    pins = [f"kubernetes-server={version}", f"kubernetes-client={version}", ETCD]
    return _ensure(f"kubernetes-{version}", pins, lambda folder: _conda(folder, *pins)) / "bin"


def hyperkube() -> Path:
    """The directory with hyperkube, its links, and the etcd of its time."""
    pins = [f"kubernetes={HYPERKUBE}", HYPERKUBE_ETCD]
    return _ensure(f"kubernetes-{HYPERKUBE}", pins, lambda folder: _conda(folder, *pins)) / "bin"


def debian_etcd() -> Path:
    """The directory with Debian 13's etcd, etcdctl and etcdutl: kubeadm's probes need 3.5, which conda-forge lacks."""

    def build(folder: Path) -> None:
        work = folder / "apt"
        apt = _private_apt(work)
        _run(*apt, "update", check=False)
        _run(*apt, "download", "debian-archive-keyring", cwd=work)
        _run("dpkg", "--extract", next(work.glob("*.deb")), work)
        # Ubuntu has no mirror of Debian among its sources.
        mirrors = _run(*apt, "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian").split()
        mirror = next(iter(mirrors), "http://deb.debian.org/debian")
        keyring = work / "usr/share/keyrings/debian-archive-keyring.gpg"
        (work / "sources.list").write_text(f"deb [signed-by={keyring}] {mirror} {ETCD_SUITE} main\n")
        apt += [f"-oDir::Etc::SourceList={work}/sources.list", "-oDir::Etc::SourceParts=-", "-oAPT::Default-Release="]
        _run(*apt, "update")
        _run(*apt, "download", *(f"{name}/{ETCD_SUITE}" for name in ETCD_DEBS), cwd=work)
        for deb in work.glob("etcd-*.deb"):
            _run("dpkg", "--extract", deb, folder)
        shutil.rmtree(work)

    return _ensure("etcd-debian", [ETCD_SUITE, *ETCD_DEBS], build) / "usr" / "bin"


def kubeadm_init() -> Path:
    debian_etcd()
    return kubernetes("kubeadm")


def benchmark_peers() -> Path:
    """The kubernetes.core collection and the Python client that it needs. Only the benchmarks use them."""
    collections, client = "ansible==15.0.0", "kubernetes==37.0.3"

    def build(folder: Path) -> None:
        _pip(venv(), "--target", folder, client)
        _run(venv() / "bin" / "python", "-m", "pip", "download", "--no-deps", "--dest", folder, collections)
        [wheel] = folder.glob("ansible-*.whl")
        with zipfile.ZipFile(wheel) as archive:
            wanted = [name for name in archive.namelist() if name.startswith("ansible_collections/kubernetes/core/")]
            archive.extractall(folder, wanted)
        wheel.unlink()

    return _ensure("benchmark-peers", [DEVELOPMENT_PYTHON, collections, client], build)


def _private_apt(work: Path) -> list[str]:
    """Package lists of its own need no root, and leave the system's alone."""
    if not shutil.which("apt-get"):
        raise InstallError("the lab takes its container runtimes from Debian or Ubuntu, and found no apt-get")
    (work / "lists" / "partial").mkdir(parents=True)
    options = [f"Dir::State::Lists={work}/lists", f"Dir::Cache={work}", "Debug::NoLocking=1"]
    return ["apt-get", *(f"-o{option}" for option in options)]


def _unpack_debs(folder: Path) -> None:
    work = folder / "apt"
    apt = _private_apt(work)
    _run(*apt, "update", check=False)  # A dead third-party source must not stop us.
    plan = _run(*apt, "--simulate", "--no-install-recommends", "install", *DEBS, *DEBS_IF_MISSING)
    missing = re.findall(r"^Inst (\S+) \(", plan, re.MULTILINE)
    _run(*apt, "download", *sorted({*DEBS, *missing}), cwd=work)
    tree = work / "tree"
    for deb in work.glob("*.deb"):
        _run("dpkg", "--extract", deb, tree)
    (tree / "usr").rename(folder / "usr")
    for name in ("bin", "sbin", "lib"):
        if (tree / name).is_dir():
            _run("cp", "--archive", "--no-clobber", tree / name, folder / "usr", check=False)
    shutil.rmtree(work)


def debs() -> Path:
    """The unpacked packages' /usr, which a lab lays over its own."""
    return _ensure("debs", DEBS + DEBS_IF_MISSING, _unpack_debs) / "usr"


def tool(name: str) -> Path:
    """A program from the cache that runs inside and outside a lab."""
    if name in ("etcd", "etcdctl", "kubectl"):
        return kubernetes("kubeadm") / name
    usr = debs()
    program = next((path for path in (usr / "bin" / name, usr / "sbin" / name) if path.exists()), None)
    if program is None:
        raise InstallError(f"no package in .cache/debs holds {name}")
    if name == "busybox":
        return program
    launcher = usr.parent / "launchers" / name
    with _locked("launchers"):
        if not launcher.exists():
            launcher.parent.mkdir(exist_ok=True)
            libraries = ":".join(str(path) for path in usr.glob("lib/*-linux-gnu"))
            launcher.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH="{libraries}" exec "{program}" "$@"\n')
            launcher.chmod(0o755)
    return launcher


PARTS: dict[str, Callable[[], Path]] = {
    "venv": venv,
    "debs": debs,
    "kubeadm_init": kubeadm_init,
    "kubespray": kubeadm_init,
    "hyperkube": hyperkube,
    "previous": partial(kubernetes_release, PREVIOUS_KUBERNETES),
    **{kind: partial(kubernetes, kind) for kind in KUBERNETES},
    **{f"ansible-{version}": partial(ansible, version) for version in OLD_ANSIBLE},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    try:
        with ThreadPoolExecutor(max_workers=4) as pool:
            list(pool.map(lambda part: PARTS[part](), parts))
    except InstallError as error:
        sys.exit(f"lab: {error}")


if __name__ == "__main__":
    main()
