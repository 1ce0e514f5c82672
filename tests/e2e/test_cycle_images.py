"""Every image is present before anything stops, pulled from a real registry if need be."""

import base64
import json

import pytest

from lab import wait_until
from lab.pods import WebPod, failed, snapshot, succeeded

pytestmark = pytest.mark.minutes(0.7)

KUBELET_CREDENTIALS = {"kubeadm": "/var/lib/kubelet/config.json", "openshift3": "/var/lib/origin/.docker/config.json"}


def test_images_are_pulled_first_and_a_missing_one_stops_nothing(bare_lab, tmp_path):
    lab, web = bare_lab, WebPod(bare_lab).deploy()
    registry = lab.start_registry()
    absent = registry.image.replace(":3", ":404")
    right, wrong = tmp_path / "right.json", tmp_path / "wrong.json"
    right.write_text(registry.auth_json)
    wrong.write_text(json.dumps({"auths": {registry.host: {"auth": base64.b64encode(b"puller:guess").decode()}}}))
    new = web.text(registry.image)
    before = snapshot(lab)

    failed(web.cycle(content=new), "image_unavailable", registry.image, "no credentials")
    failed(web.cycle(content=new, auth_file=wrong), "image_unavailable", str(wrong))
    failed(web.cycle(content=new, auth_file=tmp_path / "none.json"), "image_unavailable", "none.json")
    failed(web.cycle(content=web.text(absent), auth_file=right), "image_unavailable", absent)
    failed(web.cycle(name="all", state="stopped", extra_images=[absent], auth_file=right), "image_unavailable", absent)
    succeeded(web.cycle(state="started", extra_images=[registry.image], auth_file=right, check_mode=True))
    assert registry.image not in lab.runtime.images()
    for changed in (True, False):
        succeeded(web.cycle(state="started", extra_images=[registry.image], auth_file=right), changed=changed)
        assert registry.image in lab.runtime.images()
    assert snapshot(lab) == before

    lab.remove_image(registry.image)
    credentials = lab.path(KUBELET_CREDENTIALS[lab.kind])
    credentials.parent.mkdir(exist_ok=True)
    credentials.write_text(registry.auth_json)
    result = succeeded(web.cycle(content=new))
    assert web.answer() == "3"
    assert registry.password not in json.dumps(result)

    # The kubelet would stop this pod for good: it must reach the registry to start it again.
    lab.systemctl("stop", "registry")
    before = snapshot(lab)
    always = web.text(registry.image, imagePullPolicy="Always")
    failed(web.cycle(content=always, pull_timeout=3), "image_unavailable", "imagePullPolicy Always")
    assert snapshot(lab) == before


def test_a_missing_sandbox_image_stops_nothing(bare_lab):
    lab, web = bare_lab, WebPod(bare_lab).deploy()
    absent = "127.0.0.1:5000/pause:next"
    if lab.kind == "kubeadm":
        unit, settings = "containerd", lab.path("/etc/containerd/config.toml")
    else:
        unit, settings = "origin-node", lab.path("/etc/systemd/system/origin-node.service")
    settings.write_text(settings.read_text().replace("localhost/base:1", absent))
    lab.systemctl("daemon-reload")
    lab.systemctl("restart", unit)
    old = wait_until(web.ids, "the runtime")

    failed(web.cycle(state="stopped", pull_timeout=1), "image_unavailable", absent)

    assert web.file.exists() and web.ids() == old
