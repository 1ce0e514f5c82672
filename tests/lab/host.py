"""Running programs, the modules, the CLI and Ansible on one host."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from lab import install
from lab.waiting import PATIENCE, SLOWDOWN, LabError

type Json = dict[str, Any]
type Word = str | int | Path
type Env = Mapping[str, str] | None

MODULES = sorted(manifest.parent.name for manifest in install.CHECKOUT.glob("modules/*/Cargo.toml"))
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Longer than any module's default timeout with its rollback, so that the module's own words are seen.
MODULE_PATIENCE = 660.0 * SLOWDOWN
PLAYBOOK_PATIENCE = 1800.0 * SLOWDOWN


class Running:
    """A module that was started and may not have ended."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.pid = process.pid

    def done(self) -> bool:
        return self.process.poll() is not None

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def result(self, timeout: float = MODULE_PATIENCE) -> Json:
        """Waits for the one JSON object that a module must print."""
        done = finish(self.process, timeout)
        with suppress(ValueError):
            if isinstance(result := json.loads(done.stdout), dict):
                return result
        raise AssertionError(f"the module did not print exactly one JSON object: {describe(done)}")


class Host:
    """This machine, with a scratch directory and an environment free of the user's settings."""

    node = "master-1"

    def __init__(self, directory: Path | None = None) -> None:
        self.dir = directory or scratch_folder()
        self.home = self.dir / "home"
        self.home.mkdir(exist_ok=True)
        self._processes: list[subprocess.Popen[str]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.down()

    def down(self) -> None:
        self.end_processes()
        shutil.rmtree(self.dir, ignore_errors=True)

    def end_processes(self) -> None:
        """Kills what `popen` started and still runs."""
        while self._processes:
            process = self._processes.pop()
            process.kill()
            process.wait()

    def kill_playbooks(self) -> None:
        """With their workers, as when the controller loses power."""
        family = [process.pid for process in self._processes if "ansible-playbook" in str(process.args)]
        for pid in family:
            with suppress(OSError):
                os.kill(pid, signal.SIGSTOP)
                for children in Path(f"/proc/{pid}/task").glob("*/children"):
                    family += map(int, children.read_text().split())
        for pid in family:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def path(self, path: str | Path) -> Path:
        """Where this process finds a file of the host."""
        return Path(path)

    @contextmanager
    def network(self) -> Iterator[None]:
        """Within it, this thread's new sockets and threads are on the host's network."""
        yield

    def logs(self) -> str:
        """What helps to understand a failed test."""
        return ""

    def popen(
        self, *argv: Word, env: Env = None, cwd: str | Path | None = None, **options: Any
    ) -> subprocess.Popen[str]:
        """Starts a program; its output is piped unless `options` say otherwise."""
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "errors": None if options.get("text") is False else "replace",
            "env": {"PATH": SYSTEM_PATH, "HOME": str(self.home), "LANG": "C.UTF-8", **(env or {})},
            **options,
        }
        process = self._spawn([str(word) for word in argv], Path(cwd or self.dir), options)
        self._processes.append(process)
        return process

    def _spawn(self, argv: list[str], cwd: Path, options: Json) -> subprocess.Popen[str]:
        return subprocess.Popen(argv, cwd=cwd, **options)

    def run(
        self,
        *argv: Word,
        check: bool = True,
        env: Env = None,
        input: str | None = None,  # noqa: A002 - subprocess's name for it
        timeout: float = PATIENCE,
        cwd: str | Path | None = None,
    ) -> subprocess.CompletedProcess[str]:
        process = self.popen(*argv, env=env, cwd=cwd, stdin=subprocess.DEVNULL if input is None else subprocess.PIPE)
        done = finish(process, timeout, input)
        with suppress(ValueError):
            self._processes.remove(process)
        done.args = [str(word) for word in argv]
        if check and done.returncode:
            raise LabError(describe(done))
        return done

    @cached_property
    def binary(self) -> Path:
        """The executable under test: $HOLDFAST_BINARY, which is relative to the checkout."""
        binary = install.CHECKOUT / os.environ.get("HOLDFAST_BINARY", "dist/holdfast")
        if not binary.is_file():
            raise LabError(f"{binary} does not exist: run `make`, or set HOLDFAST_BINARY")
        return binary

    @cached_property
    def library(self) -> Path:
        """A directory with the executable under each module's name."""
        directory = self._fresh("library")
        shutil.copy(self.binary, directory / MODULES[0])
        for name in MODULES[1:]:
            (directory / name).hardlink_to(directory / MODULES[0])
        return directory

    def _fresh(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.dir))

    def start_module(
        self, module: str, /, *, check_mode: bool = False, diff: bool = False, env: Env = None, **options: Any
    ) -> Running:
        """Calls a module as Ansible does, without Ansible."""
        arguments = self._fresh("task") / "args"
        protocol = {"_ansible_check_mode": check_mode, "_ansible_diff": diff}
        arguments.write_text(json.dumps({**options, **protocol}, default=os.fspath))
        return Running(self.popen(self.library / module, arguments, env=env))

    def module(self, module: str, /, **options: Any) -> Json:
        """The result of `start_module`, failed or not."""
        return self.start_module(module, **options).result()

    def cli(self, *arguments: Word, check: bool = False, env: Env = None) -> subprocess.CompletedProcess[str]:
        return self.run(self.binary, *arguments, check=check, env=env, timeout=MODULE_PATIENCE)

    def ansible_env(self, version: str = "newest") -> dict[str, str]:
        """Puts that Ansible on the PATH, with the modules and the roles."""
        temporary = str(self.dir / "ansible-tmp")
        return {
            "PATH": f"{install.ansible(version)}:{SYSTEM_PATH}",
            "ANSIBLE_LIBRARY": str(self.library),
            "ANSIBLE_ROLES_PATH": str(install.CHECKOUT / "roles"),
            "ANSIBLE_REMOTE_TEMP": temporary,
            "ANSIBLE_REMOTE_TMP": temporary,
            "ANSIBLE_LOCALHOST_WARNING": "false",
            "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
            "ANSIBLE_RETRY_FILES_ENABLED": "false",
            "ANSIBLE_NOCOLOR": "true",
            "PYTHONWARNINGS": "ignore:DSA is deprecated",
        }

    def ansible(self, module: str, arguments: str = "", *flags: Word, version: str = "newest", env: Env = None) -> Json:
        """The result of `ansible localhost -M LIBRARY -m MODULE -a ARGUMENTS`."""
        env = {**self.ansible_env(version), **(env or {})}
        del env["ANSIBLE_LIBRARY"]
        command: list[Word] = [install.ansible(version) / "ansible", "localhost", "-M", self.library, "-m", module]
        done = self.run(*command, "-a", arguments, *flags, check=False, env=env, timeout=MODULE_PATIENCE)
        _, arrow, printed = done.stdout.partition(" => {")
        if not arrow:
            raise AssertionError(f"Ansible printed no result: {describe(done)}")
        result, _ = json.JSONDecoder().raw_decode("{" + printed)
        return {**result, **({"failed": True} if done.returncode else {})}

    def inventory(self, version: str = "newest") -> Path:
        """This host, by a local connection, in the groups masters, nodes and etcd."""
        python = install.ansible(version) / "python"
        return self._write_inventory({self.node: f"ansible_connection=local ansible_python_interpreter={python}"})

    def _write_inventory(self, hosts: Mapping[str, str], workers: Container[str] = ()) -> Path:
        nodes = "".join(f"{name} {variables}\n" for name, variables in hosts.items())
        masters = "".join(f"{name} {variables}\n" for name, variables in hosts.items() if name not in workers)
        inventory = self._fresh("inventory") / "hosts"
        inventory.write_text(f"[masters]\n{masters}[nodes]\n{nodes}[etcd]\n{masters}")
        return inventory

    def playbook_command(
        self,
        playbook: str | Path,
        *flags: Word,
        version: str = "newest",
        extra_vars: Mapping[str, Any] | None = None,
        inventory: str | Path | None = None,
    ) -> list[Word]:
        """It needs `ansible_env`. The playbook's path is absolute or relative to the checkout."""
        return [
            install.ansible(version) / "ansible-playbook",
            f"--inventory={inventory or self.inventory(version)}",
            f"--extra-vars={json.dumps(extra_vars or {}, default=os.fspath)}",
            *flags,
            install.CHECKOUT / playbook,
        ]

    def playbook(
        self,
        playbook: str | Path,
        *flags: Word,
        version: str = "newest",
        extra_vars: Mapping[str, Any] | None = None,
        inventory: str | Path | None = None,
        env: Env = None,
        check: bool = True,
    ) -> subprocess.CompletedProcess[str]:
        return self.run(
            *self.playbook_command(playbook, *flags, version=version, extra_vars=extra_vars, inventory=inventory),
            check=check,
            env={**self.ansible_env(version), **(env or {})},
            timeout=PLAYBOOK_PATIENCE,
        )


def scratch_folder() -> Path:
    directory = Path(tempfile.mkdtemp(prefix="holdfast-lab-"))
    directory.chmod(0o755)
    return directory


def finish(process: subprocess.Popen[str], timeout: float, text: str | None = None) -> subprocess.CompletedProcess[str]:
    try:
        stdout, stderr = process.communicate(text, timeout)
    except subprocess.TimeoutExpired as expired:
        process.kill()
        process.wait()
        output = ((expired.stdout or b"") + (expired.stderr or b"")).decode(errors="replace")
        raise LabError(f"{process.args!r} still ran after {timeout:g} s:\n{output}") from None
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def describe(done: subprocess.CompletedProcess[str]) -> str:
    return f"{' '.join(done.args)} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
