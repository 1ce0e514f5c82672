"""The executable under the name of openshift-ansible's master-restart script."""

import pytest

from lab.pods import WebPod, succeeded

pytestmark = [pytest.mark.kinds("openshift3"), pytest.mark.minutes(0.5)]


def test_it_waits_for_the_component_and_is_as_lenient_as_the_script(bare_lab):
    lab, web = bare_lab, WebPod(bare_lab)
    (lab.path("/usr/local/bin") / "master-restart").symlink_to(lab.binary)
    pod = web.manifest()
    pod["metadata"]["labels"] = {"openshift.io/component": "api"}
    web.deploy(pod)
    old = web.ids()

    def restart(*arguments, **env):
        return lab.run("master-restart", *arguments, check=False, env=env)

    assert restart("api").returncode == 0
    assert web.answer() == "1" and web.ids() != old

    old = web.ids()
    assert (restart().returncode, "Usage" in restart().stderr) == (1, True)
    assert restart("api", HOLDFAST_FORCE="perhaps").returncode == 2
    absent = restart("controllers")
    assert (absent.returncode, "already stopped" in absent.stdout) == (0, True)

    lab.start_unit("origin-master-api", "sleep", "9999")
    pid = lab.systemctl("show", "--property=MainPID", "origin-master-api")
    assert restart("api").returncode == 0
    assert lab.systemctl("show", "--property=MainPID", "origin-master-api") not in (pid, "MainPID=0\n")
    assert web.ids() == old
    lab.path("/etc/systemd/system/origin-master-api.service").unlink()

    # A kubelet between two starts is waited for.
    unit = lab.path(f"/etc/systemd/system/{lab.layout.kubelet_unit}.service")
    unit.write_text(unit.read_text().replace("[Service]", "[Service]\nExecStartPre=/bin/sleep 3"))
    lab.systemctl("daemon-reload")
    lab.systemctl("stop", lab.layout.kubelet_unit)
    lab.start_kubelet()
    assert restart("api").returncode == 0
    assert web.answer() == "1" and web.ids() != old

    lab.systemctl("stop", lab.layout.kubelet_unit)
    stopped = restart("api")
    assert (stopped.returncode, "kubelet is not running" in stopped.stdout) == (0, True)
    assert (web.ids(), web.file.exists()) == ([], True)

    succeeded(web.cycle(state="stopped"))
    assert (restart("api").returncode, web.file.exists()) == (0, False)
