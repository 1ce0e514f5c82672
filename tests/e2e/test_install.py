"""Each way of installing gives modules that do the main job, away from the checkout."""

import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import CHECKOUT, Host, csrs, install
from lab.adopted import ON_ITS_OWN
from lab.host import MODULES
from plays import play

pytestmark = [pytest.mark.kinds("kubeadm"), pytest.mark.minutes(2)]

STATIC = ["--target", "host-tuple", "--config", 'build.rustflags=["-C","target-feature=+crt-static"]']


@pytest.fixture(scope="module")
def packages(tmp_path_factory) -> Path:
    directory = tmp_path_factory.mktemp("packages")
    with Host() as host:
        host.run(CHECKOUT / "packaging/dist.sh", host.binary, directory, env=host.ansible_env(), timeout=600)
    return directory


@pytest.fixture(scope="module")
def collection(packages, tmp_path_factory) -> dict[str, str]:
    """The environment in which Ansible has the collection and nothing else."""
    directory = tmp_path_factory.mktemp("collections")
    (archive,) = packages.glob("holdfast-cluster-*.tar.gz")
    with Host() as host:
        host.run(
            "ansible-galaxy", "collection", "install", "--offline", "-p", directory, archive, env=host.ansible_env()
        )
    return {**ON_ITS_OWN, "ANSIBLE_COLLECTIONS_PATH": str(directory)}


def do_the_main_job(lab, *flags, env):
    (api,) = lab.containers("api")
    lab.playbook(shutil.copy(CHECKOUT / "tests/fixtures/main_job.yml", lab.dir), *flags, env=env)
    assert lab.kubelet_answers()
    assert [container.id != api.id for container in lab.containers("api")] == [True]
    assert lab.api_ready()


def diagnose(lab, playbook, env):
    """Takes a role, a role that it depends on, and the executable."""
    bundles = lab.dir / "bundles"
    variables = {"holdfast_diagnose_dest": str(bundles), "holdfast_diagnose_fail": False}
    arguments = ["-i", lab.inventory(), "-e", json.dumps(variables), playbook]
    lab.run("ansible-playbook", *arguments, env={**lab.ansible_env(), **env}, timeout=600)
    assert len(list(bundles.rglob("*.tar.gz"))) == 1


def test_install_writes_the_modules_once_and_names_the_architecture(holdfast):
    first = holdfast.cli("install", "new/library", check=True)
    assert f"Linux on {platform.machine()}" in first.stdout
    assert first.stderr == ""
    library = holdfast.dir / "new/library"
    assert sorted(path.name for path in library.iterdir()) == sorted(MODULES)
    assert all(path.read_bytes() == holdfast.binary.read_bytes() for path in library.iterdir())

    assert holdfast.cli("install", library, check=True).stdout.startswith("Already in")


def test_install_replaces_an_old_module_and_warns_of_a_file_that_shadows_one(holdfast, tmp_path):
    (tmp_path / "wait_for_api").write_text("old")
    (tmp_path / "oc_csr_approve.py").write_text("theirs")
    done = holdfast.cli("install", tmp_path, check=True)
    assert (tmp_path / "wait_for_api").read_bytes() == holdfast.binary.read_bytes()
    assert "oc_csr_approve.py instead of the module" in done.stderr
    assert (tmp_path / "oc_csr_approve.py").read_text() == "theirs"


def test_install_names_a_directory_that_it_cannot_make(holdfast, tmp_path):
    (tmp_path / "file").touch()
    done = holdfast.cli("install", tmp_path / "file")
    assert done.returncode == 1
    assert f"cannot write {tmp_path / 'file'}" in done.stderr


def test_an_error_is_told_although_a_backtrace_is_asked_for(holdfast):
    done = holdfast.cli("adopt", "/nonexistent", env={"RUST_BACKTRACE": "1"})
    assert done.returncode == 1 and "No such file" in done.stderr


def test_a_module_of_another_architecture_fails_as_the_manual_says(holdfast):
    module = holdfast.library / "wait_for_api"
    executable = bytearray(module.read_bytes())
    executable[18:20] = b"\x4b\x00"  # The ELF header's machine: a VAX, for which no emulator is registered.
    module.write_bytes(executable)
    result = holdfast.ansible("wait_for_api")
    assert result["rc"] == 126
    assert re.search("Exec format error|cannot execute binary file", result["module_stderr"])


@pytest.mark.parametrize(("playbook", "version"), [("wait_for_control_plane", "2.9"), ("backup_etcd", "newest")])
def test_the_roles_explain_another_architecture(holdfast, tmp_path, playbook, version):
    executable = bytearray(holdfast.binary.read_bytes()[:100_000])
    executable[18:20] = b"\x4b\x00"
    (tmp_path / "node_info").write_bytes(executable)

    run = play(holdfast, playbook, "-M", tmp_path, check=False, version=version, ansible_become=False)

    assert f"This host is {platform.machine()}, and the modules are built for another" in run.failure["msg"]


def test_the_roles_explain_a_noexec_directory_and_the_remedy_works(lab):
    for directory, options in (("/run/strict", "noexec"), ("/run/lenient", "exec")):
        lab.run("mkdir", "-p", directory)
        lab.run("mount", "-t", "tmpfs", "-o", options, "tmpfs", directory)

    for playbook in ("diagnose", "preflight"):
        failure = play(lab, playbook, check=False, ansible_remote_tmp="/run/strict").failure
        assert "mounted noexec" in failure["msg"] and "ansible_remote_tmp" in failure["msg"]
    play(lab, "wait_for_control_plane", ansible_remote_tmp="/run/lenient")
    lab.run("umount", "/run/strict", "/run/lenient")


@pytest.mark.slow
def test_the_modules_for_arm_work_under_emulation(plane, tmp_path):
    packages = sorted(CHECKOUT.glob("dist/holdfast-*-linux-aarch64.tar.gz"))
    if not packages or not shutil.which("qemu-aarch64"):
        pytest.skip("needs qemu-user, and `make dist` with a toolchain for aarch64")
    subprocess.run(["tar", "-xf", packages[-1], "--strip-components=1"], cwd=tmp_path, check=True)
    plane.api("POST", "/api/v1/nodes", {"metadata": {"name": "arm-1"}})
    request = csrs.file(plane, csrs.Draft.client("arm-2"))

    def module(name, /, **options):
        (tmp_path / "args").write_text(json.dumps(options))
        result = json.loads(plane.run("qemu-aarch64", tmp_path / "library" / name, tmp_path / "args").stdout)
        assert not result["failed"], result
        return result

    module("wait_for_api", kubeconfig=plane.kubeconfig)
    assert module("oc_csr_approve", kubeconfig=plane.kubeconfig, nodename="arm-2", wait=False)["changed"]
    assert csrs.state(plane.get(f"{plane.csr_path}/{request}")) != "Pending"
    assert module("node_drain", kubeconfig=plane.kubeconfig, name="arm-1")["cordoned"]
    assert "arm-1" in module("version_skew", kubeconfig=plane.kubeconfig)["nodes"]
    etcd = dict(zip(("ca_cert", "client_cert", "client_key"), plane.site.etcd_files().values(), strict=True))
    etcd["endpoints"] = f"https://127.0.0.1:{plane.site.port('etcd')}"
    module("wait_for_etcd", **etcd)
    assert module("etcd_snapshot", dest=str(tmp_path / "snapshot.db"), **etcd)["revision"]


def test_checksums_cover_both_packages(holdfast, packages):
    checked = holdfast.run("sha256sum", "--check", "SHA256SUMS", cwd=packages).stdout.splitlines()
    assert sorted(checked) == sorted(f"{path.name}: OK" for path in packages.glob("*.tar.gz"))
    assert len(checked) == 2


def test_ansible_doc_shows_options_examples_and_results(holdfast, collection):
    names = {module: f"holdfast.cluster.{module}" for module in MODULES}
    env = {**holdfast.ansible_env(), **collection}
    pages = json.loads(holdfast.run("ansible-doc", "--json", *names.values(), env=env).stdout)
    for module, option, result in [
        ("oc_csr_approve", "node_list", "refused"),
        ("static_pod_cycle", "rollback", "rolled_back"),
        ("wait_for_api", "stable_for", "server"),
    ]:
        page = pages[names[module]]
        assert option in page["doc"]["options"]
        assert f"{module}:" in page["examples"]
        assert {result, "cause", "holdfast_version", "log"} <= page["return"].keys()

    shown = holdfast.run("ansible-doc", *names.values(), env=env)
    assert shown.stdout.count("RETURN VALUES") == len(MODULES)
    assert "default: 600" in shown.stdout
    timeout = pages[names["wait_for_api"]]["doc"]["options"]["timeout"]
    assert (timeout["type"], "1h30m" in timeout["description"][-1]) == ("raw", True)
    assert shown.stderr == ""


def test_ansible_2_9_runs_the_collections_module_and_not_its_page(holdfast, collection):
    env = {"ANSIBLE_COLLECTIONS_PATHS": collection["ANSIBLE_COLLECTIONS_PATH"]}
    result = holdfast.ansible("holdfast.cluster.wait_for_api", "no_such_option=1", version="2.9", env=env)
    assert result["cause"] == "invalid_options"


@pytest.mark.slow
def test_main_job_from_the_tarball(new_lab, packages, tmp_path):
    (archive,) = packages.glob("holdfast-*-linux-*.tar.gz")
    subprocess.run(["tar", "-xf", archive, "--strip-components=1"], cwd=tmp_path, check=True)
    lab = new_lab()
    do_the_main_job(lab, "-M", tmp_path / "library", env=ON_ITS_OWN)
    diagnose(lab, tmp_path / "playbooks/diagnose.yml", ON_ITS_OWN)


def test_main_job_from_the_collection(new_lab, collection):
    lab = new_lab()
    do_the_main_job(lab, env=collection)
    diagnose(lab, "holdfast.cluster.diagnose", collection)
    quickly = ["-e", "holdfast_wait_stable_for=0", "-e", '{"holdfast_wait_pods": []}']
    playbook = [install.ansible("newest") / "ansible-playbook", "holdfast.cluster.wait_for_control_plane"]
    lab.run(*playbook, "-i", lab.inventory(), *quickly, env={**lab.ansible_env(), **collection}, timeout=600)


def as_builder(*argv, cwd, **env):
    """Runs as whoever called sudo, so that no file of root's is left in their target directory or Cargo's cache."""
    ids = (
        {"user": int(os.environ["SUDO_UID"]), "group": int(os.environ["SUDO_GID"])} if "SUDO_UID" in os.environ else {}
    )
    subprocess.run(argv, cwd=cwd, env={**os.environ, "MAKEFLAGS": "", **env}, check=True, **ids)


def commit_sources(repository: Path) -> None:
    """The commit's date is fixed, so that Cargo keeps one checkout of unchanged sources."""
    as_builder("mkdir", "-p", repository, cwd=CHECKOUT)
    as_builder("cp", "-R", "Cargo.toml", "Cargo.lock", "crates", "modules", ".cargo", repository, cwd=CHECKOUT)
    signature = {"NAME": "test", "EMAIL": "test@localhost", "DATE": "2020-01-01T00:00:00Z"}
    env = {f"GIT_{who}_{what}": value for who in ("AUTHOR", "COMMITTER") for what, value in signature.items()}
    for command in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message", "Sources"]):
        as_builder("git", *command, cwd=repository, GIT_CONFIG_NOSYSTEM="1", GIT_CONFIG_GLOBAL=os.devnull, **env)


@pytest.mark.slow
@pytest.mark.minutes(5)
def test_main_job_from_cargo_install(new_lab, holdfast, tmp_path):
    target = CHECKOUT / os.environ.get("CARGO_TARGET_DIR", "target")
    work = target / "install-test"
    shutil.rmtree(work, ignore_errors=True)
    commit_sources(work / "holdfast")
    # In the checkout's own target directory, cargo would hand out what `make` built.
    afresh = ["--target-dir", work / "target", *(["--debug"] if holdfast.binary.parent.name == "debug" else [])]
    source = ["--git", (work / "holdfast").as_uri(), "holdfast"]
    as_builder("cargo", "install", "--locked", *STATIC, *source, *afresh, "--root", work, cwd="/")

    assert holdfast.run(work / "bin/holdfast", "install", tmp_path / "library").stderr == ""
    commit = (work / "holdfast/.git/logs/HEAD").read_text().split()[1]
    assert holdfast.run(work / "bin/holdfast", "--version").stdout.endswith(f" ({commit[:10]})\n")
    assert "INTERP" not in holdfast.run("readelf", "--program-headers", tmp_path / "library/wait_for_api").stdout
    do_the_main_job(new_lab(), "-M", tmp_path / "library", env=ON_ITS_OWN)
