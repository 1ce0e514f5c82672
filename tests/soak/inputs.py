"""Generated manifests. Whether one is good is the kubelet's to say; `is_sound` only marks those that must succeed."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass

import yaml

from lab import IMAGE, NEXT_IMAGE
from lab.host import Json
from lab.pods import WebPod, serving

PORT = 8080
CLOSED = 8099


def _probe(**action: object) -> Json:
    return {**action, "periodSeconds": 1, "failureThreshold": 5, "timeoutSeconds": 5}


def _get(path: str, host: str | None = "127.0.0.1") -> Json:
    return _probe(httpGet={"port": PORT, "path": path, **({"host": host} if host else {})})


def _volume(**source: object) -> Json:
    return {"volumes": [{"name": "data", **source}], "mounts": [{"name": "data", "mountPath": "/data"}]}


def _block(pod: Json) -> str:
    return yaml.safe_dump(pod, sort_keys=False)


def _with_uid(pod: Json) -> str:
    return _block({**pod, "metadata": {**pod["metadata"], "uid": "0123456789abcdef"}})


# In each table, a name that ends in a question mark is one that the kubelet may not take.
PROBES: dict[str, Json] = {
    "none": {},
    "http": {"readinessProbe": _get("/")},
    "no host": {"readinessProbe": _get("/", None)},
    "tcp": {"readinessProbe": _probe(tcpSocket={"host": "127.0.0.1", "port": PORT})},
    "all three": {kind: _get("/") for kind in ("startupProbe", "livenessProbe", "readinessProbe")},
    "404?": {"readinessProbe": _get("/absent")},
    "redirect to 404?": {"readinessProbe": _get("/empty")},
    "closed port?": {"readinessProbe": _probe(tcpSocket={"host": "127.0.0.1", "port": CLOSED})},
    "bad command?": {"readinessProbe": _probe(exec={"command": ["false"]})},
    "bad liveness?": {"readinessProbe": _get("/"), "livenessProbe": _get("/absent")},
    "bad startup?": {"readinessProbe": _get("/"), "startupProbe": _get("/absent")},
    "loopback only?": {"readinessProbe": _get("/", None), "address": f"127.0.0.1:{PORT}"},
}
VOLUMES: dict[str, Json] = {
    "none": {},
    "directory": _volume(hostPath={"path": "/etc", "type": "Directory"}),
    "created": _volume(hostPath={"path": "/var/lib/web", "type": "DirectoryOrCreate"}),
    "scratch": _volume(emptyDir={}),
    "missing?": _volume(hostPath={"path": "/var/lib/absent", "type": "Directory"}),
    "wrong type?": _volume(hostPath={"path": "/etc", "type": "File"}),
}
SPELLINGS: dict[str, Callable[[Json], str]] = {
    "block": _block,
    "flow": lambda pod: yaml.safe_dump(pod, default_flow_style=True, explicit_start=True),
    "flow that starts as json?": lambda pod: yaml.safe_dump(pod, default_flow_style=True),
    "json": lambda pod: json.dumps(pod, indent="\t"),
    "windows": lambda pod: "\ufeff" + _block(pod).replace("\n", "\r\n"),
    "own uid": _with_uid,
    "tab?": lambda pod: _block(pod).replace("spec:\n", "spec:\n\t# as agreed\n"),
    "bare yes?": lambda pod: _block(pod).replace("metadata:\n", "metadata:\n  labels: {managed: yes}\n", 1),
}
IMAGES = {"same": IMAGE, "next": NEXT_IMAGE, "absent?": "localhost/ABSENT:1", "always pulled?": NEXT_IMAGE}
# What the host is like before the module runs.
STATES = ("running", "parked", "shadowed?")


@dataclass(frozen=True)
class Input:
    """With `is_respelling`, the pod that runs is the same, and only its file's text changes."""

    probe: str = "http"
    volume: str = "none"
    spelling: str = "block"
    image: str = "same"
    state: str = "running"
    is_respelling: bool = False

    @classmethod
    def draw(cls, dice: random.Random) -> "Input":
        """At most one doubtful part, so that a refusal of one does not hide the next."""
        tables = [list(table) for table in (PROBES, VOLUMES, SPELLINGS, IMAGES, STATES)]
        doubtful = dice.choice([None, None, 0, 0, 0, 1, 2, 3, 4])
        names = [[it for it in table if it.endswith("?") == (at == doubtful)] for at, table in enumerate(tables)]
        probe, volume, spelling, image, state = map(dice.choice, names)
        return cls(probe, volume, spelling, image, state, doubtful in (None, 2) and dice.choice((True, False)))

    def __str__(self) -> str:
        parts = f"probe {self.probe}, volume {self.volume}, {self.spelling}, image {self.image}, {self.state}"
        return f"[{parts}{', respelled' if self.is_respelling else ''}]"

    @property
    def is_sound(self) -> bool:
        return "?" not in str(self)

    def pod(self, web: WebPod) -> Json:
        probes, volume = dict(PROBES[self.probe]), VOLUMES[self.volume]
        script = serving(PORT, "mkdir /tmp/empty").replace(f"-p {PORT}", f"-p {probes.pop('address', PORT)}")
        pod = web.manifest(IMAGES[self.image], script, volumeMounts=volume.get("mounts", []))
        [container] = pod["spec"]["containers"]
        del container["readinessProbe"]
        container |= probes | ({"imagePullPolicy": "Always"} if self.image == "always pulled?" else {})
        pod["spec"]["volumes"] = volume.get("volumes", [])
        # So that no two parts are one object, which YAML would write as an alias.
        return dict(json.loads(json.dumps(pod)))

    def texts(self, web: WebPod) -> tuple[str, str]:
        """The manifest from before, and the new one."""
        old = (self if self.is_respelling else Input()).pod(web)
        before = _with_uid(old) if self.spelling == "own uid" else _block(old)
        return f"# before\n{before}", SPELLINGS[self.spelling](self.pod(web))
