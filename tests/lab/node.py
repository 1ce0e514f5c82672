"""A running host in private namespaces: its processes, units, manifests, containers and health."""

import dataclasses
import json
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from lab import images, seed
from lab.cluster import PROBE_SECONDS, Cluster
from lab.host import Json, Word
from lab.manifests import GRACE_SECONDS
from lab.namespaces import Namespaces, child_of
from lab.runtimes import Container, Containerd, Docker
from lab.topology import Site
from lab.waiting import PATIENCE, LabError, wait_until

LOG_LINES = 25


def read_site(directory: Path) -> Site:
    if not (directory / "unshare.pid").exists():
        raise LabError(f"no lab runs in {directory}")
    return Site(**json.loads((directory / "site.json").read_text()))


class Node(Cluster):
    # After a clean restart, the mirror pod is this far behind at most. Waiting longer costs more than a repair.
    settling_seconds = 8

    def __init__(self, directory: Path, owner: subprocess.Popen[bytes] | None = None) -> None:
        super().__init__(directory, read_site(directory))
        if not self.site.is_master:
            self.layout = dataclasses.replace(self.layout, pods={}, containers={}, files={})
        self._keeper = owner
        init = child_of(int((directory / "unshare.pid").read_text() or -1))
        if init is None:
            raise LabError(f"the lab in {directory} has no first process")
        self.namespaces = Namespaces(init)
        self.runtime = Docker(self.path) if self.layout.runtime_unit == "docker" else Containerd(self.path, self.run)

    def down(self) -> None:
        self.end_processes()
        with suppress(FileNotFoundError, ProcessLookupError):
            os.kill(int((self.dir / "keeper.pid").read_text()), signal.SIGTERM)
        if self._keeper and self._keeper.returncode is None:
            self._keeper.communicate()
        wait_until(lambda: not self.dir.exists(), "the lab to be removed")

    def _spawn(self, argv: list[str], cwd: Path, options: Json) -> subprocess.Popen[str]:
        return self.namespaces.spawn(argv, cwd, options)

    def path(self, path: str | Path) -> Path:
        """Links are followed. For a link itself, use `path(directory) / name`."""
        return self.namespaces.path(path)

    @contextmanager
    def network(self) -> Iterator[None]:
        with self.namespaces.entered("net"):
            yield

    def pids(self, component: str) -> list[int]:
        """Read from /proc, so it works while the runtime is down. Also knows "kubelet" and "runtime"."""
        found = []
        for process in self.path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self.site.is_process_of(component, (process / "cmdline").read_text(errors="replace").split("\0")):
                    in_container = (process / "ns/pid").readlink() != (process.parent / "1/ns/pid").readlink()
                    if in_container == (component in self.layout.pods):
                        found.append(int(process.name))
        return sorted(found)

    def kill(self, *programs: str) -> None:
        """Kills this host's processes of these programs or modules."""
        for process in self.path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                name = Path((process / "cmdline").read_text(errors="replace").partition("\0")[0]).name
                if name.removeprefix("AnsiballZ_") in programs:
                    self.run("sh", "-c", f"kill -KILL {process.name}", check=False)

    def systemctl(self, *arguments: Word, check: bool = True) -> str:
        return self.run("systemctl", "--no-pager", *arguments, check=check).stdout

    def journal(self, unit: str, lines: int | None = None) -> str:
        return self.run(
            "journalctl", "--no-pager", "--output=cat", f"--unit={unit}", f"--lines={lines or 'all'}"
        ).stdout

    def start_unit(self, name: str, *argv: Word) -> None:
        """Runs a program as a service until the lab is restored."""
        script = self._fresh("unit") / name
        script.write_text(f"exec {shlex.join(map(str, argv))}\n")
        self.path(f"{seed.UNIT_DIR}/{name}.service").write_text(seed.service(f"/bin/sh {script}", "TimeoutStopSec=5"))
        self.systemctl("daemon-reload")
        self.systemctl("restart", name)

    def start_kubelet(self) -> None:
        """Starts or restarts it, without waiting for it to bootstrap."""
        self.systemctl("restart", "--no-block", self.layout.kubelet_unit)

    def power_off(self) -> None:
        """The kubelet and every container end at once. `start_kubelet` is the boot."""
        self.systemctl("stop", self.layout.kubelet_unit)
        self.runtime.kill_all()
        wait_until(lambda: not self.containers(), "the containers to end")

    def edit(self, path: str, old: str, new: str) -> None:
        text = self.path(path).read_text()
        if old not in text:
            raise LabError(f"{path} does not hold {old!r}")
        self.path(path).write_text(text.replace(old, new))

    def add_flags(self, component: str, *flags: str) -> None:
        manifest = self.read_manifest(component)
        manifest["spec"]["containers"][0]["command"] += flags
        self.write_manifest(component, manifest)

    def configure_kubelet(self, settings: Mapping[str, Any]) -> None:
        config = self.path(self.layout.kubelet_config)
        config.write_text(yaml.safe_dump({**yaml.safe_load(config.read_text()), **settings}))
        self.systemctl("stop", self.layout.kubelet_unit)
        self.start_kubelet()

    def wipe_certificates(self) -> None:
        """Removes the kubelet's certificates and kubeconfig. A running kubelet notices only when restarted."""
        for file in [*self.path(self.layout.cert_dir).iterdir(), self.path(self.layout.node_kubeconfig)]:
            file.unlink(missing_ok=True)

    def manifest_path(self, name: str) -> str:
        """The path, inside the lab, of a component's manifest or of the file with this name."""
        return f"{self.layout.manifest_dir}/{self.layout.files.get(name, name)}"

    def manifest(self, name: str) -> Path:
        return self.path(self.manifest_path(name))

    def read_manifest(self, name: str) -> Json:
        return dict(yaml.safe_load(self.manifest(name).read_text()))

    def write_manifest(self, name: str, content: str | bytes | Json) -> None:
        text = yaml.safe_dump(content, sort_keys=False) if isinstance(content, dict) else content
        staged = self.path(self.layout.manifest_dir).with_name(".staged")
        staged.write_bytes(text.encode() if isinstance(text, str) else text)
        try:
            staged.rename(self.manifest(name))
        except OSError:  # The test has mounted something on the directory.
            shutil.move(staged, self.manifest(name))

    @contextmanager
    def signer_held_back(self) -> Iterator[None]:
        """Adds its manifest once the API is up: without one it exits, and would start life crash-looping."""
        if not self.site.is_master:
            yield
            return
        text = self.manifest("controllers").read_text()
        self.manifest("controllers").unlink()
        yield
        self.wait_api()
        self.write_manifest("controllers", text)

    def containers(self, name: str | None = None, *, running: bool = True) -> list[Container]:
        """Those of a component or with this name, oldest first; `running=False` includes the others."""
        wanted = self.layout.containers.get(name or "", name)
        return [c for c in self.runtime.containers() if wanted in (None, c.name) and (c.running or not running)]

    def stop_container(self, container: str, grace: int = GRACE_SECONDS) -> None:
        self.runtime.stop(container, grace)

    def remove_container(self, container: str) -> None:
        self.runtime.remove(container)

    def remove_image(self, name: str) -> None:
        if name in self.runtime.images():
            self.runtime.remove_image(name)

    def load_images(self) -> None:
        def present() -> bool:
            return {images.IMAGE, images.NEXT_IMAGE} <= self.runtime.images()

        if not wait_until(lambda: [present()], "the runtime")[0]:
            self.runtime.load(images.archive(images.IMAGE, images.NEXT_IMAGE))
            wait_until(present, "the images")

    def next_image(self, component: str) -> str:
        """Another image, present on the host, in which the component runs as well."""
        return images.NEXT_IMAGE

    def start_registry(self) -> images.Registry:
        """Serves an image that the runtime does not have, until the lab is restored."""
        registry, directory = images.Registry(), self._fresh("registry")
        (directory / "htpasswd").write_text(registry.htpasswd())
        config = {
            "version": 0.1,
            "storage": {"inmemory": {}},
            "http": {"addr": registry.host},
            "auth": {"htpasswd": {"realm": "lab", "path": str(directory / "htpasswd")}},
        }
        (directory / "config.yml").write_text(yaml.safe_dump(config))
        self.start_unit("registry", "docker-registry", "serve", directory / "config.yml")
        with self.network():
            wait_until(registry.push, "the registry")
        self.remove_image(registry.image)
        return registry

    def join(self) -> None:
        """Approves whatever is pending until the node is healthy."""

        def joined() -> bool:
            for csr in self.csrs():
                if not csr["status"].get("conditions"):
                    self.approve(csr["metadata"]["name"])
            return self.kubelet_answers()

        self.wait_api()
        self.grant_rights()
        wait_until(joined, "the kubelet to join")
        self.settle()

    def settle(self) -> None:
        """Restarts the kubelet, which after a start without the API takes a minute or more to report its pods."""
        self.systemctl("enable", "--runtime", self.layout.kubelet_unit)
        self.systemctl("restart", self.layout.kubelet_unit)
        self.wait_healthy()

    def kubelet_answers(self) -> bool:
        return self.request("GET", f"/api/v1/nodes/{self.node}/proxy/healthz", timeout=PROBE_SECONDS) == "ok"

    def _kubelet_awaits_its_sources(self) -> bool:
        """One of 1.34 never starts a manifest that changes before it has the API's pods, for a second after its start.

        Its first housekeeping, which waits for them, adds a metric. Older kubelets have neither the fault nor these.
        """
        metrics = self.request("GET", f"/api/v1/nodes/{self.node}/proxy/metrics", timeout=PROBE_SECONDS)
        return "kubelet_mirror_pods" in metrics and "kubelet_desired_pods{" not in metrics

    def ailment(self) -> str | None:
        """The first thing that is wrong with this host."""
        try:
            running = self.containers()
            if not self.api_ready() or (self.site.is_master and not self.signer_ready()) or not self.kubelet_answers():
                return "the API, the signer or the kubelet does not answer"
            if not _is_ready(self.get(f"/api/v1/nodes/{self.node}")):
                return "the node is not Ready"
            for component in self.layout.pods:
                ids = [c.id for c in running if c.name == self.layout.container_name(component)]
                pod = self.get(f"/api/v1/namespaces/kube-system/pods/{self.layout.pod_name(component)}-{self.node}")
                reported = [
                    s.get("containerID", "").rpartition("/")[2] for s in pod["status"].get("containerStatuses", [])
                ]
                if not _is_ready(pod) or ids != reported:
                    return f"{component} runs as {ids}, and its mirror pod is not Ready with that: {reported}"
            if self._kubelet_awaits_its_sources():
                return "the kubelet has only just started"
        except (LabError, OSError) as error:
            return str(error)
        return None

    def wait_healthy(self, timeout: float = PATIENCE) -> None:
        def healthy() -> bool:
            if ailment := self.ailment():
                raise LabError(ailment)
            return True

        wait_until(healthy, f"{self.node} to be healthy", timeout, interval=0.5)

    def logs(self) -> str:
        if not self.namespaces.alive():
            return "the lab is down"
        sections = {"console": (self.dir / "console.log").read_text(errors="replace")}
        with suppress(LabError):
            for unit in (*self.site.units, self.layout.kubelet_unit):
                sections[unit] = self.journal(unit, LOG_LINES)
        pod_logs = self.path("/var/log/pods")
        for link in sorted(pod_logs.glob("**/*.log")):
            with suppress(OSError):
                name = link.relative_to(pod_logs)
                sections[str(name)] = self.path(f"/var/log/pods/{name}").read_text(errors="replace")
        return "\n".join(
            f"--- {self.node} {name}\n" + "\n".join(line[:600] for line in text.splitlines()[-LOG_LINES:])
            for name, text in sections.items()
        )


def _is_ready(thing: Json) -> bool:
    return any(c["type"] == "Ready" and c["status"] == "True" for c in thing["status"].get("conditions", []))
