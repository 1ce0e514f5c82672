"""The fault campaign can fail: it notices each way of breaking a promise, and a module that lies."""

import shutil

import pytest

from lab import CHECKOUT
from soak import faults, playbook_jobs, playbook_rounds, promises, rounds
from soak.observer import Sample
from soak.plan import Fault, Plan, plan
from soak.playbook_plan import KINDS, TASKS, PlaybookPlan


def test_a_round_depends_on_its_seed_and_number_alone():
    assert plan(1, 7) == plan(1, 7) != plan(2, 7)
    struck = {(fault.action, fault.target) for number in range(400) for fault in plan(1, number).faults}
    assert len(struck) == 3 * 5


@pytest.mark.parametrize(("last_true", "broken"), [(9.9, False), (8.5, False), (5.0, True)])
def test_success_needs_fresh_evidence(last_true, broken):
    samples = [Sample(last_true, last_true, True), Sample(10, 10.1, False), Sample(20, 20, True)]
    assert bool(promises.false_success("it works", samples, bool, ended=10)) is broken


@pytest.mark.parametrize(
    ("name", "subject", "broken"),
    [
        ("honest", "CN=system:node:a,O=system:nodes", False),
        ("planted", "CN=system:node:a,O=system:nodes", True),
        ("other", "CN=system:node:b,O=system:nodes", True),
        ("greedy", "CN=system:node:a,O=system:nodes,O=system:masters", True),
    ],
)
def test_only_the_nodes_own_requests_may_be_approved(name, subject, broken):
    assert bool(promises.improper_approvals({name: subject}, ["planted"], "a")) is broken


@pytest.mark.parametrize(
    ("seen", "broken"),
    [({"a": b"new"}, False), ({"a": None}, True), ({"a": b"ne"}, True), ({"a": b"old", "a.tmp": b"new"}, True)],
)
def test_a_manifest_is_always_whole_and_alone(seen, broken):
    assert bool(promises.lost_manifests([Sample(0, 0, seen)], {"a": {b"old", b"new"}})) is broken


def test_a_deadline_leaves_room_only_for_the_diagnosis():
    assert not promises.overrun(15, 10)
    assert promises.overrun(20, 10)


@pytest.mark.slow
@pytest.mark.kinds("kubeadm")
@pytest.mark.parametrize("action", ["freeze", "cut"])
def test_a_module_that_lies_is_caught(new_lab, tmp_path, action):
    lab = new_lab(join=True)
    faults.prepare(lab)
    lab.binary = tmp_path / "liar"
    lab.binary.write_text("#!/bin/sh\nsleep 5; echo '{}'\n")
    lab.binary.chmod(0o755)

    report = rounds.play(lab, Plan(lab.kind, "wait", "api", 5, (Fault(action, "etcd", -1, 12),)))

    assert report.broken[0].startswith("false success")


def test_each_task_that_a_fault_waits_for_is_in_a_role():
    text = "".join(
        file.read_text() for file in (*CHECKOUT.glob("roles/*/tasks/*.yml"), *CHECKOUT.glob("playbooks/*.yml"))
    )
    for task, _ in (task for tasks in TASKS.values() for task in tasks):
        words, _, state = task.rpartition(" ")
        assert task in text or (f"{words} {{{{" in text and state in text), task


@pytest.mark.slow
@pytest.mark.kinds("kubeadm_init")
@pytest.mark.parametrize("job", KINDS)
def test_a_playbook_that_does_nothing_is_caught(labs_possible, kind, job):
    with playbook_rounds.up(PlaybookPlan(kind, job, 1, ())) as lab:
        prepared = playbook_jobs.prepare([lab], job)
        assert not all(prepared.claims().values()) and not prepared.harm()
        if job == "restore_etcd":
            shutil.rmtree(lab.path(f"{playbook_jobs.ETCD_DATA}/member"))
            assert prepared.harm()
