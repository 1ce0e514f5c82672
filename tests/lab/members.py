"""A real etcd cluster of three with TLS on one host: its static pod, and two plain processes."""

import base64
import http.client
import json
import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from lab.host import Json, Word
from lab.master import Lab
from lab.pods import cycle
from lab.waiting import LabError, wait_until

LOCK = "/holdfast/static_pod_cycle/lock"
PEERS = {"master-2": "127.0.0.2", "master-3": "127.0.0.3"}


@dataclass
class Etcd:
    lab: Lab

    def ctl(self, host: str, *arguments: Word, text: str | None = None) -> str:
        command = [*self.lab.site.etcdctl(), f"--endpoints=https://{host}:2379", *arguments]
        return self.lab.run(*command, env={"ETCDCTL_API": "3"}, input=text).stdout

    def wait_healthy(self) -> None:
        hosts = (self.lab.ip, *PEERS.values())
        wait_until(lambda: all(self.ctl(host, "put", "health", "ok") for host in hosts), "all members")

    def holder(self) -> str:
        return self.ctl(PEERS["master-2"], "get", LOCK, "--print-value-only").strip()

    def roles(self) -> list[str]:
        return self.ctl(PEERS["master-2"], "role", "list").splitlines()

    def fill(self) -> None:
        """Writes until the quota is reached."""

        def is_full() -> bool:
            try:
                self.ctl(self.lab.ip, "put", "ballast", text="x" * 1_000_000)
            except LabError as error:
                return "database space exceeded" in str(error)
            return False

        wait_until(is_full, "etcd to be full")

    def ids(self) -> list[str]:
        return [container.id for container in self.lab.containers("etcd")]

    def cycle(self, **options: Any) -> Json:
        return cycle(self.lab, "etcd", **{"stable_for": 0, **options})


def three_members(lab: Lab, own_flags: Mapping[str, object] | None = None, liveness: Json | None = None) -> Etcd:
    """Takes a lab without static pods. `own_flags`, on a kind that gives etcd flags, and `liveness` are for its pod."""
    site = replace(lab.site, members={lab.node: lab.ip, **PEERS})
    for name, ip in PEERS.items():
        # A peer's connections come from these other addresses, which its certificate must hold.
        own = site.etcd_ca.issue(name, sans=[ip, "127.0.0.1", lab.ip])
        settings = {
            **replace(site, node=name).etcd_settings(),
            **{f"{side}{kind}-file": getattr(own, kind) for side in ("", "peer-") for kind in ("cert", "key")},
            "data-dir": f"/var/lib/{name}",
            "listen-client-urls": f"https://{ip}:2379",
        }
        settings.pop("listen-metrics-urls", None)
        lab.start_unit(name, site.bin_dir / "etcd", *(f"--{flag}={value}" for flag, value in settings.items()))
    if (config := lab.path("/etc/etcd/etcd.conf")).exists():
        lines = (f"ETCD_{name.upper().replace('-', '_')}={value}\n" for name, value in site.etcd_settings().items())
        config.write_text("".join(lines))
    manifest = site.manifest("etcd")
    manifest["spec"]["containers"][0]["command"] += [f"--{flag}={value}" for flag, value in (own_flags or {}).items()]
    manifest["spec"]["containers"][0]["livenessProbe"].update(liveness or {})
    lab.write_manifest("etcd", manifest)
    Etcd(lab).wait_healthy()
    return Etcd(lab)


def raise_nospace(lab: Lab) -> None:
    """Raises the alarm that a full member would, without two gigabytes of data."""
    [status] = json.loads(lab.etcdctl("endpoint", "status", "--write-out=json"))
    alarm = {"action": "ACTIVATE", "alarm": "NOSPACE", "memberID": str(status["Status"]["header"]["member_id"])}
    with _gateway(lab) as connection:
        connection.request("POST", "/v3/maintenance/alarm", json.dumps(alarm))
        if "NOSPACE" not in (reply := connection.getresponse().read().decode()):
            raise LabError(f"etcd raised no alarm: {reply}")


def alarms(lab: Lab) -> list[str]:
    with _gateway(lab, timeout=2) as connection:
        connection.request("POST", "/v3/maintenance/alarm", json.dumps({"action": "GET"}))
        reply = connection.getresponse()
        if reply.status != http.HTTPStatus.OK:
            raise LabError(f"etcd tells no alarms: {reply.read()!r}")
        return [alarm["alarm"] for alarm in json.load(reply).get("alarms", [])]


def fill(lab: Lab, count: int, size: int) -> None:
    """Writes so many values of that size, which do not compress."""
    entry = {"key": base64.b64encode(b"ballast").decode(), "value": base64.b64encode(os.urandom(size)).decode()}
    with _gateway(lab) as connection:
        for _ in range(count):
            connection.request("POST", "/v3/kv/put", json.dumps(entry))
            if "revision" not in (reply := connection.getresponse().read().decode()):
                raise LabError(f"etcd took no write: {reply}")


@contextmanager
def _gateway(lab: Lab, timeout: float = 30) -> Iterator[http.client.HTTPSConnection]:
    authority, certificate, key = map(lab.path, lab.site.etcd_files().values())
    context = ssl.create_default_context(cafile=authority)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.load_cert_chain(certificate, key)
    with (
        lab.network(),
        closing(http.client.HTTPSConnection(lab.ip, 2379, timeout=timeout, context=context)) as connection,
    ):
        yield connection
