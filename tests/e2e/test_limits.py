"""Input past each stated limit is refused, by a process that has little memory and little processor time."""

import json

import pytest

from lab import Running

CAPS = ("prlimit", f"--data={192 << 20}", "--cpu=10", "--")
NESTING = "64 levels of nesting and 250000 values"
ANCHOR_BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{level}: &a{level} [{f'*a{level - 1}, ' * 8}]\n" for level in range(1, 30)
)
DOCUMENTS = {
    "deep brackets": "[" * 500_000,
    "deep blocks": "- " * 200_000,
    "deep JSON": '{"a":' * 100_000,
    "many values": "[" + "1," * 400_000 + "]",
    "multiplied anchors": ANCHOR_BOMB,
    "a long text, multiplied": f"a: &a {'x' * 500_000}\nb: [{'*a,' * 40_000}]",
}


@pytest.fixture
def refusal(holdfast, tmp_path):
    def run(module, **options):
        (tmp_path / "args").write_text(json.dumps({**options, "_ansible_check_mode": True}, default=str))
        result = Running(holdfast.popen(*CAPS, holdfast.library / module, tmp_path / "args")).result()
        return f"{result['cause']}: {result['msg']}"

    return run


@pytest.mark.parametrize("shape", DOCUMENTS)
def test_kubeconfigs_and_manifests_that_nest_or_multiply(refusal, tmp_path, shape):
    (tmp_path / "document").write_text(DOCUMENTS[shape])
    (tmp_path / "pods").mkdir()
    as_kubeconfig = refusal("wait_for_api", kubeconfig=tmp_path / "document")
    as_manifest = refusal("static_pod_cycle", name="api", src=tmp_path / "document", manifest_dir=tmp_path / "pods")
    assert (as_kubeconfig.startswith("kubeconfig"), NESTING in as_kubeconfig) == (True, True), as_kubeconfig
    assert (as_manifest.startswith("manifest_invalid"), NESTING in as_manifest) == (True, True), as_manifest


@pytest.mark.parametrize(
    ("module", "options", "words"),
    [
        ("wait_for_api", {"kubeconfig": "/dev/zero"}, "limit of 8 MiB"),
        ("wait_for_api", {"host": "127.0.0.1:1", "ca_cert": "/dev/zero"}, "limit of 4 MiB"),
        ("wait_for_api", {"context": "x" * 10_000_000}, "limit of 16 KiB"),
        ("wait_for_api", {"context": "x" * 20_000_000}, "limit of 16 MiB"),
        ("wait_for_api", {"timeout": "password=1 " * 1_000_000}, "not a number of seconds"),
        ("oc_csr_approve", {"node_list": "a," * 5_000_000}, "more than 10000 items"),
        ("oc_csr_approve", {"node_list": "[" + "'a'," * 3_000_000 + "]"}, "more than 10000 items"),
        ("oc_csr_approve", {"node_list": ["a"] * 1_000_000}, "more than 10000 items"),
        ("static_pod_cycle", {"name": "api", "manifest_dir": "/nowhere", "src": "/dev/zero"}, "limit of 1 MiB"),
        ("static_pod_cycle", {"name": "api", "manifest_dir": "/nowhere", "content": "#" * 9_000_000}, "limit of 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(value),
)
def test_options_and_files_that_are_too_large(refusal, module, options, words):
    assert words in refusal(module, **options)


def test_adopt_leaves_files_past_its_limits_and_says_so(holdfast, tmp_path):
    task = "- command: /usr/local/bin/master-restart api\n"
    tasks = tmp_path / "roles/openshift_node/tasks"
    tasks.mkdir(parents=True)
    (tmp_path / "playbooks").mkdir()
    (tasks / "large.yml").write_text(task * 100_000)
    (tasks / "deep.yml").write_text(task + "- " * 200_000)
    report = json.loads(holdfast.run(*CAPS, holdfast.binary, "adopt", "--json", tmp_path).stdout)
    assert sorted(left["path"].rpartition("/")[2] for left in report["left"]) == ["deep.yml", "large.yml"]
    assert report["rewritten"] == []
